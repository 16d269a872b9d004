// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of keys. They are drawn at random, so a peer cannot work one out from another. */
#include "verbs/context.h"
#include "verbs/key.h"

#define PUBLISH_ATTEMPTS 64

static struct rhashtable keys;

static u32 hash_index(const void *index, u32 length, u32 seed)
{
	/* Seeded, or a process could keep only those of its keys that share a bucket. */
	return (u64)*(const u32 *)index * (seed | 1) >> 24;
}

static const struct rhashtable_params key_table = {
	.head_offset = offsetof(struct srxe_key, node),
	.key_offset = offsetof(struct srxe_key, index),
	.key_len = sizeof(u32),
	.hashfn = hash_index,
	.nelem_hint = 768,
	.min_size = 1024,
	.automatic_shrinking = true,
};

int srxe_keys_init(void)
{
	return rhashtable_init(&keys, &key_table);
}

void srxe_keys_exit(void)
{
	rhashtable_destroy(&keys);
}

int srxe_key_publish(struct srxe_key *key)
{
	int attempts = PUBLISH_ATTEMPTS, err;

	key->owner = srxe_context_of(key->pd);
	do {
		key->value = get_random_u32();
		key->index = key->value >> 8;
		/* Programs use 0 and all ones for "no key". */
		err = key->index && key->index != U32_MAX >> 8 ?
		      rhashtable_lookup_insert_fast(&keys, &key->node, key_table) : -EEXIST;
	} while (err == -EEXIST && --attempts);
	return err ? -ENOMEM : 0;
}

/* The caller has made it invalid, and frees it after an RCU grace period. */
void srxe_key_unpublish(struct srxe_key *key)
{
	rhashtable_remove_fast(&keys, &key->node, key_table);
}

/* Under RCU. The low byte is not compared. */
struct srxe_key *srxe_key_find(u32 value)
{
	u32 index = value >> 8;

	return rhashtable_lookup(&keys, &index, key_table);
}

/* A failure must not tell a process which numbers are keys of others. */
bool srxe_key_is_visible(const struct srxe_key *key, const struct ib_pd *pd)
{
	return pd && key->owner == srxe_context_of(pd);
}

struct srxe_key *srxe_key_find_own(u32 value, const struct ib_pd *pd)
{
	struct srxe_key *key = srxe_key_find(value);

	return key && srxe_key_is_visible(key, pd) ? key : NULL;
}

/* When this returns, no copy is still using the key. */
enum srxe_cause srxe_key_invalidate(const void *pd, u32 qpn, u32 value, bool remote)
{
	struct srxe_key *key = srxe_key_find_own(value, pd);
	enum srxe_cause cause = SRXE_CAUSE_NONE;

	if (!key)
		return SRXE_CAUSE_KEY_UNKNOWN;
	if (key->kind != SRXE_KEY_FAST && key->kind != SRXE_KEY_WINDOW_2)
		return SRXE_CAUSE_KEY_STATE;
	srxe_key_lock(key);
	if (key->pd != pd || (remote && key->valid && key->qpn && key->qpn != qpn))
		cause = SRXE_CAUSE_KEY_DOMAIN;
	else if (key->valid && key->value != value)
		cause = SRXE_CAUSE_KEY_UNKNOWN;
	else if (remote && key->valid && key->kind == SRXE_KEY_FAST &&
		 !(key->access & SRXE_REMOTE_ACCESS))
		cause = SRXE_CAUSE_KEY_ACCESS;
	else if (key->kind == SRXE_KEY_WINDOW_2)
		srxe_mw_unbind(key);
	else
		key->valid = false;
	srxe_key_unlock(key);
	return cause;
}
