// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Address handles. A send request names one by its number. */
#include "verbs/ah.h"
#include "verbs/charge.h"
#include "verbs/context.h"

/* The core frees an ib_ah at once, so what senders find under RCU lives apart. */
struct ah_entry {
	struct srxe_path path;
	const struct ib_pd *pd;
	struct rcu_head rcu;
};

struct srxe_ah {
	struct ib_ah ib;
	struct rdma_ah_attr attr;
	u32 number;
	struct srxe_charge charge;
};

static struct srxe_ah *to_srxe_ah(struct ib_ah *ibah)
{
	return container_of(ibah, struct srxe_ah, ib);
}

u32 srxe_ah_number(struct ib_ah *ibah)
{
	return to_srxe_ah(ibah)->number;
}

const struct srxe_path *srxe_ah_path(struct srxe_device *dev, u32 number, const void *pd)
{
	const struct ah_entry *entry = xa_load(&dev->ahs, number);

	return entry && entry->pd == pd ? &entry->path : NULL;
}

static int srxe_destroy_ah(struct ib_ah *ibah, u32 destroy_flags)
{
	struct srxe_device *dev = to_srxe_device(ibah->device);
	struct ah_entry *entry;
	unsigned long flags;

	srxe_release_held_requests(ibah->pd);
	xa_lock_irqsave(&dev->ahs, flags);
	entry = __xa_erase(&dev->ahs, srxe_ah_number(ibah));
	xa_unlock_irqrestore(&dev->ahs, flags);
	kfree_rcu(entry, rcu);
	srxe_refund(&to_srxe_ah(ibah)->charge);
	srxe_quota_return(dev, SRXE_OBJECT_AH);
	return 0;
}

static int srxe_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
			  struct ib_udata *udata)
{
	gfp_t gfp = init->flags & RDMA_CREATE_AH_SLEEPABLE ? GFP_KERNEL_ACCOUNT : GFP_ATOMIC;
	struct srxe_device *dev = to_srxe_device(ibah->device);
	struct ah_entry *entry = kmalloc(sizeof(*entry), gfp);
	struct srxe_ah *ah = to_srxe_ah(ibah);
	struct srxe_create_ah_resp resp = {};
	unsigned long flags;
	int err;

	if (!entry)
		return -ENOMEM;
	entry->pd = ibah->pd;
	err = srxe_path_init(dev, &entry->path, init->ah_attr) ?: srxe_quota_take(dev, SRXE_OBJECT_AH);
	if (err)
		goto free_entry;
	xa_lock_irqsave(&dev->ahs, flags);
	err = __xa_alloc_cyclic(&dev->ahs, &ah->number, entry, xa_limit_31b, &dev->next_ah, gfp);
	xa_unlock_irqrestore(&dev->ahs, flags);
	if (err < 0)
		goto return_quota;

	ah->attr = *init->ah_attr;
	ah->attr.grh.sgid_attr = NULL;
	resp.ah = ah->number;
	if (!udata)
		return 0;
	err = srxe_charge(&ah->charge, ibah->device, sizeof(*ah) + sizeof(*entry),
			  "an address handle") ?: srxe_respond(udata, &resp, sizeof(resp));
	if (err)
		srxe_destroy_ah(ibah, 0);
	return err;

return_quota:
	srxe_quota_return(dev, SRXE_OBJECT_AH);
free_entry:
	kfree(entry);
	return err;
}

static int srxe_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	*attr = to_srxe_ah(ibah)->attr;
	return 0;
}

const struct ib_device_ops srxe_ah_ops = {
	.create_ah = srxe_create_ah,
	.create_user_ah = srxe_create_ah,
	.query_ah = srxe_query_ah,
	.destroy_ah = srxe_destroy_ah,
	INIT_RDMA_OBJ_SIZE(ib_ah, srxe_ah, ib),
};
