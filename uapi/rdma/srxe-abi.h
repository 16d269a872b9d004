/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause) */
/* The commands and shared rings between srxe.ko and its libibverbs provider. */
#ifndef SRXE_ABI_H
#define SRXE_ABI_H

#include <linux/types.h>

/* "srxe": far above the kernel's own list, which grows. */
#define SRXE_DRIVER_ID		0x73727865
/* Above rxe's 1 and 2, so that its provider refuses a device of ours named rxe0. */
#define SRXE_ABI_VERSION	4

#define SRXE_MAX_SGE		32
#define SRXE_MAX_INLINE		1024

/*
 * Why a request or a QP failed. A completion carries the number in vendor_err, so new
 * causes go at the end.
 */
#define SRXE_CAUSES(X) \
	X(NONE,		"no error") \
	X(KEY_UNKNOWN,	"the key names no valid region or window") \
	X(KEY_DOMAIN,	"the key belongs to another protection domain or QP") \
	X(KEY_ACCESS,	"the key does not grant this kind of access") \
	X(KEY_RANGE,	"the range reaches outside what the key grants") \
	X(UNMAPPED,	"an on-demand page is not mapped, or not writable") \
	X(MISALIGNED,	"an atomic's address is not a multiple of 8") \
	X(KEY_STATE,	"the key cannot be bound, registered or invalidated in its state") \
	X(BAD_OPCODE,	"this QP type has no such operation") \
	X(BAD_REQUEST,	"the work request has more SGEs or inline data than the queue") \
	X(BAD_LENGTH,	"the length is not allowed for this operation") \
	X(BAD_ADDRESS,	"the address handle is unknown or of another protection domain") \
	X(BAD_RING,	"a ring index is out of range") \
	X(BAD_SEQUENCE,	"the peer's opcodes are out of sequence") \
	X(BAD_MTU,	"a packet's size does not match the path MTU; compare both ends") \
	X(BAD_RESPONSE,	"the peer's response does not match the request") \
	X(BAD_SRQ,	"the XRC SRQ is unknown or of another domain") \
	X(QP_ACCESS,	"qp_access_flags does not allow the peer's operation") \
	X(READ_DEPTH,	"the peer has more reads and atomics open than max_dest_rd_atomic") \
	X(RECV_SHORT,	"the message is longer than the receive buffer") \
	X(CQ_OVERRUN,	"the completion queue is full") \
	X(PEER_INVALID,	"the peer refused the request as invalid") \
	X(PEER_ACCESS,	"the peer refused the rkey or range") \
	X(PEER_FAILED,	"the peer failed while executing the request") \
	X(PEER_NO_RECV,	"the peer posted no receive within rnr_retry tries") \
	X(NEVER_HEARD,	"the peer never answered; check its QP, GID, MTU and UDP port 4791") \
	X(PEER_SILENT,	"the peer stopped acknowledging") \
	X(NO_ROUTE,	"there is no route to the peer, or the source address is gone") \
	X(LINK_MTU,	"the path MTU is larger than the route's MTU") \
	X(FAULT,	"a fault that was set on purpose; see srxe fault list")

#define SRXE_CAUSE_ENUM(name, text) SRXE_CAUSE_##name,
enum srxe_cause { SRXE_CAUSES(SRXE_CAUSE_ENUM) SRXE_CAUSE_COUNT };

/* States, opcodes and flags have the values that the verbs give them. */
enum srxe_state {
	SRXE_STATE_RESET,
	SRXE_STATE_INIT,
	SRXE_STATE_RTR,
	SRXE_STATE_RTS,
	SRXE_STATE_SQD,
	SRXE_STATE_SQE,
	SRXE_STATE_ERR,
};

enum srxe_wr_opcode {
	SRXE_WR_WRITE,
	SRXE_WR_WRITE_IMM,
	SRXE_WR_SEND,
	SRXE_WR_SEND_IMM,
	SRXE_WR_READ,
	SRXE_WR_CMP_SWAP,
	SRXE_WR_FETCH_ADD,
	SRXE_WR_LOCAL_INV,
	SRXE_WR_BIND_MW,
	SRXE_WR_SEND_INV,
	SRXE_WR_READ_INV = 11,
	SRXE_WR_FLUSH = 14,
	SRXE_WR_ATOMIC_WRITE,
	SRXE_WR_REG_MR,
	SRXE_WR_COUNT,
};

enum srxe_send_flags {
	SRXE_SEND_FENCE		= 1 << 0,
	SRXE_SEND_SIGNALED	= 1 << 1,
	SRXE_SEND_SOLICITED	= 1 << 2,
	SRXE_SEND_INLINE	= 1 << 3,
};

enum srxe_arm {
	SRXE_ARM_SOLICITED	= 1 << 0,
	SRXE_ARM_ANY		= 1 << 1,
};

