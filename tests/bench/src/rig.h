/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The verbs objects of one end, made as the settings say and connected to the other end's. */
#ifndef RIG_H
#define RIG_H

#include "settings.h"
#include "work.h"

/* For calls that a driver may lack. */
#define OFFERED(worked, feature) offered_at(__FILE__, __LINE__, worked, feature)

/* What an end tells the other. */
struct card {
	union ibv_gid gid;
	uint64_t source, sink;
	uint32_t rkey, window_rkey, srq_number;
};

struct rig {
	uint8_t *source, *sink; /* the source is the same at both ends, and never changes */
	struct ibv_mr *mr;
	struct ibv_mw *window;
	struct ibv_cq *cq;
	struct ibv_cq_ex *extended_cq;
	struct ibv_srq *srq;
	struct ibv_xrcd *xrcd;
	struct end *ends;
	enum ibv_qp_type type;
	int receives; /* the depth of each receive queue */
	struct card peer;
};

extern struct rig rig;

void offered_at(const char *file, int line, bool worked, const char *feature);
struct ibv_qp_init_attr_ex rig_qp_attributes(void);
void rig_open(int channel);
/* Only where data has been sent to this end. */
void rig_verify_sink(void);

#endif
