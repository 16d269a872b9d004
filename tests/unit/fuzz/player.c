// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Plays any bytes as a script, and checks what must hold whatever they are. */
#include "fuzz/player.h"

#define SLOTS		16
#define MAX_FRAMES	2000
#define MAX_WAIT_LOG	36
#define STEPS_PER_WAIT	200
#define SMALL_CQ	6

static struct game {
	enum adversary adversary;
	struct qp_setup setup;
	u32 cq_room;
	u32 frames;
	u32 sends_freed;
	bool send_queue_failed;
} game;

static struct qp *const subject = &rig.qps[0];
static struct qp *const peer = &rig.qps[1];

void observe_transmit(struct qp *from, struct frame *frame)
{
	struct srxe_packet pkt;
	struct srxe_flow flow;

	expect_equal(srxe_wire_parse(frame->bytes, frame->size, &flow, &pkt), SRXE_PARSE_OK);
	if (game.adversary == HOSTILE_USER && game.frames++ < MAX_FRAMES)
		rig_call_at(rig.now + 10 * MICROSECOND, frame_arrive, frame);
	else
		free(frame);
}

void observe_offer(struct qp *qp, const struct srxe_packet *pkt)
{
}

void observe_access(struct region *region, u32 offset, u32 length, bool written)
{
	const u32 writable = SRXE_ACCESS_LOCAL_WRITE | SRXE_ACCESS_REMOTE_WRITE |
			     SRXE_ACCESS_REMOTE_ATOMIC;
	u32 domain = (const char *)region->pd - rig.domains[0];

	expect(domain % DOMAINS != FOREIGN_DOMAIN, "another domain's memory was reached");
	expect(game.adversary == HOSTILE_USER || domain < DOMAINS, "another host's was reached");
	expect(!written || region->access & writable, "read-only memory was written");
}

bool observe_completion(struct qp *qp, enum srxe_side_id side, u32 srqn,
			const struct srxe_cqe *cqe, bool solicited)
{
	expect(cqe->cause < SRXE_CAUSE_COUNT, "cause %u is undefined", cqe->cause);
	expect(!cqe->status || qp->tp.state >= SRXE_STATE_SQE, "an error on a working QP");
	if (qp != subject)
		return true;
	if (side == SRXE_SEND_SIDE) {
		expect(srxe_before(game.sends_freed, cqe->freed), "a request completed twice");
		expect(!game.send_queue_failed || cqe->status == SRXE_WC_FLUSH_ERR,
		       "a request ran after one had failed");
		game.sends_freed = cqe->freed;
		game.send_queue_failed = cqe->status;
	}
	if (!game.cq_room)
		return false;
	game.cq_room--;
	return true;
}

void observe_event(struct qp *qp, enum srxe_event event)
{
}

void observe_failure(struct qp *qp, enum srxe_side_id side, enum srxe_cause cause)
{
}

static struct qp_setup setup_from(const struct script_header *header)
{
	static const u8 services[8] = {
		SRXE_RC, SRXE_UC, SRXE_RC, SRXE_UD, SRXE_RC, SRXE_XRC, SRXE_RC, SRXE_RC
	};
	u8 service = services[header->service >> 5];

	return (struct qp_setup){
		.params = {
			.qpn = service == SRXE_UD && header->options & SCRIPT_GSI ? 1 : 0x10,
			.dest_qpn = 0x11,
			.qkey = QKEY,
			.access = ALL_ACCESS & ~(header->service & 0xf),
			.service = service,
			.mtu_shift = 8 + (u8)(header->mtu_shift - 8) % 5,
			.timeout = header->timeout % 32,
			.retry_cnt = header->retry_cnt % 8,
			.rnr_retry = header->rnr_retry % 8,
			.min_rnr_timer = header->rnr_retry / 8,
			.max_rd_atomic = header->rd_atomic % (SRXE_MAX_RD_ATOMIC + 1),
			.max_dest_rd_atomic = header->rd_atomic % (SRXE_MAX_RD_ATOMIC + 1),
			.signal_all = header->options & SCRIPT_SIGNAL_ALL,
			.privileged = header->options & SCRIPT_PRIVILEGED,
			.shared_receives = service == SRXE_XRC || header->options & SCRIPT_SRQ,
			.lossless = game.adversary == HOSTILE_USER &&
				    header->options & SCRIPT_SHORTCUT,
		},
		.send_psn = header->send_psn,
		.expected_psn = header->expected_psn,
		.ipv4 = header->options & SCRIPT_IPV4,
	};
}

static struct srxe_queue *receive_queue(struct qp *qp)
{
	return qp->tp.params.shared_receives ? rig.srqs[qp->host] : &qp->tp.resp.queue;
}

