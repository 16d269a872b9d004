// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "channel.h"
#include "cm.h"
#include "requests.h"
#include "rig.h"

/* perftest's defaults: 67 ms and 0.64 ms. */
#define ACK_TIMEOUT 14
#define RNR_TIMER 12
#define RETRIES 7
/* iWARP drops the connection if it runs out of receives, and TCP lets a sender run far ahead. */
#define STREAM_RECEIVES 8192
/* siw's provider takes the mmap offset 0x90000 for an error. This CQ covers that offset. */
#define SIW_SAFE_CQ_ENTRIES 32768
#define MODERATION_MICROSECONDS 100
#define MULTICAST_QP 0xffffff
#define IPV4_IN_GID 12

struct rig rig;

void offered_at(const char *file, int line, bool worked, const char *feature)
{
	require(worked || (errno != EOPNOTSUPP && errno != EPROTONOSUPPORT), feature);
	check_at(file, line, feature, worked);
}

static bool is_iwarp(void)
{
	return near->context->device->transport_type == IBV_TRANSPORT_IWARP;
}

static unsigned int remote_access(void)
{
	return ACCESS_REMOTE | (is(settings.op, "flush") ? IBV_ACCESS_FLUSH_GLOBAL : 0);
}

static void create_memory(void)
{
	size_t half = roundup(settings.offset + GRH_BYTES + settings.size, PAGE);
	unsigned int access = IBV_ACCESS_LOCAL_WRITE | remote_access();
	uint64_t odp_offered = near->features.odp_caps.general_caps;
	uint8_t *memory = map_anonymous(2 * half);

	rig.source = memory + settings.offset;
	rig.sink = rig.source + half;
	fill_random(rig.source, settings.size, 1);
	if (operation->window)
		access |= IBV_ACCESS_MW_BIND;
	if (settings.odp) {
		require(odp_offered & IBV_ODP_SUPPORT, "on-demand paging");
		access |= IBV_ACCESS_ON_DEMAND;
	}
	if (is(settings.odp, "implicit")) {
		require(odp_offered & IBV_ODP_SUPPORT_IMPLICIT, "implicit on-demand paging");
		rig.mr = ibv_reg_mr(near->pd, NULL, SIZE_MAX, access);
	} else {
		rig.mr = ibv_reg_mr(near->pd, memory, 2 * half, access);
	}
	OFFERED(rig.mr, "this kind of MR");
	if (operation->window) {
		rig.window = ibv_alloc_mw(near->pd, operation->window);
		OFFERED(rig.window, "memory windows");
	}
}

static void create_cq(void)
{
	long receive_queues = settings.srq ? 1 : settings.qps;
	long needed = settings.qps * settings.depth + receive_queues * rig.receives;
	struct ibv_cq_init_attr_ex init = {
		.cqe = MAX(needed, settings.cq_entries),
		.channel = settings.events ? ibv_create_comp_channel(near->context) : NULL,
		.wc_flags = settings.timestamps ? IBV_WC_EX_WITH_COMPLETION_TIMESTAMP : 0,
	};
	struct ibv_modify_cq_attr moderation = {
		.attr_mask = IBV_CQ_ATTR_MODERATE,
		.moderate = { settings.moderation, MODERATION_MICROSECONDS },
	};

	if (is_iwarp() && settings.qps > 1)
		init.cqe = MAX(init.cqe, SIW_SAFE_CQ_ENTRIES);
	require(init.cqe <= near->limits.max_cqe, "CQs of this size");
	require(!settings.timestamps || near->features.completion_timestamp_mask, "timestamps");
	if (settings.extended) {
		rig.extended_cq = ibv_create_cq_ex(near->context, &init);
		rig.cq = ibv_cq_ex_to_cq(rig.extended_cq);
	} else {
		rig.cq = ibv_create_cq(near->context, init.cqe, NULL, init.channel, 0);
	}
	OFFERED(rig.cq, "this kind of CQ");
	if (settings.moderation) {
		errno = ibv_modify_cq(rig.cq, &moderation);
		OFFERED(!errno, "CQ moderation");
	}
}

static void create_xrc_srq(uint32_t *number)
{
	struct ibv_xrcd_init_attr domain = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1,
		.oflags = O_CREAT,
	};
	struct ibv_srq_init_attr_ex init = {
		.attr = { .max_wr = rig.receives, .max_sge = 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = near->pd,
		.xrcd = ibv_open_xrcd(near->context, &domain),
		.cq = rig.cq,
	};

	OFFERED(init.xrcd, "XRC");
	rig.xrcd = init.xrcd;
	rig.srq = ibv_create_srq_ex(near->context, &init);
	CHECK(rig.srq);
	CHECK_OK(ibv_get_srq_num(rig.srq, number));
}

static enum ibv_qp_type qp_type(void)
{
	if (is(settings.qp, "rc"))
		return IBV_QPT_RC;
	require(!is_iwarp(), "this type of QP");
	if (is(settings.qp, "uc"))
		return IBV_QPT_UC;
	if (is(settings.qp, "ud"))
		return IBV_QPT_UD;
	CHECK(is(settings.qp, "xrc"));
	require(near->limits.device_cap_flags & IBV_DEVICE_XRC, "XRC");
	return settings.serve ? IBV_QPT_XRC_RECV : IBV_QPT_XRC_SEND;
}

