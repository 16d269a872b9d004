// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "diagnose.h"
#include "fault.h"
#include "files.h"
#include "install.h"
#include "recipes.h"
#include "resources.h"

#define ROOMY_MEMLOCK (64 << 20)

bool some_port_works(const struct gid_wish *wish)
{
	for_each_port(port)
		if (port_is_wished(port, wish) && port_works(port))
			return true;
	return false;
}

/* The kernel honours CAP_IPC_LOCK only in the first user namespace, which maps every ID. */
static bool may_lock_any_amount(void)
{
	const char *line = matching_line("/proc/self/status", "CapEff:*");

	return line && strtoull(line + strlen("CapEff:"), NULL, 16) >> CAP_IPC_LOCK & 1 &&
	       strstr(first_line("/proc/self", "uid_map"), "4294967295");
}

bool diagnose_memlock(bool refused)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur >= ROOMY_MEMLOCK ||
	    may_lock_any_amount())
		return false;
	found(refused ? PROBLEM : WARNING, FINDING_MEMLOCK,
	      "The limit on locked memory (ulimit -l) is %llu KiB, %s.",
	      (unsigned long long)limit.rlim_cur >> 10,
	      refused ? "too low to register even this check's buffers" :
			"so a program that registers more fails with \"Cannot allocate memory\"");
	fix("Raise it for this shell. For good, put '* - memlock unlimited' in /etc/security/limits.conf and log in again.");
	if (limit.rlim_max == RLIM_INFINITY)
		fix_command(HERE, "ulimit -l unlimited");
	else
		fix_as_root(HERE, "prlimit --pid $$ --memlock=unlimited");
	return true;
}

static void explain_inactive_port(const struct port *port, enum severity severity)
{
	const char *name = port->netdev->name;

	if (port->netdev->flags & IFF_UP) {
		found(severity, FINDING_LINK_DOWN, "%s is down, because %s has no carrier.",
		      port->device, name);
		fix("Check the cable and the switch port, or bring up the other end of a veth pair.");
		return;
	}
	found(severity, FINDING_LINK_DOWN, "%s is down, because %s is switched off.", port->device,
	      name);
	fix("Bring it up.");
	fix_as_root(HERE, "ip link set %s up", quoted(name));
}

static bool share_a_netdev(const struct port *a, const struct port *b)
{
	for_each_gid(gid, a)
		if (gid->netdev && b->netdev && gid->netdev->index == b->netdev->index)
			return true;
	return false;
}

static void diagnose_rival_hardware(const struct port *port)
{
	for_each_port(card) {
		if (!card->bus_address || !share_a_netdev(card, port))
			continue;
		found(PROBLEM, FINDING_HARDWARE,
		      "%s is a RoCE card on %s too, and takes the packets that are meant for %s.",
		      card->device, port->netdev->name, port->device);
		if (strncmp(card->driver, "mlx5", 4)) {
			fix("Turn RoCE off in the card's driver, or use the card and remove srxe:");
			fix_as_root(HERE, "rdma link delete %s", quoted(port->device));
			continue;
		}
		fix("Use %s instead, or turn its RoCE off. The reload interrupts the network, and srxe must be added again after it.",
		    card->device);
		fix_as_root(HERE, "devlink dev param set pci/%s name enable_roce value false cmode driverinit",
			    quoted(card->bus_address));
		fix_as_root(HERE, "devlink dev reload pci/%s", quoted(card->bus_address));
	}
}

static void explain_unassigned_gid(const struct gid *gid, enum severity severity)
{
	const char *name = gid->netdev->name, *address = address_text(&gid->address);
	const char *switch_name = text("net/ipv6/conf/%s/disable_ipv6", name);

	found(severity, FINDING_NO_MAC_GID,
	      "Programs that use GID index %d of %s hang or fail: %s lacks %s, the link-local address that its MAC gives.",
	      gid->index, gid->port->device, name, address);
	if (!exists("/proc/sys/net/ipv6")) {
		fix("Use another index, because this kernel runs without IPv6.");
		return;
	}
	fix("Use another index, or add the address.");
	if (atoi(first_line("/proc/sys", switch_name)))
		fix_as_root(HERE, "sysctl -w %s=0", quoted(switch_name));
	fix_as_root(HERE, "ip address replace %s/64 dev %s nodad", address, quoted(name));
}

