// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Whoever brings work to an idle side owns it and runs it there and then. Work for a busy side
 * is left for its owner. A run has a budget, and passes on what it cannot finish together with
 * the ownership, so no input can hold a CPU.
 */
#include "engine/engine.h"
#include "fault/hooks.h"
#include "verbs/account.h"

/* In packets on the wire. */
#define STEP_BUDGET	128
#define RUN_BUDGET	256
#define INBOX_LIMIT	8192

enum ownership {
	OWNED	= 1 << 0,
	PENDING	= 1 << 1,	/* there is work that the owner may not have seen */
	PARKING	= 1 << 2,	/* the owner is to hand the side to a waiting task */
	QUEUED	= 1 << 3,	/* owned by the worker or doorbell that clears this */
};

struct workqueue_struct *srxe_event_workqueue, *srxe_slow_workqueue;
static struct workqueue_struct *side_workqueue, *cpu_workqueue;
static atomic_t returning;	/* works on cpu_workqueue */
DEFINE_PER_CPU(struct srxe_run, srxe_runs);

/* Returns true if the side was idle and is now the caller's. */
static bool acquire(struct srxe_side *side)
{
	return !atomic_cmpxchg(&side->ownership, 0, OWNED) ||
	       !(atomic_fetch_or(OWNED | PENDING, &side->ownership) & OWNED);
}

static void make_ready(struct srxe_run *run, struct srxe_side *side)
{
	WRITE_ONCE(side->run, run);
	side->budget = STEP_BUDGET;
	side->again = false;
	list_add_tail(&side->ready, &run->ready);
}

static struct srxe_side *take_first(struct list_head *sides)
{
	struct srxe_side *side = list_first_entry(sides, struct srxe_side, ready);

	list_del_init(&side->ready);
	return side;
}

/* Has the side stepped once more, by someone. Returns true if this run owns it. */
bool srxe_run_claim(struct srxe_run *run, struct srxe_side *side)
{
	if (READ_ONCE(side->run) == run) {
		side->again |= list_empty(&side->ready);
		return true;
	}
	if (!acquire(side))
		return false;
	make_ready(run, side);
	return true;
}

static bool append(struct srxe_side *side, struct srxe_held *held)
{
	bool room;

	spin_lock(&side->inbox_lock);
	room = side->inbox_length < INBOX_LIMIT;
	if (room) {
		struct srxe_held **link = side->inbox ? &side->inbox_tail->next : &side->inbox;

		held->next = NULL;
		/* Pairs with step(), which reads the first packet without the lock. */
		smp_store_release(link, held);
		side->inbox_tail = held;
		side->inbox_length++;
	}
	spin_unlock(&side->inbox_lock);
	return room;
}

/* Takes over @held, which may be NULL. Returns false if it could not be queued. */
bool srxe_side_enqueue(struct srxe_run *run, struct srxe_side *side, struct srxe_held *held)
{
	if (!held)
		return false;
	if (!append(side, held)) {
		srxe_env_release(held);
		return false;
	}
	srxe_run_claim(run, side);
	return true;
}

static void drop_first(struct srxe_side *side)
{
	struct srxe_held *held = side->inbox;

	spin_lock_bh(&side->inbox_lock);
	WRITE_ONCE(side->inbox, held->next);
	side->inbox_length--;
	spin_unlock_bh(&side->inbox_lock);
	srxe_env_release(held);
}

u32 srxe_side_drop_inbox(struct srxe_side *side)
{
	u32 count;

	for (count = 0; READ_ONCE(side->inbox); count++)
		drop_first(side);
	return count;
}

static void run_transport(struct srxe_run *run, struct srxe_side *side)
{
	struct srxe_transport *tp = &srxe_side_qp(side)->tp;
	u64 deadline;

	deadline = srxe_transport_run(tp, side->id);
	srxe_train_send(&run->train);
	srxe_side_set_timer(run, side, deadline, side->budget < STEP_BUDGET);
}

/* Hands a packet to the transport, past any fault. Returns false if it must be offered again. */
bool srxe_side_receive(struct srxe_run *run, struct srxe_side *side, const struct srxe_packet *pkt)
{
	struct srxe_transport *tp = &srxe_side_qp(side)->tp;

	run->waiter = side;
	if (srxe_transport_should_run_first(tp, pkt))
		run_transport(run, side);
	if (!srxe_transport_receive(tp, pkt))
		return false;
	srxe_account_received(side, pkt);
	return true;
}

static bool receive(struct srxe_run *run, struct srxe_side *side, const struct srxe_packet *pkt)
{
	if (srxe_is_stale(srxe_side_qp(side), pkt))
		return true;
	if (!srxe_has_faults(srxe_side_qp(side)))
		return srxe_side_receive(run, side, pkt);
	srxe_fault_receive(side, pkt);
	return true;
}

/*
 * Hands over one packet from the network, whose bytes the caller keeps. Returns how many others
 * that has made the side send or execute.
 */
