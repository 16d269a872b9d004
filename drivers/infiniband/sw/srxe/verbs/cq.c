// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues. A process polls and arms its ring itself; kernel clients do it here. */
#include <linux/if_vlan.h>

#include "transport/transport.h"
#include "verbs/cq.h"

#define RESIZE_STRIDE 1024U

static void run_handler(struct tasklet_struct *tasklet)
{
	struct srxe_cq *cq = container_of(tasklet, struct srxe_cq, notifier);

	if (xchg(&cq->notification_due, 0))
		cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
}

/* The handler of a process's CQ only wakes it. A kernel client's may take the client's locks. */
static void notify(struct srxe_cq *cq)
{
	lockdep_assert_held(&cq->lock);
	WRITE_ONCE(cq->queue.ring->arm, 0);
	cq->withheld = 0;
	if (!cq->ib.comp_handler)
		return;
	if (cq->buffer->mappable) {
		cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
		return;
	}
	WRITE_ONCE(cq->notification_due, 1);
	tasklet_schedule(&cq->notifier);
}

static void notify_of_withheld(struct srxe_cq *cq)
{
	spin_lock_bh(&cq->lock);
	if (cq->withheld)
		notify(cq);
	spin_unlock_bh(&cq->lock);
}

/*
 * Gives a kernel client any notification that is still to come, as one of its QPs goes. After
 * the last, the core frees what a notification uses before it tells us that the CQ goes too.
 */
void srxe_cq_settle(struct srxe_cq *cq)
{
	if (!cq || cq->ib.uobject)
		return;
	notify_of_withheld(cq);
	mutex_lock(&cq->settle_lock);
	tasklet_disable(&cq->notifier);
	local_bh_disable();
	run_handler(&cq->notifier);
	tasklet_enable(&cq->notifier);
	local_bh_enable();
	mutex_unlock(&cq->settle_lock);
}

static enum hrtimer_restart end_moderation(struct hrtimer *timer)
{
	notify_of_withheld(container_of(timer, struct srxe_cq, moderation_timer));
	return HRTIMER_NORESTART;
}

/* As on hardware, a count or period of 0 sets no limit, and both 0 turn moderation off. */
static bool withhold(struct srxe_cq *cq)
{
	if (!cq->moderation_count && !cq->moderation_us)
		return false;
	if (++cq->withheld >= cq->moderation_count && cq->moderation_count)
		return false;
	if (cq->withheld == 1 && cq->moderation_us)
		hrtimer_start(&cq->moderation_timer, cq->moderation_us * NSEC_PER_USEC,
			      HRTIMER_MODE_REL_SOFT);
	return true;
}

static bool has_room(struct srxe_cq *cq)
{
	if (cq->queue.index - cq->consumer_seen < cq->queue.slots - 1)
		return true;
	/* Pairs with the consumer's release, which follows its reads of the slots. */
	cq->consumer_seen = smp_load_acquire(&cq->queue.ring->consumer);
	return cq->queue.index - cq->consumer_seen < cq->queue.slots - 1;
}

static void mark_overrun(struct srxe_cq *cq)
{
	lockdep_assert_held(&cq->lock);
	if (!cq->overrun)
		srxe_events_raise(&cq->events, IB_EVENT_CQ_ERR);
	cq->overrun = true;
}

/* With BH off. */
void srxe_cq_overrun(struct srxe_cq *cq)
{
	spin_lock(&cq->lock);
	mark_overrun(cq);
	spin_unlock(&cq->lock);
}

/* Returns false if the CQ has overrun, which it never recovers from. */
bool srxe_cq_push(struct srxe_cq *cq, const struct srxe_cqe *cqe, bool solicited)
{
	struct srxe_queue *queue = &cq->queue;
	u64 arm;

	spin_lock(&cq->lock);
	if (unlikely(cq->overrun || !has_room(cq))) {
		mark_overrun(cq);
		spin_unlock(&cq->lock);
		return false;
	}
	*(struct srxe_cqe *)srxe_queue_slot(queue, queue->index) = *cqe;
	/*
	 * A full barrier on each side: the entry is whole before it is seen, and whoever arms
	 * and then polls either finds it or has been seen to arm.
	 */
	xchg(&queue->ring->producer, ++queue->index);
	arm = READ_ONCE(queue->ring->arm);
	if (arm & (SRXE_ARM_ANY | (solicited ? SRXE_ARM_SOLICITED : 0)) &&
	    upper_32_bits(arm) != queue->index && (cqe->status || !withhold(cq)))
		notify(cq);
	spin_unlock(&cq->lock);
	return true;
}

