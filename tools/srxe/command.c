// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "output.h"

void usage_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	complain("%s (see --help)", vtext(format, arguments));
	va_end(arguments);
	exit(EXIT_USAGE);
}

int next_option(int argc, char **argv, const struct option *options)
{
	char letters[128] = ":";
	size_t length = 1;
	int letter;

	for (const struct option *option = options; option->name; option++) {
		letters[length++] = option->val;
		if (option->has_arg)
			letters[length++] = ':';
	}
	letter = getopt_long(argc, argv, letters, options, NULL);
	if (letter == ':')
		usage_error("%s needs a value", argv[optind - 1]);
	if (letter == '?' && optopt && !strchr(letters, optopt))
		usage_error("%s has no option -%c", argv[0], optopt);
	if (letter == '?')
		usage_error("%s has no option %s", argv[0], argv[optind - 1]);
	return letter;
}

unsigned long long number_argument(const char *what, const char *digits, unsigned long long min,
				   unsigned long long max)
{
	unsigned long long value;
	char *end;

	errno = 0;
	value = strtoull(digits, &end, 10);
	if (!isdigit((unsigned char)*digits) || *end || errno || value < min || value > max)
		usage_error("%s must be a whole number from %llu to %llu, not '%s'", what, min, max,
			    digits);
	return value;
}
