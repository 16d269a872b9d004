// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Cases on posting, polling, draining and shared receive queues. */
#include <linux/delay.h>

#include "kclient.h"

#define SLOT_SIZE SZ_8K
#define SRQ_LIMIT 4
#define MODERATION_MS 60

/* From nothing to several packets. */
static u32 message_size(int index)
{
	return index * 257;
}

static struct request *post_receive_slot(struct rig *rig, int index)
{
	return rig_post_receive(rig, rig_sge(rig, rig->sink + index * SLOT_SIZE, SLOT_SIZE));
}

static struct request *post_send_slot(struct rig *rig, int index)
{
	return rig_post_send(rig,
			     rig_sge(rig, rig->source + index * SLOT_SIZE, message_size(index)));
}

static void check_received_slot(struct rig *rig, struct request *receive, int index)
{
	u8 *slot = rig->sink + index * SLOT_SIZE;
	u32 size = message_size(index);

	CHECK(rig, rig_succeeds(rig, receive));
	CHECK(rig, receive->wc.opcode == IB_WC_RECV);
	CHECK(rig, receive->wc.qp == rig->responder);
	CHECK(rig, receive->wc.byte_len == size);
	CHECK(rig, !memcmp(slot, rig->source + index * SLOT_SIZE, size));
	CHECK(rig, !memchr_inv(slot + size, 0, SLOT_SIZE - size));
}

static void check_order(struct rig *rig, struct request **requests)
{
	int i;

	for (i = 1; i < QUEUE_DEPTH; i++)
		CHECK(rig, requests[i - 1]->finish_order < requests[i]->finish_order);
}

void case_messages(struct rig *rig)
{
	struct request *receives[QUEUE_DEPTH], *sends[QUEUE_DEPTH];
	int i;

	for (i = 0; i < QUEUE_DEPTH; i++) {
		receives[i] = post_receive_slot(rig, i);
		sends[i] = post_send_slot(rig, i);
	}
	for (i = 0; i < QUEUE_DEPTH; i++) {
		CHECK(rig, rig_succeeds(rig, sends[i]));
		check_received_slot(rig, receives[i], i);
	}
	check_order(rig, sends);
	check_order(rig, receives);
}

static void check_flushed(struct rig *rig, struct request **requests)
{
	int i;

	for (i = 0; i < QUEUE_DEPTH; i++) {
		CHECK(rig, completion_done(&requests[i]->done));
		CHECK(rig, requests[i]->wc.status == IB_WC_WR_FLUSH_ERR);
		CHECK(rig, requests[i]->wc.qp == rig->responder);
	}
	check_order(rig, requests);
}

/* The requester has no receives, so sends to it wait for ever. */
void case_drain(struct rig *rig)
{
	struct request *receives[QUEUE_DEPTH], *sends[QUEUE_DEPTH];
	struct ib_send_wr send = { .opcode = IB_WR_SEND };
	int i;

	for (i = 0; i < QUEUE_DEPTH; i++) {
		receives[i] = post_receive_slot(rig, i);
		sends[i] = rig_post(rig, rig->responder, &send);
	}
	ib_drain_qp(rig->responder);
	check_flushed(rig, sends);
	check_flushed(rig, receives);

	/* An idle QP drains too, and so does one that is drained already. */
	ib_drain_qp(rig->requester);
	ib_drain_qp(rig->responder);
	CHECK(rig, atomic_read(&rig->finished) == 2 * QUEUE_DEPTH);
}

static int late_notifications;

static void count_notification(struct ib_cq *cq, void *context)
{
	late_notifications++;
}

/* ib_free_cq() frees what a notification uses before it calls the driver. */
void case_cq_without_qps(struct rig *rig)
{
	CHECK(rig, !rdma_set_cq_moderation(rig->cq, QUEUE_DEPTH, MODERATION_MS * USEC_PER_MSEC));
	post_receive_slot(rig, 0);
	post_send_slot(rig, 0);
	CHECK(rig, !ib_destroy_qp(rig->requester));
	rig->requester = NULL;
	CHECK(rig, !ib_destroy_qp(rig->responder));
	rig->responder = NULL;
	rig->cq->comp_handler = count_notification;
	msleep(3 * MODERATION_MS);
	CHECK(rig, !READ_ONCE(late_notifications));
}

void case_shared_receives(struct rig *rig)
{
	struct ib_srq_attr attr = { .srq_limit = SRQ_LIMIT };
	struct request *receives[QUEUE_DEPTH];
	int i;

	for (i = 0; i < QUEUE_DEPTH; i++)
		receives[i] = post_receive_slot(rig, i);
	CHECK(rig, !ib_modify_srq(rig->srq, &attr, IB_SRQ_LIMIT));

	/* Leaves one receive fewer than the limit. */
	for (i = 0; i <= QUEUE_DEPTH - SRQ_LIMIT; i++) {
		CHECK(rig, !completion_done(&rig->srq_limit_reached));
		CHECK(rig, rig_succeeds(rig, post_send_slot(rig, i)));
		check_received_slot(rig, receives[i], i);
	}
	CHECK(rig, wait_for_completion_timeout(&rig->srq_limit_reached, PATIENCE));

	/* What is left belongs to the SRQ, and is not flushed with the QP. */
	ib_drain_qp(rig->responder);
	CHECK(rig, wait_for_completion_timeout(&rig->last_wqe_reached, PATIENCE));
	for (; i < QUEUE_DEPTH; i++)
		CHECK(rig, !completion_done(&receives[i]->done));
}

static void check_address_handle(struct rig *rig, u32 flags)
{
	struct ib_ah *ah = rdma_create_ah(rig->pd, &rig->address, flags);
	struct rdma_ah_attr found;

	CHECK(rig, !IS_ERR(ah));
	if (IS_ERR(ah))
		return;
	CHECK(rig, !rdma_query_ah(ah, &found) &&
			   !memcmp(&found.grh.dgid, &rig->address.grh.dgid, sizeof(union ib_gid)));
	rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
}

/* The CM makes them where it cannot sleep. */
void case_address_handles(struct rig *rig)
{
	check_address_handle(rig, RDMA_CREATE_AH_SLEEPABLE);
	check_address_handle(rig, 0);
}
