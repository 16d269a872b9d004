// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>

#include "end.h"

/* About 1 s a try, so that an emulated peer on a busy machine is not given up for dead. */
#define ACK_TIMEOUT 18
#define RNR_TIMER_1_MS 13
#define RNR_RETRY_FOR_EVER 7
#define READS_IN_FLIGHT 8
#define RXE_VENDOR_ID 0xffffff

struct ibv_cq *cq_create(struct host *host, int entries, struct ibv_comp_channel *channel)
{
	struct ibv_cq_init_attr_ex init = {
		.cqe = entries,
		.channel = channel,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
	};
	struct ibv_cq *cq;

	if (extended_api)
		cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(host->context, &init));
	else
		cq = ibv_create_cq(host->context, entries, NULL, channel, 0);
	CHECK(cq);
	CHECK(cq->cqe >= entries);
	return cq;
}

struct ibv_srq *srq_create(struct host *host, uint32_t entries, uint32_t sges)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = entries, .max_sge = sges } };
	struct ibv_srq *srq = ibv_create_srq(host->pd, &init);

	CHECK(srq);
	CHECK(init.attr.max_wr >= entries && init.attr.max_sge >= sges);
	return srq;
}

struct ibv_xrcd *try_domain_open(struct host *host, int fd)
{
	struct ibv_xrcd_init_attr init = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = fd,
		.oflags = O_CREAT,
	};

	return ibv_open_xrcd(host->context, &init);
}

struct ibv_xrcd *domain_open(struct host *host, int fd)
{
	struct ibv_xrcd *domain;

	require(host->limits.device_cap_flags & IBV_DEVICE_XRC, "XRC");
	domain = try_domain_open(host, fd);
	CHECK(domain);
	return domain;
}

static uint64_t operations_of(enum ibv_qp_type type)
{
	const uint64_t ud = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
	const uint64_t uc = ud | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;

	if (type == IBV_QPT_UD)
		return ud;
	if (type == IBV_QPT_UC)
		return uc;
	return uc | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
	       IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_LOCAL_INV |
	       IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_SEND_WITH_INV;
}

struct ibv_qp_init_attr_ex qp_defaults(struct host *host, enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr_ex){
		.qp_type = type,
		.send_cq = cq_create(host, 4 * QUEUE_DEPTH, NULL),
		.recv_cq = cq_create(host, 4 * QUEUE_DEPTH, NULL),
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, QUEUE_SGES, QUEUE_SGES, QUEUE_INLINE },
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | (extended_api ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = host->pd,
		.send_ops_flags = operations_of(type),
	};
}

struct end *end_create_from(struct host *host, struct ibv_qp_init_attr_ex init)
{
	struct end *end = calloc(1, sizeof(*end));

	end->host = host;
	end->init = init;
	end->qp = ibv_create_qp_ex(host->context, &end->init);
	CHECK(end->qp);
	end->buffer = buffer_create(host->pd, END_BYTES, ACCESS_ALL);
	end->attr = (struct ibv_qp_attr){
		.port_num = PORT,
		.qkey = QKEY,
		.qp_access_flags = ACCESS_REMOTE,
		.path_mtu = MIN(near->port.active_mtu, far->port.active_mtu),
		.sq_psn = end->qp->qp_num * 7919 & 0xffffff,
		.timeout = ACK_TIMEOUT,
		.retry_cnt = 7,
		.rnr_retry = RNR_RETRY_FOR_EVER,
		.min_rnr_timer = RNR_TIMER_1_MS,
		.max_rd_atomic = READS_IN_FLIGHT,
		.max_dest_rd_atomic = READS_IN_FLIGHT,
	};
	return end;
}

struct end *end_create(struct host *host, enum ibv_qp_type type)
{
	return end_create_from(host, qp_defaults(host, type));
}

void end_aim(struct end *end, const union ibv_gid *gid, uint32_t qp_number, uint32_t psn)
{
	end->attr.ah_attr = route_to(end->host, gid);
	end->attr.dest_qp_num = qp_number;
	end->attr.rq_psn = psn;
	if (end->qp->qp_type == IBV_QPT_UD)
		end->ah = ah_to(end->host, gid);
}

