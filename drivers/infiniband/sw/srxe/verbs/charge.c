// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Charges go to mm->pinned_vm, as the core's do for pinned regions and for the rings of hardware.
 * That counts pages and most objects are far smaller, so each address space has an account in bytes.
 */
#include <linux/hashtable.h>
#include <linux/sched/mm.h>

#include "verbs/charge.h"

#define KIB_PER_PAGE (PAGE_SIZE / SZ_1K)

struct srxe_account {
	struct hlist_node node;
	struct mm_struct *mm;
	size_t bytes;
};

static DEFINE_HASHTABLE(accounts, 8);
static DEFINE_MUTEX(accounts_lock);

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

static struct srxe_account *open_account(struct mm_struct *mm)
{
	struct srxe_account *account;

	hash_for_each_possible(accounts, account, node, (uintptr_t)mm)
		if (account->mm == mm)
			return account;
	account = kzalloc(sizeof(*account), GFP_KERNEL);
	if (!account)
		return NULL;
	mmgrab(mm);
	account->mm = mm;
	hash_add(accounts, &account->node, (uintptr_t)mm);
	return account;
}

static void close_if_empty(struct srxe_account *account)
{
	if (account->bytes)
		return;
	hash_del(&account->node);
	mmdrop(account->mm);
	kfree(account);
}

static unsigned long pages_for(const struct srxe_account *account, size_t bytes)
{
	return PFN_UP(account->bytes + bytes) - PFN_UP(account->bytes);
}

static int add(struct srxe_account *account, struct ib_device *ibdev, size_t bytes,
	       const char *what)
{
	unsigned long pages = pages_for(account, bytes);
	u64 locked = atomic64_fetch_add(pages, &account->mm->pinned_vm);

	if (exceeds_limit(ibdev, locked, pages, what)) {
		atomic64_sub(pages, &account->mm->pinned_vm);
		close_if_empty(account);
		return -ENOMEM;
	}
	account->bytes += bytes;
	return 0;
}

/* Charges the calling process for @bytes, which is not 0. */
int srxe_charge(struct srxe_charge *charge, struct ib_device *ibdev, size_t bytes,
		const char *what)
{
	struct srxe_account *account;
	int err;

	mutex_lock(&accounts_lock);
	account = open_account(current->mm);
	err = account ? add(account, ibdev, bytes, what) : -ENOMEM;
	mutex_unlock(&accounts_lock);
	if (!err)
		*charge = (struct srxe_charge){ account, bytes };
	return err;
}

/* Does nothing, in any context, if nothing is charged. */
void srxe_refund(struct srxe_charge *charge)
{
	struct srxe_account *account = charge->account;

	if (!account)
		return;
	mutex_lock(&accounts_lock);
	account->bytes -= charge->bytes;
	atomic64_sub(pages_for(account, charge->bytes), &account->mm->pinned_vm);
	close_if_empty(account);
	mutex_unlock(&accounts_lock);
	charge->account = NULL;
}
