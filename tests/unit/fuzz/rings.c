// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Work requests and ring indices from user space, with a live peer. */
#include "fuzz/player.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	play(HOSTILE_USER, data, size);
	return 0;
}
