// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connects through rdma_cm. The connection has no QP, so it gives the peer access to nothing. */
#include <errno.h>
#include <fcntl.h>
#include <rdma/rdma_cma.h>
#include <string.h>

#include "deadline.h"
#include "files.h"
#include "install.h"
#include "steps.h"

#define CM_FILE "/dev/infiniband/rdma_cm"

struct cm {
	struct session *session;
	uint32_t qpn;
	struct rdma_event_channel *channel;
	struct rdma_cm_id *id;
	struct rdma_cm_id *accepted;
	int64_t deadline;
};

static union socket_address address_at(const struct session *session, enum host host, uint16_t port)
{
	return to_socket_address(gid_of(session, host), session->gid->netdev->index, port);
}

static void explain_missing_cm(void)
{
	if (!exists("/sys/class/misc/rdma_cm")) {
		found(PROBLEM, FINDING_NO_RDMA_CM,
		      "Programs on rdma_cm, such as rping, cannot work: rdma_ucm is not loaded.");
		fix("Load it.");
		fix_as_root(HERE, "modprobe rdma_ucm");
		return;
	}
	found(PROBLEM, FINDING_NO_RDMA_CM,
	      "Programs on rdma_cm, such as rping, cannot work: " CM_FILE " cannot be opened.");
	fix_device_file(CM_FILE);
}

static void open_cm(struct cm *cm)
{
	union socket_address own = address_at(cm->session, HERE, 0);

	cm->channel = rdma_create_event_channel();
	if (!cm->channel)
		return explain_missing_cm();
	if (rdma_create_id(cm->channel, &cm->id, NULL, RDMA_PS_TCP) ||
	    rdma_bind_addr(cm->id, &own.any) ||
	    (cm->session->listens && rdma_listen(cm->id, 1)))
		verb_ok(cm->session, "an rdma_cm address", errno);
	else
		fcntl(cm->channel->fd, F_SETFL, O_NONBLOCK);
}

static void close_cm(struct cm *cm)
{
	if (cm->accepted)
		rdma_destroy_id(cm->accepted);
	if (cm->id)
		rdma_destroy_id(cm->id);
	if (cm->channel)
		rdma_destroy_event_channel(cm->channel);
}

/* Waits for the event of a call that has returned @result. Returns 0 or an errno. */
static int expect(struct cm *cm, int result, enum rdma_cm_event_type wanted)
{
	struct rdma_cm_event *event;
	int err;

	if (result)
		return errno;
	if (!wait_for(cm->channel->fd, POLLIN, cm->deadline))
		return ETIMEDOUT;
	if (rdma_get_cm_event(cm->channel, &event))
		return errno;
	err = event->event == wanted ? 0 : event->status < 0 ? -event->status : ECONNREFUSED;
	rdma_ack_cm_event(event);
	return err;
}

static int call(struct cm *cm, uint16_t port)
{
	const struct session *session = cm->session;
	struct rdma_conn_param request = { .qp_num = cm->qpn };
	union socket_address peer = address_at(session, PEER, port);
	int ms = session->step_seconds * 1000;

	return expect(cm, rdma_resolve_addr(cm->id, NULL, &peer.any, ms), RDMA_CM_EVENT_ADDR_RESOLVED) ?:
	       expect(cm, rdma_resolve_route(cm->id, ms), RDMA_CM_EVENT_ROUTE_RESOLVED) ?:
	       expect(cm, rdma_connect(cm->id, &request), RDMA_CM_EVENT_CONNECT_RESPONSE) ?:
	       (rdma_establish(cm->id) ? errno : 0);
}

/* Accepts one request, unless the caller gives up first. */
static void answer(struct cm *cm)
{
	struct rdma_conn_param reply = { .qp_num = cm->qpn };
	struct pollfd files[] = { { cm->channel->fd, POLLIN }, { cm->session->fd, POLLIN } };
	struct rdma_cm_event *event;

	if (!poll_until(files, ARRAY_SIZE(files), cm->deadline) ||
	    rdma_get_cm_event(cm->channel, &event))
		return;
	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		cm->accepted = event->id;
		rdma_accept(cm->accepted, &reply);
	}
	rdma_ack_cm_event(event);
}

static bool try_connection(struct cm *cm, uint32_t *err)
{
	struct session *session = cm->session;
	uint32_t port = ntohs(rdma_get_src_port(cm->id));

	cm->deadline = in_seconds(session->step_seconds);
	if (session->listens) {
		if (!tell(session, &port, sizeof(port)))
			return false;
		answer(cm);
		return hear(session, err, sizeof(*err));
	}
	if (!hear(session, &port, sizeof(port)))
		return false;
	*err = call(cm, port);
	return tell(session, err, sizeof(*err));
}

bool connect_by_cm(struct session *session, uint32_t qpn)
{
	struct cm cm = { session, qpn };
	uint32_t err;
	bool tried;

	open_cm(&cm);
	tried = agree(session) && try_connection(&cm, &err);
	close_cm(&cm);
	if (!tried)
		return false;
	if (!err) {
		passed("rdma_cm", "rdma_cm connects");
		return true;
	}
	found(PROBLEM, FINDING_CM_FAILED, "Plain verbs work, but rdma_cm does not connect: %s.",
	      strerror(err));
	fix("On a card, see that /sys/kernel/config/rdma_cm/DEVICE/ports/1/default_roce_mode is 'RoCE v2'. Otherwise, see that 'ip route get' with the other host's address names the RDMA interface.");
	return false;
}
