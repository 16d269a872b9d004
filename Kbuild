# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
srxe-dir := drivers/infiniband/sw/srxe

obj-m += srxe.o
srxe-y := $(addprefix $(srxe-dir)/, main.o datapath.o \
	$(addprefix fault/, detour.o event.o judge.o netlink.o spec.o table.o) \
	$(addprefix net/, gid.o multicast.o netdev.o route.o socket.o) \
	$(addprefix verbs/, account.o ah.o charge.o context.o device.o events.o key.o mr.o \
		mw.o odp.o post.o qp.o qp_attr.o restrack.o ring.o srq.o))

ccflags-y := -I$(src)/$(srxe-dir) -I$(src)/uapi
# On x86, GCC otherwise copies and clears even small structures with slow-starting `rep` instructions.
srxe-strategy := unrolled_loop:256:noalign,libcall:-1:noalign
ccflags-y += $(call cc-option,-mmemcpy-strategy=$(srxe-strategy) -mmemset-strategy=$(srxe-strategy))
CFLAGS_$(srxe-dir)/datapath.o += $(call cc-option,-finline-limit=700 -fno-conserve-stack \
	--param=inline-unit-growth=500 --param=large-function-growth=400 --param=large-stack-frame=900)

# Stable kernels take backports, so compat.h goes by the headers and not by the version.
srxe-probe = $(shell grep -qs '$(3)' $(srctree)/include/$(2) && echo -DSRXE_HAVE_$(1))
srxe-features := \
	$(call srxe-probe,LINUX_UNALIGNED,linux/unaligned.h,get_unaligned) \
	$(call srxe-probe,FAST_CRC32,linux/crc32.h,crc32_optimizations) \
	$(call srxe-probe,HRTIMER_SETUP,linux/hrtimer.h,void hrtimer_setup.struct) \
	$(call srxe-probe,WQ_PERCPU,linux/workqueue.h,WQ_PERCPU) \
	$(call srxe-probe,DUMMY_NETDEV,linux/netdevice.h,alloc_netdev_dummy) \
	$(call srxe-probe,GUP_VMAS,linux/mm.h,vm_area_struct ..vmas. int .locked) \
	$(call srxe-probe,FLOWI_DSCP,net/flow.h,flowi4_dscp) \
	$(call srxe-probe,TUNNEL_SK,net/udp_tunnel.h,udp_tunnel_sock_release.struct sock .sk) \
	$(call srxe-probe,UMEM_GET_VA,rdma/ib_umem.h,ib_umem_get_va) \
	$(call srxe-probe,DMAH,rdma/ib_verbs.h,struct ib_dmah) \
	$(call srxe-probe,RESIZE_USER_CQ,rdma/ib_verbs.h,resize_user_cq) \
	$(call srxe-probe,PORT_EVENTS,rdma/ib_verbs.h,report_port_event) \
	$(call srxe-probe,FLUSH,rdma/ib_verbs.h,IB_DEVICE_FLUSH_GLOBAL) \
	$(call srxe-probe,ODP_FLUSH,rdma/ib_verbs.h,IB_ODP_SUPPORT_FLUSH) \
	$(shell grep -A1 -s '(\*create_cq)' $(srctree)/include/rdma/ib_verbs.h | \
		grep -q uverbs_attr_bundle && echo -DSRXE_HAVE_CQ_BUNDLE)
ccflags-y += $(srxe-features)
