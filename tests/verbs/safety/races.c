// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Threads post, poll, modify, resize, deregister and destroy at random on a few shared connections,
 * ignoring errors. Memory outside the regions must not change, and a bystander must keep working.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "../../../uapi/rdma/srxe-abi.h"
#include "objects.h"

#define THREADS 6
#define LINKS 4
#define DEPTH 16
#define REGION (16 * PAGE)
/* With these a CQ's mapping has two pages, and any other has one. */
#define CQ_ENTRIES 63
#define CQ_PAGES 2
#define MAPPING_OFFSETS (LINKS * 8)

struct side {
	struct end end;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_mw *mw;
	pthread_mutex_t region_lock; /* keys are used without it, also after they have died */
	struct buffer *memory; /* the region, between two pages that nothing may touch */
};

static struct link {
	pthread_rwlock_t lock; /* read-held to use the objects, write-held to replace them */
	struct side sides[2];
} links[LINKS];

static bool scribbling;
static atomic_ulong successes, scribbles;
static thread_local uint64_t seed;

static uint32_t draw(uint32_t bound)
{
	return random_next(&seed) % bound;
}

/* The provider trusts its CQs, so it must not poll those that are scribbled on. */
static bool is_wild(const struct side *side)
{
	return scribbling && side->end.host == near;
}

static void register_region(struct side *side)
{
	buffer_register(span(side->memory, PAGE, REGION), side->end.host->pd,
			ACCESS_ALL | IBV_ACCESS_MW_BIND | (draw(2) ? IBV_ACCESS_ON_DEMAND : 0));
}

static void open_side(struct side *side, enum ibv_qp_type type)
{
	struct host *host = side->end.host;

	side->cq = cq_create(host, CQ_ENTRIES, NULL);
	side->srq = type != IBV_QPT_UC && draw(2) ? srq_create(host, DEPTH, 2) : NULL;
	side->mw = ibv_alloc_mw(host->pd, IBV_MW_TYPE_2);
	side->end.init = (struct ibv_qp_init_attr_ex){
		.qp_type = type, .send_cq = side->cq, .recv_cq = side->cq, .srq = side->srq,
		.cap = { DEPTH, DEPTH, 2, 2, 0 }, .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = host->pd,
	};
	side->end.qp = ibv_create_qp_ex(host->context, &side->end.init);
	side->end.ah = NULL;
	side->end.attr.timeout = 8 + draw(8);
	CHECK(side->end.qp && side->mw);
}

static void close_side(struct side *side)
{
	CHECK_OK(!side->end.ah ? 0 : ibv_destroy_ah(side->end.ah));
	CHECK_OK(ibv_dealloc_mw(side->mw));
	CHECK_OK(ibv_destroy_qp(side->end.qp));
	CHECK_OK(!side->srq ? 0 : ibv_destroy_srq(side->srq));
	CHECK_OK(ibv_destroy_cq(side->cq));
}

static void try_advance(struct end *end)
{
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		struct ibv_qp_attr attr = end->attr;

		attr.qp_state = state;
		ibv_modify_qp(end->qp, &attr,
			      IBV_QP_STATE | required_attributes(end->qp->qp_type, state));
	}
}

static void open_link(struct link *link)
{
	enum ibv_qp_type type = draw(2) ? IBV_QPT_RC : IBV_QPT_RC + draw(3);

	open_side(&link->sides[0], type);
	open_side(&link->sides[1], type);
	pair_of(&link->sides[0].end, &link->sides[1].end);
	try_advance(&link->sides[0].end);
	try_advance(&link->sides[1].end);
}

static struct ibv_sge somewhere(struct side *side, uint32_t length)
{
	return span_sge(span(side->memory, PAGE + draw(REGION - length + 1) / 8 * 8, length));
}

