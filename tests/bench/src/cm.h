/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Connections through rdma_cm. */
#ifndef CM_H
#define CM_H

#include <infiniband/verbs.h>

/* iWARP has no other way to connect. The other end makes the same call. */
void cm_connect_qp(int channel, struct ibv_qp *qp, uint8_t reads_in_flight);

#endif