/*
 * A poster can gather small requests for one doorbell. It adds each QP's number to its context's
 * ring, unless that is still there; any doorbell then takes the numbers and runs those QPs. Taking
 * some grants a lease, the kernel's promise to take any more within SRXE_LEASE_NS. The poster tests
 * the consumer index and the leased flag as it tests a send queue's attended flag.
 */
#define SRXE_HELD_QPS 64
#define SRXE_LEASE_NS 1000000

/*
 * A ring is this header, then a power of two of slots. Indices run freely and wrap at 2^32.
 * The kernel keeps its own index privately and never reads it back from here.
 */
struct srxe_ring {
	__u32 producer;
	__u32 reserved0[15];
	__u32 consumer;
	__u32 reserved1[15];
	/* CQ: enum srxe_arm, and in the high half the producer index when it was armed. */
	__aligned_u64 arm;
	/* Work queues: enum srxe_state. */
	__u32 state;
	/*
	 * Send queue: nonzero while the kernel will look at the ring again unasked. A poster
	 * stores producer, issues a full barrier, and rings the doorbell if this is zero.
	 */
	__u32 attended;
	/* The kernel has destroyed the object, as when its device is removed. */
	__u32 dead;
	/* A context's ring: nonzero while it has a lease. */
	__u32 leased;
	__u32 reserved2[10];
};

struct srxe_sge {
	__aligned_u64 addr;
	__u32 length;
	__u32 key;
};

/* Followed in its slot by SGEs, or by inline data. */
struct srxe_send_wqe {
	__aligned_u64 wr_id;
	__u8 opcode;
	__u8 flags;
	__u16 count;		/* SGEs, or inline bytes */
	__u32 srqn;
	union {
		__be32 imm;
		__u32 key;	/* to invalidate, or the new one of a bind or registration */
	};
	__u32 rkey;
	__aligned_u64 addr;
	union {
		struct {
			__aligned_u64 compare_add;
			__aligned_u64 swap;
		} atomic;
		struct {
			__u32 ah;
			__u32 qpn;
			__u32 qkey;
		} ud;
		struct {
			__aligned_u64 length;
			__u32 lkey;
			__u32 access;
		} bind;
		struct {
			__aligned_u64 length;
			__u8 placement;
			__u8 selectivity;
		} flush;
	};
};

/* Followed in its slot by SGEs. */
struct srxe_recv_wqe {
	__aligned_u64 wr_id;
	__u32 count;
	__u32 reserved;
};

struct srxe_cqe {
	__aligned_u64 wr_id;
	__aligned_u64 owner;	/* the work queue, as its creator named it */
	__aligned_u64 timestamp;	/* CLOCK_MONOTONIC, in nanoseconds */
	__u32 freed;		/* polling this entry frees the owner's slots before this index */
	__u32 byte_len;
	union {
		__be32 imm;
		__u32 key;
	};
	__u32 qpn;
	__u32 src_qpn;
	__u8 status;
	__u8 opcode;
	__u8 flags;
	__u8 cause;
	__u16 vlan;
	__u8 ipv4;
	__u8 reserved[5];
	__aligned_u64 wallclock;	/* the timestamp in CLOCK_REALTIME */
};

/* Where a ring lies in the mapping that its object's creation offers. */
struct srxe_ring_info {
	__aligned_u64 mmap_offset;
	__u32 mmap_size;
	__u32 start;
	__u32 slots;
	__u32 slot_size;
};

struct srxe_create_ah_resp {
	__u32 ah;
	__u32 reserved;
};

struct srxe_cq_resp {
	struct srxe_ring_info ring;
};

struct srxe_context_resp {
	struct srxe_ring_info held;
};

struct srxe_create_qp_req {
	__aligned_u64 send_owner;
	__aligned_u64 recv_owner;
};

struct srxe_create_qp_resp {
	struct srxe_ring_info send;
	struct srxe_ring_info recv;
};

struct srxe_create_srq_req {
	__aligned_u64 owner;
};

struct srxe_create_srq_resp {
	struct srxe_ring_info ring;
};

/* The command has no response, so it names where a resized ring's srxe_ring_info goes. */
struct srxe_modify_srq_req {
	__aligned_u64 ring_info;
};

/* What arming makes of the arm word. It never narrows or postpones an earlier request. */
static inline __u64 srxe_arm_word(__u64 old, __u32 producer, __u32 mode)
{
	return old & (mode | SRXE_ARM_ANY) ? old : (__u64)producer << 32 | mode;
}

/*
 * For a CQ's consumer: removes one work queue's entries from [consumer, producer), keeping
 * the order of the rest. Returns the new consumer index.
 */
static inline __u32 srxe_cqes_purge(struct srxe_cqe *cqes, __u32 mask, __u32 consumer,
				    __u32 producer, __u64 owner)
{
	__u32 kept = producer;

	while (producer != consumer) {
		const struct srxe_cqe *cqe = &cqes[--producer & mask];

		if (cqe->owner != owner && --kept != producer)
			cqes[kept & mask] = *cqe;
	}
	return kept;
}

#endif
