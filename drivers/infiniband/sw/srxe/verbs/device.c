// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ib_device: its life, its attributes, its counters, and the objects that hold no state. */
#include <linux/etherdevice.h>
#include <linux/ethtool.h>
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_mad.h>

#include "fault/hooks.h"
#include "net/net.h"
#include "verbs/context.h"
#include "transport/transport.h"

#define GID_TABLE_LENGTH	256
/* Programs take 0 for a fault. No vendor can be given a locally administered OUI. */
#define LOCAL_OUI		0x027378

static const u32 quotas[SRXE_OBJECT_KINDS] = {
	[SRXE_OBJECT_PD] = 1 << 17,
	[SRXE_OBJECT_QP] = 1 << 16,
	[SRXE_OBJECT_CQ] = 1 << 17,
	[SRXE_OBJECT_SRQ] = 1 << 16,
	[SRXE_OBJECT_MR] = 1 << 20,
	[SRXE_OBJECT_MW] = 1 << 18,
	[SRXE_OBJECT_AH] = 1 << 18,
	[SRXE_OBJECT_ATTACHMENT] = 1 << 12,
};

/* What the core takes for the GSI QP comes on top, so that programs can have the maximum. */
static const u8 reserved[SRXE_OBJECT_KINDS] = {
	[SRXE_OBJECT_PD] = 1, [SRXE_OBJECT_QP] = 1, [SRXE_OBJECT_CQ] = 1, [SRXE_OBJECT_MR] = 1,
};

static LIST_HEAD(devices);
static DEFINE_MUTEX(devices_lock);

struct srxe_pd {
	struct ib_pd ib;
};

struct srxe_xrcd {
	struct ib_xrcd ib;
};

int srxe_quota_take(struct srxe_device *dev, enum srxe_object kind)
{
	return atomic_add_unless(&dev->objects[kind], 1, quotas[kind] + reserved[kind]) ? 0 : -ENOMEM;
}

void srxe_quota_return(struct srxe_device *dev, enum srxe_object kind)
{
	atomic_dec(&dev->objects[kind]);
}

int srxe_read_request(struct ib_udata *udata, void *request, size_t size)
{
	return udata->inlen < size ? -EINVAL : ib_copy_from_udata(request, udata, size);
}

int srxe_respond(struct ib_udata *udata, void *response, size_t size)
{
	return udata->outlen < size ? -EINVAL : ib_copy_to_udata(udata, response, size);
}

static void describe_paging(struct ib_device_attr *attr)
{
	u32 messages = IB_ODP_SUPPORT_SEND | IB_ODP_SUPPORT_RECV | IB_ODP_SUPPORT_SRQ_RECV;
	u32 all = messages | IB_ODP_SUPPORT_WRITE | IB_ODP_SUPPORT_READ | IB_ODP_SUPPORT_ATOMIC |
		  SRXE_ODP_FLUSH_CAPS;

	attr->kernel_cap_flags |= IBK_ON_DEMAND_PAGING;
	attr->odp_caps.general_caps = IB_ODP_SUPPORT | IB_ODP_SUPPORT_IMPLICIT;
	attr->odp_caps.per_transport_caps.rc_odp_caps = all;
	attr->odp_caps.per_transport_caps.xrc_odp_caps = all;
	attr->odp_caps.per_transport_caps.uc_odp_caps = messages | IB_ODP_SUPPORT_WRITE;
	attr->odp_caps.per_transport_caps.ud_odp_caps = messages;
}

