// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Scattered buffers, and the bytes that fill them. */
#include "sim/sim.h"

#define SLACK		8
#define PATTERNS	65536

static u8 pool[MAX_LENGTH + PATTERNS];

void patterns_init(void)
{
	random_seed(0);
	random_fill(pool, sizeof(pool));
}

/* MAX_LENGTH bytes, unlike those of any other message. */
const u8 *pattern_next(void)
{
	return pool + world.patterns++ * 7919 % PATTERNS;
}

void buffer_init(struct buffer *buffer, u32 host, enum domain domain, u32 access, u32 length,
		 u32 pieces)
{
	buffer->count = pieces;
	buffer->length = length;
	for (u32 i = 0; i < pieces; i++) {
		u32 piece = i + 1 < pieces ? below(length + 1) : length;
		struct region *region = region_add(host, domain, access, piece + 2 * SLACK);

		region->owner = buffer;
		buffer->regions[i] = region;
		buffer->sge[i] = (struct srxe_sge){ region->base + SLACK, piece, region->key };
		length -= piece;
	}
}

void buffer_fill(struct buffer *buffer, const u8 *data)
{
	for (u32 i = 0; i < buffer->count; data += buffer->sge[i++].length)
		memcpy(buffer->regions[i]->bytes + SLACK, data, buffer->sge[i].length);
}

bool buffer_holds(const struct buffer *buffer, u32 offset, const void *data, u32 length)
{
	for (u32 i = 0; i < buffer->count && length; i++) {
		u32 skip = min(offset, buffer->sge[i].length);
		u32 piece = min(length, buffer->sge[i].length - skip);

		if (memcmp(buffer->regions[i]->bytes + SLACK + skip, data, piece))
			return false;
		data = (const u8 *)data + piece;
		offset -= skip;
		length -= piece;
	}
	return !length;
}

/* Where in @buffer an access to one of its regions falls. */
u32 buffer_offset(const struct buffer *buffer, const struct region *region, u32 offset, u32 length)
{
	u32 start = 0, i;

	for (i = 0; buffer->regions[i] != region; i++)
		start += buffer->sge[i].length;
	expect(offset >= SLACK && offset + length <= SLACK + buffer->sge[i].length,
	       "an access outside the buffer that was named");
	return start + offset - SLACK;
}

/* Breaks one piece's key in one of the ways that the verbs must notice. */
void buffer_spoil(struct buffer *buffer, bool needs_access)
{
	u32 i = below(buffer->count);
	struct region *region;

	while (!buffer->sge[i].length)
		i = (i + 1) % buffer->count;
	region = buffer->regions[i];
	buffer->forbidden = region;
	switch (below(3 + needs_access)) {
	case 0:
		buffer->sge[i].key ^= 1;
		break;
	case 1:
		region->pd = &rig.domains[0][FOREIGN_DOMAIN];
		break;
	case 2:
		region->length -= SLACK + 1;
		buffer->forbidden = NULL;
		break;
	default:
		region->access = ALL_ACCESS & ~region->access;
	}
}
