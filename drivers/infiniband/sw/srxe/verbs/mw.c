// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory windows of types 1 and 2B. A bound window keeps its region from being deregistered. */
#include "verbs/context.h"
#include "verbs/key.h"

/* The core frees this at once, so the key, which readers find under RCU, lives apart. */
struct srxe_mw {
	struct ib_mw ib;
	struct srxe_key *key;
	struct srxe_charge charge;
};

void srxe_mw_unbind(struct srxe_key *window)
{
	lockdep_assert_held_write(&window->lock);
	if (window->valid)
		atomic_dec(&window->mr->windows);
	window->valid = false;
}

/* Until then the core may abort the registration, and warns if a window prevents that. */
static bool is_committed(const struct srxe_mr *mr)
{
	const struct ib_uobject *uobject = READ_ONCE(mr->ib.uobject);

	return mr->is_replacement || (uobject && !list_empty(&uobject->list));
}

/* Checks the region that a bind names and counts the window against it. */
static enum srxe_cause pin_region(const void *pd, const struct srxe_send_wqe *wqe,
				  struct srxe_mr **mr, u64 *origin)
{
	struct srxe_key *region = srxe_key_find(wqe->bind.lkey);
	u32 needed = IB_ACCESS_MW_BIND;
	enum srxe_cause cause;

	if (!region || region->kind != SRXE_KEY_USER)
		return SRXE_CAUSE_KEY_UNKNOWN;
	if (wqe->bind.access & (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC))
		needed |= IB_ACCESS_LOCAL_WRITE;
	read_lock(&region->lock);
	cause = srxe_key_check(region, wqe->bind.lkey, pd, needed);
	if (!cause && !is_committed(region->mr))
		cause = SRXE_CAUSE_KEY_UNKNOWN;
	if (!cause && !srxe_key_covers(region, wqe->addr, wqe->bind.length))
		cause = SRXE_CAUSE_KEY_RANGE;
	if (!cause) {
		*mr = region->mr;
		*origin = region->origin + (wqe->addr - region->iova);
		atomic_inc(&region->mr->windows);
	}
	read_unlock(&region->lock);
	return cause;
}

static enum srxe_cause check_bind(const struct srxe_key *window, const void *pd,
				  const struct srxe_send_wqe *wqe)
{
	if (window->pd != pd)
		return SRXE_CAUSE_KEY_DOMAIN;
	if (window->kind == SRXE_KEY_WINDOW_1)
		return wqe->bind.access & IB_ZERO_BASED ? SRXE_CAUSE_KEY_ACCESS : SRXE_CAUSE_NONE;
	if (window->valid)
		return SRXE_CAUSE_KEY_STATE;
	return wqe->bind.length ? SRXE_CAUSE_NONE : SRXE_CAUSE_BAD_LENGTH;
}

/* A bind of no bytes frees a type 1 window. Only the low byte of the new key counts. */
enum srxe_cause srxe_mw_bind(const void *pd, u32 qpn, const struct srxe_send_wqe *wqe)
{
	struct srxe_key *window = srxe_key_find_own(wqe->rkey, pd);
	struct srxe_mr *mr = NULL;
	enum srxe_cause cause;
	u64 origin = 0;

	if (!window || !srxe_key_is_window(window))
		return SRXE_CAUSE_KEY_UNKNOWN;
	cause = wqe->bind.length ? pin_region(pd, wqe, &mr, &origin) : SRXE_CAUSE_NONE;
	if (cause)
		return cause;

	srxe_key_lock(window);
	cause = check_bind(window, pd, wqe);
	if (!cause) {
		srxe_mw_unbind(window);
		window->valid = mr;
		window->mr = mr;
		window->origin = origin;
		window->value = window->index << 8 | (wqe->key & 0xff);
		window->access = wqe->bind.access & SRXE_REMOTE_ACCESS;
		window->qpn = window->kind == SRXE_KEY_WINDOW_2 ? qpn : 0;
		window->iova = wqe->bind.access & IB_ZERO_BASED ? 0 : wqe->addr;
		window->length = wqe->bind.length;
	} else if (mr) {
		atomic_dec(&mr->windows);
	}
	srxe_key_unlock(window);
	return cause;
}

static int srxe_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct srxe_device *dev = to_srxe_device(ibmw->device);
	struct srxe_key *key = kzalloc(sizeof(*key), GFP_KERNEL_ACCOUNT);
	struct srxe_mw *mw = container_of(ibmw, struct srxe_mw, ib);
	int err = key ? srxe_quota_take(dev, SRXE_OBJECT_MW) : -ENOMEM;

	if (err)
		goto free_key;
	rwlock_init(&key->lock);
	key->kind = ibmw->type == IB_MW_TYPE_1 ? SRXE_KEY_WINDOW_1 : SRXE_KEY_WINDOW_2;
	key->pd = ibmw->pd;
	err = srxe_charge(&mw->charge, ibmw->device, sizeof(*mw) + sizeof(*key),
			  "a memory window") ?: srxe_key_publish(key);
	if (err)
		goto return_quota;
	mw->key = key;
	ibmw->rkey = key->value;
	return 0;

return_quota:
	srxe_refund(&mw->charge);
	srxe_quota_return(dev, SRXE_OBJECT_MW);
free_key:
	kfree(key);
	return err;
}

static int srxe_dealloc_mw(struct ib_mw *ibmw)
{
	struct srxe_mw *mw = container_of(ibmw, struct srxe_mw, ib);
	struct srxe_key *key = mw->key;

	srxe_release_held_requests(ibmw->pd);
	srxe_key_lock(key);
	srxe_mw_unbind(key);
	/* A bind that has already found the key must now fail. */
	key->pd = NULL;
	srxe_key_unlock(key);
	srxe_key_unpublish(key);
	kfree_rcu(key, rcu);
	srxe_refund(&mw->charge);
	srxe_quota_return(to_srxe_device(ibmw->device), SRXE_OBJECT_MW);
	return 0;
}

const struct ib_device_ops srxe_mw_ops = {
	.alloc_mw = srxe_alloc_mw,
	.dealloc_mw = srxe_dealloc_mw,
	INIT_RDMA_OBJ_SIZE(ib_mw, srxe_mw, ib),
};
