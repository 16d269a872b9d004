// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A link in each direction, and what goes wrong on it. */
#include "sim/sim.h"

static struct link {
	u64 busy_until;
	u32 burst_left;
} links[HOSTS];

/* Of every packet and its time, to show that a replay is exact. */
u64 network_digest;

void network_reset(void)
{
	memset(links, 0, sizeof(links));
}

static bool is_lost(struct link *link)
{
	if (one_in(world.faults.burst))
		link->burst_left = between(2, 40);
	if (!link->burst_left || !world.faults.burst)
		return one_in(world.faults.loss);
	link->burst_left--;
	return true;
}

static void mark_congestion(struct frame *frame)
{
	frame->bytes[1] |= frame->bytes[0] >> 4 == 4 ? 0x03 : 0x30;
}

static u64 disturbed(u64 arrival, const char *fault)
{
	trace("    %s", fault);
	world.link_faults++;
	rig_disturb(arrival);
	return arrival;
}

void observe_transmit(struct qp *from, struct frame *frame)
{
	const struct network_faults *faults = &world.faults;
	struct link *link = &links[from->host];
	u64 arrival;

	monitor_sent(end_of(from), &frame->pkt);
	network_digest = network_digest * 1000003 + rig.now +
			 get_unaligned_le32(frame->bytes + frame->size - SRXE_ICRC_BYTES);
	link->busy_until = max(max(link->busy_until, rig.now), from->queued_until) + world.packet_gap;
	arrival = link->busy_until + world.latency;
	if (world.drops ? world.drops(end_of(from), &frame->pkt) : is_lost(link)) {
		disturbed(arrival, "lost");
		free(frame);
		return;
	}
	if (one_in(faults->marking))
		mark_congestion(frame);
	if (one_in(faults->duplication)) {
		world.duplicated = true;
		rig_call_at(disturbed(arrival + below(4 * world.latency), "duplicated"), frame_arrive,
			    frame_new(frame->to, frame->bytes, frame->size));
	}
	if (one_in(faults->corruption)) {
		u32 bit = below(8 * frame->size);

		frame->bytes[bit / 8] ^= BIT(bit % 8);
		disturbed(arrival, "corrupted");
	}
	if (one_in(faults->reordering))
		arrival = disturbed(arrival + below(world.latency), "reordered");
	if (one_in(faults->long_delay))
		arrival = disturbed(arrival + below(100 * MILLISECOND), "delayed");
	rig_call_at(arrival, frame_arrive, frame);
}
