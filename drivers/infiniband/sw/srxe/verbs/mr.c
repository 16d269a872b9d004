// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions: pinned, on demand, fast-registered, and the kernel's DMA region. */
#include <rdma/ib_umem.h>

#include "verbs/context.h"
#include "verbs/key.h"

/* Aligned for every page size. Kernel clients send an IOVA to the peer, so it is no pointer. */
#define FAST_REG_IOVA BIT_ULL(32)

static struct srxe_mr *create_mr(struct ib_pd *pd, enum srxe_key_kind kind, u32 access)
{
	struct srxe_device *dev = to_srxe_device(pd->device);
	struct srxe_mr *mr;

	if (srxe_quota_take(dev, SRXE_OBJECT_MR))
		return NULL;
	mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	if (!mr) {
		srxe_quota_return(dev, SRXE_OBJECT_MR);
		return NULL;
	}
	rwlock_init(&mr->key.lock);
	mr->key.kind = kind;
	mr->key.valid = kind != SRXE_KEY_FAST;
	mr->key.access = access;
	mr->key.pd = pd;
	mr->key.mr = mr;
	mr->ib.device = pd->device;
	return mr;
}

static void free_mr(struct srxe_mr *mr)
{
	ib_umem_release(mr->umem);
	kvfree(mr->pages);
	srxe_refund(&mr->charge);
	srxe_quota_return(to_srxe_device(mr->ib.device), SRXE_OBJECT_MR);
	if (mr->odp)
		srxe_odp_put(mr->odp);
	else
		kfree_rcu(mr, key.rcu);
}

/* Publishes the region, or frees it if @err says that its memory could not be had. */
static struct ib_mr *finish_mr(struct srxe_mr *mr, int err)
{
	if (!err)
		err = srxe_key_publish(&mr->key);
	if (err) {
		free_mr(mr);
		return ERR_PTR(err);
	}
	mr->ib.lkey = mr->key.value;
	mr->ib.rkey = mr->key.value;
	return &mr->ib;
}

static struct ib_mr *srxe_get_dma_mr(struct ib_pd *pd, int access)
{
	struct srxe_mr *mr;

	/* It would open all of the kernel's memory to the peer. */
	if (access & SRXE_REMOTE_ACCESS)
		return ERR_PTR(-EOPNOTSUPP);
	mr = create_mr(pd, SRXE_KEY_DMA, access);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->key.length = U64_MAX;
	return finish_mr(mr, 0);
}

static int charge_region(struct srxe_mr *mr, unsigned long pages)
{
	return srxe_charge(&mr->charge, mr->ib.device, sizeof(*mr) + pages * sizeof(*mr->pages),
			   "a memory region");
}

static int pin_pages(struct srxe_mr *mr, u64 start, u64 length, int access)
{
	unsigned long count = PFN_UP(offset_in_page(start) + length);
	struct ib_umem *umem;
	struct scatterlist *sg;
	void **page;
	u32 offset;
	int err, i;

	if (length > mr->ib.device->attrs.max_mr_size)
		return -EINVAL;
	umem = ib_umem_get_va(mr->ib.device, start, length, access);
	if (umem == ERR_PTR(-ENOMEM) || umem == ERR_PTR(-EPERM))
		srxe_explain_pin_failure(mr->ib.device, count);
	if (IS_ERR(umem))
		return PTR_ERR(umem);
	mr->umem = umem;
	err = charge_region(mr, count);
	if (err)
		return err;
	mr->pages = kvmalloc_array(count, sizeof(void *), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!mr->pages)
		return -ENOMEM;
	page = mr->pages;
	for_each_sgtable_sg(&umem->sgt_append.sgt, sg, i) {
		for (offset = 0; offset < sg->length; offset += PAGE_SIZE)
			*page++ = sg_virt(sg) + offset;
		cond_resched();
	}
	mr->page_shift = PAGE_SHIFT;
	mr->key.origin = ib_umem_offset(umem);
	return 0;
}

static struct ib_mr *register_user(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access)
{
	struct srxe_mr *mr;

	if (access & IB_ZERO_BASED)
		iova = 0;
	if (!length || length - 1 > U64_MAX - max(start, iova))
		return ERR_PTR(-EINVAL);
	mr = create_mr(pd, SRXE_KEY_USER, access);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->key.iova = iova;
	mr->key.length = length;
	mr->ib.iova = iova;
	mr->ib.length = length;
	if (access & IB_ACCESS_ON_DEMAND)
		return finish_mr(mr, charge_region(mr, 0) ?: srxe_odp_create(mr, start, length));
	return finish_mr(mr, pin_pages(mr, start, length, access));
}

static struct ib_mr *srxe_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				      int access, SRXE_DMAH_PARAMETER struct ib_udata *udata)
{
	return register_user(pd, start, length, iova, access);
}

/* Returns false, and changes nothing, if a window is bound to the region. */
static bool change_rights(struct srxe_mr *mr, struct ib_pd *pd, int access)
{
	bool busy;

	srxe_key_lock(&mr->key);
	busy = atomic_read(&mr->windows);
	if (!busy) {
		mr->key.access = access;
		mr->key.pd = pd;
	}
	srxe_key_unlock(&mr->key);
	return !busy;
}

/*
 * The core swaps in the region that this returns, and cannot cope if deregistering @old then
 * fails. So no window may be bound to that meanwhile.
 */
