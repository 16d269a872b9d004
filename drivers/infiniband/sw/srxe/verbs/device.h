/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SRXE_VERBS_DEVICE_H
#define SRXE_VERBS_DEVICE_H

#include <rdma/ib_verbs.h>
#include <rdma/srxe-abi.h>
#include <rdma/uverbs_ioctl.h>

#include "compat.h"
#include "transport/counters.h"

#define SRXE_PORT		1
#define SRXE_MAX_WR		32768
#define SRXE_MAX_CQE		((1 << 22) - 1)
#define SRXE_MAX_FAST_REG_PAGES	4096
#define SRXE_PAGE_SIZES		GENMASK_ULL(30, 9)

enum srxe_object {
	SRXE_OBJECT_PD,
	SRXE_OBJECT_QP,
	SRXE_OBJECT_CQ,
	SRXE_OBJECT_SRQ,
	SRXE_OBJECT_MR,
	SRXE_OBJECT_MW,
	SRXE_OBJECT_AH,
	SRXE_OBJECT_ATTACHMENT,
	SRXE_OBJECT_KINDS,
};

struct srxe_counters {
	u64 value[SRXE_COUNTER_COUNT];
};

struct srxe_device {
	struct ib_device ib;
	struct net_device *netdev;
	struct srxe_sockets *sockets;
	struct srxe_counters __percpu *counters;
	struct srxe_qp __rcu *gsi;
	struct mutex qps_lock;		/* keeps the QPs on the list from being destroyed */
	struct list_head qps;		/* oldest first */
	struct xarray ahs;
	struct xarray xrc_srqs;
	u32 next_ah;
	u32 next_srqn;
	atomic_t objects[SRXE_OBJECT_KINDS];
	struct list_head faults;	/* under qps_lock */
	atomic_t held_down;		/* by how many of them */
	spinlock_t port_lock;		/* keeps the port's events in order */
	bool port_active;		/* as last reported */
	struct work_struct rescan_work;
	struct list_head node;
};

static inline struct srxe_device *to_srxe_device(struct ib_device *ibdev)
{
	return container_of(ibdev, struct srxe_device, ib);
}

static inline void srxe_count(struct srxe_device *dev, enum srxe_counter counter, u32 amount)
{
	this_cpu_add(dev->counters->value[counter], amount);
}

#define srxe_log(dev, format, ...) ibdev_info_ratelimited(&(dev)->ib, format "\n", ##__VA_ARGS__)

static inline bool srxe_port_is_active(const struct srxe_device *dev)
{
	return netif_running(dev->netdev) && netif_carrier_ok(dev->netdev) &&
	       !atomic_read(&dev->held_down);
}

const char *srxe_counter_name(enum srxe_counter counter);
int srxe_device_add(const char *name, struct net_device *netdev);
struct srxe_device *srxe_device_get(const struct net *net, const char *name);
enum ib_mtu srxe_active_mtu(const struct srxe_device *dev);
int srxe_quota_take(struct srxe_device *dev, enum srxe_object kind);
void srxe_quota_return(struct srxe_device *dev, enum srxe_object kind);
int srxe_read_request(struct ib_udata *udata, void *request, size_t size);
int srxe_respond(struct ib_udata *udata, void *response, size_t size);

/* Each object's file has its own part of the device's operations. */
extern const struct ib_device_ops srxe_ah_ops, srxe_cq_ops, srxe_gid_ops, srxe_mr_ops,
	srxe_multicast_ops, srxe_mw_ops, srxe_odp_ops, srxe_post_ops, srxe_qp_attr_ops,
	srxe_qp_ops, srxe_restrack_ops, srxe_ring_ops, srxe_srq_ops;

#endif