/* A fault may be what has taken the port down, so it is named first. */
static bool diagnose_faults(const struct port *port)
{
	json_object *faults = list_faults();
	const char *list = NULL;

	for (size_t i = 0; i < json_object_array_length(faults); i++) {
		json_object *fault = json_object_array_get_idx(faults, i);
		const char *device = string_in(fault, "device");
		const char *words = string_in(fault, "description");

		if (!*device || !strcmp(device, port->device))
			list = list ? text("%s; %s", list, words) : text("%s", words);
	}
	json_object_put(faults);
	if (!list)
		return false;
	found(PROBLEM, FINDING_FAULT_SET, "%s fails on purpose, because faults are set: %s.",
	      port->device, list);
	fix("Clear them.");
	fix_as_root(HERE, "srxe fault clear");
	return true;
}

static void diagnose_port(const struct port *port, enum severity severity, const struct gid *used)
{
	if (is_srxe(port)) {
		diagnose_rival_hardware(port);
		if (diagnose_faults(port))
			return;
	}
	if (!port->verbs)
		explain_unlisted_device(port, severity);
	if (port->open_error == ELIBBAD) {
		explain_stale_provider(port, severity);
	} else if (port->open_error) {
		found(severity, FINDING_CANNOT_OPEN, "%s cannot be opened: %s.", port->device,
		      strerror(port->open_error));
		fix_device_file(text("/dev/infiniband/%s", port->verbs->dev_name));
	}
	if (!port->active) {
		explain_inactive_port(port, severity);
		return;
	}
	for_each_gid(gid, port)
		if (gid->netdev && !gid_works(gid) && (gid == used || !is_on_loopback(gid)))
			explain_unassigned_gid(gid, gid == used ? PROBLEM : WARNING);
}

void diagnose_gid(const struct gid *gid)
{
	diagnose_port(gid->port, PROBLEM, gid);
}

static void explain_unknown_device(const char *device)
{
	const char *names = NULL;

	for_each_port(port)
		if (port->netdev)
			names = names ? text("%s, %s", names, port->device) : port->device;
	found(PROBLEM, FINDING_NO_DEVICE, "This network namespace has no RoCE device named %s.",
	      device);
	fix("Choose one of: %s.", names);
}

void diagnose_host(const struct gid_wish *wish)
{
	const struct gid *used = choose_gid(wish);
	bool works = some_port_works(wish), has_roce = false, has_srxe = false, has_wished = false;

	for_each_port(port) {
		has_roce |= !!port->netdev;
		has_srxe |= port->netdev && is_srxe(port);
		if (!port_is_wished(port, wish))
			continue;
		has_wished = true;
		/* A card's second port is often unused. */
		diagnose_port(port, works && !is_srxe(port) ? WARNING : PROBLEM, used);
	}
	if (has_roce && !has_wished)
		explain_unknown_device(wish->device);
	if (!has_roce || (!has_srxe && !wish->device))
		explain_missing_device(has_roce ? WARNING : PROBLEM);
}

void explain_missing_gid(const struct gid_wish *wish)
{
	found(PROBLEM, FINDING_NO_SUCH_GID, "There is no GID with index %d here.", wish->index);
	fix("Leave -g out, or take an index that 'srxe status' shows.");
}

bool diagnose_loopback(const struct gid *gid)
{
	if (!is_on_loopback(gid))
		return false;
	found(WARNING, FINDING_LOOPBACK,
	      "Only plain verbs work on %s: the kernel's rdma_cm refuses lo and 127.0.0.1 on every RoCE device, so rping fails there.",
	      gid->port->device);
	fix("For rdma_cm without a network, add a device on a dummy interface.");
	fix_by_adding_dummy();
	return true;
}
