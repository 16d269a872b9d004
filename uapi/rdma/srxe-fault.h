/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause) */
/* The generic netlink family that sets faults. srxe-fault(1) says what each one does. */
#ifndef SRXE_FAULT_ABI_H
#define SRXE_FAULT_ABI_H

#include <linux/types.h>

#define SRXE_FAULT_FAMILY	"srxe_fault"
#define SRXE_FAULT_VERSION	1

#define SRXE_FAULTS_PER_DEVICE	16
#define SRXE_FAULT_MAX_NS	3600000000000ULL
#define SRXE_FAULT_CERTAIN	1000000000U
#define SRXE_FAULT_NAME_BYTES	64

/* A refusal carries its reason as an extended ACK. */
enum srxe_fault_command {
	SRXE_FAULT_CMD_UNSPEC,
	SRXE_FAULT_CMD_ADD,	/* SPEC, and DEVICE unless there is only one. Answers with INFO */
	SRXE_FAULT_CMD_CLEAR,	/* those that ID and DEVICE select; with neither, all */
	SRXE_FAULT_CMD_LIST,	/* dumps INFO, and alone needs no CAP_NET_ADMIN */
};

enum srxe_fault_attribute {
	SRXE_FAULT_ATTR_UNSPEC,
	SRXE_FAULT_ATTR_DEVICE,	/* string */
	SRXE_FAULT_ATTR_ID,	/* u32 */
	SRXE_FAULT_ATTR_SPEC,	/* struct srxe_fault_spec */
	SRXE_FAULT_ATTR_INFO,	/* struct srxe_fault_info */
	SRXE_FAULT_ATTR_COUNT,
};

#define SRXE_FAULT_KINDS(X) \
	X(DROP,		"drop") \
	X(DELAY,	"delay") \
	X(DUPLICATE,	"duplicate") \
	X(REORDER,	"reorder") \
	X(CORRUPT,	"corrupt") \
	X(RNR,		"rnr") \
	X(NAK,		"nak") \
	X(LATE_READ,	"late-read") \
	X(QP_ERROR,	"qp-error") \
	X(CQ_OVERRUN,	"cq-overrun") \
	X(PORT_DOWN,	"port-down") \
	X(DEVICE_FATAL,	"device-fatal")

#define SRXE_FAULT_ENUM(id, name) SRXE_FAULT_##id,
enum srxe_fault_kind { SRXE_FAULT_KINDS(SRXE_FAULT_ENUM) SRXE_FAULT_KIND_COUNT };

static inline const char *srxe_fault_name(__u32 kind)
{
#define SRXE_FAULT_NAME(id, name) name,
	static const char *const names[] = { SRXE_FAULT_KINDS(SRXE_FAULT_NAME) };

	return kind < SRXE_FAULT_KIND_COUNT ? names[kind] : "unknown";
}

/* These kinds are events. They alone can happen at once, with no packet to set them off. */
static inline int srxe_fault_is_event(__u32 kind)
{
	return kind >= SRXE_FAULT_QP_ERROR;
}

enum srxe_fault_flags {
	/* The packets that it looks at. An event with neither happens at once. */
	SRXE_FAULT_OUT		= 1 << 0,
	SRXE_FAULT_IN		= 1 << 1,
	/* It is cleared when the socket that added it closes. */
	SRXE_FAULT_TRANSIENT	= 1 << 2,
};

/* In a mask of opcodes, a CNP has this bit, and any other packet its opcode's low five. */
#define SRXE_FAULT_CNP_BIT 31

struct srxe_fault_spec {
	__aligned_u64 seed;
	__aligned_u64 skip;	/* matching packets that pass first; resent ones do not count */
	__aligned_u64 limit;	/* on its hits, or 0 */
	__aligned_u64 time_ns;
	__u32 kind;
	__u32 flags;
	__u32 opcodes;
	__u32 chance;		/* out of SRXE_FAULT_CERTAIN */
	__u32 qpn;		/* or 0 */
	__u32 pid;		/* a process with its descendants, or 0 */
	__u32 syndrome;		/* of a NAK */
	__u32 reserved;
};

struct srxe_fault_info {
	struct srxe_fault_spec spec;
	__aligned_u64 seen;	/* matching packets, without resent ones */
	__aligned_u64 hits;
	__u32 id;
	__u32 reserved;
	char device[SRXE_FAULT_NAME_BYTES];
};

#endif
