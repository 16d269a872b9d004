/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Posts the operation that the settings name, and collects completions. */
#ifndef REQUESTS_H
#define REQUESTS_H

#include <infiniband/verbs.h>

struct operation {
	const char *name;
	enum ibv_wr_opcode opcode;
	uint64_t extended_flag;
	enum { NO_DATA, PUSHES, PULLS } data;
	bool takes_receive;
	enum ibv_mw_type window;
};

extern const struct operation *operation;

void choose_operation(void);
/* Posts @count operations on QP number @qp of the rig, which is also their wr_id. */
void post_operations(unsigned int qp, int count, bool signal_last);
void post_one_receive(unsigned int qp);
/* Fills in only wr_id and opcode. With events it sleeps, until a signal at the latest. */
int reap(struct ibv_wc *completions, int most);

#endif
