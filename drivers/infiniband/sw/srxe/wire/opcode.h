/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What each opcode means, and which headers follow its BTH. */
#ifndef SRXE_WIRE_OPCODE_H
#define SRXE_WIRE_OPCODE_H

#include "wire/packet.h"

#define SRXE_SERVICE_MASK	0xe0
#define SRXE_OPCODE_CNP		0x81

/* In wire order. */
enum srxe_header {
	SRXE_DETH	= 1 << 0,
	SRXE_XRCETH	= 1 << 1,
	SRXE_FETH	= 1 << 2,
	SRXE_RETH	= 1 << 3,
	SRXE_ATOMICETH	= 1 << 4,
	SRXE_AETH	= 1 << 5,
	SRXE_ATOMICACK	= 1 << 6,
	SRXE_IMMDT	= 1 << 7,
	SRXE_IETH	= 1 << 8,
	SRXE_CNP_BLANK	= 1 << 9,
	SRXE_PAYLOAD	= 1 << 10,
};

enum srxe_bth_bits {
	SRXE_BTH_SOLICITED	= 0x80,	/* byte 1 */
	SRXE_BTH_MIG_REQ	= 0x40,
	SRXE_BTH_PAD_SHIFT	= 4,
	SRXE_BTH_VERSION	= 0x0f,
	SRXE_BTH_BECN		= 0x40,	/* byte 4 */
	SRXE_BTH_ACK_REQ	= 0x80,	/* byte 8 */
};

struct srxe_opcode {
	u8 op;			/* SRXE_OP_NONE if the opcode is not defined */
	u8 flags;
	u8 header_bytes;	/* the BTH and what follows it */
	u16 headers;
};

extern const struct srxe_opcode srxe_opcodes[256];

static inline u8 srxe_opcode_of(const struct srxe_packet *pkt)
{
	/* Indexed by position: Middle, First, Last, Only. */
	static const u8 codes[][4] = {
		[SRXE_OP_SEND]		= { 0x01, 0x00, 0x02, 0x04 },
		[SRXE_OP_WRITE]		= { 0x07, 0x06, 0x08, 0x0a },
		[SRXE_OP_READ_RESPONSE]	= { 0x0e, 0x0d, 0x0f, 0x10 },
		[SRXE_OP_READ]		= { [SRXE_ONLY] = 0x0c },
		[SRXE_OP_ACK]		= { [SRXE_ONLY] = 0x11 },
		[SRXE_OP_ATOMIC_ACK]	= { [SRXE_ONLY] = 0x12 },
		[SRXE_OP_CMP_SWAP]	= { [SRXE_ONLY] = 0x13 },
		[SRXE_OP_FETCH_ADD]	= { [SRXE_ONLY] = 0x14 },
		[SRXE_OP_FLUSH]		= { [SRXE_ONLY] = 0x1c },
		[SRXE_OP_ATOMIC_WRITE]	= { [SRXE_ONLY] = 0x1d },
	};

	if (pkt->op == SRXE_OP_CNP)
		return SRXE_OPCODE_CNP;
	if (pkt->flags & SRXE_INV)
		return pkt->service | (pkt->flags & SRXE_FIRST ? 0x17 : 0x16);
	return pkt->service | (codes[pkt->op][pkt->flags & SRXE_ONLY] + !!(pkt->flags & SRXE_IMM));
}

#endif
