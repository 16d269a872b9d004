// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Received packets against a live QP of any type, in any state. */
#include "fuzz/player.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	play(HOSTILE_PEER, data, size);
	return 0;
}
