// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shared receive queues, plain and XRC. */
#include "verbs/srq.h"
#include "wire/packet.h"

bool srxe_srq_take(struct srxe_srq *srq, struct srxe_receive *recv)
{
	bool taken;

	spin_lock(&srq->lock);
	taken = srxe_queue_take_receive(&srq->queue, recv);
	if (taken) {
		/* The poster may reuse the slot once it sees this. */
		smp_store_release(&srq->queue.ring->consumer, srq->queue.index);
		if (srq->limit && srxe_queue_posted(&srq->queue) < srq->limit) {
			srq->limit = 0;
			srxe_events_raise(&srq->events, IB_EVENT_SRQ_LIMIT_REACHED);
		}
	}
	spin_unlock(&srq->lock);
	return taken;
}

static void deliver_event(struct srxe_events *events, enum ib_event_type type)
{
	struct srxe_srq *srq = container_of(events, struct srxe_srq, events);
	struct ib_event event = { .device = srq->ib.device, .element.srq = &srq->ib, .event = type };

	if (srq->ib.event_handler)
		srq->ib.event_handler(&event, srq->ib.srq_context);
}

static int exchange_with_provider(struct srxe_srq *srq, struct ib_udata *udata)
{
	struct srxe_create_srq_resp resp = { srxe_buffer_describe(srq->buffer, &srq->queue) };
	struct srxe_create_srq_req req = {};
	int err = srxe_read_request(udata, &req, sizeof(req));

	srq->owner = req.owner;
	return err ?: srxe_respond(udata, &resp, sizeof(resp));
}

static int srxe_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
			   struct ib_udata *udata)
{
	struct srxe_device *dev = to_srxe_device(ibsrq->device);
	struct srxe_srq *srq = to_srxe_srq(ibsrq);
	bool xrc = init->srq_type == IB_SRQT_XRC;
	int err;

	if (xrc ? !udata : init->srq_type != IB_SRQT_BASIC)
		return -EOPNOTSUPP;
	if (!init->attr.max_wr || init->attr.max_wr > SRXE_MAX_WR ||
	    init->attr.max_sge > SRXE_MAX_SGE)
		return -EINVAL;
	err = srxe_quota_take(dev, SRXE_OBJECT_SRQ);
	if (err)
		return err;
	srxe_queue_shape_for_receives(&srq->queue, init->attr.max_wr, init->attr.max_sge);
	srq->buffer = srxe_buffer_create(udata, &srq->queue, NULL);
	if (IS_ERR(srq->buffer)) {
		err = PTR_ERR(srq->buffer);
		goto return_quota;
	}
	spin_lock_init(&srq->lock);
	spin_lock_init(&srq->poster.lock);
	mutex_init(&srq->resize_lock);
	srxe_events_init(&srq->events, udata, deliver_event);
	if (udata)
		err = exchange_with_provider(srq, udata);
	if (!err && xrc)
		err = xa_alloc_cyclic(&dev->xrc_srqs, &ibsrq->ext.xrc.srq_num, srq,
				      XA_LIMIT(1, SRXE_24_BITS), &dev->next_srqn, GFP_KERNEL_ACCOUNT);
	if (err < 0)
		goto destroy_buffer;
	init->attr.max_wr = srq->queue.slots;
	init->attr.max_sge = srq->queue.max_sge;
	return 0;

destroy_buffer:
	srxe_buffer_destroy(srq->buffer);
return_quota:
	srxe_quota_return(dev, SRXE_OBJECT_SRQ);
	return err;
}

static int srxe_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct srxe_device *dev = to_srxe_device(ibsrq->device);
	struct srxe_srq *srq = to_srxe_srq(ibsrq);

	/* No QP holds an XRC SRQ: each packet finds it by number. */
	if (ibsrq->srq_type == IB_SRQT_XRC) {
		xa_erase(&dev->xrc_srqs, ibsrq->ext.xrc.srq_num);
		synchronize_rcu_expedited();
	}
	srxe_events_stop(&srq->events);
	srxe_queue_mark_dead(&srq->queue);
	srxe_buffer_destroy(srq->buffer);
	srxe_quota_return(dev, SRXE_OBJECT_SRQ);
	return 0;
}

