/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Posting and polling, through the classic or the extended calls as extended_api says. */
#ifndef POST_H
#define POST_H

#include "end.h"

/* Fills in the destination of a UD or XRC request that names none. */
int try_post(struct end *end, struct ibv_send_wr *list);
/* Returns @list. */
struct ibv_send_wr *post(struct end *end, struct ibv_send_wr *list);

/* These post to the QP's SRQ if it has one. */
int try_post_receive(struct end *end, uint64_t id, const struct span *parts, int count);
uint64_t post_receive_list(struct end *end, const struct span *parts, int count);
/* Returns the request's id. */
uint64_t post_receive(struct end *end, struct span part);

uint64_t next_id(void);
bool poll_one(struct ibv_cq *cq, struct ibv_wc *wc);
struct ibv_wc next_completion(struct ibv_cq *cq);
void expect_empty(struct ibv_cq *cq);

#endif
