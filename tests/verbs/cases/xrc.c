// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* XRC: one connection reaches every SRQ of a domain. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "case.h"

static struct pair connected_in(struct ibv_xrcd *domain)
{
	struct ibv_qp_init_attr_ex sending = qp_defaults(near, IBV_QPT_XRC_SEND);
	struct ibv_qp_init_attr_ex receiving = {
		.qp_type = IBV_QPT_XRC_RECV,
		.comp_mask = IBV_QP_INIT_ATTR_XRCD,
		.xrcd = domain,
	};

	sending.cap.max_recv_wr = 0;
	sending.cap.max_recv_sge = 0;
	sending.recv_cq = NULL;
	return pair_connect(
		pair_of(end_create_from(near, sending), end_create_from(far, receiving)));
}

/* A view of @connection that leads to a new SRQ, with a PD, a CQ and memory of its own. */
static struct pair through_new_srq(struct pair connection, struct host *host,
				   struct ibv_xrcd *domain)
{
	struct ibv_srq_init_attr_ex init = {
		.attr = { .max_wr = 16, .max_sge = 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = ibv_alloc_pd(host->context),
		.xrcd = domain,
		.cq = cq_create(host, 16, NULL),
	};
	struct end *ends = calloc(2, sizeof(*ends));
	struct pair view = { &ends[0], &ends[1] };

	*view.a = *connection.a;
	*view.b = *connection.b;
	view.b->init.srq = ibv_create_srq_ex(host->context, &init);
	CHECK(view.b->init.srq);
	view.b->init.recv_cq = init.cq;
	view.b->buffer = buffer_create(init.pd, END_BYTES, ACCESS_ALL);
	CHECK_OK(ibv_get_srq_num(view.b->init.srq, &view.a->remote_srq));
	return view;
}

static struct pair connected_to_one_srq(void)
{
	struct ibv_xrcd *domain = domain_open(far, -1);

	return through_new_srq(connected_in(domain), far, domain);
}

CASE(every_operation)
{
	static const uint32_t lengths[] = { 8, 1001, 50001 };
	struct pair pair = connected_to_one_srq();

	for (int i = 0; i < COUNT(lengths); i++) {
		struct span local = span(pair.a->buffer, 8, lengths[i]);
		struct span remote = span(pair.b->buffer, 16 * i, lengths[i]);

		transfer_every_kind(pair, local, remote);
		transfer(pair, IBV_WR_SEND_WITH_IMM, local, remote);
		buffer_refill(local.buffer);
		transfer(pair, IBV_WR_RDMA_WRITE_WITH_IMM, local, remote);
	}
}

CASE(request_chooses_its_srq)
{
	struct ibv_xrcd *domain = domain_open(far, -1);
	struct pair connection = connected_in(domain);
	struct pair views[] = { through_new_srq(connection, far, domain),
				through_new_srq(connection, far, domain) };
	struct span from = span(connection.a->buffer, 0, 9000);
	struct ibv_send_wr *sends[COUNT(views)];

	/* The second send has a receive, but must wait behind the first, which has none yet. */
	uint64_t second = post_receive(views[1].b, whole(views[1].b->buffer));

	for (int i = 0; i < COUNT(views); i++)
		sends[i] = post(views[i].a, work(IBV_WR_SEND, from, NOTHING));
	expect_empty(views[1].b->init.recv_cq);
	expect_delivered(views[0].b, post_receive(views[0].b, whole(views[0].b->buffer)), sends[0],
			 whole(views[0].b->buffer), from);
	expect_delivered(views[1].b, second, sends[1], whole(views[1].b->buffer), from);
	for (int i = 0; i < COUNT(views); i++)
		expect_sent(connection.a, sends[i]);
}

CASE(key_must_belong_to_the_srqs_pd)
{
	struct pair pair = connected_to_one_srq();

	expect_denied(pair, IBV_WR_RDMA_WRITE, whole(buffer_create(far->pd, PAGE, ACCESS_ALL)));
	ping(pair);
}

static void expect_unreachable(struct pair pair)
{
	enum ibv_wc_status status;

	post(pair.a, work(IBV_WR_SEND, span(pair.a->buffer, 0, 100), NOTHING));
	status = next_completion(pair.a->init.send_cq).status;
	CHECK(status == IBV_WC_REM_INV_RD_REQ_ERR || status == IBV_WC_REM_INV_REQ_ERR ||
	      status == IBV_WC_REM_ACCESS_ERR);
	expect_empty(pair.b->init.recv_cq);
	pair_verify(pair);
}

CASE(srq_of_another_domain_or_destroyed)
{
	struct pair pair =
		through_new_srq(connected_in(domain_open(far, -1)), far, domain_open(far, -1));

	post_receive(pair.b, whole(pair.b->buffer));
	expect_unreachable(pair);
	pair = connected_to_one_srq();
	ping(pair);
	CHECK_OK(ibv_destroy_srq(pair.b->init.srq));
	expect_unreachable(pair);
}

CASE(shared_receive_qp_outlives_its_creator)
{
	int file = fileno(tmpfile());
	struct ibv_xrcd *creators = domain_open(far, file);
	struct pair connection = connected_in(creators), view;
	struct ibv_qp_open_attr open = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = connection.b->qp->qp_num,
		.qp_type = IBV_QPT_XRC_RECV,
	};

	/* New contexts stand for a second process. */
	open_hosts();
	open.xrcd = domain_open(far, file);
	view = through_new_srq(connection, far, open.xrcd);
	view.b->qp = ibv_open_qp(far->context, &open);
	CHECK(view.b->qp);
	ping(view);
	CHECK_EQ(ibv_close_xrcd(creators), EBUSY);
	CHECK_OK(ibv_destroy_qp(connection.b->qp));
	CHECK_OK(ibv_close_xrcd(creators));
	ping(view);
	CHECK_OK(ibv_destroy_qp(view.b->qp));
	CHECK_OK(ibv_destroy_srq(view.b->init.srq));
	CHECK_OK(ibv_close_xrcd(open.xrcd));
}
