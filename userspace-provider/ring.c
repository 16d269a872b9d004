// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Mapping the kernel's rings, and posting receives to them. */
#include <sys/mman.h>

#include "srxe.h"

/* The end of a create that has failed. */
void *srxe_fail(void *object, int err)
{
	free(object);
	errno = err;
	return NULL;
}

int srxe_map(struct srxe_mapping *mapping, struct ibv_context *context,
	     const struct srxe_ring_info *info)
{
	void *memory = mmap(NULL, info->mmap_size, PROT_READ | PROT_WRITE, MAP_SHARED,
			    context->cmd_fd, info->mmap_offset);

	if (memory == MAP_FAILED)
		return errno;
	*mapping = (struct srxe_mapping){ memory, info->mmap_size };
	return 0;
}

void srxe_unmap(struct srxe_mapping *mapping)
{
	if (mapping->memory)
		munmap(mapping->memory, mapping->size);
}

static void place(struct srxe_queue *queue, const struct srxe_mapping *mapping,
		  const struct srxe_ring_info *info)
{
	queue->ring = info->slots ? (void *)((char *)mapping->memory + info->start) : NULL;
	queue->slots = info->slots;
	queue->slot_size = info->slot_size;
}

void srxe_queue_init(struct srxe_queue *queue, const struct srxe_mapping *mapping,
		     const struct srxe_ring_info *info, uint32_t max_sge)
{
	pthread_spin_init(&queue->lock, PTHREAD_PROCESS_PRIVATE);
	queue->max_sge = max_sge;
	place(queue, mapping, info);
}

/* Follows a resize. The kernel has left the old ring, so if this fails that one is dead. */
int srxe_queue_move(struct srxe_queue *queue, struct srxe_mapping *mapping,
		    struct ibv_context *context, const struct srxe_ring_info *info)
{
	struct srxe_mapping old = *mapping;
	int err = srxe_map(mapping, context, info);

	if (err) {
		queue->ring->dead = 1;
		return err;
	}
	place(queue, mapping, info);
	srxe_unmap(&old);
	return 0;
}

/* With the queue's lock held. Slots before *@freed are free. */
int srxe_post_receives(struct srxe_queue *queue, const uint32_t *freed, struct ibv_recv_wr *wr,
		       struct ibv_recv_wr **bad_wr)
{
	int err = load_relaxed(&queue->ring->dead) ? EIO : 0;

	while (wr && !err) {
		struct srxe_recv_wqe *wqe = srxe_slot(queue, queue->index);
		struct srxe_sge *sge = (struct srxe_sge *)(wqe + 1);
		int i;

		if ((uint32_t)wr->num_sge > queue->max_sge)
			err = EINVAL;
		else if (queue->index - load_acquire(freed) >= queue->slots)
			err = ENOMEM;
		if (err)
			break;
		*wqe = (struct srxe_recv_wqe){ .wr_id = wr->wr_id, .count = wr->num_sge };
		for (i = 0; i < wr->num_sge; i++)
			memcpy(&sge[i], &wr->sg_list[i], sizeof(*sge));
		queue->index++;
		wr = wr->next;
	}
	store_fenced(&queue->ring->producer, queue->index);
	if (err)
		*bad_wr = wr;
	return err;
}
