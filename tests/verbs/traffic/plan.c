// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdlib.h>
#include <sys/param.h>

#include "plan.h"

static uint32_t below(struct plan *plan, uint32_t limit)
{
	return random_next(&plan->random) % limit;
}

static enum ibv_wr_opcode draw_opcode(struct plan *plan)
{
	static const enum ibv_wr_opcode opcodes[EVERY_OPERATION] = {
		IBV_WR_SEND,
		IBV_WR_SEND_WITH_IMM,
		IBV_WR_RDMA_WRITE,
		IBV_WR_RDMA_WRITE_WITH_IMM,
		IBV_WR_RDMA_READ,
		IBV_WR_RDMA_READ,
		IBV_WR_ATOMIC_FETCH_AND_ADD,
		IBV_WR_ATOMIC_CMP_AND_SWP,
	};

	return opcodes[below(plan, plan->repertoire)];
}

static uint32_t draw_length(struct plan *plan)
{
	switch (below(plan, 4)) {
	case 0:
		return below(plan, QUEUE_INLINE + 1);
	case 1: {
		uint32_t near_packet_boundary = (KIB << below(plan, 4)) - 4 + below(plan, 9);

		return MIN(near_packet_boundary, plan->max_length);
	}
	default:
		return below(plan, plan->max_length + 1);
	}
}

/* Cuts @length bytes into up to @most parts, from *@next on, with a small gap before each. */
static int draw_parts(struct plan *plan, struct span *parts, int most, struct buffer *buffer,
		      size_t *next, uint32_t length)
{
	int count = 0;

	for (int left = 1 + below(plan, most); length; left--) {
		uint32_t part = left == 1 ? length : 1 + below(plan, length);

		*next += below(plan, 64);
		parts[count++] = span(buffer, *next, part);
		*next += part;
		length -= part;
	}
	return count;
}

static struct span draw_target(struct plan *plan, uint32_t length)
{
	return span(plan->responder, TARGET_START + below(plan, TARGET_BYTES - length), length);
}

static void plan_receive(struct plan *plan, struct message *message, uint32_t length)
{
	bool datagram = plan->type == IBV_QPT_UD;

	if (datagram) {
		message->header = span(plan->responder, plan->inbox_next, GRH_BYTES);
		message->receive[0] = message->header;
		plan->inbox_next += GRH_BYTES;
	}
	message->receive_count =
		datagram + draw_parts(plan, message->receive + datagram, QUEUE_SGES - datagram,
				      plan->responder, &plan->inbox_next, length + below(plan, 3));
}

static void plan_send_or_write(struct plan *plan, struct message *message,
			       enum ibv_wr_opcode opcode)
{
	uint32_t length = draw_length(plan);
	size_t next = SOURCE_START + below(plan, MAX_MESSAGE - KIB);
	struct span target = draw_target(plan, length);
	struct span parts[QUEUE_SGES];
	int count = draw_parts(plan, parts, QUEUE_SGES, plan->requester, &next, length);

	message->wr = work_list(opcode, parts, count, target);
	if (length <= QUEUE_INLINE && below(plan, 2))
		flagged(message->wr, IBV_SEND_INLINE);
	if (is_send(opcode)) {
		plan_receive(plan, message, length);
		model_scatter(message->receive + (plan->type == IBV_QPT_UD), parts, count);
		return;
	}
	if (target.offset < plan->read_end && plan->read_start < target.offset + length) {
		flagged(message->wr, IBV_SEND_FENCE);
		plan->read_start = SIZE_MAX;
		plan->read_end = 0;
	}
	model_scatter(&target, parts, count);
}

static void plan_read(struct plan *plan, struct message *message)
{
	struct span target = draw_target(plan, draw_length(plan));
	struct span parts[QUEUE_SGES];
	int count = draw_parts(plan, parts, QUEUE_SGES, plan->requester, &plan->results_next,
			       target.length);

	message->wr = work_list(IBV_WR_RDMA_READ, parts, count, target);
	plan->read_start = MIN(plan->read_start, target.offset);
	plan->read_end = MAX(plan->read_end, target.offset + target.length);
	model_scatter(parts, &target, 1);
}

static void plan_atomic(struct plan *plan, struct message *message, enum ibv_wr_opcode opcode)
{
	struct span word = span(plan->responder, WORDS_START + 8 * below(plan, WORDS), 8);
	struct span result = span(plan->requester, roundup(plan->results_next, 8), 8);

	plan->results_next = result.offset + result.length;
	message->wr = work(opcode, result, word);
	message->wr->wr.atomic.compare_add = model_word(word) + below(plan, 2);
	message->wr->wr.atomic.swap = random_next(&plan->random);
	model_atomic(message->wr, result, word);
}

void plan_round(struct plan *plan)
{
	plan->inbox_next = INBOX_START;
	plan->results_next = RESULTS_START;
	plan->read_start = SIZE_MAX;
	plan->read_end = 0;
	for (int i = 0; i < ROUND_MESSAGES; i++) {
		struct message *message = &plan->messages[i];
		bool last = i == ROUND_MESSAGES - 1;
		enum ibv_wr_opcode opcode = last ? IBV_WR_SEND_WITH_IMM : draw_opcode(plan);

		free(message->wr);
		*message = (struct message){ 0 };
		if (is_atomic(opcode))
			plan_atomic(plan, message, opcode);
		else if (opcode == IBV_WR_RDMA_READ)
			plan_read(plan, message);
		else
			plan_send_or_write(plan, message, opcode);
		message->wr->imm_data = random_next(&plan->random);
		if (!last && below(plan, 2))
			unsignalled(message->wr);
	}
}
