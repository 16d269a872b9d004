// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "settings.h"

#define NUMBER(field) { #field, .number = &settings.field }
#define TEXT(field) { #field, .text = &settings.field }

struct settings settings = {
	.test = "stream",
	.warm_up_milliseconds = 100,
	.milliseconds = 1000,
	.count = 3,
	.op = "write",
	.qp = "rc",
	.qps = 1,
	.size = 64,
	.sges = 1,
	.depth = 128,
	.batch = 1,
};

static const struct {
	const char *name;
	long *number;
	const char **text;
} known[] = {
	TEXT(address), NUMBER(serve), TEXT(test), NUMBER(warm_up_milliseconds),
	NUMBER(milliseconds), NUMBER(count), TEXT(op), TEXT(qp), NUMBER(qps), NUMBER(size),
	NUMBER(offset), NUMBER(sges), NUMBER(depth), NUMBER(batch), NUMBER(list),
	NUMBER(both_ways), TEXT(beside), NUMBER(events), NUMBER(extended), NUMBER(inlined),
	NUMBER(fence), NUMBER(solicited), NUMBER(srq), NUMBER(multicast), NUMBER(timestamps),
	NUMBER(moderation), NUMBER(cq_entries), TEXT(odp), NUMBER(refault),
};

static void parse_setting(char *value)
{
	const char *name = strsep(&value, "=");
	char *rest;

	for (int i = 0; value && i < COUNT(known); i++) {
		if (strcmp(known[i].name, name))
			continue;
		if (known[i].text) {
			*known[i].text = value;
			return;
		}
		*known[i].number = strtol(value, &rest, 10);
		if (rest == value || *rest || *known[i].number < 0)
			FAIL("%s takes a number, not \"%s\"", name, value);
		return;
	}
	FAIL("%s is not NAME=VALUE with a name from settings.h", name);
}

void parse_settings(char **operands)
{
	while (*operands)
		parse_setting(*operands++);
	if (!settings.address)
		FAIL("address= is missing");
	if (!settings.qps || !settings.sges || !settings.batch || settings.batch > settings.depth)
		FAIL("qps, sges and batch must be at least 1, and batch at most depth");
}

bool is(const char *setting, const char *value)
{
	return setting && !strcmp(setting, value);
}
