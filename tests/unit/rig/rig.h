/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Two hosts on a virtual clock: transport/env.h as the kernel implements it, with every delay
 * and shortage under the control of a seed. QPs 2n and 2n + 1 are peers, on hosts 0 and 1.
 */
#ifndef RIG_RIG_H
#define RIG_RIG_H

#include "rig/support.h"
#include "transport/env.h"

#define NEVER		(~0ULL)
#define HOSTS		2
#define MAX_QPS		6
#define MAX_REGIONS	8192
#define MAX_SGE		3
#define MAX_INLINE	320
#define MAX_BURST	256
#define SRQS		2
#define SRQ_SLOTS	16
#define FIRST_SRQN	0x700
#define ADDRESS_HANDLE	7
#define QKEY		0x11223344
#define ALL_ACCESS	0x30f
#define FLUSH_ACCESS(placement) ((placement) << 8)

/* A host's protection domains. */
enum domain { QP_DOMAIN, SRQ_DOMAIN, FOREIGN_DOMAIN = SRQ_DOMAIN + SRQS, DOMAINS };

struct region {
	u64 base;
	u32 key;
	u32 length;
	u32 access;
	bool valid;
	bool deregistered;
	const void *pd;
	void *owner;
	u8 bytes[] __aligned(8);
};

struct frame {
	struct frame *next;
	struct qp *to;
	struct srxe_packet pkt;	/* as sent, and from its arrival on as parsed */
	u32 size;
	u8 bytes[];
};

struct side {
	struct frame *backlog;
	struct frame *newest;
	u64 wake_at;
	u64 timer_at;
	u32 budget;
};

struct qp_setup {
	struct srxe_params params;	/* the rig fills in pd */
	u32 send_psn;
	u32 expected_psn;
	bool ipv4;
	bool drops_early;	/* like hardware, it keeps no packet that is out of order */
};

struct qp {
	struct srxe_transport tp;
	struct qp_setup setup;
	struct srxe_flow flow;
	struct side sides[SRXE_SIDES];
	struct qp *peer;
	u32 index;
	u32 host;
	u64 queued_until;	/* its packets wait on this host until then */
	u32 counters[SRXE_COUNTER_COUNT];
};

/* Each happens once in so many chances, or never if 0. */
struct host_faults {
	u32 page_fault;
	u32 no_memory;
	u32 device_busy;
	u32 small_budget;
	u32 preemption;
	u32 peer_busy;		/* the shortcut finds its side taken */
};

struct rig {
	u64 now;
	u64 disturbed_until;	/* when the last fault ended; 0 if there was none */
	struct host_faults faults;
	struct qp qps[MAX_QPS];
	struct srxe_queue srqs[HOSTS][SRQS];
	char domains[HOSTS][DOMAINS];
	struct qp *running;
	enum srxe_side_id running_side;
	enum srxe_cause source_fault;
	u32 region_count;
	u32 held_packets;
};

extern struct rig rig;

static inline struct qp *qp_of(struct srxe_transport *tp)
{
	return (struct qp *)tp;
}

/* scheduler.c */
void rig_start(u64 seed);
void rig_stop(void);
void rig_call_at(u64 when, void (*function)(void *), void *argument);
bool rig_step(u64 until);
void rig_disturb(u64 until);
void side_wake(struct qp *qp, enum srxe_side_id id, u64 delay);
void side_run(struct qp *qp, enum srxe_side_id id);

/* memory.c */
struct region *region_add(u32 host, enum domain domain, u32 access, u32 length);
void regions_free(void);
enum srxe_cause span_read(const struct srxe_span *span, u8 *to, u32 length);

/* packets.c */
struct frame *frame_new(struct qp *to, const void *bytes, u32 size);
void frame_arrive(void *frame);
bool packet_offer(struct qp *qp, const struct srxe_packet *pkt);

/* verbs.c. A queue with no slots is left out. */
struct qp *qp_create(u32 index, u32 send_slots, u32 recv_slots);
void qp_connect(struct qp *qp, const struct qp_setup *setup, enum srxe_state state);
void qp_move(struct qp *qp, enum srxe_state state);
void qp_destroy(struct qp *qp);
void srqs_create(void);
void srqs_destroy(void);
void post_send(struct qp *qp, const void *wqe, u32 size);
void post_receive(struct qp *qp, struct srxe_queue *queue, const void *wqe, u32 size);

/* The program that links the rig supplies these. */
void observe_transmit(struct qp *from, struct frame *frame);	/* owns the frame */
void observe_offer(struct qp *qp, const struct srxe_packet *pkt);
void observe_access(struct region *region, u32 offset, u32 length, bool written);
bool observe_completion(struct qp *qp, enum srxe_side_id side, u32 srqn,
			const struct srxe_cqe *cqe, bool solicited);
void observe_event(struct qp *qp, enum srxe_event event);
void observe_failure(struct qp *qp, enum srxe_side_id side, enum srxe_cause cause);

#endif
