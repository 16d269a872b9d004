// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <dlfcn.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "files.h"
#include "install.h"
#include "recipes.h"

#define VERBS_CLASS	"/sys/class/infiniband_verbs"
#define PROVIDER_ENTRY	"/etc/libibverbs.d/srxe.driver"

static const char *kernel_release(void)
{
	struct utsname names;

	uname(&names);
	return text("%s", names.release);
}

static const char *module_list(void)
{
	return text("/lib/modules/%s/modules.dep", kernel_release());
}

/* The file that modprobe would load, relative to this kernel's modules, or NULL. */
static const char *module_file(const char *name)
{
	const char *line = matching_line(module_list(), text("*/%s.ko*:*", name));

	return line ? text("%.*s", (int)strcspn(line, ":"), line) : NULL;
}

static void fix_by_adding_device(void)
{
	const struct netdev *netdev = likeliest_netdev();

	if (netdev)
		fix_by_adding_link(netdev->name);
	else
		fix_by_adding_dummy();
}

static bool explain_foreign_core(enum severity severity)
{
	const char *file = module_file("ib_core");

	if (!exists("/sys/module/mlx_compat") && (!file || !strncmp(file, "kernel/", 7)))
		return false;
	found(severity, FINDING_FOREIGN_CORE,
	      "A vendor's OFED has replaced the kernel's ib_core (%s). srxe is built for the kernel's own, and cannot load beside it.",
	      file ?: "mlx_compat is loaded");
	fix("If you want srxe on this host, remove the OFED and reboot. NVIDIA's comes with this script; the kernel's own drivers then run the card.");
	fix_as_root(HERE, "ofed_uninstall.sh");
	return true;
}

/* make leaves the packages' files alone. Only they have this one, even in a slimmed image. */
static void fix_by_building(const char *target)
{
	if (!exists("/usr/share/doc/srxe/copyright"))
		return fix_as_root(HERE, "make %s", target);
	fix_command(HERE, "make deb");
	fix_as_root(HERE, "apt install --reinstall ./build/deb/*.deb");
}

static bool explain_missing_module(enum severity severity)
{
	bool has_dkms = first_match("/var/lib/dkms/srxe/*/source");
	const char *release = kernel_release();

	if (module_file("srxe"))
		return false;
	if (!exists(module_list())) {
		found(severity, FINDING_NO_MODULE,
		      "The srxe module is not loaded, and the modules of kernel %s are not here.",
		      release);
		fix("In a container, add the srxe device on its host. After a kernel upgrade, reboot.");
		return true;
	}
	found(severity, FINDING_NO_MODULE, "There is no srxe module for the running kernel, %s.",
	      release);
	if (exists("/sys/kernel/realtime")) {
		fix("srxe does not support real-time kernels. Boot another.");
		return true;
	}
	fix(has_dkms ? "Have DKMS build it." : "Build it, in srxe's source folder.");
	if (!exists(text("/lib/modules/%s/build/Makefile", release)))
		fix_as_root(HERE, "apt install linux-headers-%s", quoted(release));
	if (has_dkms)
		fix_as_root(HERE, "dkms autoinstall");
	else
		fix_by_building("install-module");
	fix_by_adding_device();
	return true;
}

static bool port_is_taken(void)
{
	const char *pattern = text("*: *:%04X *:0000 07 *", ROCE_PORT);

	return matching_line("/proc/net/udp", pattern) || matching_line("/proc/net/udp6", pattern);
}

static bool explain_taken_port(enum severity severity)
{
	const struct netdev *netdev = NULL;

	if (!port_is_taken())
		return false;
	if (!exists("/sys/module/rdma_rxe")) {
		found(severity, FINDING_PORT_TAKEN,
		      "srxe cannot be added, because something else holds UDP port %d.", ROCE_PORT);
		fix("Stop what this shows, and check again.");
		fix_as_root(HERE, "ss -ulpn sport %d", ROCE_PORT);
		return true;
	}
	found(severity, FINDING_PORT_TAKEN, "srxe cannot be added, because rxe holds UDP port %d.",
	      ROCE_PORT);
	fix("To use srxe instead, stop the programs that use rxe, then:");
	for_each_port(port) {
		if (strcmp(port->driver, "rxe"))
			continue;
		fix_as_root(HERE, "rdma link delete %s", quoted(port->device));
		netdev = netdev ?: port->netdev;
	}
	fix_as_root(HERE, "rmmod rdma_rxe");
	if (netdev)
		fix_by_adding_link(netdev->name);
	else
		fix_by_adding_device();
	return true;
}

