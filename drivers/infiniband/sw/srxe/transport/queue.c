// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/queue.h"

/* Copies SGEs out of a shared ring and returns their total length. */
u64 srxe_sges_copy(struct srxe_sge *to, const void *shared, u32 count)
{
	const struct srxe_sge *from = shared;
	u64 total = 0;
	u32 i;

	for (i = 0; i < count; i++) {
		to[i].addr = READ_ONCE(from[i].addr);
		to[i].length = READ_ONCE(from[i].length);
		to[i].key = READ_ONCE(from[i].key);
		total += to[i].length;
	}
	return total;
}

/* A ring with a corrupt index counts as empty. */
bool srxe_queue_take_receive(struct srxe_queue *queue, struct srxe_receive *recv)
{
	const struct srxe_recv_wqe *wqe = srxe_queue_slot(queue, queue->index);
	u32 posted = srxe_queue_posted(queue);

	if (!posted || posted > queue->slots)
		return false;
	recv->wr_id = READ_ONCE(wqe->wr_id);
	recv->count = READ_ONCE(wqe->count);
	recv->cause = SRXE_CAUSE_NONE;
	if (recv->count > queue->max_sge) {
		recv->cause = SRXE_CAUSE_BAD_REQUEST;
		recv->count = 0;
	}
	recv->capacity = srxe_sges_copy(recv->sge, wqe + 1, recv->count);
	queue->index++;
	return true;
}
