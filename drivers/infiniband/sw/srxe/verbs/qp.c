// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The creation and destruction of queue pairs. */
#include <rdma/uverbs_ioctl.h>

#include "engine/engine.h"
#include "fault/hooks.h"
#include "verbs/account.h"

#define FIRST_QPN 2

/* Numbers are unique across devices, so that a packet finds its QP in one step. */
static DEFINE_XARRAY_ALLOC(qps);
static u32 next_qpn;

int srxe_qps_init(void)
{
	/* A peer may still be sending to the numbers that the last load handed out. */
	next_qpn = get_random_u32() & (SRXE_24_BITS / 2);
	return 0;
}

/* QPs, GIDs and routes are freed by RCU callbacks in this module. */
void srxe_qps_exit(void)
{
	rcu_barrier();
	/* An insertion that ran out of memory leaves empty nodes. */
	xa_destroy(&qps);
}

/* Under RCU. */
struct srxe_qp *srxe_qp_find(u32 qpn)
{
	return xa_load(&qps, qpn);
}

static void free_qp(struct rcu_head *rcu)
{
	struct srxe_qp *qp = container_of(rcu, struct srxe_qp, rcu);

	/* Whoever found the QP just before it was unpublished may have left it packets. */
	srxe_side_drop_inbox(&qp->sides[SRXE_SEND_SIDE]);
	srxe_side_drop_inbox(&qp->sides[SRXE_RECV_SIDE]);
	if (qp->tally)
		sock_put(qp->tally);
	kfree(qp);
}

/* On some kernels `rdma resource` can query a QP while it is being destroyed. */
struct srxe_qp *srxe_qp_get(struct ib_qp *ibqp)
{
	struct srxe_qp *qp;

	rcu_read_lock();
	qp = READ_ONCE(container_of(ibqp, struct srxe_qp_handle, ib)->qp);
	if (qp && !refcount_inc_not_zero(&qp->references))
		qp = NULL;
	rcu_read_unlock();
	return qp;
}

void srxe_qp_put(struct srxe_qp *qp)
{
	if (refcount_dec_and_test(&qp->references))
		call_rcu(&qp->rcu, free_qp);
}

/*
 * What a process has posted comes before whatever it does next, also if the doorbell was held
 * back or found the side busy. A kick would not do: a side is parked with its work pending.
 */
static void run_posted(struct srxe_qp *qp)
{
	if (!qp->context)
		return;
	srxe_side_park(&qp->sides[SRXE_SEND_SIDE]);
	srxe_side_unpark(&qp->sides[SRXE_SEND_SIDE]);
}

/*
 * Takes both sides. With @settle, the peer first gets any ACK that it did not ask for, and
 * what a fault holds back.
 */
void srxe_qp_park(struct srxe_qp *qp, bool settle)
{
	struct srxe_side *recv = &qp->sides[SRXE_RECV_SIDE];

	run_posted(qp);
	srxe_side_park(recv);
	if (settle && qp->tp.resp.unacknowledged) {
		srxe_transport_settle(&qp->tp);
		srxe_side_unpark(recv);
		srxe_side_park(recv);
	}
	srxe_side_park(&qp->sides[SRXE_SEND_SIDE]);
	if (settle && srxe_detours_hasten(qp)) {
		srxe_qp_unpark(qp);
		srxe_side_park(recv);
		srxe_side_park(&qp->sides[SRXE_SEND_SIDE]);
	}
}

void srxe_qp_unpark(struct srxe_qp *qp)
{
	srxe_side_unpark(&qp->sides[SRXE_SEND_SIDE]);
	srxe_side_unpark(&qp->sides[SRXE_RECV_SIDE]);
}

/* A datagram QP has no path, so its MTU is the port's. */
static void follow_mtu(struct srxe_qp *qp)
{
	if (qp->tp.params.service != SRXE_UD)
		return;
	mutex_lock(&qp->modify_lock);
	srxe_qp_park(qp, false);
	qp->tp.params.mtu_shift = srxe_active_mtu(qp->dev) + SRXE_MTU_SHIFT_BASE;
	srxe_qp_unpark(qp);
	mutex_unlock(&qp->modify_lock);
}

