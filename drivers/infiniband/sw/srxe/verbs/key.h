/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Memory regions and windows, and the keys that name them. */
#ifndef SRXE_VERBS_KEY_H
#define SRXE_VERBS_KEY_H

#include <linux/rhashtable.h>

#include "verbs/charge.h"

#define SRXE_REMOTE_ACCESS \
	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

struct srxe_side;

enum srxe_key_kind {
	SRXE_KEY_DMA,
	SRXE_KEY_USER,
	SRXE_KEY_FAST,
	SRXE_KEY_WINDOW_1,
	SRXE_KEY_WINDOW_2,
};

struct srxe_key {
	struct rhash_head node;
	u32 index;		/* the random upper 24 bits; the low byte is the user's */
	u8 kind;
	const struct srxe_context *owner;	/* NULL for the kernel; only ever compared */
	atomic_t writers;	/* waiting for the lock */
	/* Read-held, with BH off, for as long as the memory is touched. Covers all below. */
	rwlock_t lock;
	bool valid;
	u32 value;
	u32 access;
	u32 qpn;		/* that a type 2 window is bound to */
	const struct ib_pd *pd;
	u64 iova;
	u64 length;
	u64 origin;		/* the position of iova in the region */
	struct srxe_mr *mr;
	struct rcu_head rcu;
};

/*
 * A position is an offset into @pages or, where that is NULL, an address: the process's in an
 * on-demand region and the kernel's in a DMA region.
 */
struct srxe_mr {
	struct ib_mr ib;
	struct srxe_key key;
	void **pages;
	u8 page_shift;
	bool is_replacement;	/* its ib.uobject is then that of the region that has gone */
	struct ib_umem *umem;
	struct srxe_odp *odp;
	atomic_t windows;
	struct srxe_charge charge;

	/* A fast registration's page list, until its request is executed. */
	struct {
		void **pages;
		u32 capacity;
		u32 count;
		u32 offset;
		u8 page_shift;
	} staged;
};

static inline struct srxe_mr *to_srxe_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct srxe_mr, ib);
}

static inline bool srxe_key_is_window(const struct srxe_key *key)
{
	return key->kind >= SRXE_KEY_WINDOW_1;
}

/* Readers in softirq context pass a waiting writer, so they check for one and step back. */
static inline void srxe_key_lock(struct srxe_key *key) __acquires(&key->lock)
{
	local_bh_disable();
	atomic_inc(&key->writers);
	write_lock(&key->lock);
	atomic_dec(&key->writers);
}

static inline void srxe_key_unlock(struct srxe_key *key) __releases(&key->lock)
{
	write_unlock(&key->lock);
	local_bh_enable();
}

static inline bool srxe_key_covers(const struct srxe_key *key, u64 addr, u64 length)
{
	return addr >= key->iova && length <= key->length &&
	       addr - key->iova <= key->length - length;
}

bool srxe_key_is_visible(const struct srxe_key *key, const struct ib_pd *pd);

static inline enum srxe_cause srxe_key_check(const struct srxe_key *key, u32 value, const void *pd,
					     u32 access)
{
	if (!key || !key->valid || key->value != value)
		return SRXE_CAUSE_KEY_UNKNOWN;
	if (key->pd != pd)
		return srxe_key_is_visible(key, pd) ? SRXE_CAUSE_KEY_DOMAIN : SRXE_CAUSE_KEY_UNKNOWN;
	if (access & ~key->access ||
	    (srxe_key_is_window(key) && !(access & ~IB_ACCESS_LOCAL_WRITE)))
		return SRXE_CAUSE_KEY_ACCESS;
	return SRXE_CAUSE_NONE;
}

/* key.c */
int srxe_keys_init(void);
void srxe_keys_exit(void);
int srxe_key_publish(struct srxe_key *key);
void srxe_key_unpublish(struct srxe_key *key);
struct srxe_key *srxe_key_find(u32 value);
struct srxe_key *srxe_key_find_own(u32 value, const struct ib_pd *pd);
enum srxe_cause srxe_key_invalidate(const void *pd, u32 qpn, u32 value, bool remote);

/* mr.c */
enum srxe_cause srxe_mr_register(const void *pd, const struct srxe_send_wqe *wqe);

/* mw.c */
enum srxe_cause srxe_mw_bind(const void *pd, u32 qpn, const struct srxe_send_wqe *wqe);
void srxe_mw_unbind(struct srxe_key *window);

/* odp.c */
int srxe_odp_create(struct srxe_mr *mr, u64 start, u64 length);
void srxe_odp_put(struct srxe_odp *odp);
void *srxe_odp_page(struct srxe_mr *mr, u64 address, bool write);
bool srxe_odp_request(struct srxe_mr *mr, u64 address, u64 length, bool write,
		      struct srxe_side *waiter);

#endif