static int srxe_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			     struct ib_udata *udata)
{
	*attr = (struct ib_device_attr){
		.vendor_id = LOCAL_OUI,
		.sys_image_guid = ibdev->node_guid,
		/* A region's page table must fit one kvmalloc(). */
		.max_mr_size = (u64)(INT_MAX / sizeof(void *) - 1) << PAGE_SHIFT,
		.page_size_cap = SRXE_PAGE_SIZES,
		.device_cap_flags = IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID |
				    IB_DEVICE_CURR_QP_STATE_MOD | IB_DEVICE_BAD_PKEY_CNTR |
				    IB_DEVICE_BAD_QKEY_CNTR | IB_DEVICE_RC_RNR_NAK_GEN |
				    IB_DEVICE_SRQ_RESIZE | IB_DEVICE_MEM_WINDOW |
				    IB_DEVICE_MEM_WINDOW_TYPE_2B | IB_DEVICE_XRC |
				    IB_DEVICE_MEM_MGT_EXTENSIONS | SRXE_FLUSH_CAPS,
		.kernel_cap_flags = IBK_ALLOW_USER_UNREG,
		.max_pd = quotas[SRXE_OBJECT_PD],
		.max_qp = quotas[SRXE_OBJECT_QP],
		.max_cq = quotas[SRXE_OBJECT_CQ],
		.max_srq = quotas[SRXE_OBJECT_SRQ],
		.max_mr = quotas[SRXE_OBJECT_MR],
		.max_mw = quotas[SRXE_OBJECT_MW],
		.max_ah = quotas[SRXE_OBJECT_AH],
		.max_mcast_grp = quotas[SRXE_OBJECT_ATTACHMENT],
		.max_mcast_qp_attach = SRXE_MAX_GROUP_QPS,
		.max_total_mcast_qp_attach = quotas[SRXE_OBJECT_ATTACHMENT],
		.max_qp_wr = SRXE_MAX_WR,
		.max_srq_wr = SRXE_MAX_WR,
		.max_cqe = SRXE_MAX_CQE,
		.max_send_sge = SRXE_MAX_SGE,
		.max_recv_sge = SRXE_MAX_SGE,
		.max_sge_rd = SRXE_MAX_SGE,
		.max_srq_sge = SRXE_MAX_SGE,
		.max_qp_rd_atom = SRXE_MAX_RD_ATOMIC,
		.max_qp_init_rd_atom = SRXE_MAX_RD_ATOMIC,
		.max_res_rd_atom = SRXE_MAX_RD_ATOMIC * quotas[SRXE_OBJECT_QP],
		.atomic_cap = IB_ATOMIC_HCA,
		.max_fast_reg_page_list_len = SRXE_MAX_FAST_REG_PAGES,
		.max_pkeys = 1,
		.local_ca_ack_delay = 15,
		.timestamp_mask = U64_MAX,
		.hca_core_clock = NSEC_PER_SEC / 1000,	/* in kHz */
		.cq_caps = { U16_MAX, U16_MAX },
	};
	if (IS_ENABLED(CONFIG_INFINIBAND_ON_DEMAND_PAGING))
		describe_paging(attr);
	return 0;
}

enum ib_mtu srxe_active_mtu(const struct srxe_device *dev)
{
	return iboe_get_mtu(READ_ONCE(dev->netdev->mtu)) ?: IB_MTU_256;
}

static u64 read_counter(const struct srxe_device *dev, enum srxe_counter counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(dev->counters, cpu)->value[counter]);
	return sum;
}

/* The core logs a line each time it asks a device that has none, and any user can make it ask. */
static bool has_speed(struct net_device *netdev)
{
	struct ethtool_link_ksettings settings;
	int err = -ENODEV;

	if (!netdev->ethtool_ops->get_link_ksettings)
		return false;
	rtnl_lock();
	if (netdev->reg_state == NETREG_REGISTERED)
		err = __ethtool_get_link_ksettings(netdev, &settings);
	rtnl_unlock();
	return !err && settings.base.speed != (u32)SPEED_UNKNOWN;
}

static int srxe_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct srxe_device *dev = to_srxe_device(ibdev);
	struct net_device *netdev = dev->netdev;
	bool active = srxe_port_is_active(dev);

	*attr = (struct ib_port_attr){
		.state = active ? IB_PORT_ACTIVE : IB_PORT_DOWN,
		.phys_state = active ? IB_PORT_PHYS_STATE_LINK_UP :
			      netif_running(netdev) ? IB_PORT_PHYS_STATE_POLLING :
						      IB_PORT_PHYS_STATE_DISABLED,
		.max_mtu = IB_MTU_4096,
		.active_mtu = srxe_active_mtu(dev),
		.phys_mtu = READ_ONCE(netdev->mtu),
		.gid_tbl_len = GID_TABLE_LENGTH,
		.ip_gids = true,
		.port_cap_flags = IB_PORT_CM_SUP,
		.max_msg_sz = SRXE_MAX_MESSAGE,
		.bad_pkey_cntr = read_counter(dev, SRXE_COUNT_DROP_PKEY),
		.qkey_viol_cntr = read_counter(dev, SRXE_COUNT_DROP_QKEY),
		.pkey_tbl_len = 1,
		.max_vl_num = 1,
		.active_speed = IB_SPEED_SDR,
		.active_width = IB_WIDTH_1X,
	};
	if (has_speed(netdev))
		ib_get_eth_speed(ibdev, port, &attr->active_speed, &attr->active_width);
	return 0;
}

