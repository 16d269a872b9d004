// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * When to enter the kernel after a post.
 *
 * A program that posts small requests one by one, without waiting for each, is streaming. Its
 * doorbells are then held back until a train's worth has gathered, or until it polls and finds
 * nothing. If it waits in some other way, the kernel's lease sends them; as that is slow, it
 * then takes a much longer streak before we hold any again.
 *
 * A backlog that the kernel works off by itself ends up in ksoftirqd, which gets only half of a
 * CPU that a program is polling on. So polls that find nothing ring now and then to lend it theirs.
 */
#include <unistd.h>

#include "srxe.h"

#define STREAM_STREAK	8U
#define MAX_DISTRUST	18
#define DISTRUST_STEP	3
#define HOLD_REQUESTS	64
#define HOLD_BYTES	60000
#define POLLS_PER_LOAN	8

/* write() is the cheapest way in. It is refused after setuid(), and libibverbs' ioctl is not. */
int srxe_ring_doorbell(struct srxe_qp *qp)
{
	struct ib_uverbs_post_send_resp resp;
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint64_t response;
		uint32_t qp_handle, wr_count, sge_count, wqe_size;
	} cmd = {
		.header = { IB_USER_VERBS_CMD_POST_SEND, sizeof(cmd) / 4, sizeof(resp) / 4 },
		.response = (uintptr_t)&resp,
		.qp_handle = qp->verbs.qp.handle,
		.wqe_size = sizeof(struct ib_uverbs_send_wr),
	};
	struct ibv_send_wr *bad_wr;

	if (write(qp->verbs.qp.context->cmd_fd, &cmd, sizeof(cmd)) == sizeof(cmd))
		return 0;
	return ibv_cmd_post_send(&qp->verbs.qp, NULL, &bad_wr);
}

static uint32_t polls_of(struct ibv_cq *cq)
{
	return cq ? load_relaxed(&to_srxe_cq(cq)->polls) : 0;
}

/* A program with a completion channel may sleep without another call. */
static bool is_streaming(struct srxe_qp *qp)
{
	struct srxe_doorbell *bell = &qp->doorbell;
	const struct ibv_qp *ibqp = &qp->verbs.qp;
	struct ibv_cq *recv_cq = qp->recv.ring || ibqp->srq ? ibqp->recv_cq : NULL;
	uint32_t polls;

	bell->streak++;
	if (bell->streaming || ibqp->send_cq->channel || (recv_cq && recv_cq->channel))
		return bell->streaming;
	polls = polls_of(ibqp->send_cq) + polls_of(recv_cq);
	if (polls != bell->polls_seen &&
	    (int32_t)(bell->signaled - load_relaxed(&qp->send.polled)) < (int32_t)STREAM_STREAK)
		bell->streak = 1;
	bell->polls_seen = polls;
	bell->streaming = bell->streak > STREAM_STREAK << bell->distrust;
	return bell->streaming;
}

static void stop_streaming(struct srxe_doorbell *bell)
{
	bell->streaming = false;
	bell->streak = 0;
}

/* Returns whether the lease holds. If it ran out, the kernel has sent what was held. */
static bool check_lease(struct srxe_qp *qp)
{
	struct srxe_doorbell *bell = &qp->doorbell;
	bool granted = load_fenced(&qp->send.ring->lease) == SRXE_LEASE_GRANTED;

	/* A lease that happened to end just after we began to hold has delayed nothing. */
	if (!granted && bell->held && srxe_now_ns() - bell->held_at > SRXE_LEASE_NS / 4) {
		if (bell->distrust < MAX_DISTRUST)
			bell->distrust += DISTRUST_STEP;
		stop_streaming(bell);
	}
	return granted;
}

static void forget_held(struct srxe_qp *qp, bool renew_lease)
{
	qp->doorbell.held = 0;
	qp->doorbell.held_bytes = 0;
	if (renew_lease)
		store_release(&qp->send.ring->lease, SRXE_LEASE_ASKED);
}

