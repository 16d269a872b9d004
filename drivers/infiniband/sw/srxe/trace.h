/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Tracepoints. Names are recorded as text, so that filters can use them. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM srxe

#if !defined(SRXE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define SRXE_TRACE_H

#include <linux/tracepoint.h>

#include "verbs/qp.h"

#define SRXE_TRACE_NAME_BYTES 32

/* clang-format off */
DECLARE_EVENT_CLASS(srxe_packets,
	TP_PROTO(const struct srxe_qp *qp, const struct srxe_packet *pkt, u32 count, u32 bytes),
	TP_ARGS(qp, pkt, count, bytes),
	TP_STRUCT__entry(__array(char, dev, IB_DEVICE_NAME_MAX)
			 __array(char, op, SRXE_TRACE_NAME_BYTES)
			 __field(u32, qpn)
			 __field(u32, psn)
			 __field(u32, packets)
			 __field(u32, bytes)
			 __field(u8, syndrome)),
	TP_fast_assign(strscpy(__entry->dev, qp->dev->ib.name, IB_DEVICE_NAME_MAX);
		       strscpy(__entry->op, srxe_op_name(pkt->op), SRXE_TRACE_NAME_BYTES);
		       __entry->qpn = qp->tp.params.qpn;
		       __entry->psn = pkt->psn & SRXE_24_BITS;
		       __entry->packets = count;
		       __entry->bytes = bytes;
		       __entry->syndrome = pkt->syndrome;),
	TP_printk("dev=%s qpn=%u op=%s psn=%u packets=%u bytes=%u syndrome=0x%02x",
		  __entry->dev, __entry->qpn, __entry->op, __entry->psn, __entry->packets,
		  __entry->bytes, __entry->syndrome)
);

#define SRXE_PACKET_EVENT(name) DEFINE_EVENT(srxe_packets, name, \
	TP_PROTO(const struct srxe_qp *qp, const struct srxe_packet *pkt, u32 count, u32 bytes), \
	TP_ARGS(qp, pkt, count, bytes))

SRXE_PACKET_EVENT(srxe_tx);
SRXE_PACKET_EVENT(srxe_rx);
SRXE_PACKET_EVENT(srxe_resend);

TRACE_EVENT(srxe_drop,
	TP_PROTO(const struct srxe_device *dev, u32 qpn, enum srxe_counter reason, u32 count),
	TP_ARGS(dev, qpn, reason, count),
	TP_STRUCT__entry(__array(char, dev, IB_DEVICE_NAME_MAX)
			 __array(char, reason, SRXE_TRACE_NAME_BYTES)
			 __field(u32, qpn)
			 __field(u32, packets)),
	TP_fast_assign(strscpy(__entry->dev, dev->ib.name, IB_DEVICE_NAME_MAX);
		       strscpy(__entry->reason, srxe_counter_name(reason), SRXE_TRACE_NAME_BYTES);
		       __entry->qpn = qpn;
		       __entry->packets = count;),
	TP_printk("dev=%s qpn=%u reason=%s packets=%u",
		  __entry->dev, __entry->qpn, __entry->reason, __entry->packets)
);

TRACE_EVENT(srxe_qp_state,
	TP_PROTO(const struct srxe_qp *qp, u32 from, u32 to, enum srxe_cause cause),
	TP_ARGS(qp, from, to, cause),
	TP_STRUCT__entry(__array(char, dev, IB_DEVICE_NAME_MAX)
			 __array(char, from, SRXE_TRACE_NAME_BYTES)
			 __array(char, to, SRXE_TRACE_NAME_BYTES)
			 __field(u32, qpn)
			 __field(u32, vendor_err)),
	TP_fast_assign(strscpy(__entry->dev, qp->dev->ib.name, IB_DEVICE_NAME_MAX);
		       strscpy(__entry->from, srxe_state_name(from), SRXE_TRACE_NAME_BYTES);
		       strscpy(__entry->to, srxe_state_name(to), SRXE_TRACE_NAME_BYTES);
		       __entry->qpn = qp->tp.params.qpn;
		       __entry->vendor_err = cause;),
	TP_printk("dev=%s qpn=%u from=%s to=%s vendor_err=%u",
		  __entry->dev, __entry->qpn, __entry->from, __entry->to, __entry->vendor_err)
);

TRACE_EVENT(srxe_fault,
	TP_PROTO(const struct srxe_qp *qp, const struct srxe_packet *pkt, u32 id),
	TP_ARGS(qp, pkt, id),
	TP_STRUCT__entry(__array(char, dev, IB_DEVICE_NAME_MAX)
			 __array(char, op, SRXE_TRACE_NAME_BYTES)
			 __field(u32, qpn)
			 __field(u32, psn)
			 __field(u32, fault)),
	TP_fast_assign(strscpy(__entry->dev, qp->dev->ib.name, IB_DEVICE_NAME_MAX);
		       strscpy(__entry->op, srxe_op_name(pkt->op), SRXE_TRACE_NAME_BYTES);
		       __entry->qpn = qp->tp.params.qpn;
		       __entry->psn = pkt->psn & SRXE_24_BITS;
		       __entry->fault = id;),
	TP_printk("dev=%s qpn=%u op=%s psn=%u fault=%u",
		  __entry->dev, __entry->qpn, __entry->op, __entry->psn, __entry->fault)
);

/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