static int srxe_get_port_immutable(struct ib_device *ibdev, u32 port,
				   struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	immutable->pkey_tbl_len = 1;
	immutable->gid_tbl_len = GID_TABLE_LENGTH;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static enum rdma_link_layer srxe_get_link_layer(struct ib_device *ibdev, u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

static int srxe_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	*pkey = SRXE_DEFAULT_PKEY;
	return index ? -EINVAL : 0;
}

#define COUNTER_NAME(id, text) { .name = text },

static struct rdma_hw_stats *srxe_alloc_stats(struct ib_device *ibdev, u32 port)
{
	static const struct rdma_stat_desc names[] = {
		SRXE_COUNTERS(COUNTER_NAME)
		{ .name = "rx_icrc_encapsulated" },	/* mlx5's name for drop_icrc */
	};

	/* A lifespan of 0 makes every read fresh. */
	return rdma_alloc_hw_stats_struct(names, ARRAY_SIZE(names), 0);
}

static int srxe_get_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port,
			  int index)
{
	int counter;

	for (counter = 0; counter < SRXE_COUNTER_COUNT; counter++)
		stats->value[counter] = read_counter(to_srxe_device(ibdev), counter);
	stats->value[SRXE_COUNTER_COUNT] = stats->value[SRXE_COUNT_DROP_ICRC];
	return stats->num_counters;
}

static int srxe_alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return srxe_quota_take(to_srxe_device(pd->device), SRXE_OBJECT_PD);
}

static int srxe_dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	srxe_quota_return(to_srxe_device(pd->device), SRXE_OBJECT_PD);
	return 0;
}

/* An XRC domain is only an identity that SRQs and QPs share. */
static int srxe_accept_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	return 0;
}

static void srxe_dealloc_driver(struct ib_device *ibdev)
{
	struct srxe_device *dev = to_srxe_device(ibdev);

	WARN(memchr_inv(dev->objects, 0, sizeof(dev->objects)), "srxe: a quota was not returned\n");
	mutex_lock(&devices_lock);
	list_del(&dev->node);
	mutex_unlock(&devices_lock);
	srxe_faults_leave(dev);
	srxe_sockets_put(dev->sockets);
	/* A packet may still be counting against a GID or QP that has just gone. */
	synchronize_net();
	xa_destroy(&dev->ahs);
	xa_destroy(&dev->xrc_srqs);
	free_percpu(dev->counters);
	dev_put(dev->netdev);
}

static const struct ib_device_ops device_ops = {
	.owner = THIS_MODULE,
	.driver_id = (enum rdma_driver_id)SRXE_DRIVER_ID,
	.uverbs_abi_ver = SRXE_ABI_VERSION,
	.query_device = srxe_query_device,
	.query_port = srxe_query_port,
	.get_port_immutable = srxe_get_port_immutable,
	.get_link_layer = srxe_get_link_layer,
	.query_pkey = srxe_query_pkey,
	.alloc_hw_port_stats = srxe_alloc_stats,
	.get_hw_stats = srxe_get_stats,
	.alloc_pd = srxe_alloc_pd,
	.dealloc_pd = srxe_dealloc_pd,
	.alloc_xrcd = srxe_accept_xrcd,
	.dealloc_xrcd = srxe_accept_xrcd,
	.dealloc_driver = srxe_dealloc_driver,
	SRXE_COMPAT_OPS
	INIT_RDMA_OBJ_SIZE(ib_pd, srxe_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_xrcd, srxe_xrcd, ib),
};

static const struct ib_device_ops *const all_ops[] = {
	&device_ops, &srxe_ah_ops, &srxe_cq_ops, &srxe_gid_ops, &srxe_mr_ops, &srxe_multicast_ops,
	&srxe_mw_ops, &srxe_odp_ops, &srxe_post_ops, &srxe_qp_attr_ops, &srxe_qp_ops,
	&srxe_context_ops, &srxe_restrack_ops, &srxe_ring_ops, &srxe_srq_ops,
};

/* The CM tells connections apart by GUID, and MACs repeat: every lo has the same one. */
static int enlist(struct srxe_device *dev)
{
	struct srxe_device *other;
	int err = 0;

	addrconf_addr_eui48((u8 *)&dev->ib.node_guid, dev->netdev->dev_addr);
	mutex_lock(&devices_lock);
	list_for_each_entry(other, &devices, node) {
		if (other->netdev == dev->netdev)
			err = -EEXIST;
		if (other->ib.node_guid == dev->ib.node_guid)
			get_random_bytes(&dev->ib.node_guid, sizeof(dev->ib.node_guid));
	}
	list_add(&dev->node, &devices);
	mutex_unlock(&devices_lock);
	return err;
}

