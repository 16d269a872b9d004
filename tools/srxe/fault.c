// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The fault command. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fault.h"
#include "fault_netlink.h"
#include "fault_words.h"
#include "output.h"

/* What run exits with when that is not the program's status. env and timeout use the same. */
enum {
	EXIT_NO_FAULT = 125,
	EXIT_CANNOT_START,
	EXIT_NOT_FOUND,
	EXIT_SIGNALLED,
};

static json_object *describe(const struct srxe_fault_info *info)
{
	json_object *fault = must(json_object_new_object());

	put_number(fault, "id", info->id);
	put_string(fault, "device", info->device);
	put_string(fault, "kind", srxe_fault_name(info->spec.kind));
	put_string(fault, "description", fault_words(info));
	put_number(fault, "seed", info->spec.seed);
	put_number(fault, "seen", info->seen);
	put_number(fault, "hits", info->hits);
	return fault;
}

static void append_fault(const struct srxe_fault_info *info, void *faults)
{
	json_object_array_add(faults, describe(info));
}

json_object *list_faults(void)
{
	json_object *faults = must(json_object_new_array());

	driver_list_faults(append_fault, faults);
	return faults;
}

static int do_add(int argc, char **argv)
{
	struct fault_request request = read_fault(argc, argv, false);
	struct srxe_fault_info info;
	const char *refusal = driver_add_fault(request.device, &request.spec, &info);

	if (refusal) {
		complain("the fault is not set: %s", refusal);
		return EXIT_PROBLEM;
	}
	say("%u\n", info.id);
	emit_json(describe(&info));
	return EXIT_OK;
}

static void show_fault(const struct srxe_fault_info *info, void *faults)
{
	if (!json_object_array_length(faults))
		say("%4s %10s %10s  %s\n", "ID", "SEEN", "HITS", "FAULT");
	say("%4u %10llu %10llu  %s\n", info->id, info->seen, info->hits, fault_words(info));
	append_fault(info, faults);
}

static int do_list(int argc, char **argv)
{
	json_object *document, *faults;
	const char *failure;

	if (argc > 1)
		usage_error("list takes no '%s'", argv[1]);
	document = must(json_object_new_object());
	faults = put_array(document, "faults");
	failure = driver_list_faults(show_fault, faults);
	if (failure) {
		json_object_put(document);
		complain("the faults cannot be listed: %s", failure);
		return EXIT_NO_VERDICT;
	}
	if (!json_object_array_length(faults))
		say("No fault is set.\n");
	emit_json(document);
	return EXIT_OK;
}

static int do_clear(int argc, char **argv)
{
	static const struct option options[] = { { "device", required_argument, NULL, 'd' }, {} };
	const char *device = NULL, *refusal;
	__u32 id = 0;

	while (next_option(argc, argv, options) != -1)
		device = optarg;
	if (optind < argc)
		id = number_argument("a fault's ID", argv[optind], 1, UINT32_MAX);
	if (optind + 1 < argc)
		usage_error("clear takes one ID, or none to clear all faults");
	refusal = driver_clear_faults(device, id);
	if (refusal) {
		complain("nothing is cleared: %s", refusal);
		return EXIT_PROBLEM;
	}
	emit_json(must(json_object_new_object()));
	return EXIT_OK;
}

/* Passes on the signals that would end us, unless a terminal has sent them to the program too. */
static int wait_for(pid_t program, const sigset_t *signals)
{
	siginfo_t signal;
	pid_t ended;
	int status;

	for (;;) {
		if (sigwaitinfo(signals, &signal) < 0)
			continue;
		if (signal.si_signo != SIGCHLD && signal.si_code != SI_KERNEL)
			kill(program, signal.si_signo);
		while ((ended = waitpid(-1, &status, WNOHANG)) > 0)
			if (ended == program)
				return WIFEXITED(status) ? WEXITSTATUS(status) :
							   EXIT_SIGNALLED + WTERMSIG(status);
	}
}

