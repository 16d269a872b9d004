// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The module's start and end.
 *
 * The data path runs with BH off, inside an RCU read section, and takes no references: objects
 * are unpublished, then freed after a grace period. Locks nest in this order:
 *
 *   the RTNL or the table_lock of fault/, then dev->qps_lock	(mutexes)
 *   qp->modify_lock, cq->resize_lock, srq->resize_lock	(mutexes)
 *   ownership of a side (engine/side.c; never waited for with BH off)
 *   cq->settle_lock	(a mutex, taken with parked sides)
 *   a window's key->lock, then a region's
 *   srq->lock or cq->lock, then the poster's or poller's lock of a kernel client
 *   side->inbox_lock or context->lock
 *
 * The mutexes in net/ are taken inside the RTNL and the core's GID table lock: gid.c's, then
 * socket.c's.
 */
#include <linux/module.h>
#include <rdma/rdma_netlink.h>

#include "engine/engine.h"
#include "fault/hooks.h"
#include "net/net.h"
#include "verbs/key.h"
#include "verbs/qp.h"

/* Only kernels whose crc32_le() is slow use it: see compat.h. */
struct crypto_shash *srxe_crc32_hash;

static struct rdma_link_ops link_ops = {
	.type = "srxe",
	.newlink = srxe_device_add,
};

static const struct {
	int (*init)(void);
	void (*exit)(void);
} stages[] = {
	{ srxe_crc32_init, srxe_crc32_exit },
	{ NULL, srxe_packet_buffers_exit },
	{ srxe_keys_init, srxe_keys_exit },
	{ srxe_qps_init, srxe_qps_exit },
	{ srxe_engine_init, srxe_engine_exit },
	{ srxe_receive_init, srxe_receive_exit },
	{ srxe_sockets_init, srxe_sockets_exit },
	{ srxe_netdev_init, srxe_netdev_exit },
	{ srxe_faults_init, srxe_faults_exit },
};

static void undo_stages(size_t count)
{
	while (count--)
		stages[count].exit();
}

static int __init srxe_init(void)
{
	size_t done;
	int err;

	for (done = 0; done < ARRAY_SIZE(stages); done++) {
		err = stages[done].init ? stages[done].init() : 0;
		if (err) {
			undo_stages(done);
			return err;
		}
	}
	rdma_link_register(&link_ops);
	return 0;
}

static void __exit srxe_exit(void)
{
	rdma_link_unregister(&link_ops);
	ib_unregister_driver(SRXE_DRIVER_ID);
	undo_stages(ARRAY_SIZE(stages));
}

module_init(srxe_init);
module_exit(srxe_exit);

MODULE_DESCRIPTION("Software RoCEv2 over any Ethernet device");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_ALIAS_RDMA_LINK("srxe");
