// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The parser against frames that other implementations sent. */
#include <limits.h>

#include "cases/cases.h"

#define ETHERNET_BYTES	14
#define VLAN_BYTES	4

/* What a frame is known to be, by a part of its name. The first match counts. */
static const struct known_frame {
	const char *part;
	u8 service, op, flags;
	int length;
} known_frames[] = {
	{ "-cm-", SRXE_UD, SRXE_OP_SEND, SRXE_ONLY, 256 },
	{ "-cnp", 0x80, SRXE_OP_CNP, SRXE_ONLY, 0 },
	{ "-uc-send-pad2", SRXE_UC, SRXE_OP_SEND, SRXE_ONLY, 18 },
	{ "-uc-send-only", SRXE_UC, SRXE_OP_SEND, SRXE_ONLY, 1024 },
	{ "-ud-send-only", SRXE_UD, SRXE_OP_SEND, SRXE_ONLY, 1024 },
	{ "-atomic-ack", SRXE_RC, SRXE_OP_ATOMIC_ACK, SRXE_ONLY, 0 },
	{ "-ack", SRXE_RC, SRXE_OP_ACK, SRXE_ONLY, 0 },
	{ "-fetch-add", SRXE_RC, SRXE_OP_FETCH_ADD, SRXE_ONLY, 0 },
	{ "-send-only-pad2", SRXE_RC, SRXE_OP_SEND, SRXE_ONLY, 2 },
	{ "vlan-send-only", SRXE_RC, SRXE_OP_SEND, SRXE_ONLY, 192 },
	{ "-send-only", SRXE_RC, SRXE_OP_SEND, SRXE_ONLY, 16 },
	{ "-send-first", SRXE_RC, SRXE_OP_SEND, SRXE_FIRST, 1024 },
	{ "-send-middle", SRXE_RC, SRXE_OP_SEND, 0, 1024 },
	{ "-send-last", SRXE_RC, SRXE_OP_SEND, SRXE_LAST, 952 },
	{ "-write-only-imm-empty", SRXE_RC, SRXE_OP_WRITE, SRXE_ONLY | SRXE_IMM, 0 },
	{ "-write-only-imm-pad3", SRXE_RC, SRXE_OP_WRITE, SRXE_ONLY | SRXE_IMM, 1 },
	{ "-write-last-imm", SRXE_RC, SRXE_OP_WRITE, SRXE_LAST | SRXE_IMM, 1024 },
	{ "-write-only", SRXE_RC, SRXE_OP_WRITE, SRXE_ONLY, 64 },
	{ "-write-first", SRXE_RC, SRXE_OP_WRITE, SRXE_FIRST, 1024 },
	{ "-write-middle", SRXE_RC, SRXE_OP_WRITE, 0, 1024 },
	{ "-write-last", SRXE_RC, SRXE_OP_WRITE, SRXE_LAST, 952 },
	{ "-read-request", SRXE_RC, SRXE_OP_READ, SRXE_ONLY, 0 },
	{ "-response-only", SRXE_RC, SRXE_OP_READ_RESPONSE, SRXE_ONLY, 64 },
	{ "-response-first", SRXE_RC, SRXE_OP_READ_RESPONSE, SRXE_FIRST, 1024 },
	{ "-response-middle", SRXE_RC, SRXE_OP_READ_RESPONSE, 0, 1024 },
	{ "-response-last", SRXE_RC, SRXE_OP_READ_RESPONSE, SRXE_LAST, 952 },
};

struct recorded {
	const char *name;
	u8 *ip;
	u32 size;
};

static void check_kind(const char *name, const struct srxe_packet *pkt)
{
	const struct known_frame *known = known_frames;

	while (!strstr(name, known->part))
		expect(++known < known_frames + ARRAY_SIZE(known_frames), "an unknown frame");
	expect_equal(pkt->service, known->service);
	expect_equal(pkt->op, known->op);
	expect_equal(pkt->flags & (SRXE_ONLY | SRXE_IMM | SRXE_INV), known->flags);
	expect_equal(pkt->length, known->length);
}

