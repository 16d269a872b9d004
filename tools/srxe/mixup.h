/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Finds programs whose two ends run RC and UC, which look alike until nothing arrives. */
#ifndef SRXE_MIXUP_H
#define SRXE_MIXUP_H

#include "session.h"

/* From srxe's own counts. */
void diagnose_mixups(const struct port *port);
/* From the QPs that are open on both hosts, whatever their devices. */
bool check_mixups(struct session *session);

#endif