static void post_one(struct side *side, struct side *peer)
{
	struct ibv_send_wr *refused, wr = {
		.opcode = draw(16) ? draw(IBV_WR_LOCAL_INV) : draw(IBV_WR_SEND_WITH_INV + 1),
		.send_flags = IBV_SEND_SIGNALED,
		.num_sge = 1,
	};
	bool datagram = side->end.qp->qp_type == IBV_QPT_UD;
	struct ibv_sge local = somewhere(side, is_atomic(wr.opcode) ? 8 :
					       draw(datagram || draw(2) ? 256 : REGION));
	struct ibv_sge remote = somewhere(peer, local.length);

	wr.sg_list = &local;
	wr.invalidate_rkey = (wr.opcode == IBV_WR_LOCAL_INV ? side : peer)->mw->rkey;
	if (wr.opcode == IBV_WR_BIND_MW) {
		struct ibv_mr mr = { .pd = side->end.host->pd, .lkey = local.lkey };

		wr.bind_mw.mw = side->mw;
		wr.bind_mw.rkey = side->mw->rkey;
		wr.bind_mw.bind_info = (struct ibv_mw_bind_info){ &mr, side->memory->iova + PAGE,
								  REGION, ACCESS_REMOTE };
		try_post(&side->end, &wr);
		return;
	}
	if (datagram) {
		wr.wr.ud = (typeof(wr.wr.ud)){ side->end.ah, peer->end.qp->qp_num, QKEY };
	} else if (is_atomic(wr.opcode)) {
		wr.wr.atomic = (typeof(wr.wr.atomic)){ remote.addr, 1, 2, remote.lkey };
	} else {
		wr.wr.rdma.remote_addr = remote.addr;
		wr.wr.rdma.rkey = draw(64) ? remote.lkey : peer->mw->rkey;
	}
	ibv_post_send(side->end.qp, &wr, &refused);
}

static void poll_some(struct side *side)
{
	struct ibv_wc wc[DEPTH];

	ibv_req_notify_cq(side->cq, draw(2));
	for (int i = is_wild(side) ? 0 : ibv_poll_cq(side->cq, COUNT(wc), wc); i-- > 0;)
		successes += wc[i].status == IBV_WC_SUCCESS;
}

static void exchange(struct side *side, struct side *peer)
{
	struct span room = span(peer->memory, PAGE, REGION);

	try_post_receive(&peer->end, 0, &room, 1);
	post_one(side, peer);
	poll_some(side);
	poll_some(peer);
}

static void change_region(struct side *side)
{
	uint8_t *start = side->memory->bytes + PAGE;

	pthread_mutex_lock(&side->region_lock);
	if (draw(2))
		madvise(start, REGION, MADV_DONTNEED);
	else if (draw(2))
		ibv_rereg_mr(side->memory->mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, start, REGION, 0);
	else if (!ibv_dereg_mr(side->memory->mr))
		register_region(side);
	buffer_use_mr(side->memory, side->memory->mr);
	pthread_mutex_unlock(&side->region_lock);
}

static void disturb(struct side *side)
{
	static const enum ibv_qp_state states[] = { IBV_QPS_SQD, IBV_QPS_RTS, IBV_QPS_RTS,
						    IBV_QPS_ERR, IBV_QPS_RESET };
	struct ibv_srq_attr srq = { .max_wr = DEPTH << draw(3), .srq_limit = draw(DEPTH) };
	struct ibv_qp_attr attr = { .qp_state = states[draw(COUNT(states))] };
	struct ibv_modify_cq_attr moderation = { IBV_CQ_ATTR_MODERATE, { draw(4), draw(100) } };
	union ibv_gid group = multicast_group(side->end.host, 1);
	struct ibv_qp_init_attr init;

	switch (draw(7)) {
	case 0:
		if (!ibv_modify_qp(side->end.qp, &attr, IBV_QP_STATE) && attr.qp_state == IBV_QPS_RESET)
			try_advance(&side->end);
		break;
	case 1:
		ibv_query_qp(side->end.qp, &attr, IBV_QP_STATE, &init);
		break;
	case 2:
		ibv_resize_cq(side->cq, CQ_ENTRIES);
		break;
	case 3:
		ibv_modify_cq(side->cq, &moderation);
		break;
	case 4:
		if (side->srq)
			ibv_modify_srq(side->srq, &srq, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT);
		break;
	case 5:
		if (!ibv_attach_mcast(side->end.qp, &group, 0))
			ibv_detach_mcast(side->end.qp, &group, 0);
		break;
	default:
		change_region(side);
	}
}

