// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>
#include <unistd.h>

#include "report.h"

#define LINE_WIDTH	80
#define LABEL_WIDTH	9

#define FINDING_ENTRY(id, name, remote_words) { name, remote_words },

static const struct {
	const char *name;
	const char *remote_words;
} findings[] = { FINDINGS(FINDING_ENTRY) };

_Static_assert(FINDING_COUNT <= 32, "struct host_findings needs a bit for each finding");

static const char *const severity_names[] = { "warning", "problem", "unknown" };
static const char *const severity_labels[] = { "Warning", "PROBLEM", "STOPPED" };
static const char *const host_names[] = { "here", "peer" };

static json_object *document, *steps, *last_finding, *last_commands;
static unsigned int counts[SEVERITIES];
static struct host_findings untold;
static bool marks_hosts;

#define FORMATTED(format) ({ \
	va_list arguments; \
	const char *result; \
	va_start(arguments, format); \
	result = vtext(format, arguments); \
	va_end(arguments); \
	result; \
})

void report_begin(bool two_hosts)
{
	marks_hosts = two_hosts;
	document = must(json_object_new_object());
	steps = put_array(document, "steps");
}

json_object *report_document(void)
{
	return document;
}

unsigned int report_count(enum severity severity)
{
	return counts[severity];
}

enum exit_status report_status(void)
{
	return counts[PROBLEM] ? EXIT_PROBLEM : counts[UNKNOWN] ? EXIT_NO_VERDICT : EXIT_OK;
}

enum exit_status report_end(void)
{
	put_bool(document, "ok", report_status() == EXIT_OK);
	emit_json(document);
	return report_status();
}

void say_paragraph(const char *label, const char *words)
{
	int indent = label ? LABEL_WIDTH : 0;

	while (*words) {
		size_t length = strlen(words), room = LINE_WIDTH - indent;
		const char *space = length > room ? memrchr(words, ' ', room + 1) : NULL;

		if (space)
			length = space - words;
		say("%-*s%.*s\n", indent, label ?: "", (int)length, words);
		words += length + !!space;
		label = "";
	}
}

void add_command(json_object *commands, enum host host, const char *command)
{
	json_object *entry = append_object(commands);

	put_string(entry, "host", host_names[host]);
	put_string(entry, "command", command);
	if (marks_hosts)
		say("%*s%s:  %s\n", LABEL_WIDTH + 2, "", host_names[host], command);
	else
		say("%*s%s\n", LABEL_WIDTH + 2, "", command);
}

void passed(const char *step, const char *format, ...)
{
	json_object *entry = append_object(steps);
	const char *words = FORMATTED(format);

	put_string(entry, "result", "ok");
	put_string(entry, "id", step);
	put_string(entry, "text", words);
	say_paragraph("ok", words);
}

static void add_finding(enum host host, enum severity severity, enum finding finding,
			const char *cause)
{
	last_finding = append_object(steps);
	put_string(last_finding, "result", severity_names[severity]);
	put_string(last_finding, "id", findings[finding].name);
	put_string(last_finding, "found_by", host_names[host]);
	put_string(last_finding, "text", cause);
	last_commands = put_array(last_finding, "commands");
	counts[severity]++;
	say_paragraph(severity_labels[severity], cause);
}

void found(enum severity severity, enum finding finding, const char *format, ...)
{
	add_finding(HERE, severity, finding, FORMATTED(format));
	if (severity != UNKNOWN && findings[finding].remote_words)
		untold.bits[severity] |= 1U << finding;
}

void fix(const char *format, ...)
{
	const char *earlier = json_object_get_string(json_object_object_get(last_finding, "fix"));
	const char *words = FORMATTED(format);
	bool adds = earlier && *earlier;

	put_string(last_finding, "fix", adds ? text("%s %s", earlier, words) : words);
	say_paragraph(adds ? "      " : "  Fix:", words);
}

void fix_command(enum host host, const char *format, ...)
{
	add_command(last_commands, host, FORMATTED(format));
}

const char *as_root(const char *command)
{
	return geteuid() ? text("sudo %s", command) : command;
}

void fix_as_root(enum host host, const char *format, ...)
{
	fix_command(host, "%s", as_root(FORMATTED(format)));
}

struct host_findings take_host_findings(void)
{
	struct host_findings taken = untold;

	untold = (struct host_findings){};
	return taken;
}

void report_peer_findings(const struct host_findings *peer)
{
	for (enum severity severity = WARNING; severity < UNKNOWN; severity++) {
		for (enum finding finding = 0; finding < FINDING_COUNT; finding++) {
			const char *words = findings[finding].remote_words;

			if (!(peer->bits[severity] >> finding & 1))
				continue;
			add_finding(PEER, severity, finding,
				    text("The peer reports that %s.", words ?: "it cannot go on"));
			fix("See what srxe check has printed there.");
		}
	}
}
