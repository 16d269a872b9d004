/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* RoCEv2 packets, from the IP header through the ICRC, and their parsed form. */
#ifndef SRXE_WIRE_PACKET_H
#define SRXE_WIRE_PACKET_H

#include <rdma/srxe-abi.h>

#include "compat.h"

#define SRXE_UDP_PORT		4791
#define SRXE_IPV4_BYTES		20
#define SRXE_IPV6_BYTES		40
#define SRXE_UDP_BYTES		8
#define SRXE_BTH_BYTES		12
#define SRXE_ICRC_BYTES		4
#define SRXE_GRH_BYTES		40
#define SRXE_MAX_MTU		4096
#define SRXE_MAX_PACKET		(SRXE_MAX_MTU + 128)

#define SRXE_24_BITS		0xffffffU
#define SRXE_GSI_QPN		1
#define SRXE_MULTICAST_QPN	0xffffffU
#define SRXE_DEFAULT_PKEY	0xffff
#define SRXE_ECN_MASK		3
#define SRXE_ECN_CAPABLE	2

/* The top three bits of an opcode. */
enum srxe_service {
	SRXE_RC = 0x00,
	SRXE_UC = 0x20,
	SRXE_UD = 0x60,
	SRXE_XRC = 0xa0,
};

enum srxe_op {
	SRXE_OP_NONE,
	SRXE_OP_SEND,
	SRXE_OP_WRITE,
	/* Requests that only their own response completes. */
	SRXE_OP_READ,
	SRXE_OP_CMP_SWAP,
	SRXE_OP_FETCH_ADD,
	SRXE_OP_FLUSH,
	SRXE_OP_ATOMIC_WRITE,
	/* Packets for the requester. */
	SRXE_OP_READ_RESPONSE,
	SRXE_OP_ACK,
	SRXE_OP_ATOMIC_ACK,
	SRXE_OP_CNP,
};

enum srxe_packet_flags {
	SRXE_FIRST	= 1 << 0,
	SRXE_LAST	= 1 << 1,
	SRXE_IMM	= 1 << 2,
	SRXE_INV	= 1 << 3,
	SRXE_SOLICITED	= 1 << 4,
	SRXE_ACK_REQ	= 1 << 5,
	SRXE_CONGESTED	= 1 << 6,	/* arrived with ECN's CE mark */
	SRXE_DAMAGED	= 1 << 7,	/* is to leave with a wrong bit, on purpose */
	SRXE_ONLY	= SRXE_FIRST | SRXE_LAST,
};

enum srxe_syndrome {
	SRXE_AETH_KIND		= 0xe0,
	SRXE_AETH_ACK		= 0x00,
	SRXE_AETH_NO_CREDITS	= 0x1f,
	SRXE_AETH_RNR		= 0x20,
	SRXE_NAK_SEQUENCE	= 0x60,
	SRXE_NAK_INVALID	= 0x61,
	SRXE_NAK_ACCESS		= 0x62,
	SRXE_NAK_OPERATION	= 0x63,
	SRXE_NAK_INVALID_RD	= 0x64,
};

/* Bytes that lie at @bytes or, if @sge is set, behind keys that must grant @access to @pd. */
struct srxe_span {
	const struct srxe_sge *sge;
	void *bytes;
	const void *pd;
	u32 qpn;
	u32 access;
	u32 offset;
};

/*
 * One packet or, with @count above 1, a burst: consecutive packets of one message, all but the
 * last of them a full MTU. A burst's flags describe its two ends.
 */
struct srxe_packet {
	u8 service;
	u8 op;
	u8 flags;
	u8 syndrome;
	u16 pkey;
	u8 placement;
	u8 selectivity;
	u32 dest_qpn;
	u32 psn;
	u32 count;
	u32 length;		/* of the payload */
	u32 msn;
	u32 srqn;
	u32 rkey;
	u32 dma_length;
	u64 addr;
	u64 operand;		/* an atomic's swap or add value, or its result */
	u64 compare;
	union {
		__be32 imm;
		u32 inv_key;
	};
	u32 qkey;
	u32 src_qpn;
	u16 vlan;		/* UD, on receipt */
	u16 resets;		/* on receipt: of its QP, when that admitted it */
	const u8 *ip;		/* on receipt */
	struct srxe_span payload;
};

/* What the IP and UDP headers say. An IPv4 address is held in its IPv4-mapped form. */
struct srxe_flow {
	u8 src[16] __aligned(8);
	u8 dst[16] __aligned(8);
	u32 label;
	u16 src_port;
	u8 traffic_class;
	u8 hop_limit;
	bool ipv4;
};

enum srxe_parse_result {
	SRXE_PARSE_OK,
	SRXE_PARSE_MALFORMED,
	SRXE_PARSE_BAD_ICRC,
	SRXE_PARSE_BAD_OPCODE,
};

static inline bool srxe_op_is_request(u8 op)
{
	return op < SRXE_OP_READ_RESPONSE;
}

static inline bool srxe_op_needs_response(u8 op)
{
	return op >= SRXE_OP_READ && op <= SRXE_OP_ATOMIC_WRITE;
}

static inline bool srxe_ip_is_v4(const u8 *ip)
{
	return ip[0] >> 4 == 4;
}

static inline u32 srxe_ip_bytes(bool ipv4)
{
	return ipv4 ? SRXE_IPV4_BYTES : SRXE_IPV6_BYTES;
}

/* Makes @part packets [@index, @index + @count) of @burst, which may be @part itself. */
static inline void srxe_burst_slice(const struct srxe_packet *burst, u32 index, u32 count,
				    u32 mtu, struct srxe_packet *part)
{
	bool stops_short = index + count < burst->count;

	*part = *burst;
	part->psn += index;
	part->count = count;
	part->payload.offset += index * mtu;
	part->length -= index * mtu;
	if (index)
		part->flags &= ~SRXE_FIRST;
	if (stops_short) {
		part->flags &= SRXE_FIRST;
		part->length = count * mtu;
	}
}

/* icrc.c. The headers are changed and restored, so the caller must own them. */
u32 srxe_icrc(u8 *ip, u32 length);

/* parse.c. @flow's addresses are valid unless the IP header itself is malformed. */
u32 srxe_wire_parse_ip(const u8 *ip, u32 length, struct srxe_flow *flow);
enum srxe_parse_result srxe_wire_parse(u8 *ip, u32 length, struct srxe_flow *flow,
				       struct srxe_packet *pkt);

/* build.c: size the packet, write its headers, copy the payload to where they end, seal. */
u32 srxe_wire_size(const struct srxe_flow *flow, const struct srxe_packet *pkt);
u8 *srxe_wire_write_headers(u8 *ip, u32 size, const struct srxe_flow *flow, u16 ip_id,
			    const struct srxe_packet *pkt);
void srxe_wire_seal(u8 *ip, u32 size);
void srxe_wire_write_ip(u8 *ip, u32 size, const struct srxe_flow *flow, u16 ip_id);
void srxe_wire_write_grh(u8 *grh, const u8 *ip);

#endif
