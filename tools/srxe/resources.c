// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <ctype.h>
#include <rdma/rdma_netlink.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "files.h"
#include "netlink.h"
#include "resources.h"

#define NLDEV(command) RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_##command)

/* In the order of the kernel's enum ib_qp_type and enum ib_qp_state. */
static const char *const qp_types[] = { "SMI", "GSI", "RC", "UC", "UD", [9] = "XRC", "XRC" };
static const char *const qp_states[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

struct device_search {
	const char *name;
	struct nl_msg *qp_request;
};

uint64_t number_in(json_object *object, const char *key)
{
	return json_object_get_uint64(json_object_object_get(object, key));
}

const char *string_in(json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key)) ?: "";
}

static const char *counter_folder(const char *device, int port)
{
	return text(RDMA_CLASS "/%s/ports/%d/hw_counters", device, port);
}

uint64_t read_counter(const char *device, int port, const char *name)
{
	return strtoull(first_line(counter_folder(device, port), name), NULL, 10);
}

json_object *read_counters(const char *device, int port)
{
	const char **names = names_in(counter_folder(device, port));
	json_object *counters = must(json_object_new_object());

	for (const char **name = names; *name; name++)
		if (strcmp(*name, "lifespan"))
			put_number(counters, *name, read_counter(device, port, *name));
	free(names);
	return counters;
}

/* They come as a name, perhaps a hint for printing, and a value. */
static void add_driver_attributes(json_object *qp, struct nlattr *nest)
{
	const char *name = NULL;
	struct nlattr *attr;
	int left;

	nla_for_each_nested(attr, nest, left) {
		int type = nla_type(attr);

		if (type == RDMA_NLDEV_ATTR_PAD || type == RDMA_NLDEV_ATTR_DRIVER_PRINT_TYPE)
			continue;
		if (!name) {
			name = type == RDMA_NLDEV_ATTR_DRIVER_STRING ? nla_get_string(attr) : NULL;
			continue;
		}
		if (json_object_object_get_ex(qp, name, NULL))
			name = text("driver_%s", name);
		if (type == RDMA_NLDEV_ATTR_DRIVER_STRING)
			put_string(qp, name, nla_get_string(attr));
		else if (type == RDMA_NLDEV_ATTR_DRIVER_U32)
			put_number(qp, name, nla_get_u32(attr));
		else if (type == RDMA_NLDEV_ATTR_DRIVER_U64)
			put_number(qp, name, nla_get_u64(attr));
		name = NULL;
	}
}

static const char *name_from(const char *const *names, size_t count, struct nlattr *attr)
{
	return (nla_get_u8(attr) < count ? names[nla_get_u8(attr)] : NULL) ?: "other";
}

/* Any user can give a process any bytes for a name, a terminal's escape sequences among them. */
static const char *program_name(uint32_t pid)
{
	char *name = text("%s", first_line(text("/proc/%u", pid), "comm"));

	for (char *at = name; *at; at++)
		if (!isprint((unsigned char)*at))
			*at = '?';
	return name;
}

static void add_qp(json_object *qp, struct nlattr *entry)
{
	struct nlattr *attr;
	int left;

	nla_for_each_nested(attr, entry, left) {
		switch (nla_type(attr)) {
		case RDMA_NLDEV_ATTR_PORT_INDEX:
			put_number(qp, "port", nla_get_u32(attr));
			break;
		case RDMA_NLDEV_ATTR_RES_LQPN:
			put_number(qp, "qpn", nla_get_u32(attr));
			break;
		case RDMA_NLDEV_ATTR_RES_RQPN:
			put_number(qp, "peer_qpn", nla_get_u32(attr));
			break;
		case RDMA_NLDEV_ATTR_RES_TYPE:
			put_string(qp, "type", name_from(qp_types, ARRAY_SIZE(qp_types), attr));
			break;
		case RDMA_NLDEV_ATTR_RES_STATE:
			put_string(qp, "state", name_from(qp_states, ARRAY_SIZE(qp_states), attr));
			break;
		case RDMA_NLDEV_ATTR_RES_PID:
			put_number(qp, "pid", nla_get_u32(attr));
			put_string(qp, "program", program_name(nla_get_u32(attr)));
			break;
		case RDMA_NLDEV_ATTR_RES_KERN_NAME:
			put_string(qp, "program", text("[%s]", nla_get_string(attr)));
			break;
		case RDMA_NLDEV_ATTR_DRIVER:
			add_driver_attributes(qp, attr);
			break;
		}
	}
}

static int on_qps(struct nl_msg *message, void *qps)
{
	struct nlattr *table = nlmsg_find_attr(nlmsg_hdr(message), 0, RDMA_NLDEV_ATTR_RES_QP);
	struct nlattr *entry;
	int left;

	if (table)
		nla_for_each_nested(entry, table, left)
			add_qp(append_object(qps), entry);
	return NL_OK;
}

static int on_device(struct nl_msg *message, void *argument)
{
	struct nlattr *name = nlmsg_find_attr(nlmsg_hdr(message), 0, RDMA_NLDEV_ATTR_DEV_NAME);
	struct nlattr *index = nlmsg_find_attr(nlmsg_hdr(message), 0, RDMA_NLDEV_ATTR_DEV_INDEX);
	struct device_search *search = argument;

	if (name && index && !nla_strcmp(name, search->name) && !search->qp_request) {
		search->qp_request = dump_request(NLDEV(RES_QP_GET));
		nla_put_u32(search->qp_request, RDMA_NLDEV_ATTR_DEV_INDEX, nla_get_u32(index));
	}
	return NL_OK;
}

/* A device that goes meanwhile has no QPs. */
json_object *read_qps(const char *device)
{
	json_object *qps = must(json_object_new_array());
	struct device_search search = { device };

	netlink_dump(NETLINK_RDMA, dump_request(NLDEV(GET)), on_device, &search);
	if (search.qp_request)
		netlink_dump(NETLINK_RDMA, search.qp_request, on_qps, qps);
	return qps;
}
