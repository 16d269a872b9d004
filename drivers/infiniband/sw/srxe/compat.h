/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Every difference between kernels. Kbuild probes the headers and defines SRXE_HAVE_*. */
#ifndef SRXE_COMPAT_H
#define SRXE_COMPAT_H

#include <linux/crc32.h>
#include <linux/hrtimer.h>
#include <linux/in.h>
#include <linux/mm.h>
#include <linux/netdevice.h>
#include <linux/string.h>

#ifdef SRXE_HAVE_LINUX_UNALIGNED
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#ifdef CONFIG_PREEMPT_RT
#error srxe does not support real-time kernels: it takes spinlocks with preemption off
#endif

extern struct crypto_shash *srxe_crc32_hash;

#ifdef SRXE_HAVE_FAST_CRC32
#define srxe_crc32 crc32_le

static inline int srxe_crc32_init(void)
{
	return 0;
}

static inline void srxe_crc32_exit(void)
{
}
#else
/* Here crc32_le() uses tables, and only the crypto API reaches the SIMD code. */
#include <crypto/hash.h>


static inline int srxe_crc32_init(void)
{
	srxe_crc32_hash = crypto_alloc_shash("crc32", 0, 0);
	return PTR_ERR_OR_ZERO(srxe_crc32_hash);
}

static inline void srxe_crc32_exit(void)
{
	crypto_free_shash(srxe_crc32_hash);
}

static inline u32 srxe_crc32(u32 seed, const void *bytes, size_t length)
{
	SHASH_DESC_ON_STACK(desc, srxe_crc32_hash);
	u32 *state = shash_desc_ctx(desc);

	desc->tfm = srxe_crc32_hash;
	*state = seed;
	crypto_shash_update(desc, bytes, length);
	return *state;
}
#endif

#ifndef SRXE_HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifdef SRXE_HAVE_DUMMY_NETDEV
#define srxe_free_netdev_dummy free_netdev
#else
#define srxe_free_netdev_dummy kfree

static inline struct net_device *alloc_netdev_dummy(int private_size)
{
	struct net_device *netdev = kzalloc(sizeof(*netdev), GFP_KERNEL);

	if (netdev)
		init_dummy_netdev(netdev);
	return netdev;
}
#endif

#ifdef SRXE_HAVE_GUP_VMAS
#define get_user_pages_remote(mm, start, count, flags, pages, locked) \
	get_user_pages_remote(mm, start, count, flags, pages, NULL, locked)
#endif

#ifdef SRXE_HAVE_FLOWI_DSCP
#define srxe_flowi4_set_tos(flow, tos) ((flow)->flowi4_dscp = inet_dsfield_to_dscp(tos))
#else
#define srxe_flowi4_set_tos(flow, tos) ((flow)->flowi4_tos = RT_TOS(tos))
#endif

#ifdef SRXE_HAVE_TUNNEL_SK
#define srxe_tunnel_sock(socket) ((socket)->sk)
#else
#define srxe_tunnel_sock(socket) (socket)
#endif

#ifndef SRXE_HAVE_UMEM_GET_VA
#define ib_umem_get_va ib_umem_get
#endif

/* Stands before the last parameter of reg_user_mr. */
#ifdef SRXE_HAVE_DMAH
#define SRXE_DMAH_PARAMETER struct ib_dmah *dmah,
#else
#define SRXE_DMAH_PARAMETER
#endif

#ifdef SRXE_HAVE_CQ_BUNDLE
#define srxe_cq_request uverbs_attr_bundle
#define srxe_cq_udata(request) ((request) ? &(request)->driver_udata : NULL)
#else
#define srxe_cq_request ib_udata
#define srxe_cq_udata(request) (request)
#endif

#ifdef SRXE_HAVE_RESIZE_USER_CQ
#define SRXE_RESIZE_CQ_SIGN unsigned
#else
#define SRXE_RESIZE_CQ_SIGN signed
#define resize_user_cq resize_cq
#endif

#ifndef SRXE_HAVE_WQ_PERCPU
#define WQ_PERCPU 0
#endif

/* Where the core sends port events itself, this op makes it leave them to us. */
#ifdef SRXE_HAVE_PORT_EVENTS
struct ib_device;

static inline void srxe_ignore_port_event(struct ib_device *ibdev, struct net_device *netdev,
					  unsigned long event)
{
}

#define SRXE_COMPAT_OPS .report_port_event = srxe_ignore_port_event,
#else
#define SRXE_COMPAT_OPS
#endif

/* A core without these verbs refuses their access flags, so they are not advertised. */
#ifdef SRXE_HAVE_FLUSH
#define SRXE_FLUSH_CAPS (IB_DEVICE_FLUSH_GLOBAL | IB_DEVICE_ATOMIC_WRITE)
#else
#define SRXE_FLUSH_CAPS 0
#endif

#ifdef SRXE_HAVE_ODP_FLUSH
#define SRXE_ODP_FLUSH_CAPS (IB_ODP_SUPPORT_FLUSH | IB_ODP_SUPPORT_ATOMIC_WRITE)
#else
#define SRXE_ODP_FLUSH_CAPS 0
#endif

#endif
