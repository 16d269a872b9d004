/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A second pair of processes, whose traffic competes with the traffic that is measured. */
#ifndef BESIDE_H
#define BESIDE_H

#include <stdint.h>

/* Returns once that traffic flows. Call it before any device is opened. */
void beside_start(int channel);
/* Fails if that traffic has ended early. */
void beside_stop(int channel);
void beside_add(uint64_t bytes);
uint64_t beside_bytes(void);

#endif
