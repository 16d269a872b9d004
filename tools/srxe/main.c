// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds the command, and handles the options that all commands have. */
#include <stdio.h>
#include <string.h>

#include "command.h"
#include "fault.h"
#include "output.h"

static const struct command *const commands[] = {
	&status_command,
	&check_command,
	&top_command,
	&fault_command,
	NULL,
};

static void print_overview(void)
{
	puts("Usage: srxe COMMAND [--json] [OPTION]...\n"
	     "Shows and tests RDMA over Ethernet, and says what to change when it does not work.\n");
	for (const struct command *const *command = commands; *command; command++)
		printf("  %-8s%s\n", (*command)->name, (*command)->summary);
	puts("\n'srxe COMMAND --help' and 'man srxe' tell more.\n"
	     "Exit status: 0 all is well, 1 a problem was found, 2 wrong usage, 3 could not tell.");
}

static const struct command *find_command(const char *name)
{
	for (const struct command *const *command = commands; *command; command++)
		if (!strcmp((*command)->name, name))
			return *command;
	usage_error("there is no command '%s'", name);
}

/* Returns how many arguments are left. */
static int take_common_options(int argc, char **argv, bool *help)
{
	bool options_ended = false;
	int kept = 0;

	for (int i = 0; i < argc; i++) {
		options_ended |= !strcmp(argv[i], "--");
		if (options_ended)
			argv[kept++] = argv[i];
		else if (!strcmp(argv[i], "--json") || !strcmp(argv[i], "-j"))
			json_output = true;
		else if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h") ||
			 (!kept && !strcmp(argv[i], "help")))
			*help = true;
		else
			argv[kept++] = argv[i];
	}
	argv[kept] = NULL;
	return kept;
}

int main(int argc, char **argv)
{
	enum exit_status status = EXIT_OK;
	bool help = false;

	setlinebuf(stdout);
	argc = take_common_options(argc - 1, ++argv, &help);
	if (!argc) {
		print_overview();
		status = help ? EXIT_OK : EXIT_USAGE;
	} else if (help) {
		fputs(find_command(argv[0])->help, stdout);
	} else {
		status = find_command(argv[0])->run(argc, argv);
	}
	if (fflush(stdout) || ferror(stdout)) {
		fputs("srxe: the output could not be written\n", stderr);
		return EXIT_NO_VERDICT;
	}
	return status;
}
