// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* srxe status */
#include "diagnose.h"
#include "mixup.h"
#include "recipes.h"
#include "report.h"

static const char *remark(const struct gid *gid)
{
	if (!gid->netdev)
		return text("  (%s, in another namespace)", gid->netdev_name);
	if (gid->netdev->index != gid->port->netdev->index)
		return text("  (on %s)", gid->netdev_name);
	if (gid->from_mac)
		return gid_works(gid) ? "  (from the MAC)" : "  (from the MAC, unusable)";
	return "";
}

static void show_gid(const struct gid *gid, json_object *entry)
{
	const char *type = gid->v1 ? "RoCEv1" : "RoCEv2";

	say("  GID %-3d %s  %-15s  %s%s\n", gid->index, type, address_kind(&gid->address),
	    address_text(&gid->address), remark(gid));
	put_number(entry, "index", gid->index);
	put_string(entry, "type", type);
	put_string(entry, "kind", address_kind(&gid->address));
	put_string(entry, "address", address_text(&gid->address));
	put_string(entry, "netdev", gid->netdev_name);
	put_bool(entry, "from_mac", gid->from_mac);
	put_bool(entry, "usable", gid_works(gid));
}

static void show_port(const struct port *port, json_object *entry)
{
	const char *state = port->active ? "active" : "down";
	json_object *gids;

	put_string(entry, "device", port->device);
	put_number(entry, "port", port->number);
	put_string(entry, "driver", port->driver);
	put_bool(entry, "roce", port->roce);
	put_string(entry, "state", state);
	put_string(entry, "netdev", port->netdev ? port->netdev->name : NULL);
	say("%s/%d: %s, driver %s", port->device, port->number, state, port->driver);
	if (port->netdev) {
		put_number(entry, "netdev_mtu", port->netdev->mtu);
		say(", on %s with MTU %u", port->netdev->name, port->netdev->mtu);
	} else {
		say(port->roce ? ", in another network namespace" : ", not RoCE");
	}
	if (port->mtu) {
		put_number(entry, "mtu", port->mtu);
		say(", RDMA MTU %u", port->mtu);
	}
	say("\n");
	gids = put_array(entry, "gids");
	for_each_gid(gid, port)
		show_gid(gid, append_object(gids));
	say("\n");
}

static enum exit_status run(int argc, char **argv)
{
	static const struct option options[] = { { "device", required_argument, NULL, 'd' }, {} };
	struct gid_wish wish = { .index = ANY_INDEX };
	const struct gid *gid;
	json_object *ports;

	while (next_option(argc, argv, options) == 'd')
		wish.device = optarg;
	if (optind < argc)
		usage_error("status takes no argument; name a device with -d");

	report_begin(false);
	ports = put_array(report_document(), "ports");
	for_each_port(port)
		if (!wish.device || port_is_wished(port, &wish))
			show_port(port, append_object(ports));
	diagnose_host(&wish);
	diagnose_memlock(false);
	for_each_port(port)
		if (port_is_wished(port, &wish))
			diagnose_mixups(port);
	gid = choose_gid(&wish);
	if (gid)
		diagnose_loopback(gid);
	if (!report_count(WARNING) && !report_count(PROBLEM))
		say("Nothing looks wrong. 'srxe check' tests it with a transfer.\n");
	if (gid && port_works(gid->port) && gid_works(gid))
		show_recipes(gid);
	return report_end();
}

const struct command status_command = {
	.name = "status",
	.summary = "Show the devices and their GIDs, and commands that work here",
	.help = "Usage: srxe status [--json] [-d DEVICE]\n"
		"Shows each RDMA device with its interface, MTUs and GIDs, what is wrong with the\n"
		"set-up, and command lines that work here. It sends nothing.\n\n"
		"  -d, --device DEVICE  only this device\n",
	.run = run,
};
