// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * When to enter the kernel after a post.
 *
 * A thread that posts small requests one by one, to any QPs and without waiting for each, is
 * streaming. Its doorbells are then held back until a train's worth has gathered, or until a poll
 * finds nothing. If it waits in some other way, the kernel's lease sends them; as that is slow,
 * none are held for a while afterwards.
 *
 * A backlog that the kernel works off by itself gets only half of a CPU that a program is polling
 * on. So polls that find nothing ring now and then to lend it theirs.
 */
#include <sys/syscall.h>
#include <unistd.h>

#include "srxe.h"

#define STREAM_STREAK	8U
#define HOLD_REQUESTS	64
#define HOLD_BYTES	60000
/* Holding back this many requests saves more time than one expired lease costs. */
#define LAPSE_WORTH	1024
#define MAX_DISTRUST	5
#define POLLS_PER_LOAN	8

/* What a thread has been doing. */
struct habit {
	uint32_t streak;	/* posts since it last seemed to wait */
	uint32_t polls_seen;
	bool streaming;
	uint32_t held;		/* requests since its last ring */
	uint64_t held_bytes;
	uint64_t held_at;
	uint64_t saved;		/* requests held since a lease last had to send some */
	uint8_t distrust;	/* each step makes the pause four times as long */
	uint64_t paused_until;
};

static __thread struct habit thread_habit;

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

	/* The C library's write() would let the thread be cancelled here, with locks held. */
	if (syscall(SYS_write, qp->verbs.qp.context->cmd_fd, &cmd, sizeof(cmd)) == sizeof(cmd))
		return 0;
	return ibv_cmd_post_send(&qp->verbs.qp, NULL, &bad_wr);
}

static uint32_t polls_of(struct ibv_cq *cq)
{
	return cq ? load_relaxed(&to_srxe_cq(cq)->polls) : 0;
}

static void stop_streaming(struct habit *habit)
{
	habit->streaming = false;
	habit->streak = 0;
}

/* A poll is taken for waiting, unless many completions of the QP are still to come. */
static bool is_streaming(struct habit *habit, struct srxe_qp *qp)
{
	const struct ibv_qp *ibqp = &qp->verbs.qp;
	uint32_t polls;

	habit->streak++;
	if (habit->streaming)
		return true;
	polls = polls_of(ibqp->send_cq) + polls_of(qp->recv.ring || ibqp->srq ? ibqp->recv_cq : NULL);
	if (polls != habit->polls_seen &&
	    (int32_t)(qp->signaled - load_relaxed(&qp->send.polled)) < (int32_t)STREAM_STREAK)
		habit->streak = 1;
	habit->polls_seen = polls;
	if (habit->streak <= STREAM_STREAK)
		return false;
	habit->streaming = !habit->distrust || srxe_now_ns() >= habit->paused_until;
	if (!habit->streaming)
		habit->streak = 0;
	return habit->streaming;
}

/* The lease ran out, so the kernel has sent what was held. */
static void note_lapse(struct habit *habit)
{
	uint64_t now = srxe_now_ns();

	/* One that happened to end just after we began to hold has delayed nothing. */
	if (now - habit->held_at < SRXE_LEASE_NS / 4)
		return;
	if (habit->saved >= LAPSE_WORTH)
		habit->distrust = 0;
	else if (habit->distrust < MAX_DISTRUST)
		habit->distrust++;
	habit->saved = 0;
	habit->paused_until = now + ((uint64_t)SRXE_LEASE_NS << 2 * habit->distrust);
	stop_streaming(habit);
}

static void forget_held(struct habit *habit)
{
	habit->held = 0;
	habit->held_bytes = 0;
}

/* Makes sure that the context's next doorbell, or the end of its lease, runs the QP. */
static bool enlist(struct srxe_context *context, struct srxe_qp *qp)
{
	struct srxe_queue *held = &context->held;
	uint32_t taken = load_fenced(&held->ring->consumer);
	bool room;

	if (qp->listed_at - taken < load_acquire(&held->ring->producer) - taken &&
	    load_relaxed((uint32_t *)srxe_slot(held, qp->listed_at)) == qp->verbs.qp.qp_num)
		return true;
	/* A poller holds the lock across its doorbell, and a post must not wait for that. */
	if (pthread_spin_trylock(&held->lock))
		return false;
	room = held->index - taken < held->slots;
	if (room) {
		qp->listed_at = held->index++;
		store_release((uint32_t *)srxe_slot(held, qp->listed_at), qp->verbs.qp.qp_num);
		store_release(&context->bell, qp);
		store_fenced(&held->ring->producer, held->index);
	}
	pthread_spin_unlock(&held->lock);
	return room;
}