void srxe_qps_follow_mtu(struct srxe_device *dev)
{
	struct srxe_qp *qp;

	mutex_lock(&dev->qps_lock);
	list_for_each_entry(qp, &dev->qps, node)
		follow_mtu(qp);
	mutex_unlock(&dev->qps_lock);
}

static void enlist(struct srxe_qp *qp)
{
	mutex_lock(&qp->dev->qps_lock);
	list_add_tail(&qp->node, &qp->dev->qps);
	follow_mtu(qp);
	srxe_faults_attach(qp);
	mutex_unlock(&qp->dev->qps_lock);
}

static void delist(struct srxe_qp *qp)
{
	mutex_lock(&qp->dev->qps_lock);
	list_del(&qp->node);
	srxe_faults_detach(qp);
	mutex_unlock(&qp->dev->qps_lock);
}

/* With both sides parked. A process's provider purges its own CQs. */
void srxe_qp_reset(struct srxe_qp *qp)
{
	int id;

	srxe_transport_set_state(&qp->tp, SRXE_STATE_RESET);
	srxe_detours_reset(qp);
	/* Or the last peer's packets would be queued while the QP is being connected to the next. */
	qp->path = (struct srxe_path){};
	/* Pairs with srxe_stamp(). */
	smp_store_release(&qp->resets, qp->resets + 1);
	for (id = 0; id < SRXE_SIDES; id++) {
		u32 waiting = srxe_side_drop_inbox(&qp->sides[id]);

		if (waiting)
			srxe_account(qp, SRXE_COUNT_DROP_QP_STATE, waiting);
		if (qp->tp.params.privileged)
			srxe_cq_purge(qp->cqs[id], &qp->posters[id]);
		qp->posters[id].freed = 0;
		srxe_side_forget_fault(&qp->sides[id]);
	}
}

struct ib_qp_cap srxe_qp_capacity(const struct srxe_qp *qp)
{
	return (struct ib_qp_cap){
		.max_send_wr = qp->tp.req.queue.slots,
		.max_send_sge = qp->tp.req.queue.max_sge,
		.max_inline_data = qp->tp.req.max_inline,
		.max_recv_wr = qp->tp.resp.queue.slots,
		.max_recv_sge = qp->tp.resp.queue.max_sge,
	};
}

static void deliver_event(struct srxe_events *events, enum ib_event_type type)
{
	struct ib_qp *ibqp = container_of(events, struct srxe_qp, events)->ib;
	struct ib_event event = { .device = ibqp->device, .element.qp = ibqp, .event = type };

	if (ibqp->event_handler)
		ibqp->event_handler(&event, ibqp->qp_context);
}

/* Returns the service, or an error. The core passes no udata for an XRC target. */
static int service_for(enum ib_qp_type type, bool user)
{
	switch (type) {
	case IB_QPT_RC:
		return SRXE_RC;
	case IB_QPT_UC:
		return SRXE_UC;
	case IB_QPT_UD:
		return SRXE_UD;
	case IB_QPT_GSI:
		return user ? -EOPNOTSUPP : SRXE_UD;
	case IB_QPT_XRC_INI:
		return user ? SRXE_XRC : -EOPNOTSUPP;
	case IB_QPT_XRC_TGT:
		return SRXE_XRC;
	default:
		return -EOPNOTSUPP;
	}
}

static bool has_receive_queue(const struct ib_qp_init_attr *init)
{
	return !init->srq && init->qp_type != IB_QPT_XRC_INI && init->qp_type != IB_QPT_XRC_TGT;
}

/* Programs probe these limits by failing, so a refusal logs nothing. */
static int check_init(const struct ib_qp_init_attr *init)
{
	const struct ib_qp_cap *cap = &init->cap;
	bool sends = init->qp_type != IB_QPT_XRC_TGT;

	if (init->create_flags || init->rwq_ind_tbl)
		return -EOPNOTSUPP;
	if (sends && (cap->max_send_wr > SRXE_MAX_WR || cap->max_send_sge > SRXE_MAX_SGE ||
		      cap->max_inline_data > SRXE_MAX_INLINE || !init->send_cq))
		return -EINVAL;
	if (has_receive_queue(init) &&
	    (cap->max_recv_wr > SRXE_MAX_WR || cap->max_recv_sge > SRXE_MAX_SGE))
		return -EINVAL;
	if ((has_receive_queue(init) || init->srq) && !init->recv_cq)
		return -EINVAL;
	return init->srq && init->srq->srq_type != IB_SRQT_BASIC ? -EINVAL : 0;
}

