// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Building and parsing, against a description of each opcode that is written out here. */
#include "cases/cases.h"

#define ROUNDS 200

/* Headers: Deth, Xrceth, Feth, Reth, aTomiceth, Aeth, atomicacKeth, Immdt, iEth; Payload. */
static const struct operation {
	u8 op, flags;
	const char *headers;
} operations[32] = {
	[0x00] = { SRXE_OP_SEND, SRXE_FIRST, "P" },
	[0x01] = { SRXE_OP_SEND, 0, "P" },
	[0x02] = { SRXE_OP_SEND, SRXE_LAST, "P" },
	[0x03] = { SRXE_OP_SEND, SRXE_LAST | SRXE_IMM, "IP" },
	[0x04] = { SRXE_OP_SEND, SRXE_ONLY, "P" },
	[0x05] = { SRXE_OP_SEND, SRXE_ONLY | SRXE_IMM, "IP" },
	[0x06] = { SRXE_OP_WRITE, SRXE_FIRST, "RP" },
	[0x07] = { SRXE_OP_WRITE, 0, "P" },
	[0x08] = { SRXE_OP_WRITE, SRXE_LAST, "P" },
	[0x09] = { SRXE_OP_WRITE, SRXE_LAST | SRXE_IMM, "IP" },
	[0x0a] = { SRXE_OP_WRITE, SRXE_ONLY, "RP" },
	[0x0b] = { SRXE_OP_WRITE, SRXE_ONLY | SRXE_IMM, "RIP" },
	[0x0c] = { SRXE_OP_READ, SRXE_ONLY, "R" },
	[0x0d] = { SRXE_OP_READ_RESPONSE, SRXE_FIRST, "AP" },
	[0x0e] = { SRXE_OP_READ_RESPONSE, 0, "P" },
	[0x0f] = { SRXE_OP_READ_RESPONSE, SRXE_LAST, "AP" },
	[0x10] = { SRXE_OP_READ_RESPONSE, SRXE_ONLY, "AP" },
	[0x11] = { SRXE_OP_ACK, SRXE_ONLY, "A" },
	[0x12] = { SRXE_OP_ATOMIC_ACK, SRXE_ONLY, "AK" },
	[0x13] = { SRXE_OP_CMP_SWAP, SRXE_ONLY, "T" },
	[0x14] = { SRXE_OP_FETCH_ADD, SRXE_ONLY, "T" },
	[0x16] = { SRXE_OP_SEND, SRXE_LAST | SRXE_INV, "EP" },
	[0x17] = { SRXE_OP_SEND, SRXE_ONLY | SRXE_INV, "EP" },
	[0x1c] = { SRXE_OP_FLUSH, SRXE_ONLY, "FR" },
	[0x1d] = { SRXE_OP_ATOMIC_WRITE, SRXE_ONLY, "RP" },
};

struct sample {
	struct srxe_flow flow;
	struct srxe_packet pkt;
	u8 payload[SRXE_MAX_MTU];
	u8 extensions[64];
	u32 extension_bytes;
	u8 ip[SRXE_MAX_PACKET];
	u8 *bth;
	u32 size;
};

static bool is_defined(u8 code)
{
	u8 service = code & 0xe0, low = code & 0x1f;

	if (service == SRXE_RC || service == SRXE_XRC)
		return operations[low].headers;
	return (service == SRXE_UC && low <= 0x0b) || code == 0x64 || code == 0x65 || code == 0x81;
}

/* Appends a random big-endian field, of which only @mask is used, and returns its value. */
static u64 field(struct sample *sample, u32 bytes, u64 mask)
{
	u64 value = random_bits() >> (64 - 8 * bytes) & mask;

	while (bytes--)
		sample->extensions[sample->extension_bytes++] = value >> 8 * bytes;
	return value;
}

