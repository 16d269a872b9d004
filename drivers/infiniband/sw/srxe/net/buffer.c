// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Memory for outgoing packets, carved from a few large blocks that each CPU keeps and reuses.
 * Fresh pages would be cold, and most distributions' kernels zero each one as they hand it out.
 */
#include "net/net.h"

#define BLOCK_ORDER	get_order(SZ_32K)
#define BLOCK_BYTES	(PAGE_SIZE << BLOCK_ORDER)
/* Enough for the packets of one run. */
#define BLOCKS		32
/* A split pushes link and tunnel headers onto a train's members without checking for room. */
#define HEADROOM	128

struct blocks {
	struct page *pages[BLOCKS];
	u32 current_block;
	u32 left;
};

static DEFINE_PER_CPU(struct blocks, cpu_blocks);

/* The first idle block is the likeliest to be in cache. If none is, one is replaced. */
static bool next_block(struct blocks *blocks)
{
	gfp_t gfp = GFP_NOWAIT | __GFP_COMP | __GFP_NOWARN | __GFP_NORETRY | __GFP_NOMEMALLOC;
	struct page *page;
	u32 i;

	for (i = 0; i < BLOCKS && blocks->pages[i]; i++)
		if (page_ref_count(blocks->pages[i]) == 1)
			goto found;
	page = alloc_pages(gfp, BLOCK_ORDER);
	if (!page)
		return false;
	if (i == BLOCKS) {
		i = (blocks->current_block + 1) % BLOCKS;
		put_page(blocks->pages[i]);
	}
	blocks->pages[i] = page;
found:
	blocks->current_block = i;
	blocks->left = BLOCK_BYTES;
	return true;
}

/* With BH off. Returns an empty skb with room for @size bytes, which hold stale data. */
struct sk_buff *srxe_packet_buffer(u32 size)
{
	u32 bytes = SKB_DATA_ALIGN(HEADROOM + size) + SKB_DATA_ALIGN(sizeof(struct skb_shared_info));
	struct blocks *blocks = this_cpu_ptr(&cpu_blocks);
	struct sk_buff *skb;
	struct page *page;

	if (blocks->left >= bytes || next_block(blocks)) {
		page = blocks->pages[blocks->current_block];
		skb = napi_build_skb(page_address(page) + BLOCK_BYTES - blocks->left, bytes);
		if (skb) {
			page_ref_inc(page);
			blocks->left -= bytes;
		}
	} else {
		/* Writeback must go on when memory is too short or too fragmented for a block. */
		skb = alloc_skb(HEADROOM + size, GFP_ATOMIC | __GFP_NOWARN);
	}
	if (skb)
		skb_reserve(skb, HEADROOM);
	return skb;
}

void srxe_packet_buffers_exit(void)
{
	int cpu, i;

	for_each_possible_cpu(cpu)
		for (i = 0; i < BLOCKS && per_cpu(cpu_blocks, cpu).pages[i]; i++)
			put_page(per_cpu(cpu_blocks, cpu).pages[i]);
}
