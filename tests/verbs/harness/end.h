/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One end of a connection: a QP, its CQs and some registered memory. */
#ifndef END_H
#define END_H

#include "buffer.h"

#define QUEUE_DEPTH 64
#define QUEUE_SGES 5
#define QUEUE_INLINE 64
#define END_BYTES (64 * KIB)
#define QKEY 0x11223344

struct end {
	struct host *host;
	struct ibv_qp *qp;
	struct ibv_qp_init_attr_ex init; /* .cap holds what was granted */
	struct ibv_qp_attr attr; /* change it before the QP leaves RESET */
	struct ibv_ah *ah; /* UD: leads to the other end */
	uint32_t remote_srq; /* XRC */
	struct buffer *buffer;
};

/* Requests go from a, on the near host, to b, on the far one. */
struct pair {
	struct end *a;
	struct end *b;
};

struct ibv_cq *cq_create(struct host *host, int entries, struct ibv_comp_channel *channel);
struct ibv_srq *srq_create(struct host *host, uint32_t entries, uint32_t sges);
/* Opens the XRC domain that belongs to @fd, or a private one for -1. */
struct ibv_xrcd *domain_open(struct host *host, int fd);
struct ibv_xrcd *try_domain_open(struct host *host, int fd);
struct ibv_qp_init_attr_ex qp_defaults(struct host *host, enum ibv_qp_type type);
struct end *end_create_from(struct host *host, struct ibv_qp_init_attr_ex init);
struct end *end_create(struct host *host, enum ibv_qp_type type);
void end_aim(struct end *end, const union ibv_gid *gid, uint32_t qp_number, uint32_t psn);

/* The attributes that the step up to @state needs, from the state before it. */
int required_attributes(enum ibv_qp_type type, enum ibv_qp_state state);
int try_modify(struct end *end, enum ibv_qp_state state, int mask);
/* Walks from the QP's state, through INIT and RTR, up to @state. */
void end_advance(struct end *end, enum ibv_qp_state state);
/* Makes one transition that takes no attribute. */
void end_move(struct end *end, enum ibv_qp_state state);
struct ibv_qp_attr end_query(struct end *end);
void expect_state(struct end *end, enum ibv_qp_state state);

/* Both QPs are in RESET, aimed at each other. */
struct pair pair_of(struct end *a, struct end *b);
struct pair pair_create(enum ibv_qp_type type);
struct pair pair_connect(struct pair pair);
struct pair connected(enum ibv_qp_type type);
/* A pair whose end a, or b, is made from @init. */
struct pair connected_from(struct ibv_qp_init_attr_ex init);
struct pair connected_to(struct ibv_qp_init_attr_ex init);
struct pair reversed(struct pair pair);
/* Back to RTS from any state. */
void pair_reconnect(struct pair pair);
/* For an error that fails the responder too. */
void pair_reconnect_after_nak(struct pair pair);
void pair_verify(struct pair pair);

#endif
