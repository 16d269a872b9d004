// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "files.h"
#include "recipes.h"
#include "report.h"

#define PINGPONG_MTU	1024
#define DUMMY		"rdma0"
#define DUMMY_ADDRESS	"198.51.100.1/32"

const char *verbs_command(const struct verbs_end *end, unsigned int mtu, bool meet_over_ipv4)
{
	const char *options = text("-d %s", quoted(end->device));

	if (end->port != 1)
		options = text("%s -i %d", options, end->port);
	if (mtu < PINGPONG_MTU)
		options = text("%s -m %u", options, mtu);
	if (meet_over_ipv4)
		return text("ibv_rc_pingpong %s -g %d", options, end->gid_index);
	return text("ib_send_bw %s -x %d --ipv6-addr", options, end->gid_index);
}

static const char *command_for(const struct gid *gid, bool meet_over_ipv4)
{
	struct verbs_end end = { gid->port->device, gid->port->number, gid->index };

	return verbs_command(&end, gid->port->mtu, meet_over_ipv4);
}

static void show(const char *name, const char *server, const char *client)
{
	json_object *all = json_object_object_get(report_document(), "recipes") ?:
			   put_object(report_document(), "recipes");
	json_object *recipe = put_object(all, name);

	put_string(recipe, "server", server);
	put_string(recipe, "client", client);
	say("    %s & sleep 1; %s\n", server, client);
}

static void introduce(const char *words)
{
	say("\n");
	say_paragraph(NULL, words);
}

/* It is down in every new namespace. */
static void offer_loopback(void)
{
	const struct netdev *lo = netdev_named("lo");

	if (!lo || lo->flags & IFF_UP)
		return;
	introduce("Programs that meet over TCP on this host need lo, which is down. First run:");
	add_command(put_array(report_document(), "commands"), HERE, as_root("ip link set lo up"));
}

void show_pingpong(const struct gid *gid)
{
	const char *command = command_for(gid, true);
	const char *host = is_ipv4(&gid->address) ? address_text(&gid->address) : "127.0.0.1";

	offer_loopback();
	introduce("The ibv_* programs need a GID index (-g) even where ping works, or they fail with \"Failed to modify QP to RTR\". This works here:");
	show("pingpong", command, text("%s %s", command, host));
}

static void show_by_mac(const struct gid *gid)
{
	const char *address = scoped_text(&gid->address, gid->netdev->name);
	const char *command = command_for(gid, false);

	introduce("By the MAC-based GID, with no address configured (the kernel refuses 'ucmatose -P ib -f gid' on RoCE). ib_send_bw is in the package perftest, and has --ipv6-addr from Debian 13 on:");
	show("verbs_by_mac", command, text("%s %s", command, address));
	show("rdma_cm_by_mac", text("ucmatose -b %s", address), text("ucmatose -s %s", address));
}

static void show_rping(const struct gid *gid)
{
	const char *address = scoped_text(&gid->address, gid->netdev->name);

	introduce("rdma_cm on this host alone (the kernel refuses 127.0.0.1 on RoCE):");
	show("rping", text("rping -s -a %s -C 3", address), text("rping -c -a %s -C 3 -Vv", address));
}

void show_recipes(const struct gid *gid)
{
	if (!is_on_loopback(gid)) {
		for_each_gid(other, gid->port) {
			if (other->from_mac && other->assigned && !other->v1) {
				show_by_mac(other);
				break;
			}
		}
		show_rping(gid);
	}
	show_pingpong(gid);
}

void fix_by_adding_link(const char *netdev)
{
	int number = 0;

	while (exists(text(RDMA_CLASS "/srxe%d", number)))
		number++;
	fix_as_root(HERE, "rdma link add srxe%d type srxe netdev %s", number, quoted(netdev));
}

void fix_by_adding_dummy(void)
{
	if (!netdev_named(DUMMY)) {
		fix_as_root(HERE, "ip link add " DUMMY " type dummy");
		fix_as_root(HERE, "ip address add " DUMMY_ADDRESS " dev " DUMMY);
	}
	fix_as_root(HERE, "ip link set " DUMMY " up");
	fix_by_adding_link(DUMMY);
}
