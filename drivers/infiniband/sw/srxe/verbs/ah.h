/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SRXE_VERBS_AH_H
#define SRXE_VERBS_AH_H

#include "net/net.h"

u32 srxe_ah_number(struct ib_ah *ibah);
const struct srxe_path *srxe_ah_path(struct srxe_device *dev, u32 number, const void *pd);

#endif
