/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Work requests, what they must do to memory and the completions they must give. */
#ifndef WORK_H
#define WORK_H

#include "post.h"

#define GRH_BYTES 40

/* A signalled request. @remote matters to RDMA and atomics; @local may be NOTHING. */
struct ibv_send_wr *work(enum ibv_wr_opcode opcode, struct span local, struct span remote);
struct ibv_send_wr *work_list(enum ibv_wr_opcode opcode, const struct span *local, int count,
			      struct span remote);
struct ibv_send_wr *empty_send(void);
/* Writes 100 bytes at @offset of a's buffer to the same offset of b's. */
struct ibv_send_wr *small_write(struct pair pair, size_t offset);
/* Waits, without polling, until that write has arrived, and applies it to the model. */
void await_small_write(struct pair pair, size_t offset);
struct ibv_send_wr *flagged(struct ibv_send_wr *wr, unsigned int flags);
struct ibv_send_wr *unsignalled(struct ibv_send_wr *wr);

bool is_send(enum ibv_wr_opcode opcode);
bool is_atomic(enum ibv_wr_opcode opcode);
bool takes_receive(enum ibv_wr_opcode opcode);
uint32_t work_length(const struct ibv_send_wr *wr);
void model_atomic(const struct ibv_send_wr *wr, struct span local, struct span remote);

struct ibv_wc expect_status(struct end *end, struct ibv_cq *cq, uint64_t id,
			    enum ibv_wc_status status);
void expect_send_error(struct end *end, const struct ibv_send_wr *wr, enum ibv_wc_status status);
void expect_receive_error(struct end *end, uint64_t id, enum ibv_wc_status status);
void expect_sent(struct end *end, const struct ibv_send_wr *wr);
/* The receive @id must complete as the arrival of @wr. */
struct ibv_wc expect_received(struct end *end, uint64_t id, const struct ibv_send_wr *wr);
/* Also compares @into's buffer. On UD, @into starts with room for the header. */
struct ibv_wc expect_delivered(struct end *end, uint64_t id, const struct ibv_send_wr *wr,
			       struct span into, struct span from);
void execute(struct end *end, struct ibv_send_wr *wr);

/* Does all of one transfer: receive, request, completions, and comparing both buffers. */
void transfer_work(struct pair pair, struct ibv_send_wr *wr, struct span local, struct span remote);
void transfer(struct pair pair, enum ibv_wr_opcode opcode, struct span local, struct span remote);
/* A write, a read and a send, each with data that the other side does not have yet. */
void transfer_each_way(struct pair pair, struct span local, struct span remote);
/* transfer_each_way(), then an atomic. Both spans start on an 8-byte boundary. */
void transfer_every_kind(struct pair pair, struct span local, struct span remote);
/* Shows with one send that the pair works. */
void ping(struct pair pair);
/* The request must fail with @status and change no memory. Reconnects the pair afterwards. */
void transfer_fails(struct pair pair, enum ibv_wr_opcode opcode, struct span local,
		    struct span remote, enum ibv_wc_status status);
/* transfer_fails() with IBV_WC_REM_ACCESS_ERR, from the start of a's own buffer. */
void expect_denied(struct pair pair, enum ibv_wr_opcode opcode, struct span remote);
/* A device may refuse a malformed request when it is posted, or fail it later. */
void expect_rejected(struct pair pair, struct ibv_send_wr *wr, enum ibv_wc_status status);

#endif