static void convert(const struct srxe_cqe *cqe, struct ib_wc *wc)
{
	struct srxe_poster *owner = (struct srxe_poster *)(uintptr_t)cqe->owner;

	WRITE_ONCE(owner->freed, cqe->freed);
	*wc = (struct ib_wc){
		.wr_id = cqe->wr_id,
		.status = cqe->status,
		.opcode = cqe->opcode == SRXE_WC_REG_MR ? IB_WC_REG_MR : cqe->opcode,
		.vendor_err = cqe->cause,
		.byte_len = cqe->byte_len,
		.qp = owner->qp,
		.ex.imm_data = cqe->imm,
		.src_qp = cqe->src_qpn,
		.port_num = SRXE_PORT,
	};
	if (cqe->flags & SRXE_WC_WITH_IMM)
		wc->wc_flags |= IB_WC_WITH_IMM;
	if (cqe->flags & SRXE_WC_WITH_INV)
		wc->wc_flags |= IB_WC_WITH_INVALIDATE;
	if (cqe->flags & SRXE_WC_GRH) {
		wc->wc_flags |= IB_WC_GRH | IB_WC_WITH_NETWORK_HDR_TYPE;
		wc->network_hdr_type = cqe->ipv4 ? RDMA_NETWORK_IPV4 : RDMA_NETWORK_IPV6;
		wc->vlan_id = cqe->vlan;
		if (cqe->vlan < VLAN_N_VID)
			wc->wc_flags |= IB_WC_WITH_VLAN;
	}
}

/* Pairs with the exchange in srxe_cq_push(). */
#define producer_of(ring) smp_load_acquire(&(ring)->producer)
/* Pairs with has_room(). */
#define set_consumer(ring, index) smp_store_release(&(ring)->consumer, index)

static int srxe_poll_cq(struct ib_cq *ibcq, int room, struct ib_wc *wc)
{
	struct srxe_cq *cq = to_srxe_cq(ibcq);
	struct srxe_ring *ring;
	unsigned long flags;
	u32 count, i;

	spin_lock_irqsave(&cq->poll_lock, flags);
	ring = cq->queue.ring;
	count = min_t(u32, producer_of(ring) - ring->consumer, max(room, 0));
	for (i = 0; i < count; i++)
		convert(srxe_queue_slot(&cq->queue, ring->consumer + i), &wc[i]);
	set_consumer(ring, ring->consumer + count);
	spin_unlock_irqrestore(&cq->poll_lock, flags);
	return count;
}

static int srxe_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags how)
{
	u32 mode = (how & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED ? SRXE_ARM_SOLICITED :
								     SRXE_ARM_ANY;
	struct srxe_cq *cq = to_srxe_cq(ibcq);
	struct srxe_ring *ring;
	unsigned long flags;
	bool missed;
	u64 arm;

	spin_lock_irqsave(&cq->poll_lock, flags);
	ring = cq->queue.ring;
	arm = READ_ONCE(ring->arm);
	while (!try_cmpxchg64(&ring->arm, &arm, srxe_arm_word(arm, producer_of(ring), mode)))
		;
	missed = producer_of(ring) != ring->consumer;
	spin_unlock_irqrestore(&cq->poll_lock, flags);
	return how & IB_CQ_REPORT_MISSED_EVENTS && missed;
}

/* A kernel client must get no completion for a QP that it has reset or destroyed. */
void srxe_cq_purge(struct srxe_cq *cq, const struct srxe_poster *owner)
{
	struct srxe_ring *ring;
	unsigned long flags;

	spin_lock_irqsave(&cq->poll_lock, flags);
	ring = cq->queue.ring;
	set_consumer(ring, srxe_cqes_purge(srxe_queue_slot(&cq->queue, 0), cq->queue.slots - 1,
					   ring->consumer, producer_of(ring), (uintptr_t)owner));
	spin_unlock_irqrestore(&cq->poll_lock, flags);
}

static void deliver_event(struct srxe_events *events, enum ib_event_type type)
{
	struct srxe_cq *cq = container_of(events, struct srxe_cq, events);
	struct ib_event event = { .device = cq->ib.device, .element.cq = &cq->ib, .event = type };

	if (cq->ib.event_handler)
		cq->ib.event_handler(&event, cq->ib.cq_context);
}

static struct srxe_buffer *create_ring(struct srxe_queue *queue, u32 entries,
				       struct ib_udata *udata)
{
	struct srxe_cq_resp resp;
	struct srxe_buffer *buffer;
	int err;

	if (!entries || entries > SRXE_MAX_CQE)
		return ERR_PTR(-EINVAL);
	srxe_queue_shape(queue, entries + 1, sizeof(struct srxe_cqe), 0);
	buffer = srxe_buffer_create(udata, queue, NULL);
	if (IS_ERR(buffer) || !udata)
		return buffer;
	resp.ring = srxe_buffer_describe(buffer, queue);
	err = srxe_respond(udata, &resp, sizeof(resp));
	if (!err)
		return buffer;
	srxe_buffer_destroy(buffer);
	return ERR_PTR(err);
}

static int srxe_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
			  struct srxe_cq_request *request)
{
	struct srxe_device *dev = to_srxe_device(ibcq->device);
	struct srxe_cq *cq = to_srxe_cq(ibcq);
	int err;