static void start(const struct script_header *header)
{
	u32 recv_slots;
	struct qp_setup mirror;

	game.setup = setup_from(header);
	game.cq_room = header->options & SCRIPT_SMALL_CQ ? SMALL_CQ : ~0U;
	recv_slots = game.setup.params.shared_receives ? 0 : SLOTS;
	rig_start(0);
	if (header->options & SCRIPT_HOST_FAULTS)
		rig.faults = (struct host_faults){
			.page_fault = 5, .no_memory = 5, .device_busy = 9, .small_budget = 2,
			.peer_busy = 5,
		};
	qp_connect(qp_create(0, SLOTS, recv_slots), &game.setup,
		   header->state % (SRXE_STATE_ERR + 1));
	if (game.adversary == HOSTILE_PEER)
		return;
	mirror = game.setup;
	mirror.params.qpn = game.setup.params.dest_qpn;
	mirror.params.dest_qpn = game.setup.params.qpn;
	mirror.expected_psn = game.setup.send_psn;
	qp_connect(qp_create(1, 0, recv_slots), &mirror, SRXE_STATE_RTR);
}

/* Makes the moves that the state diagram has. */
static void move(enum srxe_state to)
{
	enum srxe_state from = subject->tp.state;

	if (to == SRXE_STATE_SQE || (to == SRXE_STATE_SQD && from != SRXE_STATE_RTS))
		return;
	if (to == SRXE_STATE_RESET || to == SRXE_STATE_ERR ||
	    (to >= SRXE_STATE_RTS && from >= SRXE_STATE_RTS && from != SRXE_STATE_ERR))
		qp_move(subject, to);
	else if (to == from + 1)
		qp_connect(subject, &game.setup, to);
	if (subject->tp.state < SRXE_STATE_SQE)
		game.send_queue_failed = false;
	if (to == SRXE_STATE_RESET)
		game.sends_freed = 0;
}

static void wait_for(u64 nanoseconds)
{
	u64 until = rig.now + nanoseconds;

	for (u32 i = 0; i < STEPS_PER_WAIT && rig_step(until); i++)
		continue;
	rig.now = until;
}

static void inject(const u8 *bytes, u32 size, bool mend)
{
	struct frame *frame = frame_new(subject, bytes, size);
	u32 udp = size ? srxe_ip_bytes(srxe_ip_is_v4(bytes)) : 0;

	if (mend && size >= udp + SRXE_UDP_BYTES + SRXE_BTH_BYTES + SRXE_ICRC_BYTES) {
		put_unaligned_be16(size - udp, frame->bytes + udp + 4);
		srxe_wire_seal(frame->bytes, size);
	}
	frame_arrive(frame);
}

static void scribble(const struct step_scribble *step)
{
	struct srxe_queue *queue = step->ring % 2 ? receive_queue(subject) : &subject->tp.req.queue;
	u32 words = (sizeof(*queue->ring) + queue->slots * queue->slot_size) / sizeof(u32);

	((u32 *)queue->ring)[step->word % words] = step->value;
	side_wake(subject, SRXE_SEND_SIDE, 0);
	side_wake(subject, SRXE_RECV_SIDE, 0);
}

static void receive_everywhere(const u8 *bytes, u32 size)
{
	post_receive(subject, receive_queue(subject), bytes, size);
	if (game.adversary == HOSTILE_USER)
		post_receive(peer, receive_queue(peer), bytes, size);
}

static void play_step(enum step_kind kind, const u8 *bytes, u32 size)
{
	union {
		struct step_region region;
		struct step_scribble scribble;
		u8 byte;
	} step;

	memset(&step, 0, sizeof(step));
	memcpy(&step, bytes, min(size, sizeof(step)));
	switch (kind) {
	case STEP_REGION:
		region_add(step.region.host % HOSTS, step.region.domain % DOMAINS,
			   step.region.access, step.region.length);
		break;
	case STEP_SEND:
		post_send(subject, bytes, size);
		break;
	case STEP_RECEIVE:
		receive_everywhere(bytes, size);
		break;
	case STEP_PACKET:
	case STEP_RAW_PACKET:
		if (game.adversary == HOSTILE_PEER)
			inject(bytes, size, kind == STEP_PACKET);
		break;
	case STEP_STATE:
		move(step.byte % (SRXE_STATE_ERR + 1));
		break;
	case STEP_WAIT:
		wait_for(1ULL << step.byte % MAX_WAIT_LOG);
		break;
	default:
		if (game.adversary == HOSTILE_USER)
			scribble(&step.scribble);
	}
}

void play(enum adversary adversary, const u8 *script, size_t size)
{
	const u8 *end = script + min_t(size_t, size, SCRIPT_MAX_BYTES);
	struct script_header header;

	if (size < sizeof(header))
		return;
	memcpy(&header, script, sizeof(header));
	game = (struct game){ .adversary = adversary };
	start(&header);
	for (script += sizeof(header); end - script >= STEP_HEADER_BYTES;) {
		const u8 *bytes = script + STEP_HEADER_BYTES;
		u32 length = min(get_unaligned_be16(script + 1), end - bytes);

		play_step(*script % STEP_KINDS, bytes, length);
		script = bytes + length;
	}
	wait_for(10 * MILLISECOND);
	rig_stop();
}
