// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's attributes and its state diagram. */
#include <linux/module.h>

#include "engine/engine.h"
#include "verbs/account.h"

/* perftest passes on what its peer can take, and rxe takes this many. Using fewer is harmless. */
#define RXE_RD_ATOMIC 128

static bool local_shortcut = true;
module_param(local_shortcut, bool, 0644);
MODULE_PARM_DESC(local_shortcut,
		 "QPs of one network namespace copy memory to memory, unseen by tcpdump (default: Y)");

#define MASK_TEXT_BYTES 64

/* By bit of attr_mask. */
static const char *const attribute_names[] = {
	"STATE", "CUR_STATE", "EN_SQD_ASYNC_NOTIFY", "ACCESS_FLAGS", "PKEY_INDEX", "PORT", "QKEY",
	"AV", "PATH_MTU", "TIMEOUT", "RETRY_CNT", "RNR_RETRY", "RQ_PSN", "MAX_QP_RD_ATOMIC",
	"ALT_PATH", "MIN_RNR_TIMER", "SQ_PSN", "MAX_DEST_RD_ATOMIC", "PATH_MIG_STATE", "CAP",
	"DEST_QPN",
};

static_assert(BIT(ARRAY_SIZE(attribute_names)) - 1 == IB_QP_ATTR_STANDARD_BITS);

/* Returns what is wrong with the values, if anything. */
static const char *check_values(const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_PORT && attr->port_num != SRXE_PORT)
		return "port_num must be 1";
	if (mask & IB_QP_PKEY_INDEX && attr->pkey_index)
		return "pkey_index must be 0";
	if (mask & IB_QP_PATH_MTU && (attr->path_mtu < IB_MTU_256 || attr->path_mtu > IB_MTU_4096))
		return "path_mtu is not one of the IBV_MTU values";
	if (mask & IB_QP_DEST_QPN && attr->dest_qp_num > SRXE_24_BITS)
		return "dest_qp_num has more than 24 bits";
	if (mask & IB_QP_TIMEOUT && attr->timeout > 31)
		return "timeout is above 31";
	if (mask & IB_QP_MIN_RNR_TIMER && attr->min_rnr_timer > 31)
		return "min_rnr_timer is above 31";
	if (mask & IB_QP_RETRY_CNT && attr->retry_cnt > 7)
		return "retry_cnt is above 7";
	if (mask & IB_QP_RNR_RETRY && attr->rnr_retry > 7)
		return "rnr_retry is above 7";
	if (mask & IB_QP_MAX_QP_RD_ATOMIC && attr->max_rd_atomic > SRXE_MAX_RD_ATOMIC &&
	    attr->max_rd_atomic != RXE_RD_ATOMIC)
		return "max_rd_atomic is above " __stringify(SRXE_MAX_RD_ATOMIC);
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC && attr->max_dest_rd_atomic > SRXE_MAX_RD_ATOMIC)
		return "max_dest_rd_atomic is above " __stringify(SRXE_MAX_RD_ATOMIC);
	if (mask & IB_QP_PATH_MIG_STATE && attr->path_mig_state != IB_MIG_MIGRATED)
		return "there is no path migration";
	return NULL;
}

/* The core only says yes or no to a mask, so it is asked about the neighbours of this one. */
static const char *explain_mask(const struct srxe_qp *qp, int mask, enum ib_qp_state from,
				enum ib_qp_state to, char *text)
{
	int count = ARRAY_SIZE(attribute_names), bit;

	for (bit = 0; bit < count; bit++) {
		if (!ib_modify_qp_is_ok(from, to, qp->type, mask ^ BIT(bit)))
			continue;
		snprintf(text, MASK_TEXT_BYTES, "attr_mask %s IBV_QP_%s",
			 mask & BIT(bit) ? "must not have" : "lacks", attribute_names[bit]);
		return text;
	}
	return "no such transition, or attr_mask is wrong in several attributes for this QP type";
}

