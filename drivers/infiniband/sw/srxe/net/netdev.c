// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes a device follow its netdev. */
#include <linux/rtnetlink.h>

#include "engine/engine.h"
#include "verbs/qp.h"

/* A netdev that went while its device was registering sent its event before we could hear it. */
bool srxe_netdev_is_in(struct net_device *netdev, const struct net *net)
{
	bool present;

	rtnl_lock();
	present = netdev->reg_state == NETREG_REGISTERED && net_eq(dev_net(netdev), net);
	rtnl_unlock();
	return present;
}

/* The core watches only Ethernet devices for addresses. Its rescan takes the RTNL. */
void srxe_netdev_rescan(struct work_struct *work)
{
	struct srxe_device *dev = container_of(work, struct srxe_device, rescan_work);

	rdma_roce_rescan_device(&dev->ib);
	ib_device_put(&dev->ib);
}

void srxe_report_port_state(struct srxe_device *dev)
{
	struct ib_event event = { .device = &dev->ib, .element.port_num = SRXE_PORT };
	bool active;

	spin_lock_bh(&dev->port_lock);
	active = srxe_port_is_active(dev);
	event.event = active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR;
	if (active != dev->port_active)
		ib_dispatch_event(&event);
	dev->port_active = active;
	spin_unlock_bh(&dev->port_lock);
}

static int on_netdev_event(struct notifier_block *notifier, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);
	struct ib_device *ibdev = ib_device_get_by_netdev(netdev, SRXE_DRIVER_ID);

	if (!ibdev)
		return NOTIFY_DONE;
	if (event == NETDEV_UNREGISTER)
		ib_unregister_device_queued(ibdev);
	if (event == NETDEV_UP || event == NETDEV_DOWN || event == NETDEV_CHANGE)
		srxe_report_port_state(to_srxe_device(ibdev));
	if (event == NETDEV_CHANGEMTU)
		srxe_qps_follow_mtu(to_srxe_device(ibdev));
	/* The work takes over our reference. */
	if (event != NETDEV_UP || !(netdev->flags & IFF_LOOPBACK) ||
	    !queue_work(srxe_slow_workqueue, &to_srxe_device(ibdev)->rescan_work))
		ib_device_put(ibdev);
	return NOTIFY_DONE;
}

static struct notifier_block netdev_notifier = { .notifier_call = on_netdev_event };

int srxe_netdev_init(void)
{
	return register_netdevice_notifier(&netdev_notifier);
}

void srxe_netdev_exit(void)
{
	unregister_netdevice_notifier(&netdev_notifier);
}