/* The values that the recordings' notes give. */
static void check_values(const char *name, const struct srxe_packet *pkt)
{
	if (strstr(name, "-cm-")) {
		expect_equal(pkt->dest_qpn, 1);
		expect_equal(pkt->src_qpn, 1);
		expect_equal(pkt->qkey, 0x80010000);
	} else if (!strcmp(name, "cx4-write-only")) {
		expect_equal(pkt->dest_qpn, 17);
		expect_equal(pkt->psn, 0x123456);
		expect_equal(pkt->addr, 0x615eb7c6b000);
		expect_equal(pkt->rkey, 0x214);
		expect_equal(pkt->dma_length, 64);
		expect_equal(pkt->flags & SRXE_ACK_REQ, SRXE_ACK_REQ);
	} else if (!strcmp(name, "rxe-ack-to-cx4")) {
		expect_equal(pkt->syndrome, 0x1f);
		expect_equal(pkt->msn, 1);
	} else if (!strcmp(name, "cx-vlan-ack-msn4")) {
		expect_equal(pkt->psn, 0xcf7bf9);
		expect_equal(pkt->msn, 4);
	} else if (!strcmp(name, "rxe-read-request-3000") || !strcmp(name, "rxe-write-first")) {
		expect_equal(pkt->dma_length, 3000);
	} else if (!strcmp(name, "rxe-fetch-add")) {
		expect_equal(pkt->operand, 1);
	} else if (!strcmp(name, "rxe-ud-send-only")) {
		expect_equal(pkt->qkey, 0x11111111);
	}
}

/* The bits of byte @at that routers may change, and the ICRC leaves out. */
static u8 variant_bits(bool ipv4, u32 at)
{
	u32 udp = ipv4 ? 20 : 40;

	if (at == udp + 6 || at == udp + 7 || at == udp + 12)
		return 0xff;
	if (ipv4)
		return at == 1 || at == 8 || at == 10 || at == 11 ? 0xff : 0;
	return !at ? 0x0f : at <= 3 || at == 7 ? 0xff : 0;
}

static void check_frame(const void *argument)
{
	const struct recorded *frame = argument;
	bool ipv4 = !strstr(frame->name, "ipv6");
	u8 *ip = memcpy(zeroed(frame->size), frame->ip, frame->size);
	struct srxe_packet pkt;
	struct srxe_flow flow;

	expect_equal(srxe_wire_parse(ip, frame->size, &flow, &pkt), SRXE_PARSE_OK);
	expect(!memcmp(ip, frame->ip, frame->size), "parsing changed the frame");
	expect_equal(flow.ipv4, ipv4);
	expect(!memcmp(flow.src + 12, ip + (ipv4 ? 12 : 20), 4), "wrong source address");
	expect_equal((u8 *)pkt.payload.bytes + (pkt.length + 3) / 4 * 4 + 4 - ip, frame->size);
	check_kind(frame->name, &pkt);
	check_values(frame->name, &pkt);

	for (u32 bit = 0; bit < 8 * frame->size; bit++) {
		u8 mask = 1 << bit % 8;
		bool passes;

		ip[bit / 8] ^= mask;
		passes = srxe_wire_parse(ip, frame->size, &flow, &pkt) == SRXE_PARSE_OK;
		expect(passes == !!(variant_bits(ipv4, bit / 8) & mask),
		       "flipping %#x in byte %u: passes is %d", mask, bit / 8, passes);
		ip[bit / 8] ^= mask;
	}
}

static void run_line(char *line)
{
	struct recorded frame = { .name = line };
	const char *hex = strrchr(line, '\t');
	u8 bytes[2 * SRXE_MAX_MTU];
	u32 size = 0;

	expect(hex, "a line has no fields: %s", line);
	*strchr(line, '\t') = '\0';
	while (size < sizeof(bytes) && sscanf(hex + 1 + 2 * size, "%2hhx", &bytes[size]) == 1)
		size++;
	expect(size > ETHERNET_BYTES + VLAN_BYTES, "%s is too short", line);
	frame.ip = bytes + ETHERNET_BYTES + (get_unaligned_be16(bytes + 12) == 0x8100) * VLAN_BYTES;
	frame.size = bytes + size - frame.ip;
	run_case(frame.name, check_frame, &frame);
}

void frame_cases(void)
{
	const char *folder = getenv("SRXE_CAPTURES");
	char path[PATH_MAX], line[4 * SRXE_MAX_MTU];
	u32 frames = 0;
	FILE *file;

	if (!folder || !*folder) {
		skip_case("recorded_frames", "SRXE_CAPTURES is not set");
		return;
	}
	snprintf(path, sizeof(path), "%s/frames.txt", folder);
	file = fopen(path, "r");
	expect(file, "cannot read %s", path);
	while (fgets(line, sizeof(line), file)) {
		if (*line != '#' && *line != '\n') {
			run_line(line);
			frames++;
		}
	}
	fclose(file);
	expect(frames, "%s holds no frame", path);
}