static int tell_provider(struct srxe_buffer *buffer, const struct srxe_queue *queue,
			 struct ib_udata *udata)
{
	struct srxe_ring_info info = srxe_buffer_describe(buffer, queue);
	struct srxe_modify_srq_req req;
	int err = srxe_read_request(udata, &req, sizeof(req));

	if (err)
		return err;
	return copy_to_user(u64_to_user_ptr(req.ring_info), &info, sizeof(info)) ? -EFAULT : 0;
}

/* Posted slots do not change, so nearly all can be copied before anyone is locked out. */
static int switch_ring(struct srxe_srq *srq, struct srxe_queue *queue, struct srxe_buffer **buffer)
{
	u32 start = READ_ONCE(srq->queue.index), limit = min(queue->slots, srq->queue.slots);
	/* Pairs with the poster's release. Packets may take receives at any moment. */
	u32 copied = smp_load_acquire(&srq->queue.ring->producer), end;
	unsigned long flags;
	int err = -EINVAL;

	if (copied - start > limit)
		start = copied - limit;
	srxe_queue_copy_slots(queue, &srq->queue, start, copied);

	spin_lock_bh(&srq->lock);
	spin_lock_irqsave(&srq->poster.lock, flags);
	queue->index = srq->queue.index;
	end = queue->index + srxe_queue_posted(&srq->queue);
	/* A process does not post meanwhile, or it could make us copy a whole ring in here. */
	if (end - queue->index <= limit && (end == copied || !srq->buffer->mappable)) {
		if (end - copied > end - queue->index)
			copied = queue->index;
		srxe_queue_copy_slots(queue, &srq->queue, copied, end);
		queue->ring->producer = end;
		queue->ring->consumer = queue->index;
		swap(srq->queue, *queue);
		swap(srq->buffer, *buffer);
		err = 0;
	}
	spin_unlock_irqrestore(&srq->poster.lock, flags);
	spin_unlock_bh(&srq->lock);
	return err;
}

static int resize(struct srxe_srq *srq, u32 entries, struct ib_udata *udata)
{
	struct srxe_buffer *buffer;
	struct srxe_queue queue;
	int err;

	lockdep_assert_held(&srq->resize_lock);
	srxe_queue_shape_for_receives(&queue, entries, srq->queue.max_sge);
	buffer = srxe_buffer_create(udata, &queue, NULL);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	err = udata ? tell_provider(buffer, &queue, udata) : 0;
	if (!err)
		err = switch_ring(srq, &queue, &buffer);
	srxe_queue_mark_dead(&queue);
	srxe_buffer_destroy(buffer);
	return err;
}

static int srxe_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			   enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct srxe_srq *srq = to_srxe_srq(ibsrq);
	u32 entries, limit;
	int err = 0;

	mutex_lock(&srq->resize_lock);
	entries = mask & IB_SRQ_MAX_WR ? attr->max_wr : srq->queue.slots;
	limit = mask & IB_SRQ_LIMIT ? attr->srq_limit : READ_ONCE(srq->limit);
	if (mask & ~(IB_SRQ_MAX_WR | IB_SRQ_LIMIT) || !entries || entries > SRXE_MAX_WR ||
	    limit > entries)
		err = -EINVAL;
	else if (mask & IB_SRQ_MAX_WR)
		err = resize(srq, entries, udata);
	if (!err && mask & IB_SRQ_LIMIT) {
		spin_lock_bh(&srq->lock);
		srq->limit = limit;
		spin_unlock_bh(&srq->lock);
	}
	mutex_unlock(&srq->resize_lock);
	return err;
}

static int srxe_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct srxe_srq *srq = to_srxe_srq(ibsrq);

	spin_lock_bh(&srq->lock);
	*attr = (struct ib_srq_attr){
		.max_wr = srq->queue.slots, .max_sge = srq->queue.max_sge, .srq_limit = srq->limit,
	};
	spin_unlock_bh(&srq->lock);
	return 0;
}

const struct ib_device_ops srxe_srq_ops = {
	.create_srq = srxe_create_srq,
	.destroy_srq = srxe_destroy_srq,
	.modify_srq = srxe_modify_srq,
	.query_srq = srxe_query_srq,
	INIT_RDMA_OBJ_SIZE(ib_srq, srxe_srq, ib),
};
