/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The driver's end of a ring whose other end, and all of whose memory, is untrusted. */
#ifndef SRXE_TRANSPORT_QUEUE_H
#define SRXE_TRANSPORT_QUEUE_H

#include <rdma/srxe-abi.h>

#include "compat.h"

struct srxe_queue {
	struct srxe_ring *ring;	/* NULL if the QP has no such queue */
	u32 slots;
	u32 slot_size;
	u32 index;		/* ours: the next slot to consume, or in a CQ to fill */
	u32 max_sge;
};

/* A private copy of a receive request. */
struct srxe_receive {
	u64 wr_id;
	u64 capacity;
	u32 count;
	u8 cause;		/* why it cannot be used, if so */
	struct srxe_sge *sge;	/* room for the queue's max_sge */
};

static inline void *srxe_queue_slot(const struct srxe_queue *queue, u32 index)
{
	return (u8 *)(queue->ring + 1) + (size_t)(index & (queue->slots - 1)) * queue->slot_size;
}

/* Posted and not yet consumed. More than the ring holds means that its index is corrupt. */
static inline u32 srxe_queue_posted(const struct srxe_queue *queue)
{
	/* Pairs with the poster's release, which follows its writes to the slots. */
	return smp_load_acquire(&queue->ring->producer) - queue->index;
}

u64 srxe_sges_copy(struct srxe_sge *to, const void *shared, u32 count);
bool srxe_queue_take_receive(struct srxe_queue *queue, struct srxe_receive *recv);

#endif
