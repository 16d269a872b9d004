// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "deadline.h"
#include "diagnose.h"
#include "endpoint.h"

#define MASK_24_BITS	0xffffff
#define HOP_LIMIT	64
#define RETRIES		7
#define POLL_PAUSE_US	500

static const int region_access[REGIONS] = {
	[REGION_PATTERN] = IBV_ACCESS_REMOTE_READ,
	[REGION_WRITTEN] = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
	[REGION_RECEIVED] = IBV_ACCESS_LOCAL_WRITE,
	[REGION_READ] = IBV_ACCESS_LOCAL_WRITE,
};

static uint8_t pattern_byte(uint32_t seed, uint32_t offset)
{
	return (seed + offset) * 2654435761U >> 24;
}

bool is_peers_pattern(const struct endpoint *endpoint, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (bytes[i] != pattern_byte(endpoint->keys[PEER].seed, i))
			return false;
	return true;
}

bool verb_ok(const struct session *session, const char *verb, int err)
{
	if (!err)
		return true;
	if ((err == ENOMEM || err == EPERM) && diagnose_memlock(true))
		return false;
	found(PROBLEM, FINDING_VERB_FAILED, "%s has refused %s: %s.",
	      session->gid->port->device, verb, strerror(err));
	fix("The kernel's log may say why.");
	fix_as_root(HERE, "dmesg | tail");
	return false;
}

static bool made(const struct endpoint *endpoint, const char *verb, const void *object)
{
	return verb_ok(endpoint->session, verb, object ? 0 : errno ?: EIO);
}

static bool add_region(struct endpoint *endpoint, enum region region)
{
	void *bytes = mmap(NULL, MESSAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	endpoint->bytes[region] = must(bytes == MAP_FAILED ? NULL : bytes);
	for (size_t i = 0; region == REGION_PATTERN && i < MESSAGE_BYTES; i++)
		endpoint->bytes[region][i] = pattern_byte(endpoint->keys[HERE].seed, i);
	endpoint->mrs[region] = (ibv_reg_mr_iova)(endpoint->pd, bytes, MESSAGE_BYTES, 0,
						  region_access[region]);
	return made(endpoint, "ibv_reg_mr", endpoint->mrs[region]);
}

static bool modify(struct endpoint *endpoint, enum lane lane, struct ibv_qp_attr *attr,
		   enum ibv_qp_state state, int mask)
{
	attr->qp_state = state;
	return verb_ok(endpoint->session, "ibv_modify_qp",
		       ibv_modify_qp(endpoint->qps[lane], attr, IBV_QP_STATE | mask));
}

static bool add_lane(struct endpoint *endpoint, enum lane lane)
{
	struct ibv_cq *cq = ibv_create_cq(endpoint->context, 2 * QUEUE_DEPTH, NULL, NULL, 0);
	struct ibv_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1 },
		.qp_type = lane == LANE_RC ? IBV_QPT_RC : IBV_QPT_UD,
	};
	struct ibv_qp_attr attr = {
		.port_num = endpoint->session->gid->port->number,
		.qkey = qkey_of(&endpoint->keys[HERE]),
		.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
	};
	const int place = IBV_QP_PKEY_INDEX | IBV_QP_PORT;

	endpoint->cqs[lane] = cq;
	if (!made(endpoint, "ibv_create_cq", cq))
		return false;
	endpoint->qps[lane] = ibv_create_qp(endpoint->pd, &init);
	if (!made(endpoint, "ibv_create_qp", endpoint->qps[lane]))
		return false;
	if (lane == LANE_RC)
		return modify(endpoint, lane, &attr, IBV_QPS_INIT, place | IBV_QP_ACCESS_FLAGS);
	return modify(endpoint, lane, &attr, IBV_QPS_INIT, place | IBV_QP_QKEY) &&
	       modify(endpoint, lane, &attr, IBV_QPS_RTR, 0) &&
	       modify(endpoint, lane, &attr, IBV_QPS_RTS, IBV_QP_SQ_PSN);
}

static struct ibv_ah_attr way_to_peer(const struct session *session)
{
	struct ibv_ah_attr attr = {
		.grh = { .sgid_index = session->gid->index, .hop_limit = HOP_LIMIT },
		.is_global = 1,
		.port_num = session->gid->port->number,
	};

	memcpy(attr.grh.dgid.raw, gid_of(session, PEER), sizeof(attr.grh.dgid.raw));
	return attr;
}

/* The kernel looks up the route and the neighbour here, and waits only a second. */
static bool find_peer(struct endpoint *endpoint)
{
	const struct session *session = endpoint->session;
	struct ibv_ah_attr attr = way_to_peer(session);

	for (int i = 0; i <= session->step_seconds / 4 && !endpoint->ah; i++)
		endpoint->ah = ibv_create_ah(endpoint->pd, &attr);
	if (endpoint->ah)
		return true;
	found(PROBLEM, FINDING_NO_NEIGHBOUR, "%s cannot be reached through %s: %s.",
	      address_text(gid_of(session, PEER)), session->gid->netdev->name, strerror(errno));
	fix("Mend the addresses, routes or VLANs until this works:");
	fix_command(HERE, "ping -I %s %s", quoted(session->gid->netdev->name),
		    address_text(gid_of(session, PEER)));
	return false;
}