static void add_header(struct sample *sample, char header)
{
	struct srxe_packet *pkt = &sample->pkt;
	u8 bits;

	switch (header) {
	case 'D':
		pkt->qkey = field(sample, 4, ~0ULL);
		pkt->src_qpn = field(sample, 4, SRXE_24_BITS);
		break;
	case 'X':
		pkt->srqn = field(sample, 4, SRXE_24_BITS);
		break;
	case 'F':
		bits = field(sample, 4, 0x3f);
		pkt->selectivity = bits >> 4;
		pkt->placement = bits & 0xf;
		break;
	case 'R':
	case 'T':
		pkt->addr = field(sample, 8, ~0ULL);
		pkt->rkey = field(sample, 4, ~0ULL);
		if (header == 'R') {
			pkt->dma_length = field(sample, 4, ~0ULL);
			break;
		}
		pkt->operand = field(sample, 8, ~0ULL);
		pkt->compare = field(sample, 8, ~0ULL);
		break;
	case 'A':
		pkt->syndrome = field(sample, 1, ~0ULL);
		pkt->msn = field(sample, 3, ~0ULL);
		break;
	case 'K':
		pkt->operand = field(sample, 8, ~0ULL);
		break;
	case 'I':
		pkt->imm = htobe32(field(sample, 4, ~0ULL));
		break;
	case 'E':
		pkt->inv_key = field(sample, 4, ~0ULL);
		break;
	default:
		pkt->length = one_in(8) ? SRXE_MAX_MTU - below(4) : below(64);
		random_fill(sample->payload, pkt->length);
	}
}

static void build(struct sample *sample, u8 code)
{
	static const struct operation cnp = { SRXE_OP_CNP, SRXE_ONLY, "" };
	const struct operation *operation = code == 0x81 ? &cnp : &operations[code & 0x1f];
	struct srxe_packet *pkt = &sample->pkt;
	struct srxe_flow *flow = &sample->flow;

	memset(sample, 0, sizeof(*sample));
	memset(sample->ip, 0xee, sizeof(sample->ip));
	random_fill(flow->src, sizeof(flow->src));
	random_fill(flow->dst, sizeof(flow->dst));
	flow->ipv4 = one_in(2);
	flow->traffic_class = below(64) << 2;
	flow->label = below(1 << 20);
	pkt->service = code & 0xe0;
	pkt->op = operation->op;
	pkt->flags = operation->flags | (random_bits() & (SRXE_SOLICITED | SRXE_ACK_REQ));
	pkt->pkey = 0xffff;
	pkt->count = 1;
	pkt->dest_qpn = below(1 << 24);
	pkt->psn = below(1 << 24);
	if (pkt->service == SRXE_UD)
		add_header(sample, 'D');
	if (pkt->service == SRXE_XRC && srxe_op_is_request(pkt->op))
		add_header(sample, 'X');
	for (const char *header = operation->headers; *header; header++)
		add_header(sample, *header);
	if (pkt->op == SRXE_OP_CNP)
		sample->extension_bytes = 16;

	sample->size = srxe_wire_size(flow, pkt);
	sample->bth = sample->ip + (flow->ipv4 ? 28 : 48);
	memcpy(srxe_wire_write_headers(sample->ip, sample->size, flow, below(1 << 16), pkt),
	       sample->payload, pkt->length);
	srxe_wire_seal(sample->ip, sample->size);
}

static enum srxe_parse_result parse(struct sample *sample, u32 size, struct srxe_packet *pkt)
{
	/* An exact copy, so that ASan sees a read past the end. */
	u8 *ip = memcpy(zeroed(size), sample->ip, size);
	enum srxe_parse_result result;
	struct srxe_flow flow;

	result = srxe_wire_parse(ip, size, &flow, pkt);
	free(ip);
	return result;
}