static const char *check_moment(struct srxe_qp *qp, const struct ib_qp_attr *attr, int mask,
				enum ib_qp_state from, enum ib_qp_state to)
{
	if (mask & IB_QP_CUR_STATE && attr->cur_qp_state != from)
		return "cur_qp_state is not the QP's state";
	if (from == IB_QPS_SQD && to != IB_QPS_RESET && to != IB_QPS_ERR && qp->tp.req.draining &&
	    mask & ~(IB_QP_STATE | IB_QP_CUR_STATE))
		return "attributes cannot change until the send queue has drained";
	return NULL;
}

static void apply_values(struct srxe_transport *tp, const struct ib_qp_attr *attr, int mask)
{
	struct srxe_params *params = &tp->params;

	if (mask & IB_QP_ACCESS_FLAGS)
		params->access = attr->qp_access_flags;
	if (mask & IB_QP_QKEY)
		params->qkey = attr->qkey;
	if (mask & IB_QP_PATH_MTU)
		params->mtu_shift = attr->path_mtu + SRXE_MTU_SHIFT_BASE;
	if (mask & IB_QP_DEST_QPN)
		params->dest_qpn = attr->dest_qp_num;
	if (mask & IB_QP_TIMEOUT)
		params->timeout = attr->timeout;
	if (mask & IB_QP_RETRY_CNT)
		params->retry_cnt = attr->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		params->rnr_retry = attr->rnr_retry;
	if (mask & IB_QP_MIN_RNR_TIMER)
		params->min_rnr_timer = attr->min_rnr_timer;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		params->max_rd_atomic = min_t(u8, attr->max_rd_atomic, SRXE_MAX_RD_ATOMIC);
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		params->max_dest_rd_atomic = attr->max_dest_rd_atomic;
	if (mask & IB_QP_RQ_PSN)
		tp->resp.expected = attr->rq_psn;
	if (mask & IB_QP_SQ_PSN)
		srxe_transport_set_send_psn(tp, attr->sq_psn);
	if (mask & IB_QP_STATE && attr->qp_state == IB_QPS_SQD && tp->state != SRXE_STATE_SQD)
		tp->req.notify_drained = mask & IB_QP_EN_SQD_ASYNC_NOTIFY && attr->en_sqd_async_notify;
}

static void apply_path(struct srxe_qp *qp, const struct srxe_path *path,
		       const struct rdma_ah_attr *ah_attr)
{
	struct srxe_params *params = &qp->tp.params;

	qp->path = *path;
	qp->path.flow.src_port = rdma_get_udp_sport(path->flow.label, params->qpn, params->dest_qpn);
	qp->path.flow.traffic_class &= ~SRXE_ECN_MASK;
	qp->path.flow.traffic_class |= SRXE_ECN_CAPABLE;
	qp->ah_attr = *ah_attr;
	qp->ah_attr.grh.sgid_attr = NULL;
	rcu_read_lock();
	params->lossless = qp->shortcut && srxe_path_is_local(path);
	rcu_read_unlock();
	srxe_window_init(&qp->tp.req.window, params->lossless);
}

static void apply(struct srxe_qp *qp, const struct ib_qp_attr *attr, int mask,
		  const struct srxe_path *path, enum ib_qp_state to)
{
	if (to == IB_QPS_RESET) {
		srxe_qp_reset(qp);
		return;
	}
	if (to == IB_QPS_RTR)
		qp->shortcut = READ_ONCE(local_shortcut);
	apply_values(&qp->tp, attr, mask);
	if (mask & IB_QP_AV)
		apply_path(qp, path, &attr->ah_attr);
	/* Whoever sees the new state without holding a side must see the attributes too. */
	smp_wmb();
	srxe_transport_set_state(&qp->tp, (enum srxe_state)to);
}

static int refuse(struct srxe_qp *qp, const struct ib_qp_attr *attr, int mask, int err,
		  const char *why)
{
	u32 from = READ_ONCE(qp->tp.state);

	srxe_log(qp->dev, "QP %u cannot go from %s to %s: %s", qp->tp.params.qpn,
		 srxe_state_name(from), srxe_state_name(mask & IB_QP_STATE ? attr->qp_state : from),
		 why);
	return err;
}

