// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Every access to registered memory goes through here, and checks its key as it does. */
#include "engine/copy.h"
#include "engine/engine.h"
#include "verbs/key.h"
#include "verbs/qp.h"

#define WRITES (SRXE_ACCESS_LOCAL_WRITE | SRXE_ACCESS_REMOTE_WRITE)

static __always_inline struct srxe_key *find_key(u32 value, bool write)
{
	struct srxe_key **last = &this_cpu_ptr(&srxe_runs)->last_keys[write];

	if (!*last || (*last)->value != value || !(*last)->valid)
		*last = srxe_key_find(value);
	return *last;
}

static __always_inline enum srxe_cause
check_piece(const struct srxe_key *key, const struct srxe_span *span, const struct srxe_sge *sge,
	    u32 offset, u32 length)
{
	enum srxe_cause cause = srxe_key_check(key, sge->key, span->pd, span->access);

	if (cause)
		return cause;
	if (key->qpn && key->qpn != span->qpn)
		return SRXE_CAUSE_KEY_DOMAIN;
	if (length && (sge->addr + offset < offset || !srxe_key_covers(key, sge->addr + offset, length)))
		return SRXE_CAUSE_KEY_RANGE;
	return SRXE_CAUSE_NONE;
}

/* The caller knows that the SGEs reach this far. */
static const struct srxe_sge *seek(const struct srxe_sge *sge, u32 *offset)
{
	for (; *offset >= sge->length; sge++)
		*offset -= sge->length;
	return sge;
}

/* Without locks: this only refuses early, and each access checks again. */
enum srxe_cause srxe_env_check(struct srxe_transport *tp, const struct srxe_span *span, u32 length)
{
	const struct srxe_sge *sge = span->sge;
	enum srxe_cause cause = SRXE_CAUSE_NONE;
	u32 offset = span->offset, piece;

	for (; sge && length && !cause; length -= piece, offset += piece) {
		sge = seek(sge, &offset);
		piece = min(length, sge->length - offset);
		cause = check_piece(find_key(sge->key, span->access & WRITES), span, sge, offset, piece);
	}
	return cause;
}

enum srxe_cause srxe_env_check_key(struct srxe_transport *tp, const struct srxe_span *span)
{
	return check_piece(srxe_key_find(span->sge->key), span, span->sge, 0, 0);
}

void srxe_cursor_open(struct srxe_cursor *cursor, const struct srxe_span *span, u32 length,
		      bool write)
{
	*cursor = (struct srxe_cursor){
		.span = span, .sge = span->sge, .offset = span->offset, .wanted = length, .write = write,
	};
	if (!span->sge && length) {
		cursor->at = span->bytes + span->offset;
		cursor->in_piece = length;
	}
}

/* A cursor keeps its lock from one call to the next, which is more than sparse can follow. */
static void lock_key(struct srxe_key *key)
{
	read_lock(&key->lock);
	__release(&key->lock);
}

static void unlock_key(struct srxe_key *key)
{
	__acquire(&key->lock);
	read_unlock(&key->lock);
}

/* An on-demand region waits on its own lock for copies, also those through a window. */
static bool needs_region_lock(const struct srxe_key *key)
{
	return srxe_key_is_window(key) && key->mr->odp;
}

static __always_inline void leave_key(struct srxe_cursor *cursor)
{
	struct srxe_key *key = cursor->key;

	if (!key)
		return;
	if (needs_region_lock(key))
		unlock_key(&key->mr->key);
	unlock_key(key);
	cursor->key = NULL;
}

void srxe_cursor_close(struct srxe_cursor *cursor)
{
	leave_key(cursor);
}

static int enter_sge(struct srxe_cursor *cursor)
{
	const struct srxe_sge *sge = seek(cursor->sge, &cursor->offset);
	u32 length = min(cursor->wanted, sge->length - cursor->offset);
	struct srxe_key *key = find_key(sge->key, cursor->write);
	int cause;

	leave_key(cursor);
	if (!key)
		return SRXE_CAUSE_KEY_UNKNOWN;
	lock_key(key);
	cause = check_piece(key, cursor->span, sge, cursor->offset, length);
	if (!cause && (atomic_read(&key->writers) || atomic_read(&key->mr->key.writers))) {
		srxe_side_retry_soon(this_cpu_ptr(&srxe_runs)->waiter);
		cause = SRXE_WAIT;
	}
	if (cause) {
		unlock_key(key);
		return cause;
	}
	if (needs_region_lock(key))
		lock_key(&key->mr->key);
	cursor->key = key;
	cursor->position = key->origin + (sge->addr + cursor->offset - key->iova);
	cursor->in_sge = length;
	cursor->wanted -= length;
	cursor->sge = sge;
	cursor->offset += length;
	return SRXE_CAUSE_NONE;
}

