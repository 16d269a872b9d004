// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UDP port 4791, held in each namespace that has one of our devices or GIDs, without pinning it. */
#include <net/udp_tunnel.h>

#include "net/net.h"

struct srxe_sockets {
	struct list_head node;
	struct net *net;	/* NULL once the namespace is gone */
	unsigned int users;
	struct socket *ipv4;
	struct socket *ipv6;	/* NULL if IPv6 is turned off */
};

static LIST_HEAD(all_sockets);
static DEFINE_MUTEX(sockets_lock);

static int open_socket(struct net *net, int family, struct socket **socket)
{
	struct udp_tunnel_sock_cfg tunnel = { .encap_type = 1, .encap_rcv = srxe_receive };
	struct udp_port_cfg port = {
		.family = family,
		.local_udp_port = htons(SRXE_UDP_PORT),
		.ipv6_v6only = true,
	};
	int err = udp_sock_create(net, &port, socket);

	if (!err)
		setup_udp_tunnel_sock(net, srxe_tunnel_sock(*socket), &tunnel);
	return err;
}

static void close_sockets(struct srxe_sockets *sockets)
{
	if (sockets->ipv4)
		udp_tunnel_sock_release(srxe_tunnel_sock(sockets->ipv4));
	if (sockets->ipv6)
		udp_tunnel_sock_release(srxe_tunnel_sock(sockets->ipv6));
	sockets->ipv4 = NULL;
	sockets->ipv6 = NULL;
	sockets->net = NULL;
}

static struct srxe_sockets *find_sockets(const struct net *net)
{
	struct srxe_sockets *sockets;

	lockdep_assert_held(&sockets_lock);
	list_for_each_entry(sockets, &all_sockets, node)
		if (sockets->net == net)
			return sockets;
	return NULL;
}

static struct srxe_sockets *create_sockets(struct net *net)
{
	struct srxe_sockets *sockets = kzalloc(sizeof(*sockets), GFP_KERNEL);
	int err;

	if (!sockets)
		return ERR_PTR(-ENOMEM);
	err = open_socket(net, AF_INET, &sockets->ipv4) ?: open_socket(net, AF_INET6, &sockets->ipv6);
	if (err && err != -EAFNOSUPPORT) {
		close_sockets(sockets);
		kfree(sockets);
		return ERR_PTR(err);
	}
	sockets->net = net;
	list_add(&sockets->node, &all_sockets);
	return sockets;
}

struct srxe_sockets *srxe_sockets_get(struct net *net)
{
	struct srxe_sockets *sockets = ERR_PTR(-ENODEV);

	mutex_lock(&sockets_lock);
	if (check_net(net))
		sockets = find_sockets(net) ?: create_sockets(net);
	if (!IS_ERR(sockets))
		sockets->users++;
	mutex_unlock(&sockets_lock);
	return sockets;
}

void srxe_sockets_put(struct srxe_sockets *sockets)
{
	mutex_lock(&sockets_lock);
	if (!--sockets->users) {
		close_sockets(sockets);
		list_del(&sockets->node);
		kfree(sockets);
	}
	mutex_unlock(&sockets_lock);
}

bool srxe_sockets_have_ipv6(const struct srxe_sockets *sockets)
{
	return sockets->ipv6;
}

static void leave_namespace(struct net *net)
{
	struct srxe_sockets *sockets;

	srxe_gids_leave(net);
	mutex_lock(&sockets_lock);
	sockets = find_sockets(net);
	if (sockets)
		close_sockets(sockets);
	mutex_unlock(&sockets_lock);
}

static struct pernet_operations namespace_ops = { .pre_exit = leave_namespace };

int srxe_sockets_init(void)
{
	return register_pernet_device(&namespace_ops);
}

void srxe_sockets_exit(void)
{
	unregister_pernet_device(&namespace_ops);
}
