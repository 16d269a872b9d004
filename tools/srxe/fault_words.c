// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "fault_words.h"
#include "output.h"

#define BIT(n)			(1U << (n))
#define BITS(first, last)	(2 * BIT(last) - BIT(first))
#define SENDS			(BITS(0x00, 0x05) | BITS(0x16, 0x17))
#define ALL_OPCODES		UINT32_MAX
#define BOTH_DIRECTIONS		(SRXE_FAULT_OUT | SRXE_FAULT_IN)
#define MAX_QPN			0xfffffe
#define DEFAULT_SEED		1
#define DEFAULT_WAIT_NS		10000000

struct word {
	const char *name;
	__u32 value;
};

#define KIND_WORD(id, name) { name, SRXE_FAULT_##id },
static const struct word kinds[] = { SRXE_FAULT_KINDS(KIND_WORD) {} };

/* Bits of the standard's opcodes. The wider sets come first, for fault_words(). */
static const struct word opcodes[] = {
	{ "send", SENDS },
	{ "write", BITS(0x06, 0x0b) },
	{ "read", BIT(0x0c) },
	{ "read-response", BITS(0x0d, 0x10) },
	{ "ack", BIT(0x11) },
	{ "atomic-ack", BIT(0x12) },
	{ "cmp-swap", BIT(0x13) },
	{ "fetch-add", BIT(0x14) },
	{ "flush", BIT(0x1c) },
	{ "atomic-write", BIT(0x1d) },
	{ "cnp", BIT(SRXE_FAULT_CNP_BIT) },
	{ "send-first", BIT(0x00) },
	{ "send-middle", BIT(0x01) },
	{ "send-last", BITS(0x02, 0x03) | BIT(0x16) },
	{ "send-only", BITS(0x04, 0x05) | BIT(0x17) },
	{ "write-first", BIT(0x06) },
	{ "write-middle", BIT(0x07) },
	{ "write-last", BITS(0x08, 0x09) },
	{ "write-only", BITS(0x0a, 0x0b) },
	{ "read-response-first", BIT(0x0d) },
	{ "read-response-middle", BIT(0x0e) },
	{ "read-response-last", BIT(0x0f) },
	{ "read-response-only", BIT(0x10) },
	{}
};

static const struct word directions[] = {
	{ "out", SRXE_FAULT_OUT }, { "in", SRXE_FAULT_IN }, { "both", BOTH_DIRECTIONS }, {}
};

static const struct word nak_codes[] = {
	{ "sequence", 0x60 }, { "invalid", 0x61 }, { "access", 0x62 }, { "operation", 0x63 }, {}
};

static const struct word time_units[] = {
	{ "s", 1000000000 }, { "ms", 1000000 }, { "us", 1000 }, { "ns", 1 }, {}
};

static const char *choices(const struct word *words)
{
	return words[1].name ? text("%s, %s", words->name, choices(words + 1)) : words->name;
}

/* As the verbs spell them, names have capitals and underscores. */
static __u32 value_of(const struct word *words, const char *what, const char *typed)
{
	char *name = text("%s", typed);

	for (char *at = name; *at; at++)
		*at = *at == '_' ? '-' : tolower((unsigned char)*at);
	for (const struct word *word = words; word->name; word++)
		if (!strcmp(word->name, name))
			return word->value;
	usage_error("'%s' is no %s; there are: %s", typed, what, choices(words));
}

static const char *name_of(const struct word *words, __u32 value)
{
	while (words->name && words->value != value)
		words++;
	return words->name ?: "unknown";
}

static __u32 read_opcodes(const char *list)
{
	char *rest = text("%s", list);
	__u32 mask = 0;

	while (rest)
		mask |= value_of(opcodes, "opcode", strsep(&rest, ","));
	return mask;
}

/* Reads plain digits with perhaps a point. Returns 0 if there are none. */
static double read_decimal(const char *typed, const char **rest)
{
	char *end;
	double value = strtod(typed, &end);

	*rest = end + strspn(end, " ");
	return end == typed + strspn(typed, "0123456789.") ? value : 0;
}

