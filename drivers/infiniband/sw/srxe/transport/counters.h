/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A device's counters. A name that mlx5 also has means the same here. */
#ifndef SRXE_TRANSPORT_COUNTERS_H
#define SRXE_TRANSPORT_COUNTERS_H

#include "compat.h"

/* The drops come last. */
#define SRXE_COUNTERS(X) \
	X(TX_PACKETS,		"tx_packets") \
	X(TX_BYTES,		"tx_bytes") \
	X(RX_PACKETS,		"rx_packets") \
	X(RX_BYTES,		"rx_bytes") \
	X(LOCAL_PACKETS,	"local_packets") \
	X(LOCAL_BYTES,		"local_bytes") \
	X(RESENT,		"resent_packets") \
	X(PROBES,		"tail_probes") \
	X(DUPLICATE_REQUEST,	"duplicate_request") \
	X(OUT_OF_SEQUENCE,	"out_of_sequence") \
	X(OUT_OF_BUFFER,	"out_of_buffer") \
	X(SEQUENCE_NAKS,	"packet_seq_err") \
	X(IMPLIED_NAKS,		"implied_nak_seq_err") \
	X(TIMEOUTS,		"local_ack_timeout_err") \
	X(RNR_NAKS,		"rnr_nak_retry_err") \
	X(ECN_MARKED,		"np_ecn_marked_roce_packets") \
	X(CNP_SENT,		"np_cnp_sent") \
	X(CNP_HANDLED,		"rp_cnp_handled") \
	X(PAGE_FAULTS,		"page_faults") \
	X(QP_ERRORS,		"qp_errors") \
	X(FAULT_HITS,		"fault_hits") \
	X(DROP_ICRC,		"drop_icrc") \
	X(DROP_MALFORMED,	"drop_malformed") \
	X(DROP_NO_QP,		"drop_no_qp") \
	X(DROP_QP_STATE,	"drop_qp_state") \
	X(DROP_SERVICE,		"drop_wrong_service") \
	X(DROP_PKEY,		"drop_pkey") \
	X(DROP_QKEY,		"drop_qkey") \
	X(DROP_SOURCE,		"drop_source") \
	X(DROP_STALE,		"drop_stale_response") \
	X(DROP_EARLY,		"drop_out_of_order") \
	X(DROP_REFUSED,		"drop_refused") \
	X(DROP_BACKLOG,		"drop_backlog") \
	X(DROP_NO_ROUTE,	"drop_no_route") \
	X(DROP_MTU,		"drop_mtu") \
	X(DROP_TX,		"drop_tx") \
	X(DROP_FAULT,		"drop_fault")

#define SRXE_COUNTER_ENUM(id, name) SRXE_COUNT_##id,
enum srxe_counter { SRXE_COUNTERS(SRXE_COUNTER_ENUM) SRXE_COUNTER_COUNT };

static inline bool srxe_counter_is_drop(enum srxe_counter counter)
{
	return counter >= SRXE_COUNT_DROP_ICRC || counter == SRXE_COUNT_OUT_OF_BUFFER;
}

#endif
