// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The faults that are set, and the QPs that each is bound to. Packets see bindings under RCU. */
#include <linux/sched/signal.h>

#include "fault/fault.h"

static_assert(SRXE_FAULT_NAME_BYTES == IB_DEVICE_NAME_MAX);

DEFINE_STATIC_KEY_FALSE(srxe_faults_set);

/* It is taken before a device's qps_lock, and both are held to change that device's faults. */
static DEFINE_MUTEX(table_lock);
static LIST_HEAD(table);
static u32 last_id;

static bool descends_from(struct pid *process, struct pid *ancestor)
{
	struct task_struct *task;
	bool found = false;

	rcu_read_lock();
	for (task = pid_task(process, PIDTYPE_TGID); !found && task && task->pid && pid_alive(task);
	     task = rcu_dereference(task->real_parent))
		found = task_tgid(task) == ancestor;
	rcu_read_unlock();
	return found;
}

/*
 * Two things are hit only by a QP's number, as the harm would spread: QP 1, which all of rdma_cm
 * shares, and a kernel client's CQ, which may go back to a pool that all such clients share.
 */
static bool aims_at(const struct srxe_fault *fault, const struct srxe_qp *qp)
{
	if (fault->spec.qpn)
		return fault->spec.qpn == qp->tp.params.qpn;
	if (fault->process)
		return descends_from(qp->creator, fault->process);
	return qp->type != IB_QPT_GSI && (qp->creator || fault->spec.kind != SRXE_FAULT_CQ_OVERRUN);
}

static bool watches_packets(const struct srxe_fault *fault)
{
	return fault->spec.flags & (SRXE_FAULT_OUT | SRXE_FAULT_IN);
}

/* A QP that went without its fault would make a test pass for nothing. */
static void bind(struct srxe_fault *fault, struct srxe_qp *qp)
{
	struct srxe_binding *binding = kzalloc(sizeof(*binding), GFP_KERNEL_ACCOUNT | __GFP_NOFAIL);

	binding->fault = fault;
	binding->rank = fault->bound++;
	list_add_tail_rcu(&binding->node, &qp->faults);
}

/* @fault may be NULL for all. */
static void unbind(const struct srxe_fault *fault, struct srxe_qp *qp)
{
	struct srxe_binding *binding, *next;

	list_for_each_entry_safe(binding, next, &qp->faults, node) {
		if (fault && binding->fault != fault)
			continue;
		list_del_rcu(&binding->node);
		kfree_rcu(binding, rcu);
	}
}

void srxe_faults_attach(struct srxe_qp *qp)
{
	struct srxe_fault *fault;

	if (!qp->tp.params.privileged)
		qp->creator = get_pid(task_tgid(current));
	list_for_each_entry(fault, &qp->dev->faults, in_device)
		if (watches_packets(fault) && !fault->spec.qpn && aims_at(fault, qp))
			bind(fault, qp);
}

void srxe_faults_detach(struct srxe_qp *qp)
{
	unbind(NULL, qp);
	put_pid(qp->creator);
}

static bool strikes_qps_at_once(const struct srxe_fault *fault)
{
	return !watches_packets(fault) &&
	       (fault->spec.kind == SRXE_FAULT_QP_ERROR || fault->spec.kind == SRXE_FAULT_CQ_OVERRUN);
}

/* Returns how many QPs it has been bound to, or has struck. */
static u32 reach_qps(struct srxe_fault *fault)
{
	struct srxe_qp *qp;
	u32 reached = 0;

	list_for_each_entry(qp, &fault->dev->qps, node) {
		cond_resched();
		if (!aims_at(fault, qp))
			continue;
		if (watches_packets(fault)) {
			bind(fault, qp);
			reached++;
		} else if (strikes_qps_at_once(fault) && srxe_qp_is_working(qp)) {
			srxe_fault_count_hit(fault);
			srxe_fault_strike_qp(fault, qp);
			reached++;
		}
	}
	return reached;
}

/* Returns why not, having changed nothing. */
static const char *install(struct srxe_fault *fault)
{
	struct srxe_device *dev = fault->dev;
	const char *why = NULL;

	mutex_lock(&dev->qps_lock);
	if (!reach_qps(fault)) {
		if (strikes_qps_at_once(fault))
			why = "no such QP is working on this device";
		else if (fault->spec.qpn)
			why = "the device has no such QP";
	}
	if (!why)
		list_add_tail(&fault->in_device, &dev->faults);
	mutex_unlock(&dev->qps_lock);
	return why;
}

static void describe(struct srxe_fault *fault, struct srxe_fault_info *info)
{
	*info = (struct srxe_fault_info){
		.spec = fault->spec,
		.seen = atomic64_read(&fault->seen),
		.hits = atomic64_read(&fault->hits),
		.id = fault->id,
	};
	strscpy(info->device, fault->dev->ib.name, sizeof(info->device));
}

static struct pid *get_process(u32 number)
{
	struct pid *pid;

