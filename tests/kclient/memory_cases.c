// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Cases on registration, invalidation and keys. */
#include "kclient.h"

#define MESSAGE_SIZE 3001
/* A prime, so that an index that has wrapped finds another page. */
#define SOURCE_PAGES 61

static bool register_region(struct rig *rig)
{
	struct request *request = region_post_register(rig, rig->responder);

	return CHECK(rig, rig_succeeds(rig, request)) &&
	       CHECK(rig, request->wc.opcode == IB_WC_REG_MR);
}

static bool start_with_region(struct rig *rig)
{
	return region_create(rig, mr_page_size) && register_region(rig);
}

static struct request *write_region(struct rig *rig, u8 *bytes, u32 rkey)
{
	struct ib_mr *mr = rig->region.mr;

	return rig_post_rdma(rig, IB_WR_RDMA_WRITE, rig_sge(rig, bytes, mr->length), mr->iova,
			     rkey);
}

static void check_region_is_writable(struct rig *rig, u8 *bytes)
{
	CHECK(rig, rig_succeeds(rig, write_region(rig, bytes, rig->region.mr->rkey)));
	CHECK(rig, region_holds(&rig->region, bytes));
}

/* Ends the connection. The region must hold the start of the source. */
static void check_key_is_refused(struct rig *rig, u32 rkey)
{
	struct request *write = write_region(rig, rig->source + 1, rkey);

	CHECK(rig, rig_ends_with(rig, write, IB_WC_REM_ACCESS_ERR));
	CHECK(rig, region_holds(&rig->region, rig->source));
}

static void check_partial_read(struct rig *rig, u32 offset, u32 length)
{
	struct ib_mr *mr = rig->region.mr;
	struct request *read;

	memset(rig->sink, 0, length + 1);
	read = rig_post_rdma(rig, IB_WR_RDMA_READ, rig_sge(rig, rig->sink, length),
			     mr->iova + offset, mr->rkey);
	CHECK(rig, rig_succeeds(rig, read));
	CHECK(rig, !memcmp(rig->sink, rig->source + offset, length));
	CHECK(rig, !rig->sink[length]);
}

static void transfer(struct rig *rig, struct ib_sge from, struct ib_sge to)
{
	struct request *receive = rig_post_receive(rig, to);

	CHECK(rig, rig_succeeds(rig, rig_post_send(rig, from)));
	CHECK(rig, rig_succeeds(rig, receive));
	CHECK(rig, receive->wc.byte_len == from.length);
}

void case_fast_registration(struct rig *rig)
{
	struct region *region = &rig->region;
	struct request *beyond;
	u32 length;

	if (!start_with_region(rig))
		return;
	length = region->mr->length;

	/* Through the local key: as a receive buffer, then as a send's source. */
	transfer(rig, rig_sge(rig, rig->source + 7, length), region_sge(region));
	CHECK(rig, region_holds(region, rig->source + 7));
	transfer(rig, region_sge(region), rig_sge(rig, rig->sink, length));
	CHECK(rig, !memcmp(rig->sink, rig->source + 7, length));

	check_region_is_writable(rig, rig->source);
	check_partial_read(rig, 0, length);
	check_partial_read(rig, region->segments[0].length - 1, 2);
	check_partial_read(rig, length / 2 + 1, length / 2 - 3);
	check_partial_read(rig, length - 1, 1);

	/* The last page goes on after the region's end. */
	beyond = rig_post_rdma(rig, IB_WR_RDMA_WRITE, rig_sge(rig, rig->sink, 2),
			       region->mr->iova + length - 1, region->mr->rkey);
	CHECK(rig, rig_ends_with(rig, beyond, IB_WC_REM_ACCESS_ERR));
	CHECK(rig, region_holds(region, rig->source));
}

static void invalidate_region(struct rig *rig)
{
	struct request *request = region_post_invalidate(rig, rig->responder);

	CHECK(rig, rig_succeeds(rig, request));
	CHECK(rig, request->wc.opcode == IB_WC_LOCAL_INV);
}

