// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * On-demand paging. A region remembers the pages that it has faulted in, without holding them,
 * and forgets them when the MM says so. An implicit region simply spans the address space, and
 * costs memory only for the pages in use.
 */
#include <linux/memcontrol.h>
#include <linux/mmu_notifier.h>
#include <linux/pagemap.h>
#include <linux/sched/mm.h>

#include "engine/engine.h"
#include "verbs/key.h"

#define PAGES_PER_WALK		64
#define MAX_FAULT_BYTES		SZ_2M
#define WALK_ATTEMPTS		8
#define ENTRY_WRITABLE		1
/* A fault can take for ever, and all users share the workers. */
#define FAULTS_PER_USER		64
#define USER_HASH_BITS		8

static atomic_t users_faults[1 << USER_HASH_BITS];

struct srxe_odp {
	struct mmu_interval_notifier notifier;
	struct srxe_key *key;
	spinlock_t lock;	/* orders an invalidation against the entering of pages */
	struct xarray pages;
	atomic_t *owners_faults;
	refcount_t users;
};

struct page_request {
	struct work_struct work;
	struct srxe_mr *mr;
	u64 address;
	u64 length;
	unsigned int gup_flags;
	struct srxe_side *waiter;
};

static struct page *page_of(void *entry)
{
	return pfn_to_page(xa_to_value(entry) >> 1);
}

/* With the region's key read-held. */
void *srxe_odp_page(struct srxe_mr *mr, u64 address, bool write)
{
	void *entry = xa_load(&mr->odp->pages, address >> PAGE_SHIFT);

	if (!entry || (write && !(xa_to_value(entry) & ENTRY_WRITABLE)))
		return NULL;
	return page_address(page_of(entry));
}

static void forget_pages(struct srxe_odp *odp, unsigned long first, unsigned long last,
			 bool may_sleep)
{
	unsigned long index;
	void *entry;

	xa_for_each_range(&odp->pages, index, entry, first, last) {
		/* Only its entry keeps the page from being freed by a concurrent invalidation. */
		spin_lock(&odp->lock);
		entry = xa_load(&odp->pages, index);
		/* We write through the kernel's mapping, which dirties no page table entry. */
		if (entry && xa_to_value(entry) & ENTRY_WRITABLE)
			set_page_dirty(page_of(entry));
		xa_erase(&odp->pages, index);
		spin_unlock(&odp->lock);
		if (may_sleep)
			cond_resched();
	}
}

static bool invalidate(struct mmu_interval_notifier *notifier,
		       const struct mmu_notifier_range *range, unsigned long sequence)
{
	struct srxe_odp *odp = container_of(notifier, struct srxe_odp, notifier);

	spin_lock(&odp->lock);
	mmu_interval_set_seq(notifier, sequence);
	spin_unlock(&odp->lock);
	forget_pages(odp, range->start >> PAGE_SHIFT, (range->end - 1) >> PAGE_SHIFT,
		     mmu_notifier_range_blockable(range));
	/* Waits for the copies that had already found a page. */
	srxe_key_lock(odp->key);
	srxe_key_unlock(odp->key);
	return true;
}

static const struct mmu_interval_notifier_ops notifier_ops = { .invalidate = invalidate };

static int enter_pages(struct srxe_odp *odp, unsigned long sequence, unsigned long first,
		       struct page **pages, int count, bool writable)
{
	int err = 0, i;

	/* Reclaim may call invalidate(), so nothing that waits for memory runs under the lock. */
	for (i = 0; i < count && !err; i++)
		err = xa_reserve(&odp->pages, first + i, GFP_KERNEL_ACCOUNT);
	spin_lock(&odp->lock);
	if (!err && mmu_interval_read_retry(&odp->notifier, sequence))
		err = -EAGAIN;
	for (i = 0; i < count && !err; i++)
		if (writable || !xa_load(&odp->pages, first + i))
			err = xa_err(xa_store(&odp->pages, first + i,
					      xa_mk_value(page_to_pfn(pages[i]) << 1 | writable),
					      GFP_NOWAIT | __GFP_NOWARN));
	spin_unlock(&odp->lock);
	return err;
}

