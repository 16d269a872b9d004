// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One RC connection on a perfect link, where its counters wrap. */
#include "cases/cases.h"

#define MESSAGES	8
#define PACKETS_EACH	3
#define MESSAGE_BYTES	(PACKETS_EACH * 256)

static struct srxe_packet last_ack;
static u32 next_psn, completed, bytes_written;

void observe_transmit(struct qp *from, struct frame *frame)
{
	struct srxe_packet pkt;
	struct srxe_flow flow;

	expect_equal(srxe_wire_parse(frame->bytes, frame->size, &flow, &pkt), SRXE_PARSE_OK);
	if (pkt.op == SRXE_OP_ACK)
		last_ack = pkt;
	else
		expect_equal(pkt.psn, next_psn++ % (1 << 24));
	rig_call_at(rig.now + MICROSECOND, frame_arrive, frame);
}

void observe_offer(struct qp *qp, const struct srxe_packet *pkt)
{
}

void observe_access(struct region *region, u32 offset, u32 length, bool written)
{
	bytes_written += written * length;
}

bool observe_completion(struct qp *qp, enum srxe_side_id side, u32 srqn,
			const struct srxe_cqe *cqe, bool solicited)
{
	expect_equal(cqe->status, SRXE_WC_SUCCESS);
	expect_equal(cqe->wr_id, completed++);
	return true;
}

void observe_event(struct qp *qp, enum srxe_event event)
{
	expect(false, "event %u", event);
}

void observe_failure(struct qp *qp, enum srxe_side_id side, enum srxe_cause cause)
{
	expect(false, "%s", srxe_cause_text(cause));
}

static void connect_pair(u32 psn)
{
	struct qp_setup setup = {
		.params = {
			.qpn = 5, .dest_qpn = 5, .service = SRXE_RC, .mtu_shift = 8, .timeout = 14,
			.access = ALL_ACCESS, .signal_all = true,
		},
		.send_psn = psn,
		.expected_psn = psn,
	};

	rig_start(0);
	qp_connect(qp_create(0, MESSAGES, 0), &setup, SRXE_STATE_RTS);
	qp_connect(qp_create(1, MESSAGES, 0), &setup, SRXE_STATE_RTS);
	next_psn = psn;
}

static void run_until_quiet(void)
{
	while (rig_step(rig.now + SECOND))
		continue;
}

static void write_across(u32 psn, u32 msn)
{
	struct region *from, *to;

	connect_pair(psn);
	rig.qps[1].tp.resp.msn = msn;
	from = region_add(0, QP_DOMAIN, 0, MESSAGES * MESSAGE_BYTES);
	to = region_add(1, QP_DOMAIN, ALL_ACCESS, from->length);
	random_fill(from->bytes, from->length);
	for (u32 i = 0; i < MESSAGES; i++) {
		struct {
			struct srxe_send_wqe wqe;
			struct srxe_sge sge;
		} slot = {
			{ .wr_id = i, .opcode = SRXE_WR_WRITE, .count = 1, .rkey = to->key,
			  .addr = to->base + i * MESSAGE_BYTES },
			{ from->base + i * MESSAGE_BYTES, MESSAGE_BYTES, from->key },
		};

		post_send(rig.qps, &slot, sizeof(slot));
	}
	run_until_quiet();
	expect_equal(completed, MESSAGES);
	expect_equal(bytes_written, from->length);
	expect(!memcmp(from->bytes, to->bytes, from->length), "wrong data");
	expect_equal(last_ack.psn, (psn + MESSAGES * PACKETS_EACH - 1) % (1 << 24));
	expect_equal(last_ack.msn, (msn + MESSAGES) % (1 << 24));
	rig_stop();
}

static void psn_wraps(const void *at)
{
	write_across(*(const u32 *)at - 10, 0);
}

static void msn_wraps(const void *unused)
{
	write_across(0, (1 << 24) - 3);
}

/* Returns the answer to an empty write that is @distance from the expected PSN. */
static struct srxe_packet answer_to(u32 expected, u32 distance)
{
	struct srxe_packet pkt = {
		.op = SRXE_OP_WRITE, .flags = SRXE_ONLY | SRXE_ACK_REQ, .count = 1,
		.psn = (expected + distance) % (1 << 24),
	};

	connect_pair(expected);
	rig.running = &rig.qps[1];
	packet_offer(&rig.qps[1], &pkt);
	side_run(&rig.qps[1], SRXE_RECV_SIDE);
	rig_stop();
	return last_ack;
}

static void half_the_psns_are_ahead_and_the_rest_duplicates(const void *unused)
{
	const u32 expected = 0xfffff0, half = 1 << 23;

	expect_equal(answer_to(expected, 0).psn, expected);
	expect_equal(answer_to(expected, 1).syndrome, 0x60);
	expect_equal(answer_to(expected, half).syndrome, 0x60);
	expect_equal(answer_to(expected, half + 1).psn, expected - 1);
	expect_equal(answer_to(expected, -1).psn, expected - 1);
}

void connection_cases(void)
{
	run_case("psn_wraps_on_the_wire", psn_wraps, &(u32){ 1 << 24 });
	run_case("psn_passes_the_sign_bit", psn_wraps, &(u32){ 1U << 31 });
	run_case("psn_wraps_in_32_bits", psn_wraps, &(u32){ 0 });
	RUN(msn_wraps);
	RUN(half_the_psns_are_ahead_and_the_rest_duplicates);
}