static void offer_loan(struct srxe_context *context, struct srxe_qp *qp)
{
	if (load_relaxed(&context->bell) == qp || pthread_spin_trylock(&context->held.lock))
		return;
	store_release(&context->bell, qp);
	pthread_spin_unlock(&context->held.lock);
}

/* Returns whether the doorbell for @count new requests can wait. */
static bool hold(struct srxe_context *context, struct srxe_qp *qp, uint32_t count, bool attended)
{
	struct habit *habit = &thread_habit;

	if (count > HOLD_REQUESTS / 4 || qp->build_bytes > HOLD_BYTES / 2) {
		stop_streaming(habit);
		offer_loan(context, qp);
	} else if (is_streaming(habit, qp) && !attended && enlist(context, qp)) {
		if (!load_fenced(&context->held.ring->leased)) {
			if (habit->held)
				note_lapse(habit);
		} else if (habit->held + count < HOLD_REQUESTS &&
			   habit->held_bytes + 2 * qp->build_bytes <= HOLD_BYTES) {
			if (!habit->held)
				habit->held_at = srxe_now_ns();
			habit->held += count;
			habit->held_bytes += qp->build_bytes;
			habit->saved += count;
			return true;
		}
	}
	if (attended)
		offer_loan(context, qp);
	else
		forget_held(habit);
	return attended;
}

/* Makes @count new requests known to the kernel, now or soon. */
int srxe_publish_and_unlock(struct srxe_qp *qp, uint32_t count)
{
	bool waits;

	store_fenced(&qp->send.ring->producer, qp->send.index);
	waits = hold(to_srxe_context(qp->verbs.qp.context), qp, count,
		     load_fenced(&qp->send.ring->attended));
	pthread_spin_unlock(&qp->send.lock);
	return waits ? 0 : srxe_ring_doorbell(qp);
}

static bool holds_doorbells(const struct srxe_context *context)
{
	return load_relaxed(&context->held.ring->consumer) != context->held.index;
}

/* The thread waits. If it has posted little since it last did, it is no longer streaming. */
static void note_waiting(struct srxe_context *context)
{
	struct habit *habit = &thread_habit;

	if (habit->held && !load_relaxed(&context->held.ring->leased))
		note_lapse(habit);
	if (habit->streak < STREAM_STREAK / 2 && habit->held)
		habit->streaming = false;
	habit->streak = 0;
	forget_held(habit);
}

/* Rings for the doorbells that are held back, and returns whether it has rung. */
bool srxe_release_doorbells(struct ibv_context *ibv)
{
	struct srxe_context *context = to_srxe_context(ibv);
	bool ring = false, backlog;
	struct srxe_qp *qp;

	if (!load_relaxed(&context->bell) || pthread_spin_trylock(&context->held.lock))
		return false;
	note_waiting(context);
	qp = context->bell;
	if (qp) {
		backlog = load_relaxed(&qp->send.ring->attended) && !load_relaxed(&qp->send.ring->dead);
		ring = holds_doorbells(context) ||
		       (backlog && ++context->idle_polls % POLLS_PER_LOAN == 0);
		if (ring)
			srxe_ring_doorbell(qp);
		else if (!backlog)
			store_release(&context->bell, NULL);
	}
	pthread_spin_unlock(&context->held.lock);
	return ring;
}

/* Once this returns, no poll looks at the QP. */
void srxe_forget_doorbell(struct srxe_qp *qp)
{
	struct srxe_context *context = to_srxe_context(qp->verbs.qp.context);

	pthread_spin_lock(&context->held.lock);
	if (context->bell == qp) {
		if (holds_doorbells(context))
			srxe_ring_doorbell(qp);
		store_release(&context->bell, NULL);
	}
	pthread_spin_unlock(&context->held.lock);
}