static void act(void)
{
	struct link *link = &links[draw(LINKS)];
	uint32_t choice = draw(64), first = draw(2);

	if (!choice) {
		pthread_rwlock_wrlock(&link->lock);
		close_side(&link->sides[first]);
		close_side(&link->sides[!first]);
		open_link(link);
	} else {
		pthread_rwlock_rdlock(&link->lock);
		if (choice < 8)
			disturb(&link->sides[first]);
		else
			exchange(&link->sides[first], &link->sides[!first]);
	}
	pthread_rwlock_unlock(&link->lock);
}

/* Values near the right one get further into the driver than random ones. */
static void spoil(volatile uint32_t *word)
{
	*word = draw(2) ? *word + draw(2 * DEPTH) - DEPTH : draw(2) ? draw(4) : random_next(&seed);
}

/* Maps whatever ring is at a random offset, which also races with its resize and destruction. */
static void scribble(void)
{
	size_t length = (draw(2) ? CQ_PAGES : 1) * PAGE;
	struct srxe_ring *ring = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED,
				      near->context->cmd_fd, draw(MAPPING_OFFSETS) * PAGE);

	if (ring == MAP_FAILED)
		return;
	for (int i = draw(64); i; i--, scribbles++) {
		uint32_t *words[] = { &ring->consumer, (uint32_t *)&ring->arm + draw(2), &ring->leased,
				      &ring->attended, (uint32_t *)(ring + 1) + draw(DEPTH * 32) };

		spoil(words[draw(COUNT(words))]);
		if (length > PAGE)
			ring->consumer = ring->producer - (draw(64) ? 0 : draw(2 * CQ_ENTRIES));
		else if (!draw(16))
			spoil((uint32_t *)ring + draw(PAGE / sizeof(uint32_t)));
		else if (!draw(16))
			spoil(&ring->producer);
		sched_yield();
	}
	CHECK_OK(munmap(ring, length));
}

static struct pair bystander;

static void run(int thread)
{
	seed = now_ns() + thread;
	while (time_remains()) {
		if (!thread) {
			buffer_refill(bystander.a->buffer);
			transfer(bystander, IBV_WR_SEND, whole(bystander.a->buffer),
				 whole(bystander.b->buffer));
			linger();
		} else if (thread == 1 && scribbling) {
			scribble();
		} else {
			act();
		}
	}
}

static void race(void)
{
	struct host *hosts[2];
	long pinned;

	/* The bystander gets contexts of its own, out of the scribbler's reach. */
	bystander = connected(IBV_QPT_RC);
	open_hosts();
	hosts[0] = near;
	hosts[1] = far;
	for (int i = 0; i < 2 * LINKS; i++) {
		struct side *side = &links[i / 2].sides[i % 2];

		side->end = (struct end){ .host = hosts[i % 2], .attr = bystander.a->attr };
		side->memory = buffer_unregistered(REGION + 2 * PAGE);
	}
	pinned = pinned_kib();
	for (int i = 0; i < 2 * LINKS; i++)
		register_region(&links[i / 2].sides[i % 2]);
	for (int i = 0; i < LINKS; i++)
		open_link(&links[i]);

	in_parallel(run, THREADS);

	for (int i = 0; i < 2 * LINKS; i++)
		close_side(&links[i / 2].sides[i % 2]);
	for (int i = 0; i < 2 * LINKS; i++) {
		struct buffer *memory = links[i / 2].sides[i % 2].memory;

		CHECK_OK(ibv_dereg_mr(memory->mr));
		model_accept(span(memory, PAGE, REGION));
		buffer_verify(memory);
	}
	CHECK_EQ(pinned_kib(), pinned);
	ping(bystander);
	printf("%lu successful completions, %lu scribbles\n", successes, scribbles);
}

CASE(verbs_from_many_threads)
{
	race();
}

CASE(verbs_while_the_rings_are_scribbled_on)
{
	scribbling = true;
	race();
}
