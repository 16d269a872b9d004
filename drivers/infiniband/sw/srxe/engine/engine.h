/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Runs the transport in the kernel: who runs which side, and the world that it then sees. */
#ifndef SRXE_ENGINE_H
#define SRXE_ENGINE_H

#include "engine/side.h"
#include "net/net.h"
#include "transport/env.h"

struct srxe_key;
struct srxe_qp;

/* What one CPU is doing between srxe_run_begin() and srxe_run_end(), with BH off. */
struct srxe_run {
	struct list_head ready;		/* the sides that it owns and has yet to step */
	struct srxe_side *waiter;	/* the side to wake if a page is missing */
	struct sk_buff *arrival;	/* the packet being delivered */
	/* What a copy made of its source, when that is another QP's memory. */
	bool source_read;
	u8 source_cause;
	struct srxe_train train;
	bool active;
	u8 lenders;		/* calls of srxe_lend_task() that are under way */
	u64 timers_paid_at;	/* when the time that timers have taken will be within their share */
	/* What was last looked up. RCU keeps them until the run ends. */
	struct srxe_qp *last_qp;
	struct srxe_key *last_keys[2];	/* to read and to write */
	/* While a doorbell is running: its process, and a page fault left for it to serve. */
	struct mm_struct *caller_mm;
	struct work_struct *errand;
	/* And the sides whose timers it has put off. */
	bool puts_off_timers;
	u32 timers_owed;
	struct srxe_side *owing[SRXE_HELD_QPS];
};

/* Walks a span in contiguous pieces, holding the lock of the key that it is in. */
struct srxe_cursor {
	const struct srxe_span *span;
	const struct srxe_sge *sge;
	struct srxe_key *key;
	u64 position;
	u32 offset;		/* into the next SGE */
	u32 in_sge;		/* bytes left under the held key */
	u32 wanted;		/* bytes left beyond those */
	u8 *at;
	u32 in_piece;
	bool write;
};

extern struct workqueue_struct *srxe_event_workqueue, *srxe_slow_workqueue;
DECLARE_PER_CPU(struct srxe_run, srxe_runs);

/* Around runs whose task is also to serve the polls that they cause. No sleeping in between. */
static inline struct srxe_run *srxe_lend_task(void)
{
	struct srxe_run *run = get_cpu_ptr(&srxe_runs);

	run->lenders++;
	return run;
}

static inline void srxe_take_task_back(struct srxe_run *run)
{
	run->lenders--;
	put_cpu_ptr(&srxe_runs);
}

/* side.c */
int srxe_engine_init(void);
void srxe_engine_exit(void);
struct srxe_run *srxe_run_begin(void);
u32 srxe_run_end(struct srxe_run *run);
void srxe_run_postpone(struct srxe_run *run);
void srxe_run_adopt(struct srxe_run *run, struct list_head *sides, u32 limit);
bool srxe_run_claim(struct srxe_run *run, struct srxe_side *side);
void srxe_run_seize(struct srxe_run *run, struct srxe_side *side);
void srxe_side_defer(struct srxe_side *side);
int srxe_run_deliver(struct srxe_run *run, struct srxe_qp *qp, const struct srxe_packet *pkt);
bool srxe_side_enqueue(struct srxe_run *run, struct srxe_side *side, struct srxe_held *held);
bool srxe_side_receive(struct srxe_run *run, struct srxe_side *side, const struct srxe_packet *pkt);

/* timer.c */
void srxe_side_init_timer(struct srxe_side *side);
void srxe_side_set_timer(struct srxe_run *run, struct srxe_side *side, u64 deadline, bool advanced);
void srxe_side_retry_soon(struct srxe_side *side);
void srxe_arm_owed_timers(struct srxe_run *run);

/* env.c. Sends past any fault, for a side that has budget. Returns what srxe_env_emit() does. */
int srxe_side_emit(struct srxe_side *side, const struct srxe_path *path,
		   const struct srxe_packet *burst);

/* dispatch.c */
struct srxe_qp *srxe_dispatch(const struct srxe_origin *origin, struct srxe_packet *pkt);
void srxe_stamp(const struct srxe_qp *qp, struct srxe_packet *pkt);
bool srxe_is_stale(struct srxe_qp *qp, const struct srxe_packet *pkt);
bool srxe_qp_admits(struct srxe_qp *qp, const struct srxe_packet *pkt);
void srxe_count_stray(const struct srxe_origin *origin, enum srxe_counter counter, u32 count);

/* held.c */
struct srxe_held *srxe_held_create(const struct srxe_packet *pkt, bool brief);
struct srxe_held *srxe_held_copy(const struct srxe_packet *pkt, bool brief);

/* local.c */
int srxe_local_emit(struct srxe_run *run, struct srxe_side *side, const struct srxe_path *path,
		    const struct srxe_packet *burst);

/* memory.c. The functions that return an int return a cause or SRXE_WAIT. */
void srxe_cursor_open(struct srxe_cursor *cursor, const struct srxe_span *span, u32 length,
		      bool write);
void srxe_cursor_close(struct srxe_cursor *cursor);
int srxe_cursor_read(struct srxe_cursor *cursor, void *to, u32 length);
int srxe_span_read(const struct srxe_span *span, void *to, u32 length);

/* If not, the side will be run again. */
static inline bool srxe_side_has_budget(struct srxe_side *side)
{
	side->again |= side->budget <= 0;
	return side->budget > 0;
}

static inline bool srxe_inbox_is_short(const struct srxe_side *side)
{
	return READ_ONCE(side->inbox_length) < 256;
}

/* What an emit returns when its first packet's payload gave @cause. */
static inline int srxe_emit_failure(int cause)
{
	return cause == SRXE_WAIT ? 0 : -cause;
}

#endif
