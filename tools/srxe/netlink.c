// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <netlink/netlink.h>
#include <netlink/socket.h>

#include "netlink.h"
#include "output.h"

struct nl_msg *dump_request(int type)
{
	return must(nlmsg_alloc_simple(type, NLM_F_DUMP));
}

int netlink_dump(int protocol, struct nl_msg *request, nl_recvmsg_msg_cb_t each, void *argument)
{
	struct nl_sock *socket = must(nl_socket_alloc());
	int err;

	nl_socket_disable_auto_ack(socket);
	nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, each, argument);
	err = nl_connect(socket, protocol) ?: nl_send_auto(socket, request);
	if (err >= 0)
		err = nl_recvmsgs_default(socket);
	nl_socket_free(socket);
	nlmsg_free(request);
	return err;
}