int required_attributes(enum ibv_qp_type type, enum ibv_qp_state state)
{
	const int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	const int retries = IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	bool responds = type == IBV_QPT_RC || type == IBV_QPT_XRC_RECV;
	bool requests = type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND;
	bool datagram = type == IBV_QPT_UD;

	if (state == IBV_QPS_INIT)
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	if (state == IBV_QPS_RTR)
		return (datagram ? 0 : path) |
		       (responds ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
	return IBV_QP_SQ_PSN | (requests || responds ? IBV_QP_TIMEOUT : 0) |
	       (requests ? retries : 0);
}

int try_modify(struct end *end, enum ibv_qp_state state, int mask)
{
	int error;

	end->attr.qp_state = state;
	/* As in ah_to(). */
	WAIT_UNTIL((error = ibv_modify_qp(end->qp, &end->attr, IBV_QP_STATE | mask)) != ETIMEDOUT);
	return error;
}

void end_advance(struct end *end, enum ibv_qp_state state)
{
	for (enum ibv_qp_state next = end->qp->state + 1; next <= state; next++)
		CHECK_OK(try_modify(end, next, required_attributes(end->qp->qp_type, next)));
}

void end_move(struct end *end, enum ibv_qp_state state)
{
	CHECK_OK(try_modify(end, state, 0));
}

struct ibv_qp_attr end_query(struct end *end)
{
	int mask = IBV_QP_STATE | IBV_QP_CAP;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		mask |= required_attributes(end->qp->qp_type, state);
	CHECK_OK(ibv_query_qp(end->qp, &attr, mask, &init));
	return attr;
}

void expect_state(struct end *end, enum ibv_qp_state state)
{
	WAIT_UNTIL(end_query(end).qp_state == state);
}

struct pair pair_of(struct end *a, struct end *b)
{
	end_aim(a, &b->host->gid, b->qp->qp_num, b->attr.sq_psn);
	end_aim(b, &a->host->gid, a->qp->qp_num, a->attr.sq_psn);
	return (struct pair){ a, b };
}

struct pair pair_create(enum ibv_qp_type type)
{
	return pair_of(end_create(near, type), end_create(far, type));
}

struct pair pair_connect(struct pair pair)
{
	end_advance(pair.a, IBV_QPS_RTS);
	end_advance(pair.b, IBV_QPS_RTS);
	return pair;
}

struct pair connected(enum ibv_qp_type type)
{
	return pair_connect(pair_create(type));
}

struct pair connected_from(struct ibv_qp_init_attr_ex init)
{
	return pair_connect(pair_of(end_create_from(near, init), end_create(far, init.qp_type)));
}

struct pair connected_to(struct ibv_qp_init_attr_ex init)
{
	return pair_connect(pair_of(end_create(near, init.qp_type), end_create_from(far, init)));
}

struct pair reversed(struct pair pair)
{
	return (struct pair){ pair.b, pair.a };
}

static void end_reset(struct end *end)
{
	struct ibv_async_event event;

	end_move(end, IBV_QPS_RESET);
	/* rxe's worker may undo a reset by failing the QP once more, but has stopped after it. */
	if (end->host->limits.vendor_id == RXE_VENDOR_ID)
		end_move(end, IBV_QPS_RESET);
	CHECK_EQ(end_query(end).qp_state, IBV_QPS_RESET);
	while (take_event(end->host, &event))
		continue;
	/* Packets of the old connection that are still on their way become duplicates. */
	end->attr.sq_psn = (end->attr.sq_psn + 0x10000) & 0xffffff;
}

void pair_reconnect(struct pair pair)
{
	end_reset(pair.a);
	end_reset(pair.b);
	pair_connect(pair_of(pair.a, pair.b));
}

void pair_reconnect_after_nak(struct pair pair)
{
	/* The NAK may be quicker than the responder's own move, which would undo the reset. */
	expect_state(pair.b, IBV_QPS_ERR);
	pair_reconnect(pair);
}

void pair_verify(struct pair pair)
{
	buffer_verify(pair.a->buffer);
	buffer_verify(pair.b->buffer);
}
