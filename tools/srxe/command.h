/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What main() expects of a command, and what helps a command to read its arguments. */
#ifndef SRXE_COMMAND_H
#define SRXE_COMMAND_H

#include <getopt.h>
#include <stdbool.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

enum exit_status {
	EXIT_OK,
	EXIT_PROBLEM,	/* a check found a fault, or the request was refused */
	EXIT_USAGE,
	EXIT_NO_VERDICT,	/* the command could not do its work */
};

struct command {
	const char *name;
	const char *summary;
	const char *help;
	/* argv[0] is the command's name. --json and --help have been taken out. */
	enum exit_status (*run)(int argc, char **argv);
};

extern const struct command status_command, check_command, top_command;

/* Prints the message and where to find help, and exits with EXIT_USAGE. */
void usage_error(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));

/* getopt_long(), for which a bad option is a usage error. Each option's val is its letter. */
int next_option(int argc, char **argv, const struct option *options);

/* A decimal number within the bounds, or else a usage error that names @what. */
unsigned long long number_argument(const char *what, const char *digits, unsigned long long min,
				   unsigned long long max);

#endif