/* Returns how many pages from @first on are now known, or an error about the first. */
static long walk(struct srxe_odp *odp, unsigned long first, unsigned long count,
		 unsigned int gup_flags)
{
	struct mm_struct *mm = odp->notifier.mm;
	struct page *pages[PAGES_PER_WALK];
	int attempts = WALK_ATTEMPTS, err;
	unsigned long sequence;
	long found;

	/* The walk would ignore an address's tag, and an invalidation would then miss the page. */
	if (first >= TASK_SIZE_MAX >> PAGE_SHIFT)
		return -EFAULT;
	/* Breaking copy-on-write is itself an invalidation, so a second attempt is usual. */
	do {
		int locked = 1;

		sequence = mmu_interval_read_begin(&odp->notifier);
		mmap_read_lock(mm);
		found = get_user_pages_remote(mm, first << PAGE_SHIFT,
					      min_t(unsigned long, count, PAGES_PER_WALK), gup_flags,
					      pages, &locked);
		if (locked)
			mmap_read_unlock(mm);
		if (found <= 0)
			return found ?: -EFAULT;
		err = enter_pages(odp, sequence, first, pages, found, gup_flags & FOLL_WRITE);
		release_pages(pages, found);
	} while (err == -EAGAIN && --attempts);
	return err ?: found;
}

/* Returns 0, or an error and in @address the first page that could not be had. */
static int fault_in(struct srxe_odp *odp, u64 *address, u64 length, unsigned int gup_flags)
{
	unsigned long first = *address >> PAGE_SHIFT, last = (*address + length - 1) >> PAGE_SHIFT;
	struct mem_cgroup *payer, *usual;
	long found = 0;

	if (!mmget_not_zero(odp->notifier.mm))
		return -EFAULT;
	/* A worker belongs to no user's cgroup, and it allocates page tables and our index. */
	payer = get_mem_cgroup_from_mm(odp->notifier.mm);
	usual = set_active_memcg(payer);
	for (; first <= last; first += found) {
		if (fatal_signal_pending(current) || !READ_ONCE(odp->key->valid)) {
			found = -EINTR;
			break;
		}
		found = walk(odp, first, last - first + 1, gup_flags);
		/* A walk that must not fault passes over the pages that are absent. */
		if (found == -EFAULT && gup_flags & FOLL_NOFAULT)
			found = 1;
		if (found < 0)
			break;
		cond_resched();
	}
	set_active_memcg(usual);
	mem_cgroup_put(payer);
	/* The last user of an address space closes its files, and that may wait for us. */
	mmput_async(odp->notifier.mm);
	*address = (u64)first << PAGE_SHIFT;
	return min(found, 0L);
}

/*
 * The last user frees the whole region. Deregistration cannot wait for a fault: a dying process
 * may close the file that ends it only afterwards.
 */
void srxe_odp_put(struct srxe_odp *odp)
{
	struct srxe_mr *mr = odp->key->mr;

	if (!refcount_dec_and_test(&odp->users))
		return;
	forget_pages(odp, 0, ULONG_MAX, true);
	mmu_interval_notifier_remove(&odp->notifier);
	xa_destroy(&odp->pages);
	kfree(odp);
	kfree_rcu(mr, key.rcu);
}

static void serve_request(struct work_struct *work)
{
	struct page_request *request = container_of(work, struct page_request, work);
	struct srxe_odp *odp = request->mr->odp;
	u64 needed = request->address & PAGE_MASK, reached = request->address;
	int err = fault_in(odp, &reached, request->length, request->gup_flags);
	/* Only the first page is surely needed. The side asks again for any other. */
	bool failed = err && err != -EAGAIN && err != -EINTR && (reached & PAGE_MASK) == needed;

	if (failed && request->gup_flags & FOLL_NOWAIT) {
		request->gup_flags &= ~FOLL_NOWAIT;
		queue_work(srxe_slow_workqueue, work);
		return;
	}
	atomic_dec(odp->owners_faults);
	srxe_side_fault_done(request->waiter, failed);
	srxe_odp_put(odp);
	kfree(request);
}

/*
 * With the region's key read-held and BH off. Faults pages in, then calls srxe_side_fault_done().
 * Returns false if it could not start.
 */
