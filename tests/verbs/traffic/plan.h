/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The messages of one round in one direction. Both processes draw the same plans from the seed and
 * apply them to models of both memories, so each knows what its own must hold after the round.
 */
#ifndef PLAN_H
#define PLAN_H

#include "work.h"

#define ROUND_MESSAGES 32
#define MAX_MESSAGE (32 * KIB)

/* One process's memory: data to send, the target of RDMA, words for atomics, and fresh space. */
#define SOURCE_START 0
#define SOURCE_BYTES (2 * MAX_MESSAGE)
#define TARGET_START (SOURCE_START + SOURCE_BYTES)
#define TARGET_BYTES (4 * MAX_MESSAGE)
#define WORDS_START (TARGET_START + TARGET_BYTES)
#define WORDS 4
#define INBOX_START (WORDS_START + PAGE)
#define FRESH_BYTES (ROUND_MESSAGES * (MAX_MESSAGE + KIB))
#define RESULTS_START (INBOX_START + FRESH_BYTES)
#define MEMORY_BYTES (RESULTS_START + FRESH_BYTES)

/* Each is a number of opcodes, counted from the start of draw_opcode()'s table. */
enum repertoire {
	SENDS = 2,
	SENDS_AND_WRITES = 4,
	EVERY_OPERATION = 8,
};

struct message {
	struct ibv_send_wr *wr;
	struct span header; /* UD */
	struct span receive[QUEUE_SGES + 1];
	int receive_count;
	uint64_t receive_id;
};

struct plan {
	enum ibv_qp_type type;
	enum repertoire repertoire;
	uint32_t max_length;
	uint64_t random;
	struct buffer *requester;
	struct buffer *responder;
	struct message messages[ROUND_MESSAGES];
	size_t inbox_next;
	size_t results_next;
	size_t read_start; /* what reads since the last fence may still be looking at */
	size_t read_end;
};

/* The last message of a round is a signalled send: when it completes, all have. */
void plan_round(struct plan *plan);

#endif
