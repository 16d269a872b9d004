// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Refuses a fault that could not do what it says. The srxe command shows these reasons. */
#include "fault/fault.h"

#define DIRECTIONS	(SRXE_FAULT_OUT | SRXE_FAULT_IN)
#define SENDS		(GENMASK(0x05, 0x00) | GENMASK(0x17, 0x16))
#define WRITES		GENMASK(0x0b, 0x06)
#define CONTINUATIONS	(GENMASK(0x03, 0x01) | GENMASK(0x09, 0x07) | BIT(0x16))
#define ATOMIC_WRITE	BIT(0x1d)
#define ANSWERS		(GENMASK(0x12, 0x0d) | BIT(SRXE_FAULT_CNP_BIT))

static const char *check_time(const struct srxe_fault_spec *spec)
{
	bool needed = spec->kind == SRXE_FAULT_DELAY || spec->kind == SRXE_FAULT_REORDER ||
		      spec->kind == SRXE_FAULT_LATE_READ;

	if (spec->time_ns > SRXE_FAULT_MAX_NS)
		return "the time is above one hour";
	if (needed)
		return spec->time_ns ? NULL : "this fault needs a time";
	return spec->time_ns && spec->kind != SRXE_FAULT_PORT_DOWN ? "this fault takes no time" : NULL;
}

static const char *check_at_once(const struct srxe_fault_spec *spec)
{
	bool whole_device = spec->kind == SRXE_FAULT_PORT_DOWN ||
			    spec->kind == SRXE_FAULT_DEVICE_FATAL;

	if (!srxe_fault_is_event(spec->kind) || spec->skip || spec->limit ||
	    spec->chance != SRXE_FAULT_CERTAIN || spec->opcodes != U32_MAX)
		return "this fault needs a direction";
	if (whole_device && (spec->qpn || spec->pid))
		return "this fault hits the whole device: a QP or process can only set it off, with a packet";
	return NULL;
}

static const char *check_packets(const struct srxe_fault_spec *spec)
{
	u32 direction = spec->flags & DIRECTIONS;

	if (!direction)
		return check_at_once(spec);
	if (spec->kind == SRXE_FAULT_RNR || spec->kind == SRXE_FAULT_NAK) {
		if (direction != SRXE_FAULT_IN || !(spec->opcodes & ~ANSWERS))
			return "only a request that comes in can be answered";
	} else if (spec->kind == SRXE_FAULT_LATE_READ) {
		if (direction != SRXE_FAULT_OUT ||
		    !(spec->opcodes & (SENDS | WRITES | ATOMIC_WRITE) & ~CONTINUATIONS))
			return "a send buffer is read only for a send or write that begins to go out";
	}
	return NULL;
}

const char *srxe_fault_check(const struct srxe_fault_spec *spec)
{
	bool is_nak = spec->syndrome >= SRXE_NAK_SEQUENCE && spec->syndrome <= SRXE_NAK_OPERATION;

	if (spec->kind >= SRXE_FAULT_KIND_COUNT || spec->reserved ||
	    spec->flags & ~(DIRECTIONS | SRXE_FAULT_TRANSIENT))
		return "the loaded module does not know this fault";
	if (!spec->opcodes || !spec->chance || spec->chance > SRXE_FAULT_CERTAIN)
		return "the opcodes or the probability select no packet";
	if (spec->qpn && spec->pid)
		return "a fault is for a QP or for a process, not both";
	if (spec->kind == SRXE_FAULT_NAK ? !is_nak : spec->syndrome)
		return "a nak needs a code, and no other fault takes one";
	if (spec->qpn == SRXE_GSI_QPN &&
	    (spec->kind == SRXE_FAULT_QP_ERROR || spec->kind == SRXE_FAULT_CQ_OVERRUN))
		return "QP 1 would never recover, and rdma_cm with it";
	return check_time(spec) ?: check_packets(spec);
}
