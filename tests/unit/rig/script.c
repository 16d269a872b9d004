// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Records a script. */
#include "rig/script.h"

FILE *script_file;
static u64 recorded_at;

void script_begin(const struct qp_setup *setup, enum srxe_state state)
{
	const struct srxe_params *params = &setup->params;
	struct script_header header = {
		.send_psn = setup->send_psn,
		.expected_psn = setup->expected_psn,
		.service = params->service,
		.state = state,
		.options = setup->ipv4 * SCRIPT_IPV4 | params->signal_all * SCRIPT_SIGNAL_ALL |
			   params->privileged * SCRIPT_PRIVILEGED |
			   params->shared_receives * SCRIPT_SRQ |
			   params->lossless * SCRIPT_SHORTCUT | (params->qpn == 1) * SCRIPT_GSI,
		.mtu_shift = params->mtu_shift,
		.timeout = params->timeout,
		.retry_cnt = params->retry_cnt,
		.rnr_retry = params->rnr_retry,
		.rd_atomic = params->max_rd_atomic,
	};

	if (!script_file || ftell(script_file))
		return;
	fwrite(&header, sizeof(header), 1, script_file);
	recorded_at = rig.now;
}

static void write_step(enum step_kind kind, const void *bytes, u32 size)
{
	u8 header[STEP_HEADER_BYTES] = { kind };

	if (ftell(script_file) + sizeof(header) + size > SCRIPT_MAX_BYTES)
		return;
	put_unaligned_be16(size, header + 1);
	fwrite(header, sizeof(header), 1, script_file);
	fwrite(bytes, size, 1, script_file);
}

void script_record(enum step_kind kind, const void *bytes, u32 size)
{
	if (!script_file || !ftell(script_file))
		return;
	if (rig.now > recorded_at)
		write_step(STEP_WAIT, &(u8){ 64 - __builtin_clzll(rig.now - recorded_at) }, 1);
	recorded_at = rig.now;
	write_step(kind, bytes, size);
}
