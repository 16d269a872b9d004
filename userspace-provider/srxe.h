/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SRXE_H
#define SRXE_H

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <infiniband/driver.h>
#include <kernel-abi/srxe-abi.h>
#include <rdma/srxe-abi.h>

#include "compat.h"

/* The rings' words are plain integers in the ABI, so these stand in for <stdatomic.h>. */
#define load_relaxed(word)		__atomic_load_n(word, __ATOMIC_RELAXED)
#define load_acquire(word)		__atomic_load_n(word, __ATOMIC_ACQUIRE)
#define store_release(word, value)	__atomic_store_n(word, value, __ATOMIC_RELEASE)
/* For the flags that the kernel sets: it sees the store, or a later load_fenced() sees the flag. */
#define store_fenced(word, value)	__atomic_store_n(word, value, __ATOMIC_SEQ_CST)
#define load_fenced(word)		__atomic_load_n(word, __ATOMIC_SEQ_CST)

struct srxe_mapping {
	void *memory;
	size_t size;
};

struct srxe_queue {
	pthread_spinlock_t lock;
	struct srxe_ring *ring;
	uint32_t slots;
	uint32_t slot_size;
	uint32_t max_sge;
	uint32_t index;		/* ours: the next slot to fill, or in a CQ to poll */
	uint32_t freed;		/* a work queue's slots before this are free; set by polling */
	uint32_t polled;	/* a work queue's completions, in all */
};

struct srxe_context {
	struct verbs_context verbs;
	struct srxe_mapping mapping;
	/* Its lock covers the rest, and is only ever tried while a send queue's is held. */
	struct srxe_queue held;
	struct srxe_qp *bell;	/* the QP that last held back its doorbell, or had a backlog */
	uint32_t idle_polls;
};

struct srxe_cq {
	struct verbs_cq verbs;
	struct srxe_queue queue;
	struct srxe_mapping mapping;
	pthread_spinlock_t arm_lock;	/* keeps the ring in place; may be taken while polling */
	uint32_t polls;
	struct srxe_cqe current;	/* between ibv_start_poll() and ibv_end_poll() */
};

struct srxe_qp {
	struct verbs_qp verbs;
	struct srxe_queue send;
	struct srxe_queue recv;
	struct srxe_mapping mapping;
	uint32_t signaled;	/* requests that are to give a completion, in all */
	uint32_t listed_at;	/* its latest entry in the context's ring */
	uint32_t max_inline;
	bool signal_all;
	uint32_t opcodes;	/* a bit for each that this type of QP has */

	/* Between ibv_wr_start() and ibv_wr_complete(). */
	struct srxe_send_wqe *building;
	uint32_t build_start;
	uint64_t build_bytes;
	int build_error;
};

struct srxe_srq {
	struct verbs_srq verbs;
	struct srxe_queue queue;
	struct srxe_mapping mapping;
};

struct srxe_ah {
	struct ibv_ah ibv;
	uint32_t number;
};

#define to_srxe_context(ibv)	container_of(ibv, struct srxe_context, verbs.context)
#define to_srxe_cq(ibcq)	container_of(ibcq, struct srxe_cq, verbs.cq)
#define to_srxe_qp(ibqp)	container_of(ibqp, struct srxe_qp, verbs.qp)
#define to_srxe_srq(ibsrq)	container_of(ibsrq, struct srxe_srq, verbs.srq)
#define to_srxe_ah(ibah)	container_of(ibah, struct srxe_ah, ibv)

static inline void *srxe_slot(const struct srxe_queue *queue, uint32_t index)
{
	return (char *)(queue->ring + 1) + (size_t)(index & (queue->slots - 1)) * queue->slot_size;
}

static inline uint64_t srxe_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* ring.c */
void *srxe_fail(void *object, int err);
int srxe_map(struct srxe_mapping *mapping, struct ibv_context *context,
	     const struct srxe_ring_info *info);
void srxe_unmap(struct srxe_mapping *mapping);
void srxe_queue_init(struct srxe_queue *queue, const struct srxe_mapping *mapping,
		     const struct srxe_ring_info *info, uint32_t max_sge);
int srxe_queue_move(struct srxe_queue *queue, struct srxe_mapping *mapping,
		    struct ibv_context *context, const struct srxe_ring_info *info);
int srxe_post_receives(struct srxe_queue *queue, const uint32_t *freed, struct ibv_recv_wr *wr,
		       struct ibv_recv_wr **bad_wr);

/* cq.c */
void srxe_cq_purge(struct ibv_cq *ibcq, const struct srxe_queue *owner);

/* send.c */
uint32_t srxe_opcodes_of(enum ibv_qp_type type);
void srxe_set_builders(struct ibv_qp_ex *qp);

/* doorbell.c */
int srxe_ring_doorbell(struct srxe_qp *qp);
int srxe_publish_and_unlock(struct srxe_qp *qp, uint32_t count);
bool srxe_release_doorbells(struct ibv_context *ibv);
void srxe_forget_doorbell(struct srxe_qp *qp);

extern const struct verbs_context_ops srxe_cq_ops, srxe_memory_ops, srxe_qp_ops, srxe_send_ops,
	srxe_srq_ops;

#endif