	if (attr->flags & ~IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION)
		return -EOPNOTSUPP;
	err = srxe_quota_take(dev, SRXE_OBJECT_CQ);
	if (err)
		return err;
	cq->buffer = create_ring(&cq->queue, attr->cqe, srxe_cq_udata(request));
	if (IS_ERR(cq->buffer)) {
		srxe_quota_return(dev, SRXE_OBJECT_CQ);
		return PTR_ERR(cq->buffer);
	}
	ibcq->cqe = cq->queue.slots - 1;
	cq->timestamps = attr->flags;
	spin_lock_init(&cq->lock);
	spin_lock_init(&cq->poll_lock);
	mutex_init(&cq->resize_lock);
	mutex_init(&cq->settle_lock);
	tasklet_setup(&cq->notifier, run_handler);
	hrtimer_setup(&cq->moderation_timer, end_moderation, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_SOFT);
	srxe_events_init(&cq->events, cq->buffer->mappable, deliver_event);
	return 0;
}

static int srxe_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct srxe_cq *cq = to_srxe_cq(ibcq);

	hrtimer_cancel(&cq->moderation_timer);
	tasklet_kill(&cq->notifier);
	srxe_events_stop(&cq->events);
	srxe_queue_mark_dead(&cq->queue);
	srxe_buffer_destroy(cq->buffer);
	srxe_quota_return(to_srxe_device(ibcq->device), SRXE_OBJECT_CQ);
	return 0;
}

static int srxe_modify_cq(struct ib_cq *ibcq, u16 count, u16 period_us)
{
	struct srxe_cq *cq = to_srxe_cq(ibcq);

	spin_lock_bh(&cq->lock);
	cq->moderation_count = count;
	cq->moderation_us = period_us;
	if (cq->withheld)
		notify(cq);
	spin_unlock_bh(&cq->lock);
	return 0;
}

/*
 * Moves the unpolled entries to @queue and makes it the live one. A process does not poll
 * meanwhile, so its entries can be moved a few at a time while completions go on arriving.
 */
static int switch_ring(struct srxe_cq *cq, struct srxe_queue *queue, struct srxe_buffer **buffer)
{
	u32 stride = cq->buffer->mappable ? RESIZE_STRIDE : U32_MAX;
	u32 consumer = READ_ONCE(cq->queue.ring->consumer), copied = 0, count;
	unsigned long flags;
	int err;

	do {
		cond_resched();
		spin_lock_bh(&cq->lock);
		spin_lock_irqsave(&cq->poll_lock, flags);
		if (!cq->buffer->mappable)
			consumer = cq->queue.ring->consumer;
		count = cq->queue.index - consumer;
		err = count >= min(queue->slots, cq->queue.slots) ? -EINVAL : 0;
		if (!err) {
			u32 end = copied + min(count - copied, stride);

			srxe_queue_copy_slots(queue, &cq->queue, consumer + copied, consumer + end);
			copied = end;
		}
		if (!err && copied == count) {
			*queue->ring = *cq->queue.ring;
			queue->index = cq->queue.index;
			cq->consumer_seen = consumer;
			swap(cq->queue, *queue);
			swap(cq->buffer, *buffer);
		}
		spin_unlock_irqrestore(&cq->poll_lock, flags);
		spin_unlock_bh(&cq->lock);
	} while (!err && copied != count);
	return err;
}

static int srxe_resize_cq(struct ib_cq *ibcq, SRXE_RESIZE_CQ_SIGN int entries,
			  struct ib_udata *udata)
{
	struct srxe_cq *cq = to_srxe_cq(ibcq);
	struct srxe_buffer *buffer;
	struct srxe_queue queue;
	int err;

	buffer = create_ring(&queue, entries, udata);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	mutex_lock(&cq->resize_lock);
	err = switch_ring(cq, &queue, &buffer);
	ibcq->cqe = cq->queue.slots - 1;
	mutex_unlock(&cq->resize_lock);
	/* The call can still fail in the core, and a process must not then wait on the old ring. */
	srxe_queue_mark_dead(&queue);
	srxe_buffer_destroy(buffer);
	return err;
}

const struct ib_device_ops srxe_cq_ops = {
	.create_cq = srxe_create_cq,
	.destroy_cq = srxe_destroy_cq,
	.modify_cq = srxe_modify_cq,
	.resize_user_cq = srxe_resize_cq,
	.poll_cq = srxe_poll_cq,
	.req_notify_cq = srxe_req_notify_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, srxe_cq, ib),
};
