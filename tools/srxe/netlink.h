/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One netlink dump. */
#ifndef SRXE_NETLINK_H
#define SRXE_NETLINK_H

#include <netlink/attr.h>
#include <netlink/msg.h>

struct nl_msg *dump_request(int type);
/* Frees @request. A dump that fails ends early, and returns a negative libnl error. */
int netlink_dump(int protocol, struct nl_msg *request, nl_recvmsg_msg_cb_t each, void *argument);

#endif
