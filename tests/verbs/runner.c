// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs the cases that match a pattern. Each one's output is followed by "== VERDICT NAME". */
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

#define USAGE "PATTERN..."
#define WAITS_PER_CASE 10

struct test_case {
	char *name;
	void (*run)(void);
};

static struct test_case *cases;
static int case_count;

void add_case(const char *file, const char *name, void (*run)(void))
{
	const char *topic = basename(file);
	struct test_case *added;

	cases = reallocarray(cases, ++case_count, sizeof(*cases));
	added = &cases[case_count - 1];
	added->run = run;
	CHECK(asprintf(&added->name, "%.*s.%s", (int)strcspn(topic, "."), topic, name) > 0);
}

/* Puts a kernel warning right after the name of the case that caused it. */
static void mark_kernel_log(const char *name)
{
	int log = open("/dev/kmsg", O_WRONLY);

	dprintf(log, "<7>verbs_cases: %s\n", name);
	close(log);
}

static bool passes(const struct test_case *test)
{
	const char *verdict = "failed";
	pid_t child = fork();
	int status;

	CHECK(child >= 0);
	if (!child) {
		mark_kernel_log(test->name);
		alarm(WAITS_PER_CASE * patience_seconds + stress_seconds);
		open_hosts();
		test->run();
		exit(EXIT_SUCCESS);
	}
	CHECK_EQ(waitpid(child, &status, 0), child);
	if (WIFSIGNALED(status))
		printf("%s\n", strsignal(WTERMSIG(status)));
	else if (WEXITSTATUS(status) == EXIT_UNSUPPORTED)
		verdict = "unsupported";
	else if (!status)
		verdict = "passed";
	printf("== %s %s\n", verdict, test->name);
	return !status;
}

int main(int argc, char **argv)
{
	int first = parse_options(argc, argv, USAGE);
	bool all_passed = true;

	if (first == argc)
		usage_error(USAGE);
	setlinebuf(stdout);
	/* Loads the providers once for all cases. */
	CHECK(ibv_get_device_list(NULL));
	for (char **pattern = argv + first; *pattern; pattern++) {
		int matches = 0;

		for (int i = 0; i < case_count; i++) {
			if (fnmatch(*pattern, cases[i].name, 0))
				continue;
			matches++;
			all_passed &= passes(&cases[i]);
		}
		if (!matches)
			FAIL("no case matches %s", *pattern);
	}
	return !all_passed;
}
