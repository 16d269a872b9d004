// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * UDP hands us packets one by one, with no sign of where a batch ends. They wait for a NAPI
 * poll of our own, which runs after the device's, so each QP is claimed, acknowledged and
 * released once for the whole batch.
 */
#include <linux/cpuhotplug.h>
#include <linux/sched/rt.h>
#include <net/route.h>
#include <net/udp.h>

#include "engine/engine.h"
#include "verbs/account.h"

#define BACKLOG_LIMIT	16384
/* More than a run sends, so that a sender on this CPU cannot outrun the poll. */
#define BATCH_PACKETS	320
#define SIDES_PER_POLL	256
#define STREAMS_PER_POLL 2
/* How often the kernel calls a busy poll before it leaves that to ksoftirqd. */
#define SOFTIRQ_ROUNDS	10
/* A round that sends so many packets is followed by a rest, of a multiple of its own length. */
#define BULK_PACKETS	32
#define REST_FACTOR	4
#define MIN_REST_NS	(4 * NSEC_PER_MSEC)

struct receiver {
	struct napi_struct napi;
	/* Touched only by its CPU, with BH off. */
	struct sk_buff_head backlog;
	/* Owned sides that wait for a step. Streams take turns, so that they delay no ACK. */
	struct list_head sides;
	struct list_head streams;
	u64 rests_until;	/* or 0 */
	u64 last_bulk_ns;
	u8 rounds_to_skip;
	u8 scratch[SRXE_MAX_PACKET];
};

static struct receiver __percpu *receivers;
static struct net_device *napi_owner;
static int hotplug_state;

static struct srxe_place *place_of(struct sk_buff *skb)
{
	return (struct srxe_place *)skb->cb;
}

/* Returns the packet in one piece that we may write to, as the ICRC's masking needs. */
static u8 *packet_bytes(struct receiver *receiver, struct sk_buff *skb, u32 *length)
{
	int start = skb_network_offset(skb);

	*length = min_t(u32, skb->len - start, SRXE_MAX_PACKET);
	if (!skb_is_nonlinear(skb) && !skb_cloned(skb))
		return skb_network_header(skb);
	__skb_push(skb, -start);
	if (skb_copy_bits(skb, 0, receiver->scratch, *length))
		*length = 0;
	return receiver->scratch;
}

static int deliver_to_qp(struct srxe_run *run, const struct srxe_origin *origin,
			 struct srxe_packet *pkt, u32 length)
{
	struct srxe_qp *qp = srxe_dispatch(origin, pkt);

	if (!qp)
		return 0;
	srxe_count(qp->dev, SRXE_COUNT_RX_PACKETS, 1);
	srxe_count(qp->dev, SRXE_COUNT_RX_BYTES, length);
	return srxe_run_deliver(run, qp, pkt);
}

/* Returns what the packet has cost, in packets. */
static int process(struct srxe_run *run, struct receiver *receiver, struct sk_buff *skb)
{
	struct srxe_flow flow;
	struct srxe_origin origin = { &flow, *place_of(skb) };
	enum srxe_parse_result result;
	struct srxe_packet pkt;
	int cost = 1;
	u32 length;
	u8 *ip;

	ip = packet_bytes(receiver, skb, &length);
	result = srxe_wire_parse(ip, length, &flow, &pkt);
	if (result == SRXE_PARSE_BAD_ICRC || result == SRXE_PARSE_MALFORMED) {
		srxe_count_stray(&origin, result == SRXE_PARSE_BAD_ICRC ? SRXE_COUNT_DROP_ICRC :
									  SRXE_COUNT_DROP_MALFORMED, 1);
		return 1;
	}
	run->arrival = skb;
	if (pkt.dest_qpn == SRXE_MULTICAST_QPN)
		cost += srxe_multicast_deliver(run, &origin, &pkt);
	else
		cost += deliver_to_qp(run, &origin, &pkt, length);
	run->arrival = NULL;
	return cost;
}