struct ibv_qp_init_attr_ex rig_qp_attributes(void)
{
	bool receives = !rig.srq && rig.type != IBV_QPT_XRC_SEND;

	if (rig.xrcd)
		return (struct ibv_qp_init_attr_ex){
			.qp_type = rig.type,
			.comp_mask = IBV_QP_INIT_ATTR_XRCD,
			.xrcd = rig.xrcd,
		};
	return (struct ibv_qp_init_attr_ex){
		.qp_type = rig.type,
		.send_cq = rig.cq,
		.recv_cq = rig.type == IBV_QPT_XRC_SEND ? NULL : rig.cq,
		.srq = rig.srq,
		.cap = {
			.max_send_wr = settings.depth * (operation->window ? 2 : 1),
			.max_recv_wr = receives ? rig.receives : 0,
			.max_send_sge = settings.sges,
			.max_recv_sge = receives,
			.max_inline_data = settings.inlined ? settings.size : 0,
		},
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     (settings.extended ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = near->pd,
		.send_ops_flags = operation->extended_flag,
	};
}

/* As perftest does. */
static uint8_t reads_in_flight(void)
{
	return MIN(near->limits.max_qp_rd_atom, UINT8_MAX);
}

static void create_qp(struct end *end)
{
	end->host = near;
	end->init = rig_qp_attributes();
	end->qp = ibv_create_qp_ex(near->context, &end->init);
	OFFERED(end->qp, "this kind of QP");
	end->attr = (struct ibv_qp_attr){
		.port_num = PORT,
		.qkey = QKEY,
		.qp_access_flags = remote_access(),
		.path_mtu = near->port.active_mtu,
		.timeout = ACK_TIMEOUT,
		.retry_cnt = RETRIES,
		.rnr_retry = RETRIES,
		.min_rnr_timer = RNR_TIMER,
		.max_rd_atomic = reads_in_flight(),
		.max_dest_rd_atomic = reads_in_flight(),
	};
}

/* rdma_cm does this for its users, and rxe depends on it. */
static void join_in_ip(const union ibv_gid *group)
{
	struct ip_mreq request;

	memcpy(&request.imr_multiaddr, &group->raw[IPV4_IN_GID], sizeof(struct in_addr));
	memcpy(&request.imr_interface, &near->gid.raw[IPV4_IN_GID], sizeof(struct in_addr));
	CHECK_OK(setsockopt(socket(AF_INET, SOCK_DGRAM, 0), IPPROTO_IP, IP_ADD_MEMBERSHIP, &request,
			    sizeof(request)));
}

static void connect_qps(int channel)
{
	uint32_t *numbers = calloc(settings.qps, sizeof(*numbers));
	union ibv_gid group = multicast_group(near, 1);

	for (int i = 0; i < settings.qps; i++)
		numbers[i] = rig.ends[i].qp->qp_num;
	channel_swap(channel, numbers, numbers, settings.qps * sizeof(*numbers));
	for (int i = 0; i < settings.qps; i++) {
		struct end *end = &rig.ends[i];

		if (is_iwarp()) {
			cm_connect_qp(channel, end->qp, reads_in_flight());
			continue;
		}
		if (settings.multicast)
			end_aim(end, &group, MULTICAST_QP, 0);
		else
			end_aim(end, &rig.peer.gid, numbers[i], 0);
		end_advance(end, IBV_QPS_RTS);
		if (settings.multicast && settings.serve)
			CHECK_OK(ibv_attach_mcast(end->qp, &group, 0));
	}
	if (settings.multicast && settings.serve)
		join_in_ip(&group);
	free(numbers);
}

static int receive_depth(void)
{
	if (!operation->takes_receive && !settings.srq)
		return 1;
	if (!is(settings.test, "stream"))
		return settings.depth;
	return settings.srq ? STREAM_RECEIVES : MAX(STREAM_RECEIVES / settings.qps, settings.depth);
}

void rig_open(int channel)
{
	struct card mine = { 0 };

	open_hosts();
	choose_operation();
	rig.type = qp_type();
	rig.receives = receive_depth();
	create_memory();
	create_cq();
	if (rig.type == IBV_QPT_XRC_RECV)
		create_xrc_srq(&mine.srq_number);
	else if (settings.srq)
		rig.srq = srq_create(near, rig.receives, 1);
	rig.ends = calloc(settings.qps, sizeof(*rig.ends));
	for (int i = 0; i < settings.qps; i++)
		create_qp(&rig.ends[i]);

	mine.gid = near->gid;
	mine.source = (uintptr_t)rig.source;
	mine.sink = (uintptr_t)rig.sink;
	mine.rkey = rig.mr->rkey;
	mine.window_rkey = rig.window ? rig.window->rkey : 0;
	channel_swap(channel, &mine, &rig.peer, sizeof(mine));
	connect_qps(channel);
}

void rig_verify_sink(void)
{
	const uint8_t *got = rig.sink + (rig.type == IBV_QPT_UD ? GRH_BYTES : 0);

	for (long i = 0; i < settings.size; i++)
		if (got[i] != rig.source[i])
			FAIL("byte %ld arrived as %#x, not %#x", i, got[i], rig.source[i]);
}