void case_local_invalidation(struct rig *rig)
{
	if (!start_with_region(rig))
		return;
	check_region_is_writable(rig, rig->source);
	invalidate_region(rig);
	check_key_is_refused(rig, rig->region.mr->rkey);
}

void case_stale_key(struct rig *rig)
{
	u32 old_key;

	if (!start_with_region(rig))
		return;
	old_key = rig->region.mr->rkey;
	invalidate_region(rig);
	register_region(rig);
	check_region_is_writable(rig, rig->source);
	check_key_is_refused(rig, old_key);
}

void case_remote_invalidation(struct rig *rig)
{
	struct ib_sge sge = rig_sge(rig, rig->source, MESSAGE_SIZE);
	struct ib_send_wr send = {
		.opcode = IB_WR_SEND_WITH_INV,
		.sg_list = &sge,
		.num_sge = 1,
	};
	struct request *receive;

	if (!start_with_region(rig))
		return;
	check_region_is_writable(rig, rig->source);

	receive = rig_post_receive(rig, rig_sge(rig, rig->sink, MESSAGE_SIZE));
	send.ex.invalidate_rkey = rig->region.mr->rkey;
	CHECK(rig, rig_succeeds(rig, rig_post(rig, rig->requester, &send)));
	CHECK(rig, rig_succeeds(rig, receive));
	CHECK(rig, receive->wc.wc_flags & IB_WC_WITH_INVALIDATE);
	CHECK(rig, receive->wc.ex.invalidate_rkey == rig->region.mr->rkey);
	CHECK(rig, !memcmp(rig->sink, rig->source, MESSAGE_SIZE));

	check_key_is_refused(rig, rig->region.mr->rkey);
}

/* Reads the region's first half into its second, which invalidates it. */
void case_read_with_invalidation(struct rig *rig)
{
	struct ib_rdma_wr read = { .wr.opcode = IB_WR_RDMA_READ_WITH_INV };
	struct request *request;
	struct ib_sge sge;
	u32 half;

	if (!start_with_region(rig))
		return;
	check_region_is_writable(rig, rig->source);

	sge = region_sge(&rig->region);
	half = sge.length / 2;
	read.remote_addr = sge.addr;
	read.rkey = rig->region.mr->rkey;
	sge.addr += half;
	sge.length = half;
	read.wr.sg_list = &sge;
	read.wr.num_sge = 1;
	read.wr.ex.invalidate_rkey = sge.lkey;
	request = rig_post(rig, rig->requester, &read.wr);
	CHECK(rig, rig_succeeds(rig, request));
	CHECK(rig, request->wc.opcode == IB_WC_RDMA_READ);

	memcpy(rig->source + half, rig->source, half);
	CHECK(rig, region_holds(&rig->region, rig->source));
	check_key_is_refused(rig, rig->region.mr->rkey);
}

/* Works on the first word of the second segment, and returns its old value. */
static u64 run_atomic(struct rig *rig, enum ib_wr_opcode opcode, u64 compare_add, u64 swap)
{
	struct ib_sge sge = rig_sge(rig, rig->sink, sizeof(u64));
	struct region *region = &rig->region;
	struct ib_atomic_wr atomic = {
		.wr = { .opcode = opcode, .sg_list = &sge, .num_sge = 1 },
		.remote_addr = region->mr->iova + region->segments[0].length,
		.rkey = region->mr->rkey,
		.compare_add = compare_add,
		.swap = swap,
	};

	CHECK(rig, rig_succeeds(rig, rig_post(rig, rig->requester, &atomic.wr)));
	return *(u64 *)rig->sink;
}

void case_atomics(struct rig *rig)
{
	const u64 start = 0x01234567fffffffe, swapped = 0xfedcba9876543210;
	u64 *word;

	if (!start_with_region(rig))
		return;
	word = sg_virt(&rig->region.segments[1]);
	*word = start;

	CHECK(rig, run_atomic(rig, IB_WR_ATOMIC_FETCH_AND_ADD, 5, 0) == start);
	CHECK(rig, *word == start + 5);
	CHECK(rig, run_atomic(rig, IB_WR_ATOMIC_CMP_AND_SWP, start, swapped) == start + 5);
	CHECK(rig, *word == start + 5);
	CHECK(rig, run_atomic(rig, IB_WR_ATOMIC_CMP_AND_SWP, start + 5, swapped) == start + 5);
	CHECK(rig, *word == swapped);
}

