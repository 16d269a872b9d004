// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Regions, their keys, and every access that the transport makes through them. */
#include "rig/script.h"

#define KEY_TAG 0x5a

static struct region *regions[MAX_REGIONS];

struct region *region_add(u32 host, enum domain domain, u32 access, u32 length)
{
	struct region *region = zeroed(sizeof(*region) + length);
	u32 index = rig.region_count++;

	expect(index < MAX_REGIONS, "too many regions");
	script_record(STEP_REGION, &(struct step_region){ length, access, host, domain },
		      sizeof(struct step_region));
	/* Most buffers straddle a multiple of 4 GiB. */
	region->base = ((u64)(index + 1) << 32) - 64;
	region->key = index << 8 | KEY_TAG;
	region->length = length;
	region->access = access;
	region->valid = true;
	region->pd = &rig.domains[host][domain];
	regions[index] = region;
	return region;
}

void regions_free(void)
{
	while (rig.region_count)
		free(regions[--rig.region_count]);
}

static struct region *region_of(u32 key)
{
	struct region *region = key >> 8 < rig.region_count ? regions[key >> 8] : NULL;

	return region && region->key == key && !region->deregistered ? region : NULL;
}

static enum srxe_cause check_key(const struct region *region, const void *pd, u32 access)
{
	if (!region || !region->valid)
		return SRXE_CAUSE_KEY_UNKNOWN;
	if (region->pd != pd)
		return SRXE_CAUSE_KEY_DOMAIN;
	return access & ~region->access ? SRXE_CAUSE_KEY_ACCESS : SRXE_CAUSE_NONE;
}

/* Checks a keyed span piece by piece, and copies it to @out or from @in if either is given. */
static enum srxe_cause walk(const struct srxe_span *span, u32 length, u8 *out, const u8 *in)
{
	u32 skip = span->offset;

	for (const struct srxe_sge *sge = span->sge; length; sge++) {
		struct region *region;
		enum srxe_cause cause;
		u64 offset;
		u32 piece;

		expect(sge - span->sge < MAX_SGE, "a span runs past its SGEs");
		if (skip >= sge->length) {
			skip -= sge->length;
			continue;
		}
		region = region_of(sge->key);
		cause = check_key(region, span->pd, span->access);
		if (cause)
			return cause;
		piece = min(length, sge->length - skip);
		offset = sge->addr + skip - region->base;
		if (offset > region->length || piece > region->length - offset)
			return SRXE_CAUSE_KEY_RANGE;
		if (out)
			out = (u8 *)memcpy(out, region->bytes + offset, piece) + piece;
		if (in) {
			memcpy(region->bytes + offset, in, piece);
			in += piece;
		}
		if (in || out)
			observe_access(region, offset, piece, in);
		length -= piece;
		skip = 0;
	}
	return SRXE_CAUSE_NONE;
}

enum srxe_cause span_read(const struct srxe_span *span, u8 *to, u32 length)
{
	if (span->sge)
		return walk(span, length, to, NULL);
	if (length)
		memcpy(to, (u8 *)span->bytes + span->offset, length);
	return SRXE_CAUSE_NONE;
}

enum srxe_cause srxe_env_check(struct srxe_transport *tp, const struct srxe_span *span, u32 length)
{
	return walk(span, length, NULL, NULL);
}

enum srxe_cause srxe_env_check_key(struct srxe_transport *tp, const struct srxe_span *span)
{
	return check_key(region_of(span->sge->key), span->pd, span->access);
}

static bool page_is_missing(void)
{
	u64 delay;

	if (!one_in(rig.faults.page_fault))
		return false;
	delay = one_in(20) ? below(20 * MILLISECOND) : below(50 * MICROSECOND);
	trace("qp %u: page fault", rig.running->index);
	rig_disturb(rig.now + delay);
	side_wake(rig.running, rig.running_side, delay);
	return true;
}

int srxe_env_copy(struct srxe_transport *tp, const struct srxe_span *to,
		  const struct srxe_span *from, u32 length)
{
	static u8 bounce[MAX_BURST * SRXE_MAX_MTU];
	enum srxe_cause cause = to->sge ? srxe_env_check(tp, to, length) : SRXE_CAUSE_NONE;

	if (cause || !length)
		return cause;
	if ((to->sge || from->sge) && page_is_missing())
		return SRXE_WAIT;
	rig.source_fault = span_read(from, to->sge ? bounce : (u8 *)to->bytes + to->offset, length);
	if (rig.source_fault)
		return SRXE_WAIT;
	return to->sge ? walk(to, length, NULL, bounce) : SRXE_CAUSE_NONE;
}

int srxe_env_atomic(struct srxe_transport *tp, const struct srxe_span *target, enum srxe_op op,
		    u64 compare, u64 operand, u64 *before)
{
	enum srxe_cause cause = srxe_env_check(tp, target, sizeof(*before));
	struct region *region = region_of(target->sge->key);

	if (cause)
		return cause;
	if (page_is_missing())
		return SRXE_WAIT;
	/* UBSan catches a misaligned address here. */
	*before = *(u64 *)(region->bytes + (target->sge->addr - region->base));
	if (op == SRXE_OP_FETCH_ADD)
		operand += *before;
	if (op == SRXE_OP_CMP_SWAP && *before != compare)
		operand = *before;
	return walk(target, sizeof(operand), NULL, (u8 *)&operand);
}

enum srxe_cause srxe_env_invalidate(struct srxe_transport *tp, const void *pd, u32 key, bool remote)
{
	struct region *region = region_of(key);
	enum srxe_cause cause = check_key(region, pd, 0);

	if (!cause)
		region->valid = false;
	return cause;
}

enum srxe_cause srxe_env_bind(struct srxe_transport *tp, const struct srxe_send_wqe *wqe)
{
	struct region *region = region_of(wqe->key);

	if (!region || region->valid || region->pd != tp->params.pd)
		return SRXE_CAUSE_KEY_STATE;
	region->valid = true;
	return SRXE_CAUSE_NONE;
}
