// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Paths to peers, and the cached routes along them. */
#include <net/ip6_route.h>
#include <net/route.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "net/net.h"

#define DEFAULT_HOP_LIMIT 64

struct srxe_route {
	u8 dst_addr[16] __aligned(8);
	u8 traffic_class;
	u32 cookie;
	struct dst_entry *dst;
	struct rcu_head rcu;
};

/* From any context. */
int srxe_path_init(struct srxe_device *dev, struct srxe_path *path,
		   const struct rdma_ah_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	struct srxe_flow *flow = &path->flow;
	struct net_device *netdev;

	if (!(rdma_ah_get_ah_flags(attr) & IB_AH_GRH) || !grh->sgid_attr) {
		srxe_log(dev, "RoCE needs is_global and a GID index in the address");
		return -EINVAL;
	}
	*path = (struct srxe_path){};
	memcpy(flow->src, grh->sgid_attr->gid.raw, sizeof(flow->src));
	memcpy(flow->dst, grh->dgid.raw, sizeof(flow->dst));
	flow->ipv4 = ipv6_addr_v4mapped(srxe_in6(flow->src));
	flow->label = grh->flow_label & IB_GRH_FLOWLABEL_MASK;
	flow->traffic_class = grh->traffic_class;
	flow->hop_limit = grh->hop_limit ?: DEFAULT_HOP_LIMIT;
	if (flow->ipv4 != ipv6_addr_v4mapped(srxe_in6(flow->dst))) {
		srxe_log(dev, "GID index %u (%pI6c) and the peer's GID %pI6c are not both IPv4 or both IPv6",
			 grh->sgid_index, flow->src, flow->dst);
		return -EINVAL;
	}
	rcu_read_lock();
	netdev = rdma_read_gid_attr_ndev_rcu(grh->sgid_attr);
	if (!IS_ERR(netdev))
		path->place = (struct srxe_place){ dev_net(netdev)->net_cookie, netdev->ifindex };
	rcu_read_unlock();
	if (IS_ERR(netdev))
		srxe_log(dev, "GID index %u (%pI6c) has just lost its interface", grh->sgid_index,
			 flow->src);
	return PTR_ERR_OR_ZERO(netdev);
}

/* Whether the peer is an srxe device in the path's own namespace. */
bool srxe_path_is_local(const struct srxe_path *path)
{
	return srxe_gid_find(path->place, path->flow.dst, NULL);
}

static struct dst_entry *look_up(const struct srxe_gid *gid, const struct srxe_path *path)
{
	const struct srxe_flow *flow = &path->flow;
	/* A local address is reached through lo, whichever interface has it. */
	bool anywhere = srxe_path_is_local(path) &&
			!(ipv6_addr_type(srxe_in6(flow->dst)) & IPV6_ADDR_LINKLOCAL);
	int oif = anywhere ? 0 : gid->place.ifindex;
	struct flowi6 fl6 = { .flowi6_oif = oif, .flowi6_proto = IPPROTO_UDP };

	if (flow->ipv4) {
		struct flowi4 fl4 = { .flowi4_oif = oif, .flowi4_proto = IPPROTO_UDP };
		struct rtable *route;

		fl4.saddr = srxe_in6(flow->src)->s6_addr32[3];
		fl4.daddr = srxe_in6(flow->dst)->s6_addr32[3];
		fl4.fl4_dport = htons(SRXE_UDP_PORT);
		srxe_flowi4_set_tos(&fl4, flow->traffic_class);
		route = ip_route_output_key(gid->net, &fl4);
		return IS_ERR(route) ? ERR_CAST(route) : &route->dst;
	}
	if (!gid->has_ipv6)
		return ERR_PTR(-EAFNOSUPPORT);
	fl6.saddr = *srxe_in6(flow->src);
	fl6.daddr = *srxe_in6(flow->dst);
	fl6.fl6_dport = htons(SRXE_UDP_PORT);
	fl6.flowlabel = ip6_make_flowinfo(flow->traffic_class & ~SRXE_ECN_MASK, 0);
	return ip6_dst_lookup_flow(gid->net, NULL, &fl6, NULL);
}

static void free_route(struct rcu_head *rcu)
{
	struct srxe_route *route = container_of(rcu, struct srxe_route, rcu);

	dst_release(route->dst);
	kfree(route);
}

static void remember(struct srxe_route __rcu **slot, const struct srxe_flow *flow,
		     struct dst_entry *dst)
{
	struct srxe_route *route = kmalloc(sizeof(*route), GFP_ATOMIC | __GFP_NOWARN);

	if (!route)
		return;
	memcpy(route->dst_addr, flow->dst, sizeof(flow->dst));
	route->traffic_class = flow->traffic_class;
	route->dst = dst_clone(dst);
	route->cookie = flow->ipv4 ? 0 : rt6_get_cookie(container_of(dst, struct rt6_info, dst));
	route = unrcu_pointer(xchg(slot, RCU_INITIALIZER(route)));
	if (route)
		call_rcu(&route->rcu, free_route);
}

/*
 * Under RCU. Returns a reference, or NULL. The source is found by its address, not its GID
 * index, so a connection survives that address being removed and added again.
 */
struct dst_entry *srxe_route_get(struct srxe_device *dev, const struct srxe_path *path,
				 struct net **net)
{
	const struct srxe_flow *flow = &path->flow;
	struct srxe_gid *gid = srxe_gid_find(path->place, flow->src, dev);
	u32 hash = ipv6_addr_hash(srxe_in6(flow->dst)) + flow->traffic_class;
	struct srxe_route __rcu **slot;
	struct srxe_route *route;
	struct dst_entry *dst;

	if (!gid)
		return NULL;
	*net = gid->net;
	slot = &gid->routes[hash_32(hash, SRXE_ROUTE_SLOT_BITS)];
	route = rcu_dereference(*slot);
	if (route && srxe_same_address(route->dst_addr, flow->dst) &&
	    route->traffic_class == flow->traffic_class && dst_check(route->dst, route->cookie))
		return dst_clone(route->dst);
	dst = look_up(gid, path);
	if (IS_ERR(dst))
		return NULL;
	/* A multicast route says whether we are a member, and joining does not outdate it. */
	if (!rdma_is_multicast_addr((struct in6_addr *)flow->dst))
		remember(slot, flow, dst);
	return dst;
}

bool srxe_path_has_neighbour(struct srxe_device *dev, const struct srxe_path *path)
{
	const u8 *addr = path->flow.ipv4 ? path->flow.dst + 12 : path->flow.dst;
	struct neighbour *neighbour;
	struct dst_entry *dst;
	struct net *net;
	bool valid;

	dst = srxe_route_get(dev, path, &net);
	if (!dst)
		return false;
	neighbour = dst_neigh_lookup(dst, addr);
	valid = neighbour && READ_ONCE(neighbour->nud_state) & NUD_VALID;
	if (neighbour)
		neigh_release(neighbour);
	dst_release(dst);
	return valid;
}

/* Once nobody can find @gid any more. */
void srxe_routes_free(struct srxe_gid *gid)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(gid->routes); i++) {
		struct srxe_route *route = rcu_replace_pointer(gid->routes[i], NULL, true);

		if (route)
			free_route(&route->rcu);
	}
}
