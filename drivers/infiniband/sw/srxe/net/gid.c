// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The addresses of all srxe devices, in every namespace, as the core adds them to GID tables. */
#include <linux/hashtable.h>
#include <rdma/ib_cache.h>

#include "net/net.h"

static DEFINE_HASHTABLE(gids, 8);
static DEFINE_MUTEX(gids_lock);

static u32 hash_address(const u8 *addr)
{
	return ipv6_addr_hash(srxe_in6(addr));
}

/* Of several that match, the one on the very interface wins. @dev may be NULL for any. */
struct srxe_gid *srxe_gid_find(struct srxe_place place, const u8 *addr,
			       const struct srxe_device *dev)
{
	struct srxe_gid *gid, *found = NULL;

	hash_for_each_possible_rcu(gids, gid, node, hash_address(addr)) {
		if (!srxe_same_address(gid->addr, addr) || (dev && gid->dev != dev) ||
		    !srxe_place_reaches(place, gid->place, addr))
			continue;
		if (gid->place.ifindex == place.ifindex)
			return gid;
		found = gid;
	}
	return found;
}

/* Any GID on that interface. @dev may be NULL for any. */
struct srxe_gid *srxe_gid_at(struct srxe_place place, const struct srxe_device *dev)
{
	struct srxe_gid *gid;
	int bucket;

	hash_for_each_rcu(gids, bucket, gid, node)
		if ((!dev || gid->dev == dev) && gid->place.net_cookie == place.net_cookie &&
		    gid->place.ifindex == place.ifindex)
			return gid;
	return NULL;
}

bool srxe_device_serves(const struct srxe_device *dev, struct srxe_place place)
{
	return (dev->netdev->ifindex == place.ifindex &&
		dev_net(dev->netdev)->net_cookie == place.net_cookie) || srxe_gid_at(place, dev);
}

/* The core may remove a GID only after its namespace is gone, and a route must not last so long. */
void srxe_gids_leave(struct net *net)
{
	struct srxe_gid *gid, *leaving;
	int bucket;

	mutex_lock(&gids_lock);
	do {
		leaving = NULL;
		hash_for_each(gids, bucket, gid, node)
			if (gid->net == net)
				leaving = gid;
		if (leaving) {
			hash_del_rcu(&leaving->node);
			synchronize_rcu_expedited();
			srxe_routes_free(leaving);
		}
	} while (leaving);
	mutex_unlock(&gids_lock);
}

static int srxe_add_gid(const struct ib_gid_attr *attr, void **context)
{
	struct net_device *netdev = rcu_dereference_protected(attr->ndev, true);
	struct srxe_gid *gid = kzalloc(sizeof(*gid), GFP_KERNEL);
	int err;

	if (!gid)
		return -ENOMEM;
	memcpy(gid->addr, attr->gid.raw, sizeof(gid->addr));
	gid->dev = to_srxe_device(attr->device);
	gid->net = dev_net(netdev);
	gid->place = (struct srxe_place){ gid->net->net_cookie, netdev->ifindex };
	gid->vlan = SRXE_NO_VLAN;
	rdma_read_gid_l2_fields(attr, &gid->vlan, NULL);

	mutex_lock(&gids_lock);
	gid->sockets = srxe_sockets_get(gid->net);
	err = PTR_ERR_OR_ZERO(gid->sockets);
	if (!err) {
		gid->has_ipv6 = srxe_sockets_have_ipv6(gid->sockets);
		hash_add_rcu(gids, &gid->node, hash_address(gid->addr));
		*context = gid;
	}
	mutex_unlock(&gids_lock);
	if (err == -EADDRINUSE)
		srxe_log(gid->dev, "no GID for %pI6c: UDP port 4791 is taken in the namespace of %s",
			 gid->addr, netdev->name);
	if (err)
		kfree(gid);
	return err;
}

static void free_gid(struct rcu_head *rcu)
{
	struct srxe_gid *gid = container_of(rcu, struct srxe_gid, rcu);

	srxe_routes_free(gid);
	kfree(gid);
}

static int srxe_del_gid(const struct ib_gid_attr *attr, void **context)
{
	struct srxe_gid *gid = *context;

	mutex_lock(&gids_lock);
	hash_del_rcu(&gid->node);
	srxe_sockets_put(gid->sockets);
	mutex_unlock(&gids_lock);
	call_rcu(&gid->rcu, free_gid);
	return 0;
}

const struct ib_device_ops srxe_gid_ops = {
	.add_gid = srxe_add_gid,
	.del_gid = srxe_del_gid,
};
