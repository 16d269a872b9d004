/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef FUZZ_PLAYER_H
#define FUZZ_PLAYER_H

#include "rig/script.h"

enum adversary {
	HOSTILE_PEER,	/* the script's packets stand in for QP 1 */
	HOSTILE_USER,	/* QP 1 is live, and the script may scribble on QP 0's rings */
};

void play(enum adversary adversary, const u8 *script, size_t size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

#endif