static bool is_idle(const struct receiver *receiver)
{
	return skb_queue_empty(&receiver->backlog) && list_empty(&receiver->sides);
}

/* Returns how many packets it has handled, and in @sent the work that its sides then did. */
static int serve(struct receiver *receiver, int budget, u32 *sent)
{
	struct srxe_run *run = srxe_run_begin();
	struct sk_buff *skb;
	int done = 0;

	srxe_run_adopt(run, &receiver->sides, SIDES_PER_POLL);
	while (done < budget && (skb = __skb_dequeue(&receiver->backlog))) {
		done += process(run, receiver, skb);
		napi_consume_skb(skb, budget);
	}
	*sent = srxe_run_end(run);
	if (!list_empty(&receiver->streams)) {
		run = srxe_run_begin();
		srxe_run_adopt(run, &receiver->streams, STREAMS_PER_POLL);
		*sent += srxe_run_end(run);
	}
	return done;
}

static bool stack_has_packets(int cpu)
{
	return test_bit_acquire(NAPI_STATE_SCHED, &per_cpu(softnet_data, cpu).backlog.state);
}

/* ksoftirqd and the idle task have nothing else to do. Modules know them only by their flags. */
static bool interrupts_a_task(void)
{
	if (__this_cpu_read(srxe_runs.lenders))
		return false;
	return (current->flags & (PF_KTHREAD | PF_WQ_WORKER)) != PF_KTHREAD || !is_percpu_thread();
}

/*
 * The kernel polls at the end of every interrupt. A peer sets its own pace, but streams and bulk
 * sent to this host feed the poll without end, and would leave the CPU's tasks no time at all.
 */
static void plan_rest(struct receiver *receiver, u64 began, u32 sent)
{
	bool fed = !list_empty(&receiver->streams) || stack_has_packets(smp_processor_id());
	u64 now, took, rest;

	if (fed && sent >= BULK_PACKETS) {
		now = ktime_get_ns();
		took = began ? now - began : 0;
		/* One long round may mean only that a hypervisor has paused us. */
		rest = REST_FACTOR * min(took, receiver->last_bulk_ns);
		receiver->last_bulk_ns = took;
		receiver->rests_until = now + max_t(u64, rest, MIN_REST_NS);
	} else if (!fed && is_idle(receiver)) {
		receiver->rests_until = 0;
	}
}

static int poll(struct napi_struct *napi, int budget)
{
	struct receiver *receiver = container_of(napi, struct receiver, napi);
	u64 began = receiver->rests_until ? ktime_get_ns() : 0;
	u32 sent;
	int done;

	/* No task outranks a real-time one, so the kernel would keep us on its CPU for a whole tick. */
	if (receiver->rounds_to_skip && rt_task(current)) {
		receiver->rounds_to_skip--;
		return budget;
	}
	/* This leaves the work to ksoftirqd, which has only its share of the CPU. */
	if (began < receiver->rests_until && interrupts_a_task())
		return budget;
	done = serve(receiver, budget, &sent);
	plan_rest(receiver, began, sent);
	if (!is_idle(receiver) || !list_empty(&receiver->streams)) {
		receiver->rounds_to_skip = SOFTIRQ_ROUNDS - 1;
		return budget;
	}
	receiver->rounds_to_skip = 0;
	done = min(done, budget - 1);
	napi_complete_done(napi, done);
	return done;
}

/* With BH off. */
void srxe_pass_to_poll(struct list_head *side, bool streaming)
{
	struct receiver *receiver = this_cpu_ptr(receivers);

	list_add_tail(side, streaming ? &receiver->streams : &receiver->sides);
	napi_schedule(&receiver->napi);
}

/* Whether packets that @cpu has sent to this host may still wait there. */
bool srxe_cpu_has_packets(int cpu)
{
	/* In the order in which packets pass them: the stack's poll schedules ours before it ends. */
	return stack_has_packets(cpu) ||
	       test_bit_acquire(NAPI_STATE_SCHED, &per_cpu_ptr(receivers, cpu)->napi.state);
}

