// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Charges go to mm->pinned_vm, as the core's do for pinned regions and for the rings of hardware.
 * That counts pages and most objects are far smaller, so each address space has a ledger in bytes.
 */
#include <linux/hashtable.h>
#include <linux/sched/mm.h>

#include "verbs/charge.h"

#define KIB_PER_PAGE (PAGE_SIZE / SZ_1K)

struct srxe_ledger {
	struct hlist_node node;
	struct mm_struct *mm;
	size_t bytes;
};

static DEFINE_HASHTABLE(ledgers, 8);
static DEFINE_MUTEX(ledgers_lock);

/* Logs it if the caller, which has @locked pages, may not have @more. */
static bool exceeds_limit(struct ib_device *ibdev, u64 locked, u64 more, const char *what)
{
	unsigned long limit = rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT;

	if (locked + more <= limit || capable(CAP_IPC_LOCK))
		return false;
	srxe_log(to_srxe_device(ibdev),
		 "process %d cannot have %s: %llu KiB on top of %llu KiB would pass its lock limit of %lu KiB; raise `ulimit -l`",
		 task_tgid_nr(current), what, more * KIB_PER_PAGE, locked * KIB_PER_PAGE,
		 limit * KIB_PER_PAGE);
	return true;
}

/* The core refuses a region that passes the limit with a bare ENOMEM, or EPERM if it is 0. */
void srxe_explain_pin_failure(struct ib_device *ibdev, unsigned long pages)
{
	exceeds_limit(ibdev, atomic64_read(&current->mm->pinned_vm), pages, "a memory region");
}

static struct srxe_ledger *open_ledger(struct mm_struct *mm)
{
	struct srxe_ledger *ledger;

	hash_for_each_possible(ledgers, ledger, node, (uintptr_t)mm)
		if (ledger->mm == mm)
			return ledger;
	ledger = kzalloc(sizeof(*ledger), GFP_KERNEL);
	if (!ledger)
		return NULL;
	mmgrab(mm);
	ledger->mm = mm;
	hash_add(ledgers, &ledger->node, (uintptr_t)mm);
	return ledger;
}

static void close_if_empty(struct srxe_ledger *ledger)
{
	if (ledger->bytes)
		return;
	hash_del(&ledger->node);
	mmdrop(ledger->mm);
	kfree(ledger);
}

static unsigned long pages_for(const struct srxe_ledger *ledger, size_t bytes)
{
	return PFN_UP(ledger->bytes + bytes) - PFN_UP(ledger->bytes);
}

static int add(struct srxe_ledger *ledger, struct ib_device *ibdev, size_t bytes,
	       const char *what)
{
	unsigned long pages = pages_for(ledger, bytes);
	u64 locked = atomic64_fetch_add(pages, &ledger->mm->pinned_vm);

	if (exceeds_limit(ibdev, locked, pages, what)) {
		atomic64_sub(pages, &ledger->mm->pinned_vm);
		close_if_empty(ledger);
		return -ENOMEM;
	}
	ledger->bytes += bytes;
	return 0;
}

/* Charges the calling process for @bytes, which is not 0. */
int srxe_charge(struct srxe_charge *charge, struct ib_device *ibdev, size_t bytes,
		const char *what)
{
	struct srxe_ledger *ledger;
	int err;

	mutex_lock(&ledgers_lock);
	ledger = open_ledger(current->mm);
	err = ledger ? add(ledger, ibdev, bytes, what) : -ENOMEM;
	mutex_unlock(&ledgers_lock);
	if (!err)
		*charge = (struct srxe_charge){ ledger, bytes };
	return err;
}

/* Does nothing, in any context, if nothing is charged. */
void srxe_refund(struct srxe_charge *charge)
{
	struct srxe_ledger *ledger = charge->ledger;

	if (!ledger)
		return;
	mutex_lock(&ledgers_lock);
	ledger->bytes -= charge->bytes;
	atomic64_sub(pages_for(ledger, charge->bytes), &ledger->mm->pinned_vm);
	close_if_empty(ledger);
	mutex_unlock(&ledgers_lock);
	charge->ledger = NULL;
}
