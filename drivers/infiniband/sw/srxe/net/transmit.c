// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Builds packets and sends them in trains: GSO skbs with one whole packet on each member of the
 * frag_list, shaped as GRO makes them. Routing, netfilter and the qdisc are paid once a train,
 * and splitting one changes nothing but the IPv4 IDs, which count up as the ICRCs expect.
 */
#include <net/ip.h>
#include <net/route.h>
#include <net/udp.h>

#include "engine/engine.h"
#include "verbs/account.h"

#define TRAIN_PACKETS	64
/* How much traffic that no window governs may wait in this host's queues. */
#define QUEUED_TRAINS	16
#define QUEUED_PACKETS	128

/*
 * Each train holds a reference to its QP's tally, a socket that is never used as one, until the
 * stack lets go of it. A destructor of our own could wake the QP, but a train in a stalled NIC
 * would then keep the module from unloading.
 */
struct sock *srxe_tally_create(void)
{
	struct sock *tally = sk_alloc(&init_net, AF_INET, GFP_KERNEL_ACCOUNT, &udp_prot, true);

	if (tally)
		sock_init_data(NULL, tally);
	return tally;
}

u32 srxe_tally_trains(struct sock *tally)
{
	return refcount_read(&tally->sk_refcnt) - 1;
}

static bool must_wait_for_queues(struct srxe_qp *qp, const struct srxe_packet *burst)
{
	if (srxe_is_reliable(&qp->tp) && burst->op != SRXE_OP_READ_RESPONSE)
		return false;
	return srxe_tally_trains(qp->tally) > (burst->count > 1 ? QUEUED_TRAINS : QUEUED_PACKETS);
}

/* Datagrams that wait for a dead host, in a queue with its own bound, must hold up no others. */
static bool is_tallied(struct srxe_qp *qp, const struct srxe_path *path)
{
	return qp->tp.params.service != SRXE_UD || srxe_tally_trains(qp->tally) < QUEUED_PACKETS / 4 ||
	       srxe_path_has_neighbour(qp->dev, path);
}

static void shape_as_gso(struct srxe_train *train, u32 header_bytes)
{
	struct sk_buff *skb = train->head;
	struct skb_shared_info *shared = skb_shinfo(skb);

	shared->gso_type = SKB_GSO_UDP_L4 | SKB_GSO_FRAGLIST;
	shared->gso_size = train->packet_size - header_bytes;
	shared->gso_segs = train->count;
	skb->ip_summed = CHECKSUM_UNNECESSARY;
	udp_hdr(skb)->len = htons(skb->len - header_bytes + SRXE_UDP_BYTES);
}

static u32 header_bytes(const struct srxe_path *path)
{
	return srxe_ip_bytes(path->flow.ipv4) + SRXE_UDP_BYTES;
}

static void dispatch_train(struct srxe_train *train)
{
	struct srxe_qp *qp = srxe_side_qp(train->side);
	struct srxe_device *dev = qp->dev;
	const struct srxe_flow *flow = &train->path->flow;
	struct sk_buff *skb = train->head;
	int err;

	if (train->count > 1)
		shape_as_gso(train, header_bytes(train->path));
	skb->protocol = htons(flow->ipv4 ? ETH_P_IP : ETH_P_IPV6);
	skb->priority = rt_tos2priority(flow->traffic_class);
	__skb_set_sw_hash(skb, hash_32(train->src_port, 32), true);
	skb_dst_set(skb, dst_clone(train->dst));
	skb->dev = train->dst->dev;
	if (is_tallied(qp, train->path)) {
		skb->sk = qp->tally;
		skb->destructor = sock_efree;
		sock_hold(qp->tally);
	}

	if (!srxe_is_reliable(&qp->tp))
		train->side->sent_on = smp_processor_id();

	srxe_count(dev, SRXE_COUNT_TX_PACKETS, train->count);
	srxe_count(dev, SRXE_COUNT_TX_BYTES, train->bytes);
	err = flow->ipv4 ? ip_local_out(train->net, NULL, skb) : ip6_local_out(train->net, NULL, skb);
	if (net_xmit_eval(err))
		srxe_account(qp, SRXE_COUNT_DROP_TX, train->count);
	train->head = NULL;
}

/* Sends what has been gathered, and lets go of the route. */
void srxe_train_send(struct srxe_train *train)
{
	if (!train->path)
		return;
	if (train->head)
		dispatch_train(train);
	dst_release(train->dst);
	train->path = NULL;
}