/* The key of a DMA MR would open all of the kernel's memory to the peer. */
static void check_dma_key_is_refused(struct rig *rig, enum ib_wr_opcode opcode, u8 *local,
				     u8 *remote, u32 key)
{
	struct request *request = rig_post_rdma(rig, opcode, rig_sge(rig, local, MESSAGE_SIZE),
						(uintptr_t)remote, key);

	CHECK(rig, rig_ends_with(rig, request, IB_WC_REM_ACCESS_ERR));
	CHECK(rig, !memchr_inv(rig->sink, 0, MESSAGE_SIZE));
}

void case_dma_mr_write(struct rig *rig)
{
	check_dma_key_is_refused(rig, IB_WR_RDMA_WRITE, rig->source, rig->sink,
				 rig->pd->local_dma_lkey);
}

void case_dma_mr_read(struct rig *rig)
{
	check_dma_key_is_refused(rig, IB_WR_RDMA_READ, rig->sink, rig->source,
				 rig->pd->local_dma_lkey);
}

/*
 * The device may refuse either the MR or its use. This calls the op because
 * ib_alloc_pd() with IB_PD_UNSAFE_GLOBAL_RKEY logs a warning.
 */
void case_dma_mr_with_remote_access(struct rig *rig)
{
	struct ib_mr *mr = rig->device->ops.get_dma_mr(rig->pd, IB_ACCESS_LOCAL_WRITE |
									IB_ACCESS_REMOTE_WRITE);

	if (IS_ERR(mr))
		return;
	mr->device = rig->device;
	mr->pd = rig->pd;
	rig->dma_mr = mr;
	check_dma_key_is_refused(rig, IB_WR_RDMA_WRITE, rig->source, rig->sink, mr->rkey);
}

static u8 *source_page(struct rig *rig, unsigned int index)
{
	return rig->source + index % SOURCE_PAGES * PAGE_SIZE;
}

/* The region shows the source's pages over and over, and its last page is read. */
void case_largest_registration(struct rig *rig)
{
	unsigned int count = rig->device->attrs.max_fast_reg_page_list_len, i;
	struct ib_reg_wr reg = { .wr.opcode = IB_WR_REG_MR, .access = IB_ACCESS_REMOTE_READ };
	struct scatterlist *pages = kvcalloc(count, sizeof(*pages), GFP_KERNEL);
	struct ib_mr *mr = ib_alloc_mr(rig->pd, IB_MR_TYPE_MEM_REG, count + 1);

	if (CHECK(rig, PTR_ERR(mr) == -EINVAL))
		mr = ib_alloc_mr(rig->pd, IB_MR_TYPE_MEM_REG, count);
	rig->region.mr = mr;
	if (CHECK(rig, pages && !IS_ERR(mr))) {
		sg_init_table(pages, count);
		for (i = 0; i < count; i++)
			sg_set_buf(&pages[i], source_page(rig, i), PAGE_SIZE);
		CHECK(rig, ib_dma_map_sg(rig->device, pages, count, DMA_TO_DEVICE) == count);
		CHECK(rig, ib_map_mr_sg(mr, pages, count, NULL, PAGE_SIZE) == count);
		reg.mr = mr;
		reg.key = mr->rkey;
		CHECK(rig, rig_succeeds(rig, rig_post(rig, rig->responder, &reg.wr)));
		CHECK(rig, rig_succeeds(rig, rig_post_rdma(rig, IB_WR_RDMA_READ,
							   rig_sge(rig, rig->sink, PAGE_SIZE),
							   mr->iova + mr->length - PAGE_SIZE,
							   mr->rkey)));
		CHECK(rig, !memcmp(rig->sink, source_page(rig, count - 1), PAGE_SIZE));
	}
	kvfree(pages);
}
