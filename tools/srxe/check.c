// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* srxe check */
#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compare.h"
#include "contact.h"
#include "diagnose.h"
#include "mixup.h"
#include "profile.h"
#include "recipes.h"
#include "steps.h"

#define MAX_SECONDS 86400

struct settings {
	struct gid_wish wish;
	struct meeting meeting;
	bool listens;
};

static bool send_traffic(struct session *session)
{
	struct endpoint endpoint;
	bool good = open_endpoint(&endpoint, session) && probe_path(&endpoint) &&
		    transfer_data(&endpoint);

	close_endpoint(&endpoint);
	if (!good)
		return false;
	return is_on_loopback(session->gid) || connect_by_cm(session, endpoint.keys[HERE].rc_qpn);
}

/* A child plays the peer, so that one host is checked with the very steps of two. */
static void check_gid(const struct gid *gid, unsigned int step_seconds)
{
	struct session session = { .alone = true, .step_seconds = step_seconds };
	pid_t child = -1;
	int fds[2];

	describe_lone_host(&session, gid);
	passed("host", "%s (%s) on %s is active; testing GID index %d (%s)", gid->port->device,
	       gid->port->driver, gid->netdev->name, gid->index, address_text(&gid->address));
	take_host_findings();
	if (!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds))
		child = fork();
	if (child < 0) {
		complain("cannot start the other half of the check: %s", strerror(errno));
		exit(EXIT_NO_VERDICT);
	}
	session.listens = !child;
	session.fd = fds[session.listens];
	close(fds[!session.listens]);
	if (!child) {
		/* It never gets to emit its JSON, so it prints nothing. */
		json_output = true;
		send_traffic(&session);
		_exit(EXIT_OK);
	}
	send_traffic(&session);
	close(session.fd);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

static void explain_untested_gid(const struct gid *gid)
{
	found(PROBLEM, FINDING_NO_SUCH_GID, "Nothing was tested: GID index %d of %s cannot be used.",
	      gid->index, gid->port->device);
	fix("Mend what is reported above, or choose another device or index.");
}

static void check_host(const struct settings *settings)
{
	const struct gid *best = choose_gid(&settings->wish);
	struct gid_wish wish = settings->wish;
	bool tested = false;

	diagnose_host(&wish);
	if (report_count(PROBLEM))
		return;
	if (!best)
		return explain_missing_gid(&wish);
	for_each_port(port) {
		const struct gid *gid;

		wish.port = port;
		gid = choose_gid(&wish);
		if (gid && port_works(port) && gid_works(gid)) {
			check_gid(gid, settings->meeting.step_seconds);
			diagnose_mixups(port);
			tested = true;
		}
	}
	if (!tested)
		return explain_untested_gid(best);
	diagnose_loopback(best);
	if (!report_count(PROBLEM))
		diagnose_memlock(false);
	if (report_status() != EXIT_OK)
		return;
	say("\nRDMA on this host can be trusted. The network and the firewall had no part in\n"
	    "this test. For those, run 'srxe check --listen' on another host and\n"
	    "'srxe check HOST' here.\n");
	show_pingpong(best);
}

static void check_path(const struct settings *settings)
{
	struct session session = {
		.listens = settings->listens,
		.step_seconds = settings->meeting.step_seconds,
	};

	if (!some_port_works(&settings->wish))
		return diagnose_host(&settings->wish);
	if (!choose_gid(&settings->wish))
		return explain_missing_gid(&settings->wish);
	session.fd = (session.listens ? await_caller : call_listener)(&settings->meeting);
	if (session.fd < 0)
		return;
	if (introduce_hosts(&session, settings->wish) && compare_hosts(&session) &&
	    send_traffic(&session)) {
		bool same_mtu = compare_mtus(&session);

		if (check_mixups(&session) && same_mtu)
			say("\nRDMA between these hosts can be trusted.\n");
		if (same_mtu)
			show_path_recipe(&session);
	}
	close(session.fd);
}

/* As pasted: with blanks around it, or an IPv6 address in brackets. */
static const char *host_argument(const char *word)
{
	size_t length;

	word += strspn(word, " \t\r\n");
	for (length = strlen(word); length && isspace((unsigned char)word[length - 1]);)
		length--;
	if (length > 2 && word[0] == '[' && word[length - 1] == ']')
		return text("%.*s", (int)length - 2, word + 1);
	if (!length)
		usage_error("the host's name is empty");
	return text("%.*s", (int)length, word);
}

static struct settings read_settings(int argc, char **argv)
{
	static const struct option options[] = {
		{ "listen", no_argument, NULL, 'l' },
		{ "device", required_argument, NULL, 'd' },
		{ "gid-index", required_argument, NULL, 'g' },
		{ "port", required_argument, NULL, 'p' },
		{ "timeout", required_argument, NULL, 't' },
		{ "wait", required_argument, NULL, 'w' },
		{},
	};
	struct settings settings = {
		.wish.index = ANY_INDEX,
		.meeting = { .tcp_port = ROCE_PORT, .step_seconds = 20, .wait_seconds = 600 },
	};
	struct meeting *meeting = &settings.meeting;

	for (int letter; (letter = next_option(argc, argv, options)) != -1;) {
		if (letter == 'l')
			settings.listens = true;
		else if (letter == 'd')
			settings.wish.device = optarg;
		else if (letter == 'g')
			settings.wish.index = number_argument("the GID index", optarg, 0, UINT8_MAX);
		else if (letter == 'p')
			meeting->tcp_port = number_argument("the TCP port", optarg, 1, UINT16_MAX);
		else if (letter == 't')
			meeting->step_seconds = number_argument("--timeout", optarg, 1, MAX_SECONDS);
		else
			meeting->wait_seconds = number_argument("--wait", optarg, 1, MAX_SECONDS);
	}
	if (argc - optind > 1)
		usage_error("check takes one host at most");
	if (optind < argc)
		meeting->host = host_argument(argv[optind]);
	return settings;
}

static enum exit_status run(int argc, char **argv)
{
	struct settings settings = read_settings(argc, argv);
	bool two_hosts = settings.listens || settings.meeting.host;

	report_begin(two_hosts);
	if (two_hosts)
		check_path(&settings);
	else
		check_host(&settings);
	return report_end();
}

const struct command check_command = {
	.name = "check",
	.summary = "Test this host, or the path to another, and say what to change",
	.help = "Usage: srxe check [OPTION]...                      test this host\n"
		"       srxe check [OPTION]... --listen [ADDRESS]   on one host, and\n"
		"       srxe check [OPTION]... HOST                 on the other: test the path\n"
		"Moves real data over any RoCE device, and names the cause and the fix of what\n"
		"fails. It changes no setting.\n\n"
		"  -d, --device DEVICE    use this device\n"
		"  -g, --gid-index N      use this GID, as a failing program does\n"
		"  -p, --port N           the TCP port on which the two checks meet (4791)\n"
		"  -t, --timeout SECONDS  the time that a step may take (20)\n"
		"  -w, --wait SECONDS     how long to listen for a caller (600)\n"
		"  -j, --json             print one JSON object\n",
	.run = run,
};
