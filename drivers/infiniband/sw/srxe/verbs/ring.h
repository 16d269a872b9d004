/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The memory of rings, which a process maps or a kernel client's verbs use directly. */
#ifndef SRXE_VERBS_RING_H
#define SRXE_VERBS_RING_H

#include "transport/queue.h"
#include "verbs/charge.h"

struct srxe_buffer {
	struct rdma_user_mmap_entry entry;
	void *memory;
	size_t size;
	bool mappable;
	struct srxe_charge charge;
};

/* What the provider keeps for a work queue, kept here for a kernel client. */
struct srxe_poster {
	spinlock_t lock;	/* taken with interrupts off; serialises posts */
	u32 freed;
	struct ib_qp *qp;
};

void srxe_queue_shape(struct srxe_queue *queue, u32 entries, u32 slot_size, u32 max_sge);
void srxe_queue_shape_for_receives(struct srxe_queue *queue, u32 entries, u32 max_sge);
struct srxe_buffer *srxe_buffer_create(struct ib_udata *udata, struct srxe_queue *first,
				       struct srxe_queue *second);
struct srxe_buffer *srxe_buffer_create_for_context(struct ib_udata *udata, struct srxe_queue *queue);
void srxe_buffer_destroy(struct srxe_buffer *buffer);
struct srxe_ring_info srxe_buffer_describe(struct srxe_buffer *buffer,
					   const struct srxe_queue *queue);
void srxe_queue_mark_dead(struct srxe_queue *queue);
void srxe_queue_copy_slots(struct srxe_queue *to, const struct srxe_queue *from, u32 start,
			   u32 end);

#endif