/* Returns a reference to the device that @net sees by that name or, with no name, to its only one. */
struct srxe_device *srxe_device_get(const struct net *net, const char *name)
{
	struct srxe_device *dev, *found = ERR_PTR(-ENODEV);

	mutex_lock(&devices_lock);
	list_for_each_entry(dev, &devices, node) {
		if (!refcount_read(&dev->ib.refcount) || !rdma_dev_access_netns(&dev->ib, net) ||
		    (name && strcmp(name, dev->ib.name)))
			continue;
		found = found == ERR_PTR(-ENODEV) ? dev : ERR_PTR(-ENOTUNIQ);
	}
	if (!IS_ERR(found) && !ib_device_try_get(&found->ib))
		found = ERR_PTR(-ENODEV);
	mutex_unlock(&devices_lock);
	return found;
}

static struct srxe_device *create_device(struct net_device *netdev)
{
	struct srxe_device *dev = ib_alloc_device(srxe_device, ib);
	size_t i;

	if (!dev)
		return ERR_PTR(-ENOMEM);
	dev->counters = alloc_percpu(struct srxe_counters);
	dev->sockets = dev->counters ? srxe_sockets_get(dev_net(netdev)) : ERR_PTR(-ENOMEM);
	if (IS_ERR(dev->sockets)) {
		void *err = dev->sockets;

		free_percpu(dev->counters);
		ib_dealloc_device(&dev->ib);
		return err;
	}
	dev_hold(netdev);
	dev->netdev = netdev;
	dev->port_active = srxe_port_is_active(dev);
	mutex_init(&dev->qps_lock);
	INIT_LIST_HEAD(&dev->qps);
	INIT_LIST_HEAD(&dev->faults);
	spin_lock_init(&dev->port_lock);
	xa_init_flags(&dev->ahs, XA_FLAGS_ALLOC1 | XA_FLAGS_LOCK_IRQ);
	xa_init_flags(&dev->xrc_srqs, XA_FLAGS_ALLOC1);
	INIT_WORK(&dev->rescan_work, srxe_netdev_rescan);
	strscpy(dev->ib.node_desc, "srxe", sizeof(dev->ib.node_desc));
	dev->ib.node_type = RDMA_NODE_IB_CA;
	dev->ib.phys_port_cnt = 1;
	dev->ib.num_comp_vectors = num_possible_cpus();
	dev->ib.uverbs_cmd_mask |= BIT_ULL(IB_USER_VERBS_CMD_POST_SEND);
	for (i = 0; i < ARRAY_SIZE(all_ops); i++)
		ib_set_device_ops(&dev->ib, all_ops[i]);
	return dev;
}

static int refuse_link(const char *name, const struct net_device *netdev, int err, const char *why)
{
	pr_info_ratelimited("srxe: cannot add %s on %s: %s (error %d)\n", name, netdev->name, why, err);
	return err;
}

int srxe_device_add(const char *name, struct net_device *netdev)
{
	struct net *net = dev_net(netdev);
	struct srxe_device *dev;
	int err;

	if (netdev->type != ARPHRD_ETHER && netdev->type != ARPHRD_LOOPBACK)
		return refuse_link(name, netdev, -EOPNOTSUPP, "it is not an Ethernet device");
	if (is_vlan_dev(netdev))
		return refuse_link(name, netdev, -EOPNOTSUPP,
				   "add the link on its parent, which then serves the VLAN too");
	dev = create_device(netdev);
	if (IS_ERR(dev))
		return refuse_link(name, netdev, PTR_ERR(dev), PTR_ERR(dev) == -EADDRINUSE ?
				   "UDP port 4791 is taken in this namespace, as by rxe: rmmod rdma_rxe" :
				   "the device or its sockets could not be created");

	get_device(&dev->ib.dev);
	err = enlist(dev) ?: ib_device_set_netdev(&dev->ib, netdev, SRXE_PORT) ?:
	      ib_register_device(&dev->ib, name, NULL);
	if (err) {
		ib_dealloc_device(&dev->ib);
		refuse_link(name, netdev, err, err == -EEXIST ? "it already has an srxe device" :
			    err == -ENFILE ? "the name is taken" : "the RDMA core refused it");
	} else if (!srxe_netdev_is_in(netdev, net)) {
		ib_unregister_device(&dev->ib);
		err = refuse_link(name, netdev, -ENODEV, "it has just been removed");
	} else if (ib_device_try_get(&dev->ib)) {
		/* The notifier could not find the device while it was registering. */
		srxe_report_port_state(dev);
		ib_device_put(&dev->ib);
	}
	put_device(&dev->ib.dev);
	return err;
}
