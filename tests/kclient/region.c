// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A fast-registered region whose pages are scattered, and whose first and last
 * segments start and end at odd places. Guard bytes surround the segments.
 */
#include <linux/gfp.h>

#include "kclient.h"

#define GUARD 0xa5

static size_t block_size(const struct region *region)
{
	return PAGE_ALIGN(region->page_size);
}

static bool add_segment(struct region *region, int index, int count)
{
	unsigned int page_size = region->page_size;
	/* Pages smaller than the kernel's sit at varying places in theirs. */
	unsigned int offset = (index + 1) * page_size % block_size(region);
	unsigned int length = page_size;
	struct page *block;

	block = alloc_pages(GFP_KERNEL | __GFP_COMP | __GFP_RETRY_MAYFAIL, get_order(page_size));
	if (!block)
		return false;
	memset(page_address(block), GUARD, block_size(region));

	if (index == 0) {
		length = page_size / 4 + 3;
		offset += page_size - length;
	} else if (index == count - 1) {
		length = page_size / 4 + 6;
	}
	sg_set_page(&region->segments[index], block, length, offset);
	region->segment_count++;
	return true;
}

bool region_create(struct rig *rig, unsigned int page_size)
{
	int count = min_t(int, BUFFER_SIZE / page_size + 1, MAX_SEGMENTS);
	struct region *region = &rig->region;
	int i;

	region->page_size = page_size;
	sg_init_table(region->segments, count);
	for (i = 0; i < count; i++)
		if (!CHECK(rig, add_segment(region, i, count)))
			return false;

	region->mr = ib_alloc_mr(rig->pd, IB_MR_TYPE_MEM_REG, count);
	/* A software device's mapping takes nothing that needs to be undone. */
	return CHECK(rig, !IS_ERR(region->mr)) &&
	       CHECK(rig, ib_dma_map_sg(rig->device, region->segments, count, DMA_BIDIRECTIONAL) ==
				  count);
}

void region_destroy(struct rig *rig)
{
	struct region *region = &rig->region;
	int i;

	if (!IS_ERR_OR_NULL(region->mr))
		CHECK(rig, !ib_dereg_mr(region->mr));
	for (i = 0; i < region->segment_count; i++)
		put_page(sg_page(&region->segments[i]));
}

/* Every registration gets a new key, as storage clients do it. */
struct request *region_post_register(struct rig *rig, struct ib_qp *qp)
{
	struct region *region = &rig->region;
	struct ib_mr *mr = region->mr;
	struct ib_reg_wr reg = {
		.wr.opcode = IB_WR_REG_MR,
		.mr = mr,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE |
			  IB_ACCESS_REMOTE_ATOMIC,
	};

	CHECK(rig, ib_map_mr_sg(mr, region->segments, region->segment_count, NULL,
				region->page_size) == region->segment_count);
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	reg.key = mr->rkey;
	return rig_post(rig, qp, &reg.wr);
}

struct request *region_post_invalidate(struct rig *rig, struct ib_qp *qp)
{
	struct ib_send_wr wr = {
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = rig->region.mr->rkey,
	};

	return rig_post(rig, qp, &wr);
}

struct ib_sge region_sge(const struct region *region)
{
	return (struct ib_sge){ region->mr->iova, region->mr->length, region->mr->lkey };
}

/* Are these the region's bytes, with every guard byte intact? */
bool region_holds(const struct region *region, const u8 *bytes)
{
	int i;

	for (i = 0; i < region->segment_count; i++) {
		struct scatterlist segment = region->segments[i];
		const u8 *block = page_address(sg_page(&segment));
		size_t end = segment.offset + segment.length;

		if (memchr_inv(block, GUARD, segment.offset) ||
		    memcmp(block + segment.offset, bytes, segment.length) ||
		    memchr_inv(block + end, GUARD, block_size(region) - end))
			return false;
		bytes += segment.length;
	}
	return true;
}