/* A poller holds the list across its doorbells, and a post must not wait for those. */
static bool enlist(struct srxe_qp *qp)
{
	struct srxe_context *context = to_srxe_context(qp->verbs.qp.context);

	if (pthread_spin_trylock(&context->lock))
		return false;
	qp->doorbell.next = context->holding;
	store_release(&context->holding, qp);
	pthread_spin_unlock(&context->lock);
	return true;
}

/* Makes @count new requests known to the kernel, now or soon. */
int srxe_publish_and_unlock(struct srxe_qp *qp, uint32_t count)
{
	struct srxe_doorbell *bell = &qp->doorbell;
	bool leased, small, attended, hold;

	store_fenced(&qp->send.ring->producer, qp->send.index);
	attended = load_fenced(&qp->send.ring->attended);
	leased = check_lease(qp);
	/* Only a stream of small posts has anything to gain. */
	small = count <= HOLD_REQUESTS / 4 && qp->build_bytes <= HOLD_BYTES / 2;
	if (!small)
		stop_streaming(bell);
	small = small && is_streaming(qp);
	if (small && !bell->held)
		bell->held_at = srxe_now_ns();
	bell->held += count;
	bell->held_bytes += qp->build_bytes;
	hold = small && leased && !attended && bell->held < HOLD_REQUESTS &&
	       bell->held_bytes + qp->build_bytes <= HOLD_BYTES;
	if (!bell->listed && (hold || attended || qp->build_bytes > HOLD_BYTES / 2))
		bell->listed = enlist(qp);
	hold &= bell->listed;
	if (!hold && bell->held >= STREAM_STREAK && small && bell->distrust)
		bell->distrust--;
	if (!hold)
		forget_held(qp, small && !attended);
	pthread_spin_unlock(&qp->send.lock);
	return hold || attended ? 0 : srxe_ring_doorbell(qp);
}

static bool release_and_unlock(struct srxe_qp *qp, bool backlog)
{
	struct srxe_doorbell *bell = &qp->doorbell;
	bool ring;

	ring = check_lease(qp) && bell->held;
	if (bell->streak < STREAM_STREAK / 2)
		bell->streaming = false;
	bell->streak = 0;
	bell->listed = backlog;
	forget_held(qp, ring && bell->streaming);
	if (backlog && ++to_srxe_context(qp->verbs.qp.context)->idle_polls % POLLS_PER_LOAN == 0)
		ring = true;
	pthread_spin_unlock(&qp->send.lock);
	if (ring)
		srxe_ring_doorbell(qp);
	return ring;
}

/*
 * Rings the doorbells that are held back, and returns whether there was one. It passes over a QP
 * that is being posted to, since that may be by this very thread, inside ibv_wr_start().
 */
bool srxe_release_doorbells(struct ibv_context *ibv)
{
	struct srxe_context *context = to_srxe_context(ibv);
	struct srxe_qp **link = &context->holding, *qp;
	bool rang = false, lent = false, backlog;

	if (!load_relaxed(link) || pthread_spin_trylock(&context->lock))
		return false;
	while ((qp = *link)) {
		if (pthread_spin_trylock(&qp->send.lock)) {
			link = &qp->doorbell.next;
			continue;
		}
		backlog = load_relaxed(&qp->send.ring->attended);
		/* One QP is enough to lend the CPU through, however many have a backlog. */
		backlog &= !lent;
		lent |= backlog;
		if (backlog)
			link = &qp->doorbell.next;
		else
			store_release(link, qp->doorbell.next);
		rang |= release_and_unlock(qp, backlog);
	}
	pthread_spin_unlock(&context->lock);
	return rang;
}

/* Once this returns, no poll looks at the QP. */
void srxe_forget_doorbell(struct srxe_qp *qp)
{
	struct srxe_context *context = to_srxe_context(qp->verbs.qp.context);
	struct srxe_qp **link = &context->holding;

	pthread_spin_lock(&context->lock);
	while (qp->doorbell.listed && *link != qp)
		link = &(*link)->doorbell.next;
	if (qp->doorbell.listed)
		store_release(link, qp->doorbell.next);
	qp->doorbell.listed = false;
	pthread_spin_unlock(&context->lock);
}
