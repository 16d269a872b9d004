// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <sys/wait.h>
#include <unistd.h>

#include "cases/cases.h"

static int cases, failures;

void run_case(const char *name, void (*test)(const void *), const void *argument)
{
	int status;
	pid_t child;

	fflush(stdout);
	child = fork();
	if (!child) {
		random_seed(cases);
		test(argument);
		_exit(0);
	}
	expect(child > 0 && waitpid(child, &status, 0) == child, "cannot run %s", name);
	failures += status != 0;
	printf("%s %d - %s\n", status ? "not ok" : "ok", ++cases, name);
}

void skip_case(const char *name, const char *reason)
{
	printf("ok %d - %s # SKIP %s\n", ++cases, name, reason);
}

int main(void)
{
	frame_cases();
	wire_cases();
	window_cases();
	connection_cases();
	printf("1..%d\n", cases);
	return failures != 0;
}