bool srxe_odp_request(struct srxe_mr *mr, u64 address, u64 length, bool write,
		      struct srxe_side *waiter)
{
	struct srxe_run *run = this_cpu_ptr(&srxe_runs);
	struct page_request *request;

	if (!atomic_add_unless(mr->odp->owners_faults, 1, FAULTS_PER_USER))
		return false;
	request = kmalloc(sizeof(*request), GFP_ATOMIC | __GFP_NOWARN);
	if (!request) {
		atomic_dec(mr->odp->owners_faults);
		return false;
	}
	*request = (struct page_request){
		.mr = mr, .address = address, .length = min_t(u64, length, MAX_FAULT_BYTES),
		.gup_flags = write ? FOLL_WRITE : 0, .waiter = waiter,
	};
	refcount_inc(&mr->odp->users);
	INIT_WORK(&request->work, serve_request);
	if (READ_ONCE(run->caller_mm) != mr->odp->notifier.mm || run->errand) {
		queue_work(srxe_slow_workqueue, &request->work);
		return true;
	}
	/* A post must not wait for a page: the poster may be the one who is to supply it. */
	request->gup_flags |= FOLL_NOWAIT;
	run->errand = &request->work;
	return true;
}

int srxe_odp_create(struct srxe_mr *mr, u64 start, u64 length)
{
	struct srxe_odp *odp;
	int err;

	if (length > ULONG_MAX - start)
		return -EINVAL;
	odp = kzalloc(sizeof(*odp), GFP_KERNEL_ACCOUNT);
	if (!odp)
		return -ENOMEM;
	odp->key = &mr->key;
	odp->owners_faults = &users_faults[hash_32(__kuid_val(current_uid()), USER_HASH_BITS)];
	spin_lock_init(&odp->lock);
	xa_init_flags(&odp->pages, XA_FLAGS_ACCOUNT);
	refcount_set(&odp->users, 1);
	err = mmu_interval_notifier_insert(&odp->notifier, current->mm, start, length,
					   &notifier_ops);
	if (err) {
		kfree(odp);
		return err;
	}
	mr->odp = odp;
	mr->key.origin = start;
	return 0;
}

/*
 * Always in the caller's own time: on a workqueue, one user's advice would hold up the faults of
 * all. A page that cannot be had is an error only if the caller @insists.
 */
static int advise(struct ib_pd *pd, const struct ib_sge *sge, unsigned int gup_flags, bool insists)
{
	struct srxe_odp *odp = NULL;
	struct srxe_key *key;
	u64 address = 0;
	int err = -ENOENT;

	rcu_read_lock();
	key = srxe_key_find(sge->lkey);
	if (key) {
		read_lock_bh(&key->lock);
		switch (srxe_key_check(key, sge->lkey, pd,
				       gup_flags & FOLL_WRITE ? IB_ACCESS_LOCAL_WRITE : 0)) {
		case SRXE_CAUSE_NONE:
			err = !key->mr->odp ? -EINVAL :
			      !srxe_key_covers(key, sge->addr, sge->length) ? -EFAULT : 0;
			break;
		case SRXE_CAUSE_KEY_UNKNOWN:
			break;
		default:
			err = -EPERM;
		}
		address = key->origin + (sge->addr - key->iova);
		if (!err && sge->length) {
			odp = key->mr->odp;
			refcount_inc(&odp->users);
		}
		read_unlock_bh(&key->lock);
	}
	rcu_read_unlock();
	if (!odp)
		return err;
	err = fault_in(odp, &address, sge->length, gup_flags);
	srxe_odp_put(odp);
	return insists ? err : 0;
}

static int srxe_advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
			  struct ib_sge *sges, u32 count, struct uverbs_attr_bundle *attrs)
{
	static const unsigned int gup_flags[] = {
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH] = 0,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE] = FOLL_WRITE,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT] = FOLL_NOFAULT,
	};
	int err = 0;
	u32 i;

	if (advice >= ARRAY_SIZE(gup_flags))
		return -EOPNOTSUPP;
	for (i = 0; i < count && !err; i++)
		err = advise(pd, &sges[i], gup_flags[advice], flags & IB_UVERBS_ADVISE_MR_FLAG_FLUSH);
	return err;
}

const struct ib_device_ops srxe_odp_ops = {
	.advise_mr = srxe_advise_mr,
};