int srxe_run_deliver(struct srxe_run *run, struct srxe_qp *qp, const struct srxe_packet *pkt)
{
	struct srxe_side *side = &qp->sides[srxe_side_of(pkt)];
	bool taken = false;
	int spent = 0;

	if (srxe_run_claim(run, side) && !READ_ONCE(side->inbox)) {
		spent = side->budget;
		taken = receive(run, side, pkt);
		spent -= side->budget;
	}
	if (!taken && !srxe_side_enqueue(run, side, srxe_held_copy(pkt, srxe_inbox_is_short(side))))
		srxe_account(qp, SRXE_COUNT_DROP_BACKLOG, 1);
	return spent;
}

static void step(struct srxe_run *run, struct srxe_side *side)
{
	int packets = STEP_BUDGET;
	struct srxe_held *held;

	if (atomic_read(&side->ownership) & PENDING)
		atomic_fetch_andnot(PENDING, &side->ownership);
	while ((held = READ_ONCE(side->inbox))) {
		side->again |= !packets--;
		if (packets < 0 || !receive(run, side, &held->pkt))
			break;
		drop_first(side);
	}
	run->waiter = side;
	if (unlikely(side->release_at))
		srxe_fault_release(side);
	run_transport(run, side);
	side->budget -= STEP_BUDGET - max(packets, 0);
}

/* Returns false if the side has more to do, and so is still the caller's. */
static bool release(struct srxe_side *side)
{
	int seen = atomic_read(&side->ownership);
	bool done = !side->again;

	WRITE_ONCE(side->run, NULL);
	if (seen == OWNED && done)
		seen = atomic_cmpxchg(&side->ownership, OWNED, 0);
	if (!(seen & PARKING))
		return seen == OWNED && done;
	atomic_fetch_andnot(PARKING, &side->ownership);
	wake_up_var(&side->ownership);
	return true;
}

/* The work may still be pending after a doorbell has taken the side, so it holds the QP. */
static void mark_queued(struct srxe_side *side)
{
	refcount_inc(&srxe_side_qp(side)->references);
	atomic_fetch_or(QUEUED, &side->ownership);
}

static void pass_to_worker(struct srxe_side *side)
{
	mark_queued(side);
	if (!queue_work(side_workqueue, &side->work))
		srxe_qp_put(srxe_side_qp(side));
}

static void end_return(struct srxe_side *side)
{
	srxe_qp_put(srxe_side_qp(side));
	atomic_dec_return(&returning);
}

static void return_to_last_cpu(struct srxe_side *side)
{
	int cpu = side->sent_on;

	WRITE_ONCE(side->run, NULL);
	atomic_inc(&returning);
	mark_queued(side);
	if (!queue_work_on(cpu, cpu_workqueue, &side->cpu_work))
		end_return(side);
}

/* Waits until each side that was sent back to its last CPU has had its step. */
void srxe_await_returning_sides(void)
{
	if (atomic_read_acquire(&returning))
		flush_workqueue(cpu_workqueue);
}

static bool take_queued(struct srxe_side *side)
{
	return atomic_read(&side->ownership) & QUEUED &&
	       atomic_fetch_andnot(QUEUED, &side->ownership) & QUEUED;
}

struct srxe_run *srxe_run_begin(void) __acquires(RCU)
{
	struct srxe_run *run;

	local_bh_disable();
	rcu_read_lock();
	run = this_cpu_ptr(&srxe_runs);
	run->active = true;
	return run;
}

/* Takes over up to @limit of the sides that earlier runs have passed to a poll. */
void srxe_run_adopt(struct srxe_run *run, struct list_head *sides, u32 limit)
{
	while (limit-- && !list_empty(sides))
		make_ready(run, take_first(sides));
}

/*
 * Ends a run without stepping its sides. One that sends packets stays on this CPU, where its
 * last ones may still be queued: from another it could overtake them.
 */
void srxe_run_postpone(struct srxe_run *run) __releases(RCU)
{
	while (!list_empty(&run->ready)) {
		struct srxe_side *side = take_first(&run->ready);

		WRITE_ONCE(side->run, NULL);
		if (srxe_side_qp(side)->tp.params.lossless)
			pass_to_worker(side);
		else
			srxe_pass_to_poll(&side->ready, side->streaming);
	}
	run->active = false;
	run->puts_off_timers = false;
	run->last_qp = NULL;
	run->last_keys[0] = NULL;
	run->last_keys[1] = NULL;
	rcu_read_unlock();
	local_bh_enable();
}

/* RC would repair the order, but UC would lose messages and UD deliver them as they come. */
static bool would_overtake(const struct srxe_side *side)
{
	return side->sent_on >= 0 && side->sent_on != smp_processor_id() &&
	       srxe_cpu_has_packets(side->sent_on) && cpu_online(side->sent_on);
}