static int miss_page(struct srxe_cursor *cursor)
{
	struct srxe_side *waiter = this_cpu_ptr(&srxe_runs)->waiter;
	struct srxe_qp *qp = srxe_side_qp(waiter);
	u64 page = cursor->position >> PAGE_SHIFT;
	bool failed;

	/* Pairs with srxe_side_fault_done(). */
	if (smp_load_acquire(&waiter->faulting))
		return SRXE_WAIT;
	failed = waiter->fault_failed;
	waiter->fault_failed = false;
	if (failed && waiter->fault_key == cursor->key->value && waiter->fault_page == page)
		return SRXE_CAUSE_UNMAPPED;

	waiter->fault_key = cursor->key->value;
	waiter->fault_page = page;
	waiter->faulting = true;
	refcount_inc(&qp->references);
	/* The rest of the SGE is likely to be needed next. */
	if (srxe_odp_request(cursor->key->mr, cursor->position,
			     min_t(u64, cursor->in_sge + (u64)(cursor->sge->length - cursor->offset),
				   cursor->key->origin + cursor->key->length - cursor->position),
			     cursor->write, waiter)) {
		srxe_count(qp->dev, SRXE_COUNT_PAGE_FAULTS, 1);
	} else {
		waiter->faulting = false;
		srxe_qp_put(qp);
		srxe_side_retry_soon(waiter);
	}
	return SRXE_WAIT;
}

/* Makes @at and @in_piece describe the next contiguous bytes. */
static int next_piece(struct srxe_cursor *cursor)
{
	int cause = cursor->in_sge ? 0 : enter_sge(cursor);
	u32 length = cursor->in_sge, in_page;
	struct srxe_mr *mr;

	if (cause)
		return cause;
	mr = cursor->key->mr;
	if (mr->pages) {
		in_page = cursor->position & (BIT(mr->page_shift) - 1);
		cursor->at = mr->pages[cursor->position >> mr->page_shift] + in_page;
		length = min_t(u32, length, BIT(mr->page_shift) - in_page);
	} else if (mr->odp) {
		in_page = offset_in_page(cursor->position);
		cursor->at = srxe_odp_page(mr, cursor->position, cursor->write);
		if (!cursor->at)
			return miss_page(cursor);
		cursor->at += in_page;
		length = min_t(u32, length, PAGE_SIZE - in_page);
	} else {
		cursor->at = (u8 *)(uintptr_t)cursor->position;
	}
	cursor->in_piece = length;
	cursor->position += length;
	cursor->in_sge -= length;
	return 0;
}

static int fill(struct srxe_cursor *cursor)
{
	return cursor->in_piece ? 0 : next_piece(cursor);
}

static u8 *take(struct srxe_cursor *cursor, u32 length)
{
	cursor->in_piece -= length;
	cursor->at += length;
	return cursor->at - length;
}

int srxe_cursor_read(struct srxe_cursor *cursor, void *to, u32 length)
{
	u32 piece;

	for (; length; length -= piece, to += piece) {
		int cause = fill(cursor);

		if (cause)
			return cause;
		piece = min(length, cursor->in_piece);
		srxe_copy(to, take(cursor, piece), piece);
	}
	return 0;
}

int srxe_span_read(const struct srxe_span *span, void *to, u32 length)
{
	struct srxe_cursor source;
	int cause;

	srxe_cursor_open(&source, span, length, false);
	cause = srxe_cursor_read(&source, to, length);
	srxe_cursor_close(&source);
	return cause;
}

/* Programs poll the last byte, or the last word, and then read all that lies before it. */
static void copy_last_piece(u8 *to, const u8 *from, u32 length)
{
	u32 tail = length >= sizeof(u64) ? sizeof(u64) : 1;

	srxe_copy(to, from, length - tail);
	/* Pairs with the program's own barrier, or its CPU's ordering of loads. */
	smp_wmb();
	if (tail == 1)
		WRITE_ONCE(to[length - 1], from[length - 1]);
	else
		put_unaligned(get_unaligned((u64 *)(from + length - tail)), (u64 *)(to + length - tail));
}

int srxe_env_copy(struct srxe_transport *tp, const struct srxe_span *to,
		  const struct srxe_span *from, u32 length)
{
	struct srxe_cursor target, source;
	int cause = 0, source_cause = 0;
	u32 piece;

	srxe_cursor_open(&target, to, length, true);
	srxe_cursor_open(&source, from, length, false);
	for (; length; length -= piece) {
		source_cause = fill(&source);
		cause = source_cause ? SRXE_WAIT : fill(&target);
		if (cause)
			break;
		piece = min(target.in_piece, source.in_piece);
		if (piece == length)
			copy_last_piece(take(&target, piece), take(&source, piece), piece);
		else
			srxe_copy(take(&target, piece), take(&source, piece), piece);
	}
	leave_key(&source);
	leave_key(&target);
	if (from->sge) {
		struct srxe_run *run = this_cpu_ptr(&srxe_runs);

		run->source_read = true;
		if (source_cause != SRXE_WAIT)
			run->source_cause = source_cause;
	}
	return cause;
}

int srxe_env_atomic(struct srxe_transport *tp, const struct srxe_span *target, enum srxe_op op,
		    u64 compare, u64 operand, u64 *before)
{
	struct srxe_cursor cursor;
	atomic64_t *word;
	int cause;

	srxe_cursor_open(&cursor, target, sizeof(*word), true);
	cause = fill(&cursor);
	word = (atomic64_t *)cursor.at;
	/* A zero-based key can put an aligned address on an unaligned word. */
	if (!cause && !IS_ALIGNED((uintptr_t)word, sizeof(*word)))
		cause = SRXE_CAUSE_MISALIGNED;
	if (!cause)
		*before = op == SRXE_OP_CMP_SWAP ? atomic64_cmpxchg(word, compare, operand) :
			  op == SRXE_OP_FETCH_ADD ? atomic64_fetch_add(operand, word) :
						    atomic64_xchg(word, operand);
	srxe_cursor_close(&cursor);
	return cause;
}
