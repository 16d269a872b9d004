// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "objects.h"

static struct ibv_comp_channel *channel;
static struct ibv_xrcd *domain;
static struct ibv_srq *srq;
static struct ibv_cq *cq;
static void *page;

static void *create_context(void)
{
	return ibv_open_device(near->context->device);
}

static void *create_pd(void)
{
	return ibv_alloc_pd(near->context);
}

static void *create_cq(void)
{
	return ibv_create_cq(near->context, 1, NULL, channel, 0);
}

static void *create_srq_of(enum ibv_srq_type type)
{
	struct ibv_srq_init_attr_ex init = {
		.attr = { .max_wr = 1, .max_sge = 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
		.srq_type = type,
		.pd = near->pd,
		.xrcd = domain,
		.cq = cq,
	};

	if (type == IBV_SRQT_XRC)
		init.comp_mask |= IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
	return ibv_create_srq_ex(near->context, &init);
}

static void *create_qp_of(enum ibv_qp_type type, struct ibv_srq *shared)
{
	struct ibv_qp_init_attr_ex init = {
		.qp_type = type,
		.send_cq = cq,
		.recv_cq = cq,
		.srq = shared,
		.cap = { 1, type != IBV_QPT_XRC_SEND, 1, type != IBV_QPT_XRC_SEND, 0 },
		.comp_mask = type == IBV_QPT_XRC_RECV ? IBV_QP_INIT_ATTR_XRCD : IBV_QP_INIT_ATTR_PD,
		.pd = near->pd,
		.xrcd = domain,
	};

	return ibv_create_qp_ex(near->context, &init);
}

static void *create_ah(void)
{
	struct ibv_ah_attr route = route_to(near, &near->gid);

	return ibv_create_ah(near->pd, &route);
}

#define CREATOR(name, call)              \
	static void *create_##name(void) \
	{                                \
		return call;             \
	}

CREATOR(domain, try_domain_open(near, -1))
CREATOR(srq, create_srq_of(IBV_SRQT_BASIC))
CREATOR(xrc_srq, create_srq_of(IBV_SRQT_XRC))
CREATOR(rc_qp, create_qp_of(IBV_QPT_RC, NULL))
CREATOR(ud_qp, create_qp_of(IBV_QPT_UD, NULL))
CREATOR(qp_on_srq, create_qp_of(IBV_QPT_RC, srq))
CREATOR(xrc_initiator, create_qp_of(IBV_QPT_XRC_SEND, NULL))
CREATOR(xrc_target, create_qp_of(IBV_QPT_XRC_RECV, NULL))
CREATOR(mr, ibv_reg_mr(near->pd, page, PAGE, ACCESS_ALL))
CREATOR(odp_mr, ibv_reg_mr(near->pd, page, PAGE, ACCESS_ALL | IBV_ACCESS_ON_DEMAND))
CREATOR(mw, ibv_alloc_mw(near->pd, IBV_MW_TYPE_2))

#define DESTROYER(verb)                       \
	static int call_##verb(void *object)  \
	{                                     \
		return ibv_##verb(object);    \
	}

DESTROYER(close_device)
DESTROYER(dealloc_pd)
DESTROYER(close_xrcd)
DESTROYER(destroy_cq)
DESTROYER(destroy_srq)
DESTROYER(destroy_qp)
DESTROYER(dereg_mr)
DESTROYER(dealloc_mw)
DESTROYER(destroy_ah)

static const struct kind table[] = {
	{ "context", create_context, call_close_device, false },
	{ "PD", create_pd, call_dealloc_pd, false },
	{ "XRC domain", create_domain, call_close_xrcd, false },
	{ "CQ", create_cq, call_destroy_cq, true },
	{ "SRQ", create_srq, call_destroy_srq, true },
	{ "XRC SRQ", create_xrc_srq, call_destroy_srq, true },
	{ "RC QP", create_rc_qp, call_destroy_qp, true },
	{ "UD QP", create_ud_qp, call_destroy_qp, true },
	{ "QP on an SRQ", create_qp_on_srq, call_destroy_qp, true },
	{ "XRC initiator", create_xrc_initiator, call_destroy_qp, true },
	{ "XRC target", create_xrc_target, call_destroy_qp, true },
	{ "MR", create_mr, call_dereg_mr, true },
	{ "on-demand MR", create_odp_mr, call_dereg_mr, true },
	{ "MW", create_mw, call_dealloc_mw, true },
	{ "AH", create_ah, call_destroy_ah, true },
	{ 0 },
};

const struct kind *kinds(void)
{
	if (!page) {
		page = buffer_unregistered(PAGE)->bytes;
		channel = ibv_create_comp_channel(near->context);
		cq = cq_create(near, 1, NULL);
		srq = srq_create(near, 1, 1);
		domain = domain_open(near, -1);
	}
	return table;
}

const struct kind *kind_called(const char *name)
{
	for (const struct kind *kind = kinds(); kind->name; kind++)
		if (!strcmp(kind->name, name))
			return kind;
	FAIL("no kind is called %s", name);
}

long pinned_kib(void)
{
	return proc_number("/proc/self/status", "VmPin:", 0);
}

void write_number(const char *path, long number)
{
	FILE *file = fopen(path, "w");

	CHECK(file);
	fprintf(file, "%ld\n", number);
	CHECK_OK(fclose(file));
}

void become_user(size_t lock_limit)
{
	CHECK_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ lock_limit, lock_limit }));
	CHECK_OK(setuid(NOBODY));
}
