// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The requests of uapi/rdma/srxe-fault.h. */
#include <linux/module.h>
#include <net/genetlink.h>

#include "fault/fault.h"

static struct genl_family family;

static int refuse(struct genl_info *request, int err, const char *why)
{
	request->extack->_msg = why;
	return err;
}

/* Returns a reference. */
static struct srxe_device *get_device_for(struct genl_info *request)
{
	const struct nlattr *name = request->attrs[SRXE_FAULT_ATTR_DEVICE];
	struct srxe_device *dev = srxe_device_get(genl_info_net(request), name ? nla_data(name) : NULL);

	if (IS_ERR(dev))
		refuse(request, PTR_ERR(dev),
		       PTR_ERR(dev) == -ENOTUNIQ ? "there are several srxe devices: name one" :
		       name ? "there is no srxe device of that name" : "there is no srxe device");
	return dev;
}

static int put_info(struct sk_buff *msg, u32 portid, u32 sequence, int flags, u8 command,
		    const struct srxe_fault_info *info)
{
	void *header = genlmsg_put(msg, portid, sequence, &family, flags, command);

	if (!header || nla_put(msg, SRXE_FAULT_ATTR_INFO, sizeof(*info), info)) {
		genlmsg_cancel(msg, header);
		return -EMSGSIZE;
	}
	genlmsg_end(msg, header);
	return 0;
}

static int add_and_answer(struct genl_info *request, struct srxe_device *dev,
			  const struct srxe_fault_spec *spec)
{
	struct srxe_client client = { genl_info_net(request), request->snd_portid };
	struct srxe_fault_info info;
	struct sk_buff *answer = genlmsg_new(nla_total_size(sizeof(info)), GFP_KERNEL);
	const char *why = NULL;
	int err;

	if (!answer)
		return -ENOMEM;
	err = srxe_fault_add(dev, spec, client, &info, &why) ?:
	      put_info(answer, client.portid, request->snd_seq, 0, SRXE_FAULT_CMD_ADD, &info);
	if (!err)
		return genlmsg_reply(answer, request);
	nlmsg_free(answer);
	return refuse(request, err, why);
}

static int on_add(struct sk_buff *skb, struct genl_info *request)
{
	struct srxe_fault_spec spec;
	struct srxe_device *dev;
	const char *why;
	int err;

	if (!request->attrs[SRXE_FAULT_ATTR_SPEC])
		return refuse(request, -EINVAL, "the request describes no fault");
	nla_memcpy(&spec, request->attrs[SRXE_FAULT_ATTR_SPEC], sizeof(spec));
	why = srxe_fault_check(&spec);
	if (why)
		return refuse(request, -EINVAL, why);
	dev = get_device_for(request);
	if (IS_ERR(dev))
		return PTR_ERR(dev);
	err = add_and_answer(request, dev, &spec);
	ib_device_put(&dev->ib);
	return err;
}

static int on_clear(struct sk_buff *skb, struct genl_info *request)
{
	const struct nlattr *id = request->attrs[SRXE_FAULT_ATTR_ID];
	struct srxe_device *dev = NULL;
	u32 cleared;

	if (request->attrs[SRXE_FAULT_ATTR_DEVICE])
		dev = get_device_for(request);
	if (IS_ERR(dev))
		return PTR_ERR(dev);
	cleared = srxe_faults_clear(genl_info_net(request), dev, id ? nla_get_u32(id) : 0);
	if (dev)
		ib_device_put(&dev->ib);
	return id && !cleared ? refuse(request, -ENOENT, "there is no such fault") : 0;
}

static int on_list(struct sk_buff *msg, struct netlink_callback *dump)
{
	struct srxe_fault_info info;

	while (srxe_fault_next(sock_net(dump->skb->sk), dump->args[0], &info) &&
	       !put_info(msg, NETLINK_CB(dump->skb).portid, dump->nlh->nlmsg_seq, NLM_F_MULTI,
			 SRXE_FAULT_CMD_LIST, &info))
		dump->args[0] = info.id;
	return msg->len;
}

static const struct nla_policy policy[SRXE_FAULT_ATTR_COUNT] = {
	[SRXE_FAULT_ATTR_DEVICE] = { .type = NLA_NUL_STRING },
	[SRXE_FAULT_ATTR_ID] = NLA_POLICY_MIN(NLA_U32, 1),
	[SRXE_FAULT_ATTR_SPEC] = NLA_POLICY_EXACT_LEN(sizeof(struct srxe_fault_spec)),
};

/* A device serves many namespaces, so the capability must be the host's, as for `rdma link`. */
static const struct genl_small_ops commands[] = {
	{ .cmd = SRXE_FAULT_CMD_ADD, .doit = on_add, .flags = GENL_ADMIN_PERM },
	{ .cmd = SRXE_FAULT_CMD_CLEAR, .doit = on_clear, .flags = GENL_ADMIN_PERM },
	{ .cmd = SRXE_FAULT_CMD_LIST, .dumpit = on_list },
};

static struct genl_family family = {
	.name = SRXE_FAULT_FAMILY,
	.version = SRXE_FAULT_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.maxattr = SRXE_FAULT_ATTR_COUNT - 1,
	.policy = policy,
	.small_ops = commands,
	.n_small_ops = ARRAY_SIZE(commands),
};

static int on_socket_event(struct notifier_block *notifier, unsigned long event, void *data)
{
	const struct netlink_notify *socket = data;

	if (event == NETLINK_URELEASE && socket->protocol == NETLINK_GENERIC &&
	    static_key_enabled(&srxe_faults_set))
		srxe_faults_disown((struct srxe_client){ socket->net, socket->portid });
	return NOTIFY_DONE;
}

static struct notifier_block socket_notifier = { .notifier_call = on_socket_event };

int srxe_faults_init(void)
{
	int err = netlink_register_notifier(&socket_notifier);

	if (err)
		return err;
	err = genl_register_family(&family);
	if (err)
		netlink_unregister_notifier(&socket_notifier);
	return err;
}

void srxe_faults_exit(void)
{
	genl_unregister_family(&family);
	netlink_unregister_notifier(&socket_notifier);
}
