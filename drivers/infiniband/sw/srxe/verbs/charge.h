/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Kernel memory that a process makes us hold, counted against its RLIMIT_MEMLOCK. */
#ifndef SRXE_VERBS_CHARGE_H
#define SRXE_VERBS_CHARGE_H

#include "verbs/device.h"

struct srxe_charge {
	struct srxe_ledger *ledger;	/* NULL if nothing is charged */
	size_t bytes;
};

/* All may sleep. @what is for the log, as in "a queue". */
int srxe_charge(struct srxe_charge *charge, struct ib_device *ibdev, size_t bytes,
		const char *what);
void srxe_refund(struct srxe_charge *charge);
void srxe_explain_pin_failure(struct ib_device *ibdev, unsigned long pages);

#endif