/* Returns the work that it has done, in packets. */
u32 srxe_run_end(struct srxe_run *run) __releases(RCU)
{
	int budget = RUN_BUDGET;

	while (budget > 0 && !list_empty(&run->ready)) {
		struct srxe_side *side = take_first(&run->ready);

		if (unlikely(would_overtake(side))) {
			return_to_last_cpu(side);
			continue;
		}
		step(run, side);
		budget -= STEP_BUDGET - side->budget + 1;
		side->streaming = side->again;
		if (!release(side))
			make_ready(run, side);
	}
	srxe_run_postpone(run);
	return RUN_BUDGET - budget;
}

/* The caller owns the side. */
void srxe_side_unpark(struct srxe_side *side)
{
	struct srxe_run *run = srxe_run_begin();

	make_ready(run, side);
	srxe_run_end(run);
}

static void run_in_worker(struct srxe_side *side)
{
	struct srxe_run *run = srxe_lend_task();

	srxe_side_unpark(side);
	srxe_take_task_back(run);
}

static void resume(struct work_struct *work)
{
	struct srxe_side *side = container_of(work, struct srxe_side, work);

	if (take_queued(side))
		run_in_worker(side);
	srxe_qp_put(srxe_side_qp(side));
}

static void resume_on_last_cpu(struct work_struct *work)
{
	struct srxe_side *side = container_of(work, struct srxe_side, cpu_work);

	if (take_queued(side)) {
		/* It may have moved since. A running work cannot queue itself on another CPU. */
		if (side->sent_on == raw_smp_processor_id())
			run_in_worker(side);
		else
			pass_to_worker(side);
	}
	end_return(side);
}

/* Has a worker run the side, unless it has an owner. */
void srxe_side_defer(struct srxe_side *side)
{
	if (acquire(side))
		pass_to_worker(side);
}

/* Claims the side, and does not wait for a worker, which may be waiting for this very CPU. */
void srxe_run_seize(struct srxe_run *run, struct srxe_side *side)
{
	if (take_queued(side))
		make_ready(run, side);
	else
		srxe_run_claim(run, side);
}

void srxe_side_kick(struct srxe_side *side)
{
	struct srxe_run *run;

	/* The stack cannot transmit with interrupts off. */
	if (irqs_disabled() || in_hardirq()) {
		srxe_side_defer(side);
		return;
	}
	run = srxe_lend_task();
	srxe_run_begin();
	srxe_run_claim(run, side);
	srxe_run_end(run);
	srxe_take_task_back(run);
}

void srxe_side_park(struct srxe_side *side)
{
	/* Its turn comes after all others in the queue. Datagrams that wait for a CPU go first. */
	if (READ_ONCE(side->sent_on) < 0 && take_queued(side))
		return;
	if (atomic_fetch_or(OWNED | PARKING, &side->ownership) & OWNED)
		wait_var_event(&side->ownership, !(atomic_read_acquire(&side->ownership) & PARKING));
	else
		atomic_andnot(PARKING, &side->ownership);
}

/* Drops the reference that the fault took. */
void srxe_side_fault_done(struct srxe_side *side, bool failed)
{
	WRITE_ONCE(side->fault_failed, failed);
	/* Pairs with memory.c, which reads fault_failed only once no fault is under way. */
	smp_store_release(&side->faulting, false);
	srxe_side_kick(side);
	srxe_qp_put(srxe_side_qp(side));
}

void srxe_side_init(struct srxe_side *side, enum srxe_side_id id)
{
	side->id = id;
	side->sent_on = -1;
	side->ip_id = get_random_u32();
	INIT_LIST_HEAD(&side->ready);
	spin_lock_init(&side->inbox_lock);
	srxe_side_init_timer(side);
	INIT_WORK(&side->work, resume);
	INIT_WORK(&side->cpu_work, resume_on_last_cpu);
}

int srxe_engine_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		INIT_LIST_HEAD(&per_cpu_ptr(&srxe_runs, cpu)->ready);
	/*
	 * NFS and NVMe write back through us when memory is short. Sides never sleep, so more
	 * workers than CPUs would only crowd out the programs.
	 */
	side_workqueue = alloc_workqueue("srxe", WQ_UNBOUND | WQ_MEM_RECLAIM, num_online_cpus());
	cpu_workqueue = alloc_workqueue("srxe_cpu", WQ_PERCPU | WQ_MEM_RECLAIM, 0);
	srxe_event_workqueue = alloc_workqueue("srxe_event", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	/* Page faults can wait for I/O that goes through srxe itself. */
	srxe_slow_workqueue = alloc_workqueue("srxe_slow", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (side_workqueue && cpu_workqueue && srxe_event_workqueue && srxe_slow_workqueue)
		return 0;
	srxe_engine_exit();
	return -ENOMEM;
}

void srxe_engine_exit(void)
{
	struct workqueue_struct *all[] = {
		srxe_slow_workqueue, side_workqueue, cpu_workqueue, srxe_event_workqueue
	};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(all); i++)
		if (all[i])
			destroy_workqueue(all[i]);
}