static __u32 read_chance(const char *typed)
{
	const char *unit;
	double chance = read_decimal(typed, &unit) * SRXE_FAULT_CERTAIN;

	chance = (!strcmp(unit, "%") ? chance / 100 : *unit ? 0 : chance) + 0.5;
	if (chance < 1 || chance >= SRXE_FAULT_CERTAIN + 1)
		usage_error("--probability must be above 0 and at most 1 or 100%%, not '%s'", typed);
	return chance;
}

static __u64 read_time(const char *typed)
{
	const char *unit;
	double ns = read_decimal(typed, &unit);

	if (!ns || !*unit)
		usage_error("--time must be above 0 and have a unit, as in 5ms, not '%s'", typed);
	ns = ns * value_of(time_units, "unit of time", unit) + 0.5;
	if (ns < 1 || ns >= SRXE_FAULT_MAX_NS + 1)
		usage_error("--time must be from 1ns to 3600s, not '%s'", typed);
	return ns;
}

/* The stock programs print QP numbers in hexadecimal, and rdma in decimal. */
static __u32 read_qpn(const char *typed)
{
	if (!strncasecmp(typed, "0x", 2) && typed[2] &&
	    !typed[2 + strspn(typed + 2, "0123456789abcdefABCDEF")])
		typed = text("%llu", strtoull(typed, NULL, 16));
	return number_argument("--qp", typed, 1, MAX_QPN);
}

static const struct option options[] = {
	{ "device", required_argument, NULL, 'd' },
	{ "pid", required_argument, NULL, 'p' },
	{ "qp", required_argument, NULL, 'q' },
	{ "direction", required_argument, NULL, 'D' },
	{ "opcode", required_argument, NULL, 'o' },
	{ "probability", required_argument, NULL, 'P' },
	{ "nth", required_argument, NULL, 'n' },
	{ "after", required_argument, NULL, 'a' },
	{ "count", required_argument, NULL, 'c' },
	{ "seed", required_argument, NULL, 's' },
	{ "time", required_argument, NULL, 't' },
	{ "code", required_argument, NULL, 'C' },
	{ "must-hit", no_argument, NULL, 'm' },
	{}
};

static void read_option(struct fault_request *request, int letter)
{
	struct srxe_fault_spec *spec = &request->spec;

	switch (letter) {
	case 'd':
		request->device = optarg;
		break;
	case 'p':
		spec->pid = number_argument("--pid", optarg, 1, INT_MAX);
		break;
	case 'q':
		spec->qpn = read_qpn(optarg);
		break;
	case 'D':
		spec->flags = value_of(directions, "direction", optarg);
		break;
	case 'o':
		spec->opcodes = read_opcodes(optarg);
		break;
	case 'P':
		spec->chance = read_chance(optarg);
		break;
	case 'n':
		spec->skip = number_argument("--nth", optarg, 1, LLONG_MAX) - 1;
		spec->limit = 1;
		break;
	case 'a':
		spec->skip = number_argument("--after", optarg, 0, LLONG_MAX);
		break;
	case 'c':
		spec->limit = number_argument("--count", optarg, 1, LLONG_MAX);
		break;
	case 's':
		spec->seed = number_argument("--seed", optarg, 0, ULLONG_MAX);
		break;
	case 't':
		spec->time_ns = read_time(optarg);
		break;
	case 'C':
		spec->syndrome = value_of(nak_codes, "NAK code", optarg);
		break;
	case 'm':
		request->must_hit = true;
		break;
	}
}

static const char *option_name(int letter)
{
	const struct option *option = options;

	while (option->val != letter)
		option++;
	return option->name;
}

