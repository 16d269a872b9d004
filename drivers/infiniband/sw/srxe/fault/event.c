// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The faults that break something: a QP, its CQs, the port or the device. */
#include "engine/engine.h"
#include "fault/fault.h"

static void overrun(struct srxe_cq *cq)
{
	if (cq)
		srxe_cq_overrun(cq);
}

static void hold_port(struct srxe_fault *fault, bool down)
{
	struct srxe_device *dev = fault->dev;

	if (atomic_xchg(&fault->holds_port, down) == down)
		return;
	atomic_add(down ? 1 : -1, &dev->held_down);
	/* A device that is going has nobody left to tell. */
	if (ib_device_try_get(&dev->ib)) {
		srxe_report_port_state(dev);
		ib_device_put(&dev->ib);
	}
	if (down && fault->spec.time_ns)
		queue_delayed_work(srxe_slow_workqueue, &fault->work,
				   nsecs_to_jiffies(fault->spec.time_ns) + 1);
}

/* With interrupts on. It does not sleep. */
void srxe_fault_strike_device(struct srxe_fault *fault)
{
	if (fault->spec.kind == SRXE_FAULT_PORT_DOWN)
		hold_port(fault, true);
	else
		queue_delayed_work(srxe_slow_workqueue, &fault->work, 0);
}

static void break_qp(const struct srxe_fault *fault, struct srxe_side *side)
{
	struct srxe_qp *qp = srxe_side_qp(side);

	if (fault->spec.kind == SRXE_FAULT_CQ_OVERRUN) {
		overrun(qp->cqs[SRXE_SEND_SIDE]);
		overrun(qp->cqs[SRXE_RECV_SIDE]);
	}
	if (srxe_qp_is_working(qp) && qp->type != IB_QPT_GSI)
		srxe_transport_break(&qp->tp, side->id, SRXE_CAUSE_FAULT);
}

void srxe_fault_strike(struct srxe_fault *fault, struct srxe_side *side)
{
	if (fault->spec.kind == SRXE_FAULT_PORT_DOWN || fault->spec.kind == SRXE_FAULT_DEVICE_FATAL)
		srxe_fault_strike_device(fault);
	if (fault->spec.kind != SRXE_FAULT_PORT_DOWN)
		break_qp(fault, side);
}

void srxe_fault_strike_qp(struct srxe_fault *fault, struct srxe_qp *qp)
{
	struct srxe_run *run;

	mutex_lock(&qp->modify_lock);
	srxe_qp_park(qp, false);
	run = srxe_run_begin();
	break_qp(fault, &qp->sides[SRXE_SEND_SIDE]);
	srxe_run_end(run);
	srxe_qp_unpark(qp);
	mutex_unlock(&qp->modify_lock);
}

/* As on hardware, all work is flushed. Unlike hardware, the device needs no reset afterwards. */
static void fail_device(struct srxe_fault *fault)
{
	struct srxe_device *dev = fault->dev;
	struct ib_event event = { .device = &dev->ib, .event = IB_EVENT_DEVICE_FATAL };
	struct srxe_qp *qp;

	if (!ib_device_try_get(&dev->ib))
		return;
	ib_dispatch_event(&event);
	mutex_lock(&dev->qps_lock);
	list_for_each_entry(qp, &dev->qps, node) {
		srxe_fault_strike_qp(fault, qp);
		cond_resched();
	}
	mutex_unlock(&dev->qps_lock);
	ib_device_put(&dev->ib);
}

static void follow_up(struct work_struct *work)
{
	struct srxe_fault *fault = container_of(work, struct srxe_fault, work.work);

	if (fault->spec.kind == SRXE_FAULT_PORT_DOWN)
		hold_port(fault, false);
	else
		fail_device(fault);
}

void srxe_fault_event_init(struct srxe_fault *fault)
{
	INIT_DELAYED_WORK(&fault->work, follow_up);
}

void srxe_fault_event_end(struct srxe_fault *fault)
{
	flush_delayed_work(&fault->work);
	hold_port(fault, false);
}