static int run_program(char **argv)
{
	static const int awaited[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	sigset_t signals, before;
	pid_t program;
	int status;

	/* A daemon that the program starts then stays our descendant, and so under the fault. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(awaited); i++)
		sigaddset(&signals, awaited[i]);
	sigprocmask(SIG_BLOCK, &signals, &before);
	program = fork();
	if (program > 0)
		return wait_for(program, &signals);
	if (!program) {
		sigprocmask(SIG_SETMASK, &before, NULL);
		execvp(argv[0], argv);
	}
	status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_START;
	fprintf(stderr, "srxe: %s cannot be started: %m\n", quoted(argv[0]));
	if (!program)
		_exit(status);
	return status;
}

struct watched {
	struct srxe_fault_info info;
	bool still_set;
};

static void refresh(const struct srxe_fault_info *listed, void *ours)
{
	struct watched *watched = ours;

	if (listed->id == watched->info.id)
		*watched = (struct watched){ *listed, true };
}

static int do_run(int argc, char **argv)
{
	struct fault_request request;
	struct watched fault = {};
	const char *refusal;
	int own = 1, status;

	while (own < argc && strcmp(argv[own], "--"))
		own++;
	if (own + 1 >= argc)
		usage_error("run needs -- and then a program");
	request = read_fault(own, argv, true);
	request.spec.pid = getpid();
	request.spec.flags |= SRXE_FAULT_TRANSIENT;
	refusal = driver_add_fault(request.device, &request.spec, &fault.info);
	if (refusal) {
		complain("the fault is not set: %s", refusal);
		return EXIT_NO_FAULT;
	}
	status = run_program(argv + own + 1);
	driver_list_faults(refresh, &fault);
	if (!fault.still_set) {
		complain("the fault was cleared while the program ran, and its counts with it");
		return request.must_hit ? EXIT_NO_FAULT : status;
	}
	if (!json_output)
		fprintf(stderr, "srxe: %s saw %llu packets and hit %llu times\n",
			srxe_fault_name(fault.info.spec.kind), fault.info.seen, fault.info.hits);
	emit_json(describe(&fault.info));
	return request.must_hit && !fault.info.hits ? EXIT_NO_FAULT : status;
}

static enum exit_status choose_action(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*run)(int argc, char **argv);
	} actions[] = {
		{ "add", do_add }, { "run", do_run }, { "list", do_list }, { "clear", do_clear },
	};

	if (argc < 2)
		return do_list(argc, argv);
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		if (!strcmp(actions[i].name, argv[1]))
			return actions[i].run(argc - 1, argv + 1);
	usage_error("fault cannot '%s'; it can add, run, list and clear", argv[1]);
}

const struct command fault_command = {
	.name = "fault",
	.summary = "makes an srxe device fail on request, to test a program's error paths",
	.help = "Usage: srxe fault add FAULT [OPTION]...      prints the fault's ID\n"
		"       srxe fault run FAULT [OPTION]... -- PROGRAM [ARGUMENT]...\n"
		"       srxe fault list\n"
		"       srxe fault clear [ID] [--device NAME]\n"
		"Makes an srxe device fail on request. All but list need CAP_NET_ADMIN.\n"
		"\nFaults:\n"
		"  drop, duplicate, corrupt, delay --time T, reorder [--time T]\n"
		"  rnr, nak --code sequence|invalid|access|operation\n"
		"  late-read [--time T]     reads send buffers late, to expose early reuse\n"
		"  qp-error, cq-overrun, port-down [--time T], device-fatal\n"
		"                           at once, unless an option picks packets to set them off\n"
		"\nWhere:\n"
		"  -d, --device NAME        needed if there are several\n"
		"  -p, --pid PID            only this process and its descendants\n"
		"  -q, --qp NUMBER          only this QP\n"
		"\nWhich packets:\n"
		"  -D, --direction out|in|both    default: out, and in for rnr and nak\n"
		"  -o, --opcode NAME,...    send, write, read, read-response, ack, send-last, ...\n"
		"  -n, --nth N              only the Nth\n"
		"  -a, --after N            none of the first N\n"
		"  -c, --count N            at most N\n"
		"  -P, --probability P      such as 1% or 0.01\n"
		"  -s, --seed N             the same seed picks the same packets (default: 1)\n"
		"\n  -t, --time T             such as 200us, 5ms or 2s\n"
		"  -m, --must-hit           run exits with 125 if the fault never hit\n"
		"\n'man srxe-fault' has the details, and recipes for CI.\n",
	.run = choose_action,
};
