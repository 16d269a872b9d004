/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* srxe's place in the network stack. */
#ifndef SRXE_NET_H
#define SRXE_NET_H

#include <net/ipv6.h>

#include "verbs/device.h"
#include "wire/packet.h"

#define SRXE_MAX_GROUP_QPS	256
#define SRXE_ROUTE_SLOT_BITS	6
#define SRXE_NO_VLAN		0xffff

struct srxe_run;
struct srxe_side;

/* An interface in a namespace, named so that it holds neither. */
struct srxe_place {
	u64 net_cookie;
	int ifindex;
};

struct srxe_path {
	struct srxe_flow flow;
	struct srxe_place place;
};

struct srxe_origin {
	const struct srxe_flow *flow;
	struct srxe_place place;
};

/* One of our addresses. It holds the routes from that address, so that they go when it does. */
struct srxe_gid {
	struct hlist_node node;
	u8 addr[16] __aligned(8);
	struct srxe_place place;
	struct srxe_device *dev;
	struct net *net;	/* alive for as long as the entry can be found */
	struct srxe_sockets *sockets;
	u16 vlan;
	bool has_ipv6;
	struct srxe_route __rcu *routes[1 << SRXE_ROUTE_SLOT_BITS];
	struct rcu_head rcu;
};

/* Packets of one flow that will cross the stack as one skb. */
struct srxe_train {
	struct sk_buff *head;
	struct sk_buff *tail;
	struct srxe_side *side;
	const struct srxe_path *path;
	struct dst_entry *dst;
	struct net *net;
	u32 mtu;
	u32 packet_size;	/* of the first; the others equal it, but for a shorter last one */
	u32 count;
	u32 bytes;
	u16 src_port;
	bool closed;
};

static inline const struct in6_addr *srxe_in6(const u8 *addr)
{
	return (const struct in6_addr *)addr;
}

static inline bool srxe_same_address(const u8 *a, const u8 *b)
{
	return ipv6_addr_equal(srxe_in6(a), srxe_in6(b));
}

/* Whether a packet that arrives @at can be for @addr, which is configured at @home. */
static inline bool srxe_place_reaches(struct srxe_place at, struct srxe_place home, const u8 *addr)
{
	bool link_local = addr[0] == 0xfe && (addr[1] & 0xc0) == 0x80;

	return at.net_cookie == home.net_cookie && (!link_local || at.ifindex == home.ifindex);
}

/* gid.c. Look-ups are under RCU. */
struct srxe_gid *srxe_gid_find(struct srxe_place place, const u8 *addr,
			       const struct srxe_device *dev);
struct srxe_gid *srxe_gid_at(struct srxe_place place, const struct srxe_device *dev);
bool srxe_device_serves(const struct srxe_device *dev, struct srxe_place place);
void srxe_gids_leave(struct net *net);

/* route.c */
int srxe_path_init(struct srxe_device *dev, struct srxe_path *path,
		   const struct rdma_ah_attr *attr);
bool srxe_path_is_local(const struct srxe_path *path);
bool srxe_path_has_neighbour(struct srxe_device *dev, const struct srxe_path *path);
struct dst_entry *srxe_route_get(struct srxe_device *dev, const struct srxe_path *path,
				 struct net **net);
void srxe_routes_free(struct srxe_gid *gid);

/* socket.c */
int srxe_sockets_init(void);
void srxe_sockets_exit(void);
struct srxe_sockets *srxe_sockets_get(struct net *net);
void srxe_sockets_put(struct srxe_sockets *sockets);
bool srxe_sockets_have_ipv6(const struct srxe_sockets *sockets);

/* receive.c */
int srxe_receive_init(void);
void srxe_receive_exit(void);
void srxe_pass_to_poll(struct list_head *side, bool streaming);
bool srxe_cpu_has_packets(int cpu);
int srxe_receive(struct sock *sk, struct sk_buff *skb);

/* buffer.c */
struct sk_buff *srxe_packet_buffer(u32 size);
void srxe_packet_buffers_exit(void);

/* transmit.c */
struct sock *srxe_tally_create(void);
u32 srxe_tally_trains(struct sock *tally);
int srxe_transmit(struct srxe_train *train, struct srxe_side *side, const struct srxe_path *path,
		  const struct srxe_packet *burst);
void srxe_train_send(struct srxe_train *train);

/* multicast.c */
int srxe_multicast_deliver(struct srxe_run *run, const struct srxe_origin *origin,
			   struct srxe_packet *pkt);

/* netdev.c */
int srxe_netdev_init(void);
void srxe_netdev_exit(void);
bool srxe_netdev_is_in(struct net_device *netdev, const struct net *net);
void srxe_report_port_state(struct srxe_device *dev);
void srxe_netdev_rescan(struct work_struct *work);

#endif
