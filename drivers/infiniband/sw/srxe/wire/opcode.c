// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "wire/opcode.h"

#define BYTES_IF(headers, header, bytes) ((headers) & (header) ? (bytes) : 0)
#define HEADER_BYTES(h) (SRXE_BTH_BYTES + \
	BYTES_IF(h, SRXE_DETH, 8) + BYTES_IF(h, SRXE_XRCETH, 4) + BYTES_IF(h, SRXE_FETH, 4) + \
	BYTES_IF(h, SRXE_RETH, 16) + BYTES_IF(h, SRXE_ATOMICETH, 28) + \
	BYTES_IF(h, SRXE_AETH, 4) + BYTES_IF(h, SRXE_ATOMICACK, 8) + \
	BYTES_IF(h, SRXE_IMMDT | SRXE_IETH, 4) + BYTES_IF(h, SRXE_CNP_BLANK, 16))

#define ROW(code, op, flags, h) \
	[code] = { op, flags, HEADER_BYTES(h), h }
#define DATA(code, op, flags, h) ROW(code, op, flags, (h) | SRXE_PAYLOAD)

/* @s is the service and @x the header that it adds to every request. */
#define SINGLE_SENDS(s, x) \
	DATA((s) | 0x04, SRXE_OP_SEND, SRXE_ONLY, x), \
	DATA((s) | 0x05, SRXE_OP_SEND, SRXE_ONLY | SRXE_IMM, (x) | SRXE_IMMDT)

#define CONNECTED(s, x) \
	DATA((s) | 0x00, SRXE_OP_SEND, SRXE_FIRST, x), \
	DATA((s) | 0x01, SRXE_OP_SEND, 0, x), \
	DATA((s) | 0x02, SRXE_OP_SEND, SRXE_LAST, x), \
	DATA((s) | 0x03, SRXE_OP_SEND, SRXE_LAST | SRXE_IMM, (x) | SRXE_IMMDT), \
	SINGLE_SENDS(s, x), \
	DATA((s) | 0x06, SRXE_OP_WRITE, SRXE_FIRST, (x) | SRXE_RETH), \
	DATA((s) | 0x07, SRXE_OP_WRITE, 0, x), \
	DATA((s) | 0x08, SRXE_OP_WRITE, SRXE_LAST, x), \
	DATA((s) | 0x09, SRXE_OP_WRITE, SRXE_LAST | SRXE_IMM, (x) | SRXE_IMMDT), \
	DATA((s) | 0x0a, SRXE_OP_WRITE, SRXE_ONLY, (x) | SRXE_RETH), \
	DATA((s) | 0x0b, SRXE_OP_WRITE, SRXE_ONLY | SRXE_IMM, (x) | SRXE_RETH | SRXE_IMMDT)

#define RELIABLE(s, x) \
	CONNECTED(s, x), \
	ROW((s) | 0x0c, SRXE_OP_READ, SRXE_ONLY, (x) | SRXE_RETH), \
	DATA((s) | 0x0d, SRXE_OP_READ_RESPONSE, SRXE_FIRST, SRXE_AETH), \
	DATA((s) | 0x0e, SRXE_OP_READ_RESPONSE, 0, 0), \
	DATA((s) | 0x0f, SRXE_OP_READ_RESPONSE, SRXE_LAST, SRXE_AETH), \
	DATA((s) | 0x10, SRXE_OP_READ_RESPONSE, SRXE_ONLY, SRXE_AETH), \
	ROW((s) | 0x11, SRXE_OP_ACK, SRXE_ONLY, SRXE_AETH), \
	ROW((s) | 0x12, SRXE_OP_ATOMIC_ACK, SRXE_ONLY, SRXE_AETH | SRXE_ATOMICACK), \
	ROW((s) | 0x13, SRXE_OP_CMP_SWAP, SRXE_ONLY, (x) | SRXE_ATOMICETH), \
	ROW((s) | 0x14, SRXE_OP_FETCH_ADD, SRXE_ONLY, (x) | SRXE_ATOMICETH), \
	DATA((s) | 0x16, SRXE_OP_SEND, SRXE_LAST | SRXE_INV, (x) | SRXE_IETH), \
	DATA((s) | 0x17, SRXE_OP_SEND, SRXE_ONLY | SRXE_INV, (x) | SRXE_IETH), \
	ROW((s) | 0x1c, SRXE_OP_FLUSH, SRXE_ONLY, (x) | SRXE_FETH | SRXE_RETH), \
	DATA((s) | 0x1d, SRXE_OP_ATOMIC_WRITE, SRXE_ONLY, (x) | SRXE_RETH)

const struct srxe_opcode srxe_opcodes[256] = {
	RELIABLE(SRXE_RC, 0),
	CONNECTED(SRXE_UC, 0),
	SINGLE_SENDS(SRXE_UD, SRXE_DETH),
	RELIABLE(SRXE_XRC, SRXE_XRCETH),
	ROW(SRXE_OPCODE_CNP, SRXE_OP_CNP, SRXE_ONLY, SRXE_CNP_BLANK),
};
