// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <rdma/rdma_cma.h>
#include <stdio.h>

#include "channel.h"
#include "check.h"
#include "cm.h"
#include "meter.h"
#include "settings.h"
#include "tests.h"

#define BACKLOG 16

static struct rdma_addrinfo *server;
static struct rdma_cm_id *listener;
static bool with_own_qp;

static struct rdma_cm_id *create_id(struct rdma_addrinfo *address)
{
	struct ibv_qp_init_attr small = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	struct rdma_cm_id *id;

	CHECK(!rdma_create_ep(&id, address, NULL, with_own_qp ? &small : NULL));
	return id;
}

static struct rdma_addrinfo *resolve(const char *port)
{
	struct rdma_addrinfo *found, hints = {
		.ai_flags = RAI_NUMERICHOST | (settings.serve ? RAI_PASSIVE : 0),
		.ai_port_space = RDMA_PS_TCP,
	};

	CHECK_OK(rdma_getaddrinfo(settings.address, port, &hints, &found));
	return found;
}

static void meet(int channel)
{
	char mine[8] = "", theirs[8];

	if (settings.serve) {
		listener = create_id(resolve("0"));
		CHECK(!rdma_listen(listener, BACKLOG));
		snprintf(mine, sizeof(mine), "%u", be16toh(rdma_get_src_port(listener)));
	}
	channel_swap(channel, mine, theirs, sizeof(mine));
	if (!settings.serve)
		server = resolve(theirs);
}

static struct rdma_cm_id *establish(struct rdma_conn_param *parameters)
{
	struct rdma_cm_id *id;

	if (settings.serve) {
		CHECK(!rdma_get_request(listener, &id));
		CHECK(!rdma_accept(id, parameters));
	} else {
		/* rdma_cm picks siw's port without asking whether TCP has it free. */
		while (rdma_connect(id = create_id(server), parameters)) {
			CHECK_EQ(errno, EADDRINUSE);
			rdma_destroy_ep(id);
		}
	}
	return id;
}

void cm_connect_qp(int channel, struct ibv_qp *qp, uint8_t reads_in_flight)
{
	struct rdma_conn_param parameters = {
		.qp_num = qp->qp_num,
		.responder_resources = reads_in_flight,
		.initiator_depth = reads_in_flight,
	};

	if (!listener && !server)
		meet(channel);
	establish(&parameters);
}

void run_connect(int channel)
{
	bool client_has_finished = false;

	with_own_qp = true;
	meet(channel);
	meter_start();
	while (!meter_closed && !client_has_finished) {
		uint64_t began_ns = now_ns();
		struct rdma_cm_id *id = establish(NULL);

		/* Neither end may close a connection that the other is still establishing. */
		channel_barrier(channel);
		rdma_destroy_ep(id);
		if (!settings.serve)
			meter_time(began_ns);
		channel_swap(channel, &meter_closed, &client_has_finished, sizeof(meter_closed));
	}
}