void explain_missing_device(enum severity severity)
{
	/* A host whose card works, and that has never had srxe, lacks nothing. */
	if (severity == WARNING && !module_file("srxe") && !exists(PROVIDER_ENTRY))
		return;
	if (!exists("/sys/module/srxe") &&
	    (explain_foreign_core(severity) || explain_missing_module(severity)))
		return;
	if (explain_taken_port(severity) || severity == WARNING)
		return;
	found(severity, FINDING_NO_DEVICE, "There is no RoCE device%s.",
	      all_ports() ? " on an interface of this network namespace" : "");
	fix(likeliest_netdev() ? "Add one." :
	    "No network is up, so add one on a dummy interface: rdma_cm refuses lo and 127.0.0.1.");
	if (!exists("/sys/module/srxe"))
		fix("If that fails, 'modprobe srxe' says why. Under Secure Boot the module must be signed.");
	fix_by_adding_device();
}

void fix_device_file(const char *path)
{
	if (exists(path) && access(path, R_OK | W_OK)) {
		fix("Let every user use it, as the udev rules of the package rdma-core do.");
		fix_as_root(HERE, "chmod a+rw %s", path);
	} else {
		fix("A container needs the host's devices, as with --device /dev/infiniband.");
	}
}

static const char *device_file(const struct port *port)
{
	const char **names = names_in(VERBS_CLASS), *match = NULL;

	for (const char **name = names; *name; name++)
		if (!strcmp(first_line(text(VERBS_CLASS "/%s", *name), "ibdev"), port->device))
			match = text("/dev/infiniband/%s", *name);
	free(names);
	return match;
}

static bool explain_missing_file(const struct port *port, enum severity severity)
{
	const char *path = device_file(port);

	if (!exists(VERBS_CLASS)) {
		found(severity, FINDING_NO_UVERBS, "Programs cannot use %s: ib_uverbs is not loaded.",
		      port->device);
		fix("Load it.");
		fix_as_root(HERE, "modprobe ib_uverbs");
		return true;
	}
	if (!path || exists(path))
		return false;
	found(severity, FINDING_NO_UVERBS, "Programs cannot use %s: %s is missing.", port->device,
	      path);
	fix_device_file(path);
	return true;
}

/* The providers' folder is beside libibverbs. */
static const char *installed_provider(void)
{
	Dl_info library;

	if (!dladdr(dlsym(RTLD_NEXT, "ibv_get_device_list"), &library))
		return NULL;
	return first_match(text("%s/libibverbs/libsrxe-rdmav*.so",
				dirname(text("%s", library.dli_fname))));
}

static void fix_provider(void)
{
	fix("Build it for the installed libibverbs, in srxe's source folder.");
	fix_by_building("install-provider");
}

void explain_stale_provider(const struct port *port, enum severity severity)
{
	found(severity, FINDING_OLD_PROVIDER,
	      "Programs cannot use %s: srxe's provider was built for another libibverbs, or for another version of the module.",
	      port->device);
	fix("If srxe has just been upgraded, reboot, or run 'rmmod srxe' and add the link again. If not:");
	fix_provider();
}

void explain_unlisted_device(const struct port *port, enum severity severity)
{
	const char *provider = installed_provider();

	if (explain_missing_file(port, severity))
		return;
	if (!is_srxe(port)) {
		found(severity, FINDING_NO_PROVIDER,
		      "Programs cannot see %s: libibverbs has no provider for it.", port->device);
		fix("Install the stock providers.");
		fix_as_root(HERE, "apt install ibverbs-providers");
		return;
	}
	if (provider && exists(PROVIDER_ENTRY))
		return explain_stale_provider(port, severity);
	found(severity, FINDING_NO_PROVIDER,
	      "Programs cannot see %s: srxe's provider for libibverbs is missing (%s).", port->device,
	      provider ? PROVIDER_ENTRY : "libsrxe-rdmav*.so");
	fix_provider();
}