static void fill_in_defaults(struct srxe_fault_spec *spec, bool selects_packets)
{
	bool answers = spec->kind == SRXE_FAULT_RNR || spec->kind == SRXE_FAULT_NAK;

	if (!spec->flags && (selects_packets || !srxe_fault_is_event(spec->kind)))
		spec->flags = answers ? SRXE_FAULT_IN : SRXE_FAULT_OUT;
	if (!spec->opcodes)
		spec->opcodes = spec->kind == SRXE_FAULT_RNR ? SENDS : ALL_OPCODES;
	if (!spec->time_ns && (spec->kind == SRXE_FAULT_REORDER || spec->kind == SRXE_FAULT_LATE_READ))
		spec->time_ns = DEFAULT_WAIT_NS;
	if (spec->kind == SRXE_FAULT_DELAY && !spec->time_ns)
		usage_error("delay needs --time");
	if (spec->kind == SRXE_FAULT_NAK && !spec->syndrome)
		usage_error("nak needs --code; there are: %s", choices(nak_codes));
}

struct fault_request read_fault(int argc, char **argv, bool for_program)
{
	struct fault_request request = { .spec = { .seed = DEFAULT_SEED, .chance = SRXE_FAULT_CERTAIN } };
	char given[ARRAY_SIZE(options)] = "";
	int letter;

	while ((letter = next_option(argc, argv, options)) != -1) {
		if (strchr(given, letter))
			usage_error("--%s is given twice", option_name(letter));
		given[strlen(given)] = letter;
		read_option(&request, letter);
	}
	if (optind == argc)
		usage_error("name a fault; there are: %s", choices(kinds));
	request.spec.kind = value_of(kinds, "fault", argv[optind]);
	if (optind + 1 < argc)
		usage_error("'%s' is one word too many", argv[optind + 1]);
	if (strchr(given, 'n') && strpbrk(given, "acP"))
		usage_error("--nth is one certain hit: it goes with no --after, --count or --probability");
	if (for_program && strpbrk(given, "pq"))
		usage_error("run sets the fault on its program: it takes no --pid or --qp");
	if (!for_program && request.must_hit)
		usage_error("--must-hit is for run");
	fill_in_defaults(&request.spec, for_program || strpbrk(given, "oPnac"));
	return request;
}

static const char *opcode_words(__u32 mask)
{
	const char *list = "";

	for (const struct word *word = opcodes; word->name; word++) {
		if ((mask & word->value) == word->value) {
			list = text("%s%s%s", list, *list ? "," : "", word->name);
			mask &= ~word->value;
		}
	}
	return list;
}

static const char *time_words(__u64 ns)
{
	const struct word *unit = time_units;

	while (ns % unit->value)
		unit++;
	return text("%llu%s", ns / unit->value, unit->name);
}

/* How many decimals show it exactly, with no exponent. */
static int percent_digits(__u32 chance)
{
	int digits = 0;

	for (__u32 step = SRXE_FAULT_CERTAIN / 100; chance % step; step /= 10)
		digits++;
	return digits;
}

const char *fault_words(const struct srxe_fault_info *info)
{
	const struct srxe_fault_spec *spec = &info->spec;
	const char *words = text("%s --device %s", srxe_fault_name(spec->kind), quoted(info->device));
	bool certain = spec->chance == SRXE_FAULT_CERTAIN;
	bool nth = certain && spec->limit == 1;

	if (spec->pid)
		words = text("%s --pid %u", words, spec->pid);
	if (spec->qpn)
		words = text("%s --qp %u", words, spec->qpn);
	if (spec->syndrome)
		words = text("%s --code %s", words, name_of(nak_codes, spec->syndrome));
	if (spec->time_ns)
		words = text("%s --time %s", words, time_words(spec->time_ns));
	if (spec->flags & BOTH_DIRECTIONS)
		words = text("%s --direction %s", words, name_of(directions, spec->flags & BOTH_DIRECTIONS));
	if (spec->opcodes != ALL_OPCODES)
		words = text("%s --opcode %s", words, opcode_words(spec->opcodes));
	if (nth)
		words = text("%s --nth %llu", words, spec->skip + 1);
	if (!nth && spec->skip)
		words = text("%s --after %llu", words, spec->skip);
	if (!nth && spec->limit)
		words = text("%s --count %llu", words, spec->limit);
	if (!certain)
		words = text("%s --probability %.*f%% --seed %llu", words, percent_digits(spec->chance),
			     100.0 * spec->chance / SRXE_FAULT_CERTAIN, spec->seed);
	return words;
}
