// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <string.h>

#include "fault_netlink.h"
#include "output.h"

struct exchange {
	void (*visit)(const struct srxe_fault_info *info, void *context);
	void *context;
	const char *refusal;
	bool over;
};

static struct nl_sock *channel;
static int family;

/* Leaves the family negative if the module is not loaded. */
static const char *open_channel(void)
{
	int on = 1, err;

	if (!channel) {
		channel = must(nl_socket_alloc());
		err = genl_connect(channel);
		if (err) {
			nl_socket_free(channel);
			channel = NULL;
			return text("netlink: %s", nl_geterror(err));
		}
		setsockopt(nl_socket_get_fd(channel), SOL_NETLINK, NETLINK_EXT_ACK, &on, sizeof(on));
		setsockopt(nl_socket_get_fd(channel), SOL_NETLINK, NETLINK_CAP_ACK, &on, sizeof(on));
	}
	family = genl_ctrl_resolve(channel, SRXE_FAULT_FAMILY);
	return family < 0 && family != -NLE_OBJ_NOTFOUND ? text("netlink: %s", nl_geterror(family)) : NULL;
}

static int on_answer(struct nl_msg *msg, void *argument)
{
	struct nlattr *attribute = nlmsg_find_attr(nlmsg_hdr(msg), GENL_HDRLEN, SRXE_FAULT_ATTR_INFO);
	struct exchange *exchange = argument;
	struct srxe_fault_info info = {};

	if (attribute) {
		nla_memcpy(&info, attribute, sizeof(info));
		exchange->visit(&info, exchange->context);
	}
	return NL_OK;
}

static int on_end(struct nl_msg *msg, void *argument)
{
	((struct exchange *)argument)->over = true;
	return NL_STOP;
}

static int on_refusal(struct sockaddr_nl *sender, struct nlmsgerr *error, void *argument)
{
	struct nlmsghdr *header = (struct nlmsghdr *)error - 1;
	struct nlattr *reason = nlmsg_find_attr(header, sizeof(*error), NLMSGERR_ATTR_MSG);
	struct exchange *exchange = argument;

	if (reason)
		exchange->refusal = text("%s", nla_get_string(reason));
	else if (error->error == -EPERM)
		exchange->refusal = "this needs CAP_NET_ADMIN, as root has";
	else
		exchange->refusal = strerror(-error->error);
	return NL_STOP;
}

static struct nl_msg *new_request(enum srxe_fault_command command, int flags, const char *device)
{
	struct nl_msg *msg = must(nlmsg_alloc());

	genlmsg_put(msg, NL_AUTO_PORT, NL_AUTO_SEQ, family, 0, flags, command, SRXE_FAULT_VERSION);
	/* A name that is cut to this length is still longer than any device's. */
	if (device)
		nla_put_string(msg, SRXE_FAULT_ATTR_DEVICE, text("%.*s", SRXE_FAULT_NAME_BYTES, device));
	return msg;
}

static const char *converse(struct nl_msg *request, struct exchange *exchange)
{
	struct nl_cb *callbacks = must(nl_cb_alloc(NL_CB_DEFAULT));
	int result = nl_send_auto(channel, request);

	nl_cb_set(callbacks, NL_CB_VALID, NL_CB_CUSTOM, on_answer, exchange);
	nl_cb_set(callbacks, NL_CB_ACK, NL_CB_CUSTOM, on_end, exchange);
	nl_cb_set(callbacks, NL_CB_FINISH, NL_CB_CUSTOM, on_end, exchange);
	nl_cb_err(callbacks, NL_CB_CUSTOM, on_refusal, exchange);
	while (result >= 0 && !exchange->over)
		result = nl_recvmsgs(channel, callbacks);
	nl_cb_put(callbacks);
	nlmsg_free(request);
	return exchange->refusal ?: result < 0 ? text("netlink: %s", nl_geterror(result)) : NULL;
}

static void copy_info(const struct srxe_fault_info *info, void *copy)
{
	*(struct srxe_fault_info *)copy = *info;
}

const char *driver_add_fault(const char *device, const struct srxe_fault_spec *spec,
			     struct srxe_fault_info *info)
{
	const char *failure = open_channel();
	struct nl_msg *request;

	if (failure || family < 0)
		return failure ?: "there is no srxe device: the module is not loaded";
	request = new_request(SRXE_FAULT_CMD_ADD, 0, device);
	nla_put(request, SRXE_FAULT_ATTR_SPEC, sizeof(*spec), spec);
	return converse(request, &(struct exchange){ .visit = copy_info, .context = info });
}

const char *driver_clear_faults(const char *device, __u32 id)
{
	const char *failure = open_channel();
	struct nl_msg *request;

	if (failure || family < 0)
		return failure ?: device || id ? "the srxe module is not loaded" : NULL;
	request = new_request(SRXE_FAULT_CMD_CLEAR, 0, device);
	if (id)
		nla_put_u32(request, SRXE_FAULT_ATTR_ID, id);
	return converse(request, &(struct exchange){});
}

const char *driver_list_faults(void (*visit)(const struct srxe_fault_info *info, void *context),
			       void *context)
{
	const char *failure = open_channel();

	if (failure || family < 0)
		return failure;
	return converse(new_request(SRXE_FAULT_CMD_LIST, NLM_F_DUMP, NULL),
			&(struct exchange){ .visit = visit, .context = context });
}