/* A program may be waiting for this packet. Only its ACK has to wait for the end of the batch. */
static void process_first(struct receiver *receiver, struct sk_buff *skb)
{
	struct srxe_run *run = srxe_run_begin();

	process(run, receiver, skb);
	srxe_run_postpone(run);
	consume_skb(skb);
}

static void drop_for_backlog(struct sk_buff *skb)
{
	struct srxe_flow flow;

	srxe_wire_parse_ip(skb_network_header(skb), skb_network_header_len(skb), &flow);
	srxe_count_stray(&(struct srxe_origin){ &flow, *place_of(skb) }, SRXE_COUNT_DROP_BACKLOG, 1);
	kfree_skb(skb);
}

int srxe_receive(struct sock *sk, struct sk_buff *skb)
{
	struct receiver *receiver = this_cpu_ptr(receivers);
	int ifindex = sk->sk_family == AF_INET ? inet_iif(skb) : inet6_iif(skb);

	*place_of(skb) = (struct srxe_place){ sock_net(sk)->net_cookie, ifindex };
	if (unlikely(skb_queue_len(&receiver->backlog) >= BACKLOG_LIMIT)) {
		drop_for_backlog(skb);
		return 0;
	}
	/* The packet may be kept for long, and must then hold nothing else. */
	skb_dst_drop(skb);
	skb_orphan(skb);
	skb_ext_reset(skb);
	skb->dev = NULL;
	/* Some devices deliver from within their transmit, and so from within a run. */
	if (is_idle(receiver) && !__this_cpu_read(srxe_runs.active)) {
		process_first(receiver, skb);
		return 0;
	}
	__skb_queue_tail(&receiver->backlog, skb);
	if (skb_queue_len(&receiver->backlog) == 1)
		napi_schedule(&receiver->napi);
	return 0;
}

/* Another CPU has taken over the poll of one that went offline, and must be done with it. */
static int await_poll(unsigned int cpu)
{
	napi_synchronize(&per_cpu_ptr(receivers, cpu)->napi);
	return 0;
}

int srxe_receive_init(void)
{
	int cpu;

	receivers = alloc_percpu(struct receiver);
	napi_owner = receivers ? alloc_netdev_dummy(0) : NULL;
	if (!napi_owner) {
		free_percpu(receivers);
		return -ENOMEM;
	}
	for_each_possible_cpu(cpu) {
		struct receiver *receiver = per_cpu_ptr(receivers, cpu);

		__skb_queue_head_init(&receiver->backlog);
		INIT_LIST_HEAD(&receiver->sides);
		INIT_LIST_HEAD(&receiver->streams);
		set_bit(NAPI_STATE_NO_BUSY_POLL, &receiver->napi.state);
		netif_napi_add(napi_owner, &receiver->napi, poll);
		/* The stack yields the CPU by what polls report, and one may report only its weight. */
		receiver->napi.weight = BATCH_PACKETS;
		napi_enable(&receiver->napi);
	}
	hotplug_state = cpuhp_setup_state_nocalls(CPUHP_BP_PREPARE_DYN, "srxe:prepare", await_poll,
						  NULL);
	if (hotplug_state < 0)
		srxe_receive_exit();
	return min(hotplug_state, 0);
}

void srxe_receive_exit(void)
{
	int cpu;

	if (hotplug_state > 0)
		cpuhp_remove_state_nocalls(hotplug_state);
	synchronize_net();
	for_each_possible_cpu(cpu) {
		struct receiver *receiver = per_cpu_ptr(receivers, cpu);

		napi_disable(&receiver->napi);
		__netif_napi_del(&receiver->napi);
		__skb_queue_purge(&receiver->backlog);
	}
	synchronize_net();
	srxe_free_netdev_dummy(napi_owner);
	free_percpu(receivers);
}
