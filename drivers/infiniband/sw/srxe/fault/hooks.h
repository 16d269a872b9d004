/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Where the rest of the driver meets the faults that users set. */
#ifndef SRXE_FAULT_HOOKS_H
#define SRXE_FAULT_HOOKS_H

#include <linux/jump_label.h>

#include "verbs/qp.h"

DECLARE_STATIC_KEY_FALSE(srxe_faults_set);

/* If so, each of its packets must go singly through srxe_fault_emit() or srxe_fault_receive(). */
static __always_inline bool srxe_has_faults(const struct srxe_qp *qp)
{
	return static_branch_unlikely(&srxe_faults_set) &&
	       (!list_empty(&qp->faults) || atomic_read(&qp->dev->held_down));
}

/* detour.c, for a side's owner. The first returns what srxe_env_emit() does. */
int srxe_fault_emit(struct srxe_side *side, const struct srxe_path *path,
		    const struct srxe_packet *burst);
void srxe_fault_receive(struct srxe_side *side, const struct srxe_packet *pkt);
/* For each step of a side whose release_at is set. */
void srxe_fault_release(struct srxe_side *side);

void srxe_detours_init(struct srxe_qp *qp);
/* With both sides parked. The first returns true if running them now would send something. */
bool srxe_detours_hasten(struct srxe_qp *qp);
void srxe_detours_reset(struct srxe_qp *qp);

/* table.c. The first two are under the device's qps_lock, in the process that made the QP. */
void srxe_faults_attach(struct srxe_qp *qp);
void srxe_faults_detach(struct srxe_qp *qp);
void srxe_faults_leave(struct srxe_device *dev);

/* netlink.c */
int srxe_faults_init(void);
void srxe_faults_exit(void);

#endif
