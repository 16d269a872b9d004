// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/vmalloc.h>

#include "verbs/ring.h"

#define RING_GFP (GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN | __GFP_RETRY_MAYFAIL)

void srxe_queue_shape(struct srxe_queue *queue, u32 entries, u32 slot_size, u32 max_sge)
{
	*queue = (struct srxe_queue){
		.slots = roundup_pow_of_two(max(entries, 1U)),
		.slot_size = slot_size,
		.max_sge = max_sge,
	};
}

void srxe_queue_shape_for_receives(struct srxe_queue *queue, u32 entries, u32 max_sge)
{
	max_sge = max(max_sge, 1U);
	srxe_queue_shape(queue, entries,
			 sizeof(struct srxe_recv_wqe) + max_sge * sizeof(struct srxe_sge), max_sge);
}

static size_t ring_bytes(const struct srxe_queue *queue)
{
	if (!queue || !queue->slots)
		return 0;
	return ALIGN(sizeof(struct srxe_ring) + (size_t)queue->slots * queue->slot_size, 64);
}

static struct ib_ucontext *context_of(struct ib_udata *udata)
{
	return container_of(udata, struct uverbs_attr_bundle, driver_udata)->context;
}

static void free_buffer(struct rdma_user_mmap_entry *entry)
{
	struct srxe_buffer *buffer = container_of(entry, struct srxe_buffer, entry);

	kvfree(buffer->memory);
	kfree(buffer);
}

static int allocate_for_process(struct srxe_buffer *buffer, struct ib_ucontext *context, bool charged)
{
	int err = charged ? srxe_charge(&buffer->charge, context->device, buffer->size, "a queue") : 0;

	if (err)
		return err;
	buffer->memory = __vmalloc(buffer->size, RING_GFP);
	if (!buffer->memory)
		return -ENOMEM;
	return rdma_user_mmap_entry_insert(context, &buffer->entry, buffer->size);
}

static struct srxe_buffer *create(struct ib_udata *udata, struct srxe_queue *first,
				  struct srxe_queue *second, bool charged)
{
	struct srxe_buffer *buffer = kzalloc(sizeof(*buffer), GFP_KERNEL_ACCOUNT);
	int err;

	if (!buffer)
		return ERR_PTR(-ENOMEM);
	buffer->size = PAGE_ALIGN(ring_bytes(first) + ring_bytes(second));
	buffer->mappable = udata;
	if (udata) {
		err = allocate_for_process(buffer, context_of(udata), charged);
	} else {
		buffer->memory = kvmalloc(buffer->size, RING_GFP);
		err = buffer->memory ? 0 : -ENOMEM;
	}
	if (err) {
		srxe_refund(&buffer->charge);
		free_buffer(&buffer->entry);
		return ERR_PTR(err);
	}
	if (ring_bytes(first))
		first->ring = buffer->memory;
	if (ring_bytes(second))
		second->ring = buffer->memory + ring_bytes(first);
	return buffer;
}

/* Gives memory to one or two queues, passing over one that has not been shaped. */
struct srxe_buffer *srxe_buffer_create(struct ib_udata *udata, struct srxe_queue *first,
				       struct srxe_queue *second)
{
	return create(udata, first, second, true);
}

/* Opening a device works under any lock limit. The cgroup pays for this page. */
struct srxe_buffer *srxe_buffer_create_for_context(struct ib_udata *udata, struct srxe_queue *queue)
{
	return create(udata, queue, NULL, false);
}

/* A process that still maps the pages keeps them until it unmaps. */
void srxe_buffer_destroy(struct srxe_buffer *buffer)
{
	srxe_refund(&buffer->charge);
	if (buffer->mappable)
		rdma_user_mmap_entry_remove(&buffer->entry);
	else
		free_buffer(&buffer->entry);
}

struct srxe_ring_info srxe_buffer_describe(struct srxe_buffer *buffer,
					   const struct srxe_queue *queue)
{
	return (struct srxe_ring_info){
		.mmap_offset = rdma_user_mmap_get_offset(&buffer->entry),
		.mmap_size = buffer->size,
		.start = queue->ring ? (void *)queue->ring - buffer->memory : 0,
		.slots = queue->slots,
		.slot_size = queue->slot_size,
	};
}

/* A process that only polls would otherwise never learn that its device is gone. */
void srxe_queue_mark_dead(struct srxe_queue *queue)
{
	if (queue->ring)
		WRITE_ONCE(queue->ring->dead, 1);
}

/* Slots keep their indices, so a resize leaves both ends' counters valid. */
void srxe_queue_copy_slots(struct srxe_queue *to, const struct srxe_queue *from, u32 start,
			   u32 end)
{
	for (; start != end; start++)
		memcpy(srxe_queue_slot(to, start), srxe_queue_slot(from, start), to->slot_size);
}

/* Page by page, because remap_vmalloc_range() takes only memory that no cgroup is charged for. */
static int srxe_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry = rdma_user_mmap_entry_get(context, vma);
	struct srxe_buffer *buffer;
	size_t offset;
	int err = 0;

	if (!entry)
		return -EINVAL;
	buffer = container_of(entry, struct srxe_buffer, entry);
	for (offset = 0; offset < buffer->size && !err; offset += PAGE_SIZE) {
		err = vm_insert_page(vma, vma->vm_start + offset,
				     vmalloc_to_page(buffer->memory + offset));
		cond_resched();
	}
	rdma_user_mmap_entry_put(entry);
	return err;
}

const struct ib_device_ops srxe_ring_ops = {
	.mmap = srxe_mmap,
	.mmap_free = free_buffer,
};