	rcu_read_lock();
	pid = find_vpid(number);
	pid = pid_task(pid, PIDTYPE_TGID) ? get_pid(pid) : NULL;
	rcu_read_unlock();
	return pid;
}

static bool has_room(struct srxe_device *dev)
{
	struct srxe_fault *fault;
	u32 count = 0;

	list_for_each_entry(fault, &dev->faults, in_device)
		count++;
	return count < SRXE_FAULTS_PER_DEVICE;
}

static int publish(struct srxe_fault *fault, const char **why)
{
	if (!has_room(fault->dev)) {
		*why = "the device already has " __stringify(SRXE_FAULTS_PER_DEVICE) " faults";
		return -ENOSPC;
	}
	if (fault->spec.pid && !fault->process) {
		*why = "there is no such process";
		return -ESRCH;
	}
	fault->id = last_id + 1;
	*why = install(fault);
	if (*why)
		return -ENOENT;
	last_id++;
	list_add_tail(&fault->in_table, &table);
	ibdev_info(&fault->dev->ib, "fault %u is set: %s\n", fault->id,
		   srxe_fault_name(fault->spec.kind));
	static_branch_inc(&srxe_faults_set);
	if (!watches_packets(fault) && !strikes_qps_at_once(fault)) {
		srxe_fault_count_hit(fault);
		srxe_fault_strike_device(fault);
		if (fault->spec.kind == SRXE_FAULT_DEVICE_FATAL)
			flush_delayed_work(&fault->work);
	}
	return 0;
}

static void free_fault(struct srxe_fault *fault)
{
	put_pid(fault->process);
	kfree(fault);
}

int srxe_fault_add(struct srxe_device *dev, const struct srxe_fault_spec *spec,
		   struct srxe_client client, struct srxe_fault_info *info, const char **why)
{
	struct srxe_fault *fault = kzalloc(sizeof(*fault), GFP_KERNEL);
	int err;

	if (!fault)
		return -ENOMEM;
	fault->spec = *spec;
	fault->dev = dev;
	fault->process = spec->pid ? get_process(spec->pid) : NULL;
	if (spec->flags & SRXE_FAULT_TRANSIENT)
		fault->client = client;
	srxe_fault_event_init(fault);

	mutex_lock(&table_lock);
	err = publish(fault, why);
	if (err)
		free_fault(fault);
	else
		describe(fault, info);
	mutex_unlock(&table_lock);
	return err;
}

static void remove(struct srxe_fault *fault)
{
	struct srxe_device *dev = fault->dev;
	struct srxe_qp *qp;

	mutex_lock(&dev->qps_lock);
	list_del(&fault->in_device);
	list_for_each_entry(qp, &dev->qps, node)
		unbind(fault, qp);
	mutex_unlock(&dev->qps_lock);
	list_del(&fault->in_table);
	synchronize_rcu_expedited();
	srxe_fault_event_end(fault);
	static_branch_dec(&srxe_faults_set);
	ibdev_info(&dev->ib, "fault %u is cleared after %lld hits\n", fault->id,
		   atomic64_read(&fault->hits));
	free_fault(fault);
}

/* A member that is 0 selects any fault. */
struct selection {
	const struct net *seen_from;
	const struct srxe_device *dev;
	const struct srxe_client *client;
	u32 id;
};

static bool is_selected(const struct srxe_fault *fault, const struct selection *which)
{
	return (!which->seen_from || rdma_dev_access_netns(&fault->dev->ib, which->seen_from)) &&
	       (!which->dev || fault->dev == which->dev) && (!which->id || fault->id == which->id) &&
	       (!which->client || (fault->client.net == which->client->net &&
				   fault->client.portid == which->client->portid));
}

static u32 remove_selected(const struct selection *which)
{
	struct srxe_fault *fault, *next;
	u32 count = 0;

	mutex_lock(&table_lock);
	list_for_each_entry_safe(fault, next, &table, in_table) {
		if (is_selected(fault, which)) {
			remove(fault);
			count++;
		}
	}
	mutex_unlock(&table_lock);
	return count;
}

u32 srxe_faults_clear(const struct net *net, const struct srxe_device *dev, u32 id)
{
	return remove_selected(&(struct selection){ .seen_from = net, .dev = dev, .id = id });
}

void srxe_faults_disown(struct srxe_client client)
{
	remove_selected(&(struct selection){ .client = &client });
}

void srxe_faults_leave(struct srxe_device *dev)
{
	remove_selected(&(struct selection){ .dev = dev });
}

bool srxe_fault_next(const struct net *net, u32 after, struct srxe_fault_info *info)
{
	struct srxe_fault *fault;
	bool found = false;

	mutex_lock(&table_lock);
	list_for_each_entry(fault, &table, in_table) {
		found = fault->id > after && is_selected(fault, &(struct selection){ net });
		if (found) {
			describe(fault, info);
			break;
		}
	}
	mutex_unlock(&table_lock);
	return found;
}
