// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connects QPs, changes their state, and runs the clock. */
#include "sim/sim.h"

#define RECEIVE_SLOTS	16
#define MAX_STEPS	3000000

struct world world;
static struct end ends[MAX_QPS];

void world_begin(void)
{
	world = (struct world){ .ends = ends };
	world.latency = between(1, 200) * MICROSECOND;
	world.packet_gap = one_of(0, 100, 500);
	network_reset();
	for (u32 host = 0; host < HOSTS; host++)
		for (u32 i = 0; i < SRQS; i++)
			world.srqs[host][i] = (struct receive_queue){
				&rig.srqs[host][i], host, SRQ_DOMAIN + i
			};
}

void world_run(void)
{
	for (u32 steps = 0; rig_step(NEVER); steps++)
		expect(steps < MAX_STEPS, "the traffic never ends");
}

/* Flushes and resets every QP, which a later world may connect again. */
void world_end(void)
{
	world.on_change = NULL;
	for (struct end *end = ends; end < ends + world.end_count; end++)
		if (end->health != GONE)
			end_move(end, SRXE_STATE_ERR);
	world_run();
	for (struct end *end = ends; end < ends + world.end_count; end++) {
		model_check_closed(end);
		if (end->qp->peer)
			end_move(end, SRXE_STATE_RESET);
	}
	world_run();
	regions_free();
	srqs_destroy();
	srqs_create();
}

static u32 draw_psn(void)
{
	u32 wrap = one_of(0, 1U << 31, 1 << 24, 1 << 23);

	return one_in(4) ? random_bits() : wrap - below(100);
}

/* Settings that both ends of a working connection might have. */
void setups_draw(struct qp_setup setups[2], enum srxe_service service)
{
	u8 mtu_shift = one_of(8, 8, 8, 8, 8, 8, 9, 10, 11, 12);
	bool ipv4 = one_in(2);

	memset(setups, 0, 2 * sizeof(*setups));
	for (u32 i = 0; i < 2; i++) {
		struct srxe_params *params = &setups[i].params;

		params->qpn = 0x10 + world.end_count + i;
		params->dest_qpn = params->qpn ^ 1;
		params->service = service;
		params->qkey = QKEY;
		params->access = ALL_ACCESS;
		params->mtu_shift = mtu_shift;
		params->timeout = between(11, 18);
		params->retry_cnt = 7;
		params->rnr_retry = 7;
		params->min_rnr_timer = one_in(8) ? below(32) : between(5, 16);
		params->max_rd_atomic = one_of(0, 1, 2, 4, 16, 16);
		params->signal_all = one_in(4);
		params->privileged = one_in(2);
		setups[!i].params.max_dest_rd_atomic = max_t(u8, params->max_rd_atomic, 1);
		setups[i].send_psn = draw_psn();
		/* The two ends agree only on the 24 bits that the wire carries. */
		setups[!i].expected_psn = setups[i].send_psn + (below(2) << 24);
		setups[i].ipv4 = ipv4;
		setups[i].drops_early = one_in(3);
	}
}

static void connect_end(u32 index, const struct qp_setup *setup, u32 send_slots)
{
	u32 recv_slots = setup->params.shared_receives ? 0 : RECEIVE_SLOTS;
	struct end *end = &ends[index];
	struct qp *qp = &rig.qps[index];

	if (!qp->peer || qp->tp.req.queue.slots != send_slots ||
	    qp->tp.resp.queue.slots != recv_slots) {
		qp_destroy(qp);
		qp_create(index, send_slots, recv_slots);
	}
	memset(end, 0, offsetof(struct end, works));
	end->qp = qp;
	end->peer = &ends[index ^ 1];
	end->params = setup->params;
	end->send_slots = send_slots;
	end->cq_room = ~0U;
	end->own_receives = (struct receive_queue){ &qp->tp.resp.queue, qp->host, QP_DOMAIN };
	qp_connect(qp, setup, send_slots ? SRXE_STATE_RTS : SRXE_STATE_RTR);
	monitor_start(end);
}

/* Returns the first end. In XRC that is the initiator, and the target has no send queue. */
struct end *ends_connect(struct qp_setup setups[2], u32 send_slots)
{
	bool xrc = setups->params.service == SRXE_XRC;
	u32 index = world.end_count;

	setups[1].params.shared_receives |= xrc;
	world.end_count += 2;
	connect_end(index, &setups[0], send_slots);
	connect_end(index + 1, &setups[1], xrc ? 0 : send_slots);
	return &ends[index];
}

void end_move(struct end *end, enum srxe_state state)
{
	qp_move(end->qp, state);
	end->draining = state == SRXE_STATE_SQD;
	end->drained = false;
	if (state == SRXE_STATE_RESET) {
		end->health = GONE;
	} else if (state == SRXE_STATE_ERR) {
		end->health = FAILED;
	} else {
		end->health = WORKING;
		end->flushing = false;
	}
}