static int create_queues(struct srxe_qp *qp, const struct ib_qp_init_attr *init,
			 struct ib_udata *udata)
{
	u32 max_sge = max(init->cap.max_send_sge, 1U), header = sizeof(struct srxe_send_wqe);
	u32 data = max_t(u32, max_sge * sizeof(struct srxe_sge), init->cap.max_inline_data);
	struct srxe_requester *req = &qp->tp.req;

	srxe_queue_shape(&req->queue, init->cap.max_send_wr, ALIGN(header + data, 64), max_sge);
	req->max_inline = min_t(u32, req->queue.slot_size - header, SRXE_MAX_INLINE);
	req->request_size = srxe_request_size(max_sge);
	if (has_receive_queue(init))
		srxe_queue_shape_for_receives(&qp->tp.resp.queue, init->cap.max_recv_wr,
					      init->cap.max_recv_sge);
	req->requests = kvmalloc_array(req->queue.slots, req->request_size,
				       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!req->requests)
		return -ENOMEM;
	qp->buffer = srxe_buffer_create(udata, &req->queue, &qp->tp.resp.queue);
	if (IS_ERR(qp->buffer))
		kvfree(req->requests);
	return PTR_ERR_OR_ZERO(qp->buffer);
}

static void destroy_queues(struct srxe_qp *qp)
{
	if (qp->type == IB_QPT_XRC_TGT)
		return;
	srxe_queue_mark_dead(&qp->tp.req.queue);
	srxe_queue_mark_dead(&qp->tp.resp.queue);
	srxe_buffer_destroy(qp->buffer);
	kvfree(qp->tp.req.requests);
}

static int exchange_with_provider(struct srxe_qp *qp, struct ib_udata *udata)
{
	struct srxe_create_qp_resp resp = {
		.send = srxe_buffer_describe(qp->buffer, &qp->tp.req.queue),
		.recv = srxe_buffer_describe(qp->buffer, &qp->tp.resp.queue),
	};
	struct srxe_create_qp_req req = {};
	int err = srxe_read_request(udata, &req, sizeof(req));

	qp->context = rdma_udata_to_drv_context(udata, struct srxe_context, ib);
	qp->owners[SRXE_SEND_SIDE] = req.send_owner;
	qp->owners[SRXE_RECV_SIDE] = req.recv_owner;
	return err ?: srxe_respond(udata, &resp, sizeof(resp));
}

static struct srxe_qp *allocate_qp(struct ib_qp *ibqp, const struct ib_qp_init_attr *init,
				   int service, bool user)
{
	bool target = init->qp_type == IB_QPT_XRC_TGT;
	u32 sges = has_receive_queue(init) ? max(init->cap.max_recv_sge, 1U) : SRXE_MAX_SGE;
	struct ib_cq *cqs[SRXE_SIDES] = { init->send_cq, init->recv_cq };
	struct srxe_qp *qp = kzalloc(struct_size(qp, receive_sges, sges), GFP_KERNEL_ACCOUNT);
	int id;

	if (!qp)
		return NULL;
	qp->ib = ibqp;
	qp->dev = to_srxe_device(ibqp->device);
	qp->type = init->qp_type;
	qp->xrcd = target ? init->xrcd : NULL;
	qp->srq = init->srq ? to_srxe_srq(init->srq) : NULL;
	qp->tp.resp.receive.sge = qp->receive_sges;
	qp->tp.params = (struct srxe_params){
		.pd = target ? NULL : ibqp->pd,
		.service = service,
		.signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR,
		.privileged = !user && !target,
		.shared_receives = init->srq || target,
	};
	for (id = 0; id < SRXE_SIDES; id++) {
		srxe_side_init(&qp->sides[id], id);
		qp->cqs[id] = cqs[id] ? to_srxe_cq(cqs[id]) : NULL;
		qp->owners[id] = (uintptr_t)&qp->posters[id];
		qp->posters[id].qp = ibqp;
		spin_lock_init(&qp->posters[id].lock);
	}
	srxe_detours_init(qp);
	mutex_init(&qp->modify_lock);
	srxe_events_init(&qp->events, !qp->tp.params.privileged, deliver_event);
	refcount_set(&qp->references, 1);
	return qp;
}