static void set_route(struct srxe_train *train, struct srxe_side *side,
		      const struct srxe_path *path, u16 src_port)
{
	if (train->path == path && train->src_port == src_port)
		return;
	srxe_train_send(train);
	train->side = side;
	train->path = path;
	train->src_port = src_port;
	train->dst = srxe_route_get(srxe_side_qp(side)->dev, path, &train->net);
	train->mtu = train->dst ? dst_mtu(train->dst) : 0;
}

/* Only equal packets, with a shorter last one, survive every way of splitting a train. */
static void couple(struct srxe_train *train, struct sk_buff *skb)
{
	u32 headers = header_bytes(train->path), size = skb->len;
	struct sk_buff *head = train->head;

	if (head && (train->closed || size > train->packet_size || train->count == TRAIN_PACKETS ||
		     head->len + size > IP_MAX_MTU - LL_MAX_HEADER + headers))
		dispatch_train(train);
	if (!train->head) {
		train->head = skb;
		train->packet_size = size;
		train->count = 0;
		train->bytes = 0;
	} else {
		__skb_pull(skb, headers);
		if (train->count == 1)
			skb_shinfo(head)->frag_list = skb;
		else
			train->tail->next = skb;
		head->len += skb->len;
		head->data_len += skb->len;
		head->truesize += skb->truesize;
	}
	train->tail = skb;
	train->closed = size < train->packet_size;
	train->count++;
	train->bytes += size;
}

/* Returns a cause or SRXE_WAIT. The ICRC is computed over the copy: the source may change. */
static int add_packet(struct srxe_train *train, const struct srxe_flow *flow, u32 size,
		      const struct srxe_packet *pkt, struct srxe_cursor *source)
{
	struct sk_buff *skb = srxe_packet_buffer(size);
	u8 *ip, *payload;
	int cause;

	if (!skb) {
		srxe_side_retry_soon(train->side);
		return SRXE_WAIT;
	}
	ip = __skb_put(skb, size);
	skb_reset_network_header(skb);
	skb_set_transport_header(skb, srxe_ip_bytes(flow->ipv4));
	payload = srxe_wire_write_headers(ip, size, flow, train->side->ip_id, pkt);
	cause = srxe_cursor_read(source, payload, pkt->length);
	if (cause) {
		kfree_skb(skb);
		return cause;
	}
	train->side->ip_id++;
	srxe_wire_seal(ip, size);
	if (unlikely(pkt->flags & SRXE_DAMAGED))
		ip[size - SRXE_ICRC_BYTES - 1] ^= 1;
	couple(train, skb);
	return 0;
}

/* To the transport, packets that cannot leave this host are lost like any others. */
static int drop_burst(struct srxe_train *train, const struct srxe_packet *burst)
{
	struct srxe_qp *qp = srxe_side_qp(train->side);
	int cause = srxe_env_check(&qp->tp, &burst->payload, burst->length);

	if (cause)
		return -cause;
	train->side->path_fault = train->dst ? SRXE_CAUSE_LINK_MTU : SRXE_CAUSE_NO_ROUTE;
	train->side->budget--;
	srxe_account(qp, train->dst ? SRXE_COUNT_DROP_MTU : SRXE_COUNT_DROP_NO_ROUTE, burst->count);
	return burst->count;
}

int srxe_transmit(struct srxe_train *train, struct srxe_side *side, const struct srxe_path *path,
		  const struct srxe_packet *burst)
{
	struct srxe_transport *tp = &srxe_side_qp(side)->tp;
	u32 count = min_t(u32, burst->count, side->budget), sent, size;
	struct srxe_flow flow = path->flow;
	struct srxe_cursor source;
	struct srxe_packet pkt;
	int cause = 0;

	if (must_wait_for_queues(srxe_side_qp(side), burst)) {
		srxe_side_retry_soon(side);
		return 0;
	}
	if (burst->service == SRXE_UD)
		flow.src_port = rdma_get_udp_sport(flow.label, burst->src_qpn, burst->dest_qpn);
	set_route(train, side, path, flow.src_port);

	srxe_cursor_open(&source, &burst->payload, burst->length, false);
	for (sent = 0; sent < count; sent++) {
		srxe_burst_slice(burst, sent, 1, srxe_mtu(tp), &pkt);
		size = srxe_wire_size(&flow, &pkt);
		if (size > train->mtu)
			break;
		cause = add_packet(train, &flow, size, &pkt, &source);
		if (cause)
			break;
		if (size > srxe_mtu(tp) || side->path_fault == SRXE_CAUSE_NO_ROUTE)
			side->path_fault = SRXE_CAUSE_NONE;
	}
	srxe_cursor_close(&source);
	side->budget -= sent;
	if (sent)
		return sent;
	return cause ? srxe_emit_failure(cause) : drop_burst(train, burst);
}
