// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UD multicast. Each attachment joins its IP group through a socket, and the stack does the rest. */
#include <linux/hashtable.h>
#include <linux/igmp.h>

#include "engine/engine.h"
#include "verbs/qp.h"

struct attachment {
	struct hlist_node node;
	u8 group[16] __aligned(8);
	struct srxe_qp *qp;
	struct socket *membership;
	struct rcu_head rcu;
};

static DEFINE_HASHTABLE(attachments, 8);
static DEFINE_MUTEX(attachments_lock);

#define for_each_attachment(member, addr) \
	hash_for_each_possible_rcu(attachments, member, node, ipv6_addr_hash(srxe_in6(addr)), \
				   lockdep_is_held(&attachments_lock))

/* Returns how many QPs got it. */
int srxe_multicast_deliver(struct srxe_run *run, const struct srxe_origin *origin,
			   struct srxe_packet *pkt)
{
	struct attachment *member;
	bool wanted = false;
	int copies = 0;

	pkt->vlan = SRXE_NO_VLAN;
	for_each_attachment(member, origin->flow->dst) {
		struct srxe_qp *qp = member->qp;

		if (!srxe_same_address(member->group, origin->flow->dst) ||
		    !srxe_device_serves(qp->dev, origin->place))
			continue;
		wanted = true;
		srxe_stamp(qp, pkt);
		if (!srxe_qp_admits(qp, pkt))
			continue;
		srxe_count(qp->dev, SRXE_COUNT_RX_PACKETS, 1);
		srxe_count(qp->dev, SRXE_COUNT_RX_BYTES, srxe_wire_size(origin->flow, pkt));
		srxe_run_deliver(run, qp, pkt);
		copies++;
	}
	if (!wanted)
		srxe_count_stray(origin, SRXE_COUNT_DROP_NO_QP, 1);
	return copies;
}

/* Like any socket of a process, this one keeps its namespace alive. */
static void leave_group(struct socket *socket)
{
	struct net *net = sock_net(socket->sk);

	sock_release(socket);
	put_net(net);
}

static struct socket *join_group(struct net_device *netdev, const struct in6_addr *group)
{
	struct ip_mreqn v4 = { .imr_multiaddr.s_addr = group->s6_addr32[3], .imr_ifindex = netdev->ifindex };
	struct ipv6_mreq v6 = { .ipv6mr_multiaddr = *group, .ipv6mr_ifindex = netdev->ifindex };
	bool ipv4 = ipv6_addr_v4mapped(group);
	struct socket *socket;
	struct net *net;
	int err;

	rcu_read_lock();
	net = maybe_get_net(dev_net(netdev));
	rcu_read_unlock();
	if (!net)
		return ERR_PTR(-ENODEV);
	err = sock_create_kern(net, ipv4 ? AF_INET : AF_INET6, SOCK_DGRAM, IPPROTO_UDP, &socket);
	if (err) {
		put_net(net);
		return ERR_PTR(err);
	}
	err = ipv4 ? socket->ops->setsockopt(socket, SOL_IP, IP_ADD_MEMBERSHIP, KERNEL_SOCKPTR(&v4),
					     sizeof(v4)) :
		     socket->ops->setsockopt(socket, SOL_IPV6, IPV6_ADD_MEMBERSHIP,
					     KERNEL_SOCKPTR(&v6), sizeof(v6));
	if (!err)
		return socket;
	leave_group(socket);
	return ERR_PTR(err);
}

/* Also counts the device's QPs in the group. */
static struct attachment *find_attachment(const struct srxe_qp *qp, const u8 *group, u32 *members)
{
	struct attachment *member;

	*members = 0;
	for_each_attachment(member, group) {
		if (member->qp->dev != qp->dev || !srxe_same_address(member->group, group))
			continue;
		if (member->qp == qp)
			return member;
		++*members;
	}
	return NULL;
}

static int attach(struct srxe_qp *qp, const u8 *group)
{
	struct attachment *member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	int err = member ? srxe_quota_take(qp->dev, SRXE_OBJECT_ATTACHMENT) : -ENOMEM;

	if (err)
		goto free_member;
	memcpy(member->group, group, sizeof(member->group));
	member->qp = qp;
	member->membership = join_group(qp->dev->netdev, srxe_in6(group));
	err = PTR_ERR_OR_ZERO(member->membership);
	if (err)
		goto return_quota;
	hash_add_rcu(attachments, &member->node, ipv6_addr_hash(srxe_in6(group)));
	return 0;

return_quota:
	srxe_quota_return(qp->dev, SRXE_OBJECT_ATTACHMENT);
free_member:
	kfree(member);
	return err;
}

static int srxe_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct srxe_qp *qp = to_srxe_qp(ibqp);
	u32 members;
	int err = 0;

	mutex_lock(&attachments_lock);
	if (!find_attachment(qp, gid->raw, &members))
		err = members < SRXE_MAX_GROUP_QPS ? attach(qp, gid->raw) : -ENOMEM;
	mutex_unlock(&attachments_lock);
	return err;
}

static int srxe_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct srxe_qp *qp = to_srxe_qp(ibqp);
	struct attachment *member;
	u32 members;

	mutex_lock(&attachments_lock);
	member = find_attachment(qp, gid->raw, &members);
	if (member)
		hash_del_rcu(&member->node);
	mutex_unlock(&attachments_lock);
	/* The core counts a group once for each LID that it was attached with. */
	if (!member)
		return 0;
	leave_group(member->membership);
	srxe_quota_return(qp->dev, SRXE_OBJECT_ATTACHMENT);
	kfree_rcu(member, rcu);
	return 0;
}

const struct ib_device_ops srxe_multicast_ops = {
	.attach_mcast = srxe_attach_mcast,
	.detach_mcast = srxe_detach_mcast,
};
