// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Turns a parsed packet into bytes. */
#include "wire/opcode.h"

#define IPV4_DONT_FRAGMENT 0x4000

u32 srxe_wire_size(const struct srxe_flow *flow, const struct srxe_packet *pkt)
{
	return srxe_ip_bytes(flow->ipv4) + SRXE_UDP_BYTES +
	       srxe_opcodes[srxe_opcode_of(pkt)].header_bytes + ((pkt->length + 3) & ~3U) +
	       SRXE_ICRC_BYTES;
}

/* Leaves the IPv4 checksum 0: the stack fills it in. */
void srxe_wire_write_ip(u8 *ip, u32 size, const struct srxe_flow *flow, u16 ip_id)
{
	if (flow->ipv4) {
		put_unaligned_be32(0x45U << 24 | flow->traffic_class << 16 | size, ip);
		put_unaligned_be32((u32)ip_id << 16 | IPV4_DONT_FRAGMENT, ip + 4);
		put_unaligned_be32((u32)flow->hop_limit << 24 | IPPROTO_UDP << 16, ip + 8);
		memcpy(ip + 12, flow->src + 12, 4);
		memcpy(ip + 16, flow->dst + 12, 4);
		return;
	}
	put_unaligned_be32(6U << 28 | flow->traffic_class << 20 | flow->label, ip);
	put_unaligned_be32((size - SRXE_IPV6_BYTES) << 16 | IPPROTO_UDP << 8 | flow->hop_limit,
			   ip + 4);
	memcpy(ip + 8, flow->src, sizeof(flow->src));
	memcpy(ip + 24, flow->dst, sizeof(flow->dst));
}

/* The 40 bytes that start a UD receive. libibverbs knows IPv4 by its valid checksum. */
void srxe_wire_write_grh(u8 *grh, const u8 *ip)
{
	u8 *header = grh + SRXE_GRH_BYTES - SRXE_IPV4_BYTES;
	u32 sum = 0, i;

	if (!srxe_ip_is_v4(ip)) {
		memcpy(grh, ip, SRXE_GRH_BYTES);
		return;
	}
	memset(grh, 0, header - grh);
	memcpy(header, ip, SRXE_IPV4_BYTES);
	put_unaligned_be16(0, header + 10);
	for (i = 0; i < SRXE_IPV4_BYTES; i += 2)
		sum += get_unaligned_be16(header + i);
	sum = (sum & 0xffff) + (sum >> 16);
	put_unaligned_be16(~(sum + (sum >> 16)), header + 10);
}

static void write_extensions(u8 *at, u16 headers, const struct srxe_packet *pkt)
{
	if (headers & SRXE_DETH) {
		put_unaligned_be32(pkt->qkey, at);
		put_unaligned_be32(pkt->src_qpn, at + 4);
		at += 8;
	}
	if (headers & SRXE_XRCETH) {
		put_unaligned_be32(pkt->srqn & SRXE_24_BITS, at);
		at += 4;
	}
	if (headers & SRXE_FETH) {
		put_unaligned_be32((pkt->selectivity & 3) << 4 | (pkt->placement & 0xf), at);
		at += 4;
	}
	if (headers & (SRXE_RETH | SRXE_ATOMICETH)) {
		put_unaligned_be64(pkt->addr, at);
		put_unaligned_be32(pkt->rkey, at + 8);
		at += 12;
	}
	if (headers & SRXE_RETH) {
		put_unaligned_be32(pkt->dma_length, at);
		at += 4;
	}
	if (headers & SRXE_ATOMICETH) {
		put_unaligned_be64(pkt->operand, at);
		put_unaligned_be64(pkt->compare, at + 8);
	}
	if (headers & SRXE_AETH)
		put_unaligned_be32((u32)pkt->syndrome << 24 | (pkt->msn & SRXE_24_BITS), at);
	if (headers & SRXE_ATOMICACK)
		put_unaligned_be64(pkt->operand, at + 4);
	if (headers & SRXE_IMMDT)
		memcpy(at, &pkt->imm, sizeof(pkt->imm));
	if (headers & SRXE_IETH)
		put_unaligned_be32(pkt->inv_key, at);
	if (headers & SRXE_CNP_BLANK)
		memset(at, 0, 16);
}

u8 *srxe_wire_write_headers(u8 *ip, u32 size, const struct srxe_flow *flow, u16 ip_id,
			    const struct srxe_packet *pkt)
{
	u8 code = srxe_opcode_of(pkt);
	const struct srxe_opcode *opcode = &srxe_opcodes[code];
	u8 *udp = ip + srxe_ip_bytes(flow->ipv4);
	u8 *bth = udp + SRXE_UDP_BYTES;
	bool cnp = pkt->op == SRXE_OP_CNP;
	u32 bits = (-pkt->length & 3) << SRXE_BTH_PAD_SHIFT;

	/* Clears the pad. Headers and payload overwrite the rest of this word. */
	put_unaligned_be32(0, ip + size - SRXE_ICRC_BYTES - 4);
	srxe_wire_write_ip(ip, size, flow, ip_id);
	put_unaligned_be32((u32)flow->src_port << 16 | SRXE_UDP_PORT, udp);
	put_unaligned_be32((u32)(ip + size - udp) << 16, udp + 4);

	if (pkt->flags & SRXE_SOLICITED)
		bits |= SRXE_BTH_SOLICITED;
	if (!cnp)
		bits |= SRXE_BTH_MIG_REQ;
	put_unaligned_be32((u32)code << 24 | bits << 16 | SRXE_DEFAULT_PKEY, bth);
	put_unaligned_be32(pkt->dest_qpn, bth + 4);
	put_unaligned_be32(pkt->psn, bth + 8);
	bth[4] = cnp ? SRXE_BTH_BECN : 0;
	bth[8] = pkt->flags & SRXE_ACK_REQ ? SRXE_BTH_ACK_REQ : 0;
	if (opcode->header_bytes > SRXE_BTH_BYTES)
		write_extensions(bth + SRXE_BTH_BYTES, opcode->headers, pkt);
	return bth + opcode->header_bytes;
}

void srxe_wire_seal(u8 *ip, u32 size)
{
	u32 length = size - SRXE_ICRC_BYTES;

	put_unaligned_le32(srxe_icrc(ip, length), ip + length);
}
