/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The simulation's own picture of the verbs. It reads none of the transport's state. */
#ifndef SIM_SIM_H
#define SIM_SIM_H

#include "rig/rig.h"

#define BIT(number)	(1U << (number))
#define MAX_WORKS	272
#define MAX_RECEIVES	2048
#define MAX_LENGTH	(1 << 20)
#define MAX_PSNS	(1 << 15)

/* Memory that a request names: its pieces lie in regions that grant a little more. */
struct buffer {
	struct srxe_sge sge[MAX_SGE];
	struct region *regions[MAX_SGE];
	u32 count;
	u32 length;
	struct work *work;	/* NULL for a receive's */
	const u8 *incoming;	/* what will be written to it, if that is known */
	const struct region *forbidden;	/* its key does not allow the use that it is put to */
	u32 written;
	bool readable;
	bool writable;
	bool in_order;		/* each byte is written once, after those before it */
};

enum work_traits {
	GATHERS		= BIT(0),
	SCATTERS	= BIT(1),
	TARGETS		= BIT(2),	/* it names the peer's memory */
	NEEDS_RECEIVE	= BIT(3),
	IMMEDIATE	= BIT(4),
	ATOMIC		= BIT(5),
	LOCAL		= BIT(6),
	ON_UC		= BIT(7),
	ON_UD		= BIT(8),
	PRIVILEGED	= BIT(9),
	VANISHES	= BIT(10),	/* an unreliable peer may drop it */
};

struct work {
	struct end *end;
	struct srxe_send_wqe wqe;
	u32 traits;
	u32 length;
	const u8 *data;
	struct buffer local;
	struct buffer remote;
	struct region *subject;	/* the key that it binds or invalidates */
	u64 before, after;	/* an atomic's view of the counter */
	u32 statuses;		/* a bit for each that it may complete with */
	u32 arrivals;
	bool started;
};

struct receive {
	struct receive_queue *queue;
	struct buffer buffer;
	u32 position;
	bool done;
};

struct receive_queue {
	struct srxe_queue *ring;
	u32 host;
	enum domain domain;
	u32 posted;
	u32 completed;
	bool flawed;		/* it has had a receive that cannot be used */
};

enum health { WORKING, SEND_QUEUE_FAILED, FAILED, GONE };

/* A QP. */
struct end {
	struct qp *qp;
	struct end *peer;
	struct srxe_params params;
	enum health health;
	u32 send_slots;
	u32 posted;
	u32 completed;
	u32 freed;
	u32 delivered;		/* the requests before this need no further receive */
	u32 cq_room;
	u32 rnr_naks;
	u64 progress_at;
	u64 counter_after_posts;
	struct region *counter;	/* at the peer, for atomics */
	struct receive_queue own_receives;
	u32 may_refuse;		/* statuses that its responder has been given cause to draw */
	u32 receive_statuses;
	u32 events_seen;
	bool error_due;		/* its send side has failed, and a completion must say so */
	bool refusal_due;
	bool refused;
	bool overrun;
	bool flushing;
	bool ever_flushed;
	bool draining;
	bool drained;
	struct work works[MAX_WORKS];
};

/* Each fault happens once in so many packets, or never if 0. */
struct network_faults {
	u32 loss;
	u32 burst;
	u32 reordering;
	u32 duplication;
	u32 corruption;
	u32 long_delay;
	u32 marking;
};

struct world {
	struct end *ends;
	u32 end_count;
	struct receive_queue srqs[HOSTS][SRQS];
	u32 receive_count;
	u32 receive_bytes;
	u32 patterns;

	u64 latency;
	u64 packet_gap;
	struct network_faults faults;
	u32 link_faults;
	bool duplicated;

	/* A scenario's hooks. */
	bool (*drops)(struct end *from, const struct srxe_packet *pkt);
	void (*on_offer)(struct end *to, const struct srxe_packet *pkt);
	void (*on_change)(void);
};

extern struct world world;
extern struct receive receives[MAX_RECEIVES];

static inline struct end *end_of(const struct qp *qp)
{
	return &world.ends[qp->index];
}

static inline bool is_reliable(const struct end *end)
{
	return end->params.service == SRXE_RC || end->params.service == SRXE_XRC;
}

static inline bool is_rnr_nak(const struct srxe_packet *pkt)
{
	return pkt->op == SRXE_OP_ACK && pkt->syndrome >> 5 == 1;
}

static inline u64 timeout_of(const struct end *end)
{
	return 4096ULL << end->params.timeout;
}

/* world.c */
void world_begin(void);
void world_end(void);
void world_run(void);
void setups_draw(struct qp_setup setups[2], enum srxe_service service);
struct end *ends_connect(struct qp_setup setups[2], u32 send_slots);
void end_move(struct end *end, enum srxe_state state);

/* buffer.c */
void patterns_init(void);
const u8 *pattern_next(void);
void buffer_init(struct buffer *buffer, u32 host, enum domain domain, u32 access, u32 length,
		 u32 pieces);
void buffer_fill(struct buffer *buffer, const u8 *data);
bool buffer_holds(const struct buffer *buffer, u32 offset, const void *data, u32 length);
u32 buffer_offset(const struct buffer *buffer, const struct region *region, u32 offset, u32 length);
void buffer_spoil(struct buffer *buffer, bool needs_access);

/* workload.c */
bool opcode_fits(const struct end *end, u32 opcode);
bool end_has_room(const struct end *end);
struct work *work_prepare(struct end *end, u32 opcode, u32 length, u32 flags);
void work_post(struct work *work);
struct receive_queue *receives_of(struct end *end, u32 srqn);
struct receive *receive_post(struct end *end, struct receive_queue *queue, bool flawed);

/* flaws.c */
void work_spoil(struct work *work);
void work_foresee(struct work *work);
void deregister_in_flight(struct end *end);

/* model.c */
void model_check_quiet(const struct end *end);
void model_check_lossless(const struct end *end);
void model_check_closed(const struct end *end);

/* network.c */
extern u64 network_digest;
void network_reset(void);

/* monitor.c */
void monitor_start(const struct end *end);
void monitor_stop(const struct end *end);
void monitor_sent(const struct end *from, const struct srxe_packet *pkt);
void monitor_offered(const struct end *to, const struct srxe_packet *pkt);

/* mixed.c, timing.c */
void scenario_mixed(void);
void scenario_timing(void);

#endif