static void round_trip(u8 code)
{
	struct srxe_packet parsed, *pkt;
	struct srxe_flow flow;
	struct sample sample;
	u32 pad, address;
	u8 *payload;

	build(&sample, code);
	pkt = &sample.pkt;
	pad = (4 - pkt->length % 4) % 4;
	payload = sample.bth + 12 + sample.extension_bytes;
	expect_equal(sample.bth[0], code);
	expect_equal(sample.bth[1] >> 4 & 3, pad);
	expect_equal(payload + pkt->length + pad + 4 - sample.ip, sample.size);
	expect(!memcmp(sample.bth + 12, sample.extensions, sample.extension_bytes),
	       "opcode %#x: wrong extension headers", code);
	expect(!memcmp(payload + pkt->length, "\0\0", pad), "opcode %#x: dirty pad", code);

	expect_equal(srxe_wire_parse(sample.ip, sample.size, &flow, &parsed), SRXE_PARSE_OK);
	expect(!memcmp(&parsed, pkt, offsetof(struct srxe_packet, vlan)),
	       "opcode %#x: fields changed on the way", code);
	expect(parsed.payload.bytes == payload && !memcmp(payload, sample.payload, pkt->length),
	       "opcode %#x: wrong payload", code);
	address = flow.ipv4 ? 12 : 0;
	expect_equal(flow.ipv4, sample.flow.ipv4);
	expect_equal(flow.traffic_class, sample.flow.traffic_class);
	expect(!memcmp(flow.src + address, sample.flow.src + address, 16 - address) &&
	       !memcmp(flow.dst + address, sample.flow.dst + address, 16 - address),
	       "wrong addresses");
}

static void every_opcode_survives_a_round_trip(const void *unused)
{
	for (u32 i = 0; i < 256 * ROUNDS; i++)
		if (is_defined(i))
			round_trip(i);
}

static void undefined_opcodes_are_named_as_such(const void *unused)
{
	struct srxe_packet parsed;
	struct sample sample;

	for (u32 code = 0; code < 256; code++) {
		if (is_defined(code))
			continue;
		build(&sample, 0x04);
		sample.bth[0] = code;
		srxe_wire_seal(sample.ip, sample.size);
		expect_equal(parse(&sample, sample.size, &parsed), SRXE_PARSE_BAD_OPCODE);
		expect_equal(parsed.op, SRXE_OP_NONE);
		expect_equal(parsed.psn, sample.pkt.psn);
	}
}

static void truncated_packets_are_malformed(const void *unused)
{
	struct srxe_packet parsed;
	struct sample sample;

	for (u32 code = 0; code < 256; code++) {
		u32 udp, headers;

		if (!is_defined(code))
			continue;
		build(&sample, code);
		udp = sample.bth - sample.ip - 8;
		headers = udp + 8 + 12 + sample.extension_bytes + 4;
		for (u32 size = 0; size < sample.size; size++)
			expect_equal(parse(&sample, size, &parsed), SRXE_PARSE_MALFORMED);
		/* Also when the length and the ICRC agree with the cut. */
		for (u32 size = headers - 1; size >= udp + 8 + 12 + 4; size--) {
			put_unaligned_be16(size - udp, sample.ip + udp + 4);
			srxe_wire_seal(sample.ip, size);
			expect_equal(parse(&sample, size, &parsed), SRXE_PARSE_MALFORMED);
		}
	}
}

static void ethernet_padding_is_ignored(const void *unused)
{
	struct srxe_packet parsed;
	struct sample sample;

	build(&sample, 0x11);
	expect_equal(parse(&sample, sample.size + 6, &parsed), SRXE_PARSE_OK);
	expect_equal(parsed.length, 0);
}

static void grh_of_ipv4_has_a_valid_checksum(const void *unused)
{
	static const u8 zeros[20];
	struct sample sample;
	u8 grh[40];

	for (u32 round = 0; round < ROUNDS; round++) {
		u32 sum = 0;

		build(&sample, 0x64);
		srxe_wire_write_grh(grh, sample.ip);
		if (!sample.flow.ipv4) {
			expect(!memcmp(grh, sample.ip, 40), "not the IPv6 header");
			continue;
		}
		expect(!memcmp(grh, zeros, 20) && !memcmp(grh + 20, sample.ip, 10) &&
		       !memcmp(grh + 32, sample.ip + 12, 8), "not the IPv4 header");
		for (u32 i = 20; i < 40; i += 2)
			sum += get_unaligned_be16(grh + i);
		expect_equal(sum % 0xffff, 0);
	}
}

void wire_cases(void)
{
	RUN(every_opcode_survives_a_round_trip);
	RUN(undefined_opcodes_are_named_as_such);
	RUN(truncated_packets_are_malformed);
	RUN(ethernet_padding_is_ignored);
	RUN(grh_of_ipv4_has_a_valid_checksum);
}
