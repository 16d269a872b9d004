// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The one place that reads untrusted packet bytes. */
#include "wire/opcode.h"

static void map_ipv4(u8 *mapped, const u8 *addr)
{
	put_unaligned_be64(0, mapped);
	put_unaligned_be64(0xffff00000000ULL | get_unaligned_be32(addr), mapped + 8);
}

/* Returns the IP header's size, or 0 unless UDP follows a plain header. */
u32 srxe_wire_parse_ip(const u8 *ip, u32 length, struct srxe_flow *flow)
{
	memset(flow, 0, sizeof(*flow));
	if (length < SRXE_IPV4_BYTES)
		return 0;
	flow->ipv4 = srxe_ip_is_v4(ip);
	if (flow->ipv4) {
		map_ipv4(flow->src, ip + 12);
		map_ipv4(flow->dst, ip + 16);
		flow->traffic_class = ip[1];
		return ip[0] == 0x45 && ip[9] == IPPROTO_UDP ? SRXE_IPV4_BYTES : 0;
	}
	if (ip[0] >> 4 != 6 || length < SRXE_IPV6_BYTES)
		return 0;
	memcpy(flow->src, ip + 8, sizeof(flow->src));
	memcpy(flow->dst, ip + 24, sizeof(flow->dst));
	flow->traffic_class = get_unaligned_be16(ip) >> 4;
	return ip[6] == IPPROTO_UDP ? SRXE_IPV6_BYTES : 0;
}

static void parse_extensions(const u8 *at, u16 headers, struct srxe_packet *pkt)
{
	if (headers & SRXE_DETH) {
		pkt->qkey = get_unaligned_be32(at);
		pkt->src_qpn = get_unaligned_be32(at + 4) & SRXE_24_BITS;
		at += 8;
	}
	if (headers & SRXE_XRCETH) {
		pkt->srqn = get_unaligned_be32(at) & SRXE_24_BITS;
		at += 4;
	}
	if (headers & SRXE_FETH) {
		pkt->selectivity = at[3] >> 4 & 3;
		pkt->placement = at[3] & 0xf;
		at += 4;
	}
	if (headers & (SRXE_RETH | SRXE_ATOMICETH)) {
		pkt->addr = get_unaligned_be64(at);
		pkt->rkey = get_unaligned_be32(at + 8);
		at += 12;
	}
	if (headers & SRXE_RETH) {
		pkt->dma_length = get_unaligned_be32(at);
		at += 4;
	}
	if (headers & SRXE_ATOMICETH) {
		pkt->operand = get_unaligned_be64(at);
		pkt->compare = get_unaligned_be64(at + 8);
	}
	if (headers & SRXE_AETH) {
		pkt->syndrome = at[0];
		pkt->msn = get_unaligned_be32(at) & SRXE_24_BITS;
	}
	if (headers & SRXE_ATOMICACK)
		pkt->operand = get_unaligned_be64(at + 4);
	if (headers & SRXE_IMMDT)
		memcpy(&pkt->imm, at, sizeof(pkt->imm));
	if (headers & SRXE_IETH)
		pkt->inv_key = get_unaligned_be32(at);
}

/*
 * An undefined opcode under a right ICRC yields SRXE_PARSE_BAD_OPCODE and a packet with its BTH
 * fields and SRXE_OP_NONE, which a reliable responder must refuse with a NAK.
 */
enum srxe_parse_result srxe_wire_parse(u8 *ip, u32 length, struct srxe_flow *flow,
				       struct srxe_packet *pkt)
{
	u32 ip_bytes = srxe_wire_parse_ip(ip, length, flow);
	const struct srxe_opcode *opcode;
	u32 udp_bytes, body, pad;
	u8 *bth;

	if (!ip_bytes || length < ip_bytes + SRXE_UDP_BYTES)
		return SRXE_PARSE_MALFORMED;
	udp_bytes = get_unaligned_be16(ip + ip_bytes + 4);
	if (udp_bytes > length - ip_bytes ||
	    udp_bytes < SRXE_UDP_BYTES + SRXE_BTH_BYTES + SRXE_ICRC_BYTES)
		return SRXE_PARSE_MALFORMED;
	length = ip_bytes + udp_bytes - SRXE_ICRC_BYTES;
	if (srxe_icrc(ip, length) != get_unaligned_le32(ip + length))
		return SRXE_PARSE_BAD_ICRC;

	bth = ip + ip_bytes + SRXE_UDP_BYTES;
	if (bth[1] & SRXE_BTH_VERSION)
		return SRXE_PARSE_MALFORMED;
	opcode = &srxe_opcodes[bth[0]];
	*pkt = (struct srxe_packet){
		.service = bth[0] & SRXE_SERVICE_MASK,
		.op = opcode->op,
		.flags = opcode->flags,
		.pkey = get_unaligned_be16(bth + 2),
		.dest_qpn = get_unaligned_be32(bth + 4) & SRXE_24_BITS,
		.psn = get_unaligned_be32(bth + 8) & SRXE_24_BITS,
		.count = 1,
		.ip = ip,
	};
	if (bth[1] & SRXE_BTH_SOLICITED)
		pkt->flags |= SRXE_SOLICITED;
	if (bth[8] & SRXE_BTH_ACK_REQ)
		pkt->flags |= SRXE_ACK_REQ;
	if ((flow->traffic_class & SRXE_ECN_MASK) == SRXE_ECN_MASK)
		pkt->flags |= SRXE_CONGESTED;
	if (opcode->op == SRXE_OP_NONE)
		return SRXE_PARSE_BAD_OPCODE;

	body = udp_bytes - SRXE_UDP_BYTES - SRXE_ICRC_BYTES;
	pad = bth[1] >> SRXE_BTH_PAD_SHIFT & 3;
	if (body < opcode->header_bytes + pad)
		return SRXE_PARSE_MALFORMED;
	pkt->length = body - opcode->header_bytes - pad;
	if (body % 4 || pkt->length > (opcode->headers & SRXE_PAYLOAD ? SRXE_MAX_MTU : 0))
		return SRXE_PARSE_MALFORMED;
	pkt->payload.bytes = bth + opcode->header_bytes;
	if (opcode->header_bytes > SRXE_BTH_BYTES)
		parse_extensions(bth + SRXE_BTH_BYTES, opcode->headers, pkt);
	return SRXE_PARSE_OK;
}