static struct ib_mr *replace(struct srxe_mr *old, struct ib_pd *pd, u64 start, u64 length, u64 iova,
			     int access)
{
	int old_access = old->key.access;
	struct ib_mr *new;

	if (!change_rights(old, old->ib.pd, old_access & ~IB_ACCESS_MW_BIND))
		return ERR_PTR(-EBUSY);
	new = register_user(pd, start, length, iova, access);
	if (IS_ERR(new))
		change_rights(old, old->ib.pd, old_access);
	else
		to_srxe_mr(new)->is_replacement = true;
	return new;
}

static struct ib_mr *srxe_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length,
					u64 iova, int access, struct ib_pd *pd,
					struct ib_udata *udata)
{
	struct srxe_mr *mr = to_srxe_mr(ibmr);
	struct srxe_key *key = &mr->key;

	srxe_release_held_requests(ibmr->pd);
	if (!(flags & IB_MR_REREG_ACCESS))
		access = key->access;
	if (flags & IB_MR_REREG_TRANS)
		return replace(mr, pd, start, length, iova, access);
	if ((access ^ key->access) & (IB_ACCESS_ON_DEMAND | IB_ZERO_BASED) ||
	    (mr->umem && ib_access_writable(access) && !mr->umem->writable))
		return replace(mr, pd, mr->umem ? mr->umem->address : key->origin, key->length,
			       key->iova, access);
	return change_rights(mr, pd, access) ? NULL : ERR_PTR(-EBUSY);
}

static int srxe_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct srxe_mr *mr = to_srxe_mr(ibmr);
	bool busy;

	srxe_release_held_requests(ibmr->pd);
	srxe_key_lock(&mr->key);
	busy = atomic_read(&mr->windows);
	if (!busy) {
		mr->key.valid = false;
		mr->key.pd = NULL;
	}
	srxe_key_unlock(&mr->key);
	if (busy)
		return -EBUSY;
	srxe_key_unpublish(&mr->key);
	free_mr(mr);
	return 0;
}

static struct ib_mr *srxe_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	struct srxe_mr *mr;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (!max_pages || max_pages > SRXE_MAX_FAST_REG_PAGES)
		return ERR_PTR(-EINVAL);
	mr = create_mr(pd, SRXE_KEY_FAST, 0);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->pages = kvmalloc_array(max_pages, 2 * sizeof(void *), GFP_KERNEL);
	if (mr->pages) {
		mr->staged.pages = mr->pages + max_pages;
		mr->staged.capacity = max_pages;
	}
	return finish_mr(mr, mr->pages ? 0 : -ENOMEM);
}

static int stage_page(struct ib_mr *ibmr, u64 address)
{
	struct srxe_mr *mr = to_srxe_mr(ibmr);

	if (mr->staged.count == mr->staged.capacity)
		return -ENOMEM;
	mr->staged.pages[mr->staged.count++] = (void *)(uintptr_t)address;
	return 0;
}

/* Clients map a region anew before its invalidation has run, so the live list stays as it is. */
static int srxe_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int count,
			  unsigned int *offset)
{
	struct srxe_mr *mr = to_srxe_mr(ibmr);
	int mapped;

	if (!is_power_of_2(ibmr->page_size) || !(ibmr->page_size & SRXE_PAGE_SIZES))
		return -EINVAL;
	mr->staged.count = 0;
	mr->staged.page_shift = ilog2(ibmr->page_size);
	mapped = ib_sg_to_pages(ibmr, sg, count, offset, stage_page);
	mr->staged.offset = ibmr->iova & (ibmr->page_size - 1);
	ibmr->iova = FAST_REG_IOVA + mr->staged.offset;
	return mapped;
}

/* Executes a kernel client's registration request. */
enum srxe_cause srxe_mr_register(const void *pd, const struct srxe_send_wqe *wqe)
{
	struct srxe_key *key = srxe_key_find(wqe->bind.lkey);
	enum srxe_cause cause = SRXE_CAUSE_NONE;
	struct srxe_mr *mr;

	if (!key || key->kind != SRXE_KEY_FAST || key->index != wqe->key >> 8)
		return SRXE_CAUSE_KEY_UNKNOWN;
	mr = key->mr;
	srxe_key_lock(key);
	if (key->pd != pd) {
		cause = SRXE_CAUSE_KEY_DOMAIN;
	} else if (key->valid) {
		cause = SRXE_CAUSE_KEY_STATE;
	} else if (mr->staged.offset + wqe->bind.length >
		   (u64)mr->staged.count << mr->staged.page_shift) {
		cause = SRXE_CAUSE_KEY_RANGE;
	} else {
		memcpy(mr->pages, mr->staged.pages, mr->staged.count * sizeof(void *));
		mr->page_shift = mr->staged.page_shift;
		key->origin = mr->staged.offset;
		key->iova = wqe->bind.access & IB_ZERO_BASED ? 0 : wqe->addr;
		key->length = wqe->bind.length;
		key->access = wqe->bind.access;
		key->value = wqe->key;
		key->valid = true;
	}
	srxe_key_unlock(key);
	return cause;
}

const struct ib_device_ops srxe_mr_ops = {
	.get_dma_mr = srxe_get_dma_mr,
	.reg_user_mr = srxe_reg_user_mr,
	.rereg_user_mr = srxe_rereg_user_mr,
	.dereg_mr = srxe_dereg_mr,
	.alloc_mr = srxe_alloc_mr,
	.map_mr_sg = srxe_map_mr_sg,
};