/* The rings have a charge of their own. */
static int charge_owner(struct srxe_qp *qp)
{
	const struct srxe_requester *req = &qp->tp.req;

	if (qp->tp.params.privileged)
		return 0;
	return srxe_charge(&qp->charge, &qp->dev->ib,
			   sizeof(*qp) + (size_t)req->queue.slots * req->request_size, "a QP");
}

static int publish(struct srxe_qp *qp)
{
	int err;

	if (qp->type != IB_QPT_GSI) {
		err = xa_alloc_cyclic(&qps, &qp->tp.params.qpn, qp,
				      XA_LIMIT(FIRST_QPN, SRXE_MULTICAST_QPN - 1), &next_qpn,
				      GFP_KERNEL_ACCOUNT);
		return min(err, 0);
	}
	qp->tp.params.qpn = SRXE_GSI_QPN;
	return unrcu_pointer(cmpxchg(&qp->dev->gsi, NULL, RCU_INITIALIZER(qp))) ? -EBUSY : 0;
}

static int srxe_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct srxe_device *dev = to_srxe_device(ibqp->device);
	int service = service_for(init->qp_type, udata);
	int err = service < 0 ? service : check_init(init);
	struct srxe_qp *qp;

	if (!err)
		err = srxe_quota_take(dev, SRXE_OBJECT_QP);
	if (err)
		return err;
	qp = allocate_qp(ibqp, init, service, udata);
	if (!qp) {
		err = -ENOMEM;
		goto return_quota;
	}
	err = qp->type == IB_QPT_XRC_TGT ? 0 : create_queues(qp, init, udata);
	if (err)
		goto free_qp;
	err = udata ? exchange_with_provider(qp, udata) : 0;
	if (!err)
		err = charge_owner(qp) ?: publish(qp);
	if (err)
		goto destroy_queues;

	enlist(qp);
	container_of(ibqp, struct srxe_qp_handle, ib)->qp = qp;
	ibqp->qp_num = qp->tp.params.qpn;
	init->cap = srxe_qp_capacity(qp);
	return 0;

destroy_queues:
	srxe_refund(&qp->charge);
	destroy_queues(qp);
free_qp:
	kfree(qp);
return_quota:
	srxe_quota_return(dev, SRXE_OBJECT_QP);
	return err;
}

/*
 * The sides stay parked for good, so whoever still finds the QP or wakes it, be that a packet,
 * a timer or a page fault, can neither run it nor start anything that would.
 */
static int srxe_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct srxe_qp *qp = to_srxe_qp(ibqp);

	/* While its faults still apply. */
	mutex_lock(&qp->modify_lock);
	run_posted(qp);
	mutex_unlock(&qp->modify_lock);
	srxe_await_returning_sides();
	WRITE_ONCE(container_of(ibqp, struct srxe_qp_handle, ib)->qp, NULL);
	if (qp->type == IB_QPT_GSI)
		RCU_INIT_POINTER(qp->dev->gsi, NULL);
	else
		xa_erase(&qps, qp->tp.params.qpn);
	delist(qp);
	srxe_qp_park(qp, true);
	srxe_events_stop(&qp->events);
	srxe_qp_reset(qp);
	srxe_cq_settle(qp->cqs[SRXE_SEND_SIDE]);
	if (qp->cqs[SRXE_RECV_SIDE] != qp->cqs[SRXE_SEND_SIDE])
		srxe_cq_settle(qp->cqs[SRXE_RECV_SIDE]);
	srxe_refund(&qp->charge);
	destroy_queues(qp);
	srxe_quota_return(qp->dev, SRXE_OBJECT_QP);
	srxe_side_retire(&qp->sides[SRXE_SEND_SIDE]);
	srxe_side_retire(&qp->sides[SRXE_RECV_SIDE]);
	srxe_qp_put(qp);
	return 0;
}

const struct ib_device_ops srxe_qp_ops = {
	.create_qp = srxe_create_qp,
	.destroy_qp = srxe_destroy_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, srxe_qp_handle, ib),
};
