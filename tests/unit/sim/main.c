// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "rig/script.h"
#include "sim/sim.h"

#define USAGE "usage: simulate [-t] [-r FOLDER] FIRST_SEED [COUNT]\n" \
	      "  -t  trace every packet and completion\n" \
	      "  -r  record each seed as an input for the fuzzers\n"
#define CPU_SECONDS_PER_SEED 60

static char last_words[2 * PATH_MAX];

/* The sanitizers look for these two, and then end by a signal as a failed check does. */
const char *__asan_default_options(void)
{
	return "abort_on_error=1";
}

const char *__ubsan_default_options(void)
{
	return "abort_on_error=1:print_stacktrace=1";
}

static void die(int signal)
{
	_exit(write(STDOUT_FILENO, last_words, strlen(last_words)) < 0 ? 3 : 1);
}

[[noreturn]] static void refuse(const char *reason, const char *argument)
{
	fprintf(stderr, "simulate: %s%s\n" USAGE, reason, argument);
	exit(2);
}

static u64 parse_number(const char *text)
{
	char *rest;
	u64 value;

	errno = 0;
	value = strtoull(text, &rest, 10);
	if (!isdigit(*text) || *rest || errno)
		refuse("not a number: ", text);
	return value;
}

static void run_seed(u64 seed, const char *folder)
{
	char path[PATH_MAX];

	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_sec = CPU_SECONDS_PER_SEED }, NULL);
	if (folder) {
		snprintf(path, sizeof(path), "%s/seed-%llu", folder, seed);
		script_file = fopen(path, "w");
		if (!script_file)
			refuse("cannot write ", path);
	}
	network_digest = 0;
	rig_start(seed);
	if (one_in(6))
		scenario_timing();
	else
		scenario_mixed();
	rig_stop();
	if (folder)
		fclose(script_file);
}

int main(int argc, char **argv)
{
	const char *folder = NULL;
	u64 first, count, digest = 0;
	int option;

	while ((option = getopt(argc, argv, "tr:")) != -1) {
		if (option == 't')
			tracing = true;
		else if (option == 'r')
			folder = optarg;
		else
			refuse("bad option", "");
	}
	if (optind == argc || argc - optind > 2)
		refuse("give a seed, and perhaps a count", "");
	first = parse_number(argv[optind]);
	count = argv[optind + 1] ? parse_number(argv[optind + 1]) : 1;

	setvbuf(stdout, NULL, _IOLBF, 0);
	signal(SIGABRT, die);
	signal(SIGSEGV, die);
	signal(SIGVTALRM, die);
	patterns_init();
	for (u64 seed = first; seed - first < count; seed++) {
		snprintf(last_words, sizeof(last_words),
			 "seed %llu failed; to replay it: %s -t %llu\n", seed, argv[0], seed);
		run_seed(seed, folder);
		digest ^= network_digest;
	}
	printf("%llu seeds passed, digest %016llx\n", count, digest);
	return 0;
}