static bool create_objects(struct endpoint *endpoint)
{
	struct keys *keys = &endpoint->keys[HERE];

	if (getrandom(&keys->seed, sizeof(keys->seed), 0) < 0)
		return verb_ok(endpoint->session, "getrandom", errno);
	endpoint->context = ibv_open_device(endpoint->session->gid->port->verbs);
	if (!made(endpoint, "ibv_open_device", endpoint->context))
		return false;
	endpoint->pd = ibv_alloc_pd(endpoint->context);
	if (!made(endpoint, "ibv_alloc_pd", endpoint->pd))
		return false;
	for (enum region region = 0; region < REGIONS; region++)
		if (!add_region(endpoint, region))
			return false;
	for (enum lane lane = 0; lane < LANES; lane++)
		if (!add_lane(endpoint, lane))
			return false;
	keys->rc_qpn = endpoint->qps[LANE_RC]->qp_num;
	keys->ud_qpn = endpoint->qps[LANE_UD_IN]->qp_num;
	keys->read_key = endpoint->mrs[REGION_PATTERN]->rkey;
	keys->write_key = endpoint->mrs[REGION_WRITTEN]->rkey;
	return true;
}

bool open_endpoint(struct endpoint *endpoint, struct session *session)
{
	const struct keys *theirs = &endpoint->keys[PEER];

	*endpoint = (struct endpoint){ .session = session };
	if (create_objects(endpoint) && find_peer(endpoint) && !session->alone)
		diagnose_memlock(false);
	if (!agree(session) ||
	    !trade(session, &endpoint->keys[HERE], &endpoint->keys[PEER], sizeof(*theirs)))
		return false;
	/* QPs 0 and 1 are the peer's management, and the last is multicast. */
	return (theirs->rc_qpn > 1 && theirs->rc_qpn < MASK_24_BITS && theirs->ud_qpn > 1 &&
		theirs->ud_qpn < MASK_24_BITS) || reject_nonsense();
}

void close_endpoint(struct endpoint *endpoint)
{
	for (enum lane lane = 0; lane < LANES; lane++) {
		if (endpoint->qps[lane])
			ibv_destroy_qp(endpoint->qps[lane]);
		if (endpoint->cqs[lane])
			ibv_destroy_cq(endpoint->cqs[lane]);
	}
	for (enum region region = 0; region < REGIONS; region++) {
		if (endpoint->mrs[region])
			ibv_dereg_mr(endpoint->mrs[region]);
		if (endpoint->bytes[region])
			munmap(endpoint->bytes[region], MESSAGE_BYTES);
	}
	if (endpoint->ah)
		ibv_destroy_ah(endpoint->ah);
	if (endpoint->pd)
		ibv_dealloc_pd(endpoint->pd);
	if (endpoint->context)
		ibv_close_device(endpoint->context);
}

bool stop_probes(struct endpoint *endpoint)
{
	return modify(endpoint, LANE_UD_IN, &(struct ibv_qp_attr){}, IBV_QPS_RESET, 0);
}

/* The exponent of about a sixteenth of the time, so that the retries fit into it. */
static uint8_t ack_timeout(unsigned int seconds)
{
	const int sixteenth_of_a_second = 14;

	return sixteenth_of_a_second + 31 - __builtin_clz(seconds);
}

bool connect_rc(struct endpoint *endpoint)
{
	struct ibv_qp_attr attr = {
		.path_mtu = IBV_MTU_256 + __builtin_ctz(path_mtu(endpoint->session) / 256),
		.ah_attr = way_to_peer(endpoint->session),
		.dest_qp_num = endpoint->keys[PEER].rc_qpn,
		.rq_psn = endpoint->keys[PEER].seed & MASK_24_BITS,
		.sq_psn = endpoint->keys[HERE].seed & MASK_24_BITS,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.timeout = ack_timeout(endpoint->session->step_seconds),
		.retry_cnt = RETRIES,
	};

	return modify(endpoint, LANE_RC, &attr, IBV_QPS_RTR,
		      IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		      IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) &&
	       modify(endpoint, LANE_RC, &attr, IBV_QPS_RTS,
		      IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
		      IBV_QP_MAX_QP_RD_ATOMIC);
}

bool post_receive(struct endpoint *endpoint, enum lane lane, uint32_t offset, uint32_t length)
{
	struct ibv_sge sge = { offset, length, endpoint->mrs[REGION_RECEIVED]->lkey };
	struct ibv_recv_wr request = { .wr_id = offset, .sg_list = &sge, .num_sge = 1 }, *bad;

	return verb_ok(endpoint->session, "ibv_post_recv", ibv_post_recv(endpoint->qps[lane], &request, &bad));
}

bool post_request(struct endpoint *endpoint, enum lane lane, const struct ibv_send_wr *request,
		  enum region region, uint32_t length)
{
	struct ibv_sge sge = { 0, length, endpoint->mrs[region]->lkey };
	struct ibv_send_wr filled = *request, *bad;

	filled.sg_list = &sge;
	filled.num_sge = 1;
	filled.send_flags = IBV_SEND_SIGNALED;
	return verb_ok(endpoint->session, "ibv_post_send", ibv_post_send(endpoint->qps[lane], &filled, &bad));
}

bool next_completion(struct endpoint *endpoint, enum lane lane, struct ibv_wc *wc, int64_t deadline)
{
	int count;

	while (!(count = ibv_poll_cq(endpoint->cqs[lane], 1, wc)) && now_ms() < deadline)
		usleep(POLL_PAUSE_US);
	return count > 0;
}