/* With both sides parked. */
static int transit(struct srxe_qp *qp, const struct ib_qp_attr *attr, int mask,
		   const struct srxe_path *path)
{
	enum ib_qp_state from = qp->tp.state, to = mask & IB_QP_STATE ? attr->qp_state : from;
	char text[MASK_TEXT_BYTES];
	const char *why;

	why = ib_modify_qp_is_ok(from, to, qp->type, mask) ? check_moment(qp, attr, mask, from, to) :
							     explain_mask(qp, mask, from, to, text);
	if (!why)
		why = check_values(attr, mask);
	if (why)
		return refuse(qp, attr, mask, -EINVAL, why);
	if (to < IB_QPS_SQE)
		WRITE_ONCE(qp->failure, SRXE_CAUSE_NONE);
	apply(qp, attr, mask, path, to);
	if (to != from)
		trace_srxe_qp_state(qp, from, to, SRXE_CAUSE_NONE);
	return 0;
}

static int srxe_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			  struct ib_udata *udata)
{
	bool connects = mask & IB_QP_STATE && attr->qp_state == IB_QPS_RTR;
	struct srxe_qp *qp = to_srxe_qp(ibqp);
	struct srxe_path path;
	int err;

	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return refuse(qp, attr, mask, -EOPNOTSUPP, "attr_mask has an unsupported attribute");
	if (mask & IB_QP_STATE && (u32)attr->qp_state > IB_QPS_ERR)
		return refuse(qp, attr, mask, -EINVAL, "qp_state is not one of the IBV_QPS values");
	err = mask & IB_QP_AV ? srxe_path_init(qp->dev, &path, &attr->ah_attr) : 0;
	if (err)
		return err;

	mutex_lock(&qp->modify_lock);
	if (connects && !qp->tally)
		qp->tally = srxe_tally_create();
	if (connects && !qp->tally) {
		err = refuse(qp, attr, mask, -ENOMEM, "memory is short");
	} else {
		srxe_qp_park(qp, mask & IB_QP_STATE && attr->qp_state == IB_QPS_RESET);
		err = transit(qp, attr, mask, &path);
		srxe_qp_unpark(qp);
	}
	mutex_unlock(&qp->modify_lock);
	return err;
}

static int srxe_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			 struct ib_qp_init_attr *init)
{
	struct srxe_qp *qp = srxe_qp_get(ibqp);
	const struct srxe_params *params;

	/* An error would end the listing of all QPs. */
	if (!qp) {
		*attr = (struct ib_qp_attr){ .qp_state = IB_QPS_RESET };
		return 0;
	}
	params = &qp->tp.params;
	mutex_lock(&qp->modify_lock);
	*attr = (struct ib_qp_attr){
		.qp_state = READ_ONCE(qp->tp.state),
		.path_mtu = max(params->mtu_shift - SRXE_MTU_SHIFT_BASE, (int)IB_MTU_256),
		.path_mig_state = IB_MIG_MIGRATED,
		.qkey = params->qkey,
		.rq_psn = READ_ONCE(qp->tp.resp.expected) & SRXE_24_BITS,
		.sq_psn = READ_ONCE(qp->tp.req.high) & SRXE_24_BITS,
		.dest_qp_num = params->dest_qpn,
		.qp_access_flags = params->access,
		.cap = srxe_qp_capacity(qp),
		.ah_attr = qp->ah_attr,
		.sq_draining = READ_ONCE(qp->tp.req.draining),
		.max_rd_atomic = params->max_rd_atomic,
		.max_dest_rd_atomic = params->max_dest_rd_atomic,
		.min_rnr_timer = params->min_rnr_timer,
		.port_num = SRXE_PORT,
		.timeout = params->timeout,
		.retry_cnt = params->retry_cnt,
		.rnr_retry = params->rnr_retry,
	};
	mutex_unlock(&qp->modify_lock);
	attr->cur_qp_state = attr->qp_state;
	*init = (struct ib_qp_init_attr){
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.cap = attr->cap,
		.sq_sig_type = params->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = qp->type,
		.port_num = SRXE_PORT,
	};
	srxe_qp_put(qp);
	return 0;
}

const struct ib_device_ops srxe_qp_attr_ops = {
	.modify_qp = srxe_modify_qp,
	.query_qp = srxe_query_qp,
};
