// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <signal.h>
#include <string.h>

#include "mixup.h"
#include "resources.h"

#define WRONG_SERVICE	"drop_wrong_service"
#define ASKED_QPS	32

struct connection {
	uint32_t qpn;
	uint32_t peer_qpn;
	uint32_t reliable;
};

static bool is_reliable(json_object *qp)
{
	return !strcmp(string_in(qp, "type"), "RC");
}

static bool is_connected(json_object *qp)
{
	return number_in(qp, "peer_qpn") && (is_reliable(qp) || !strcmp(string_in(qp, "type"), "UC"));
}

static void fix_mixup(void)
{
	fix("Start the same program on both ends, such as ibv_rc_pingpong on both.");
}

static void report_mixup(json_object *qp)
{
	found(PROBLEM, FINDING_RC_AND_UC,
	      "%s (pid %u) uses %s here, but its peer uses %s, so each drops the other's packets.",
	      string_in(qp, "program"), (unsigned int)number_in(qp, "pid"),
	      is_reliable(qp) ? "RC" : "UC", is_reliable(qp) ? "UC" : "RC");
	fix_mixup();
}

void diagnose_mixups(const struct port *port)
{
	unsigned long long drops = read_counter(port->device, port->number, WRONG_SERVICE);
	bool named = false;
	json_object *qps;

	if (!drops)
		return;
	qps = read_qps(port->device);
	for (size_t i = 0; i < json_object_array_length(qps); i++) {
		json_object *qp = json_object_array_get_idx(qps, i);

		if (is_connected(qp) && !strcmp(string_in(qp, "last_drop"), WRONG_SERVICE)) {
			report_mixup(qp);
			named = true;
		}
	}
	json_object_put(qps);
	if (named)
		return;
	found(WARNING, FINDING_RC_AND_UC,
	      "Earlier, one end of a program ran RC and the other UC: %s dropped packets of the wrong type (" WRONG_SERVICE " is %llu).",
	      port->device, drops);
	fix_mixup();
}

/* The numbers of other users' QPs, and of the kernel's, are not ours to give away. */
static bool is_the_users(json_object *qp)
{
	return number_in(qp, "pid") && !kill(number_in(qp, "pid"), 0);
}

static void list_connections(json_object *qps, struct connection *list)
{
	size_t count = 0;

	/* The newest are the likeliest. */
	for (size_t i = json_object_array_length(qps); i-- && count < ASKED_QPS;) {
		json_object *qp = json_object_array_get_idx(qps, i);

		if (is_connected(qp) && is_the_users(qp))
			list[count++] = (struct connection){
				number_in(qp, "qpn"), number_in(qp, "peer_qpn"), is_reliable(qp)
			};
	}
}

/* Reports each of our QPs that is the other end of one of @theirs, and lists it in @ours. */
static bool match_connections(json_object *qps, const struct connection *theirs,
			      struct connection *ours)
{
	bool any = false;

	for (size_t i = 0; i < json_object_array_length(qps); i++) {
		json_object *qp = json_object_array_get_idx(qps, i);

		for (size_t n = 0; n < ASKED_QPS && is_connected(qp); n++) {
			if (theirs[n].qpn != number_in(qp, "peer_qpn") ||
			    theirs[n].peer_qpn != number_in(qp, "qpn") ||
			    !!theirs[n].reliable == is_reliable(qp))
				continue;
			report_mixup(qp);
			ours[n] = (struct connection){ theirs[n].peer_qpn, theirs[n].qpn, is_reliable(qp) };
			any = true;
			break;
		}
	}
	return any;
}

/* The listener only confirms connections that the caller has named, and so gives none away. */
bool check_mixups(struct session *session)
{
	struct connection ours[ASKED_QPS] = {}, theirs[ASKED_QPS];
	json_object *qps = read_qps(session->gid->port->device);
	bool heard, any = false;

	if (session->listens) {
		heard = hear(session, theirs, sizeof(theirs));
		any = heard && match_connections(qps, theirs, ours);
		heard = heard && tell(session, ours, sizeof(ours));
	} else {
		list_connections(qps, ours);
		heard = trade(session, ours, theirs, sizeof(ours));
		any = heard && match_connections(qps, theirs, ours);
	}
	json_object_put(qps);
	if (any || !heard)
		return false;
	diagnose_mixups(session->gid->port);
	return agree(session);
}
