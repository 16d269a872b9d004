// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Pinned memory regions: alignment, page size, IOVA and re-registration. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"


static struct span registered_part(struct ibv_pd *pd, struct buffer *buffer, size_t offset,
				   uint32_t length)
{
	buffer_register(span(buffer, offset, length), pd, ACCESS_ALL);
	return span(buffer, offset, length);
}

CASE(any_alignment)
{
	static const uint32_t offsets[] = { 0, 1, 7, 2049, PAGE - 1 };
	static const uint32_t lengths[] = { 1, 2, PAGE, 2 * PAGE + 5 };
	struct buffer *local = buffer_unregistered(4 * PAGE);
	struct buffer *remote = buffer_unregistered(4 * PAGE);
	struct pair pair = connected(IBV_QPT_RC);

	for (int i = 0; i < COUNT(offsets); i++) {
		for (int j = 0; j < COUNT(lengths); j++) {
			uint32_t other = offsets[(i + j + 1) % COUNT(offsets)];

			step("%u bytes from %u to %u", lengths[j], offsets[i], other);
			transfer_each_way(pair,
					  registered_part(near->pd, local, offsets[i], lengths[j]),
					  registered_part(far->pd, remote, other, lengths[j]));
		}
	}
}

/* The MR starts and ends inside huge pages, and the transfers cross from one to the next. */
static void transfer_across_huge_pages(void *bytes)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct buffer *huge = buffer_wrap(bytes, 2 * HUGE_PAGE);
	struct span plain = span(pair.a->buffer, 0, 50001);

	buffer_refill(huge);
	registered_part(far->pd, huge, 5 * PAGE + 3, 2 * HUGE_PAGE - 9 * PAGE);
	transfer_each_way(pair, plain, span(huge, HUGE_PAGE - 20000, plain.length));
	transfer(pair, IBV_WR_RDMA_WRITE, plain, span(huge, 5 * PAGE + 3, plain.length));
	transfer(reversed(pair), IBV_WR_SEND, span(huge, HUGE_PAGE - 7, plain.length), plain);
}

CASE(hugetlb_pages)
{
	void *bytes = map_huge_aligned(2 * HUGE_PAGE);

	map_file_at(bytes, 2 * HUGE_PAGE, memory_file(2 * HUGE_PAGE, MFD_HUGETLB));
	transfer_across_huge_pages(bytes);
}

CASE(transparent_huge_pages)
{
	void *bytes = map_huge_aligned(2 * HUGE_PAGE);

	CHECK_OK(madvise(bytes, 2 * HUGE_PAGE, MADV_HUGEPAGE));
	transfer_across_huge_pages(bytes);
}

static struct span at_iova(struct ibv_pd *pd, uint64_t iova)
{
	struct buffer *buffer = buffer_unregistered(4 * PAGE);
	struct span part = span(buffer, iova % PAGE, 3 * PAGE);

	buffer_use_mr(buffer, ibv_reg_mr_iova2(pd, buffer->bytes + part.offset, part.length, iova,
					       ACCESS_ALL));
	buffer->iova = iova - part.offset;
	return part;
}

CASE(iova_differs_from_the_address)
{
	static const uint64_t iovas[] = { 0, 0x1238, 0xffffe008, 0xfffffffffff00010 };
	struct pair pair = connected(IBV_QPT_RC);
	struct span remote;

	for (int i = 0; i < COUNT(iovas); i++) {
		step("IOVA %#lx", iovas[i]);
		remote = at_iova(far->pd, iovas[i]);
		transfer_every_kind(pair, at_iova(near->pd, iovas[(i + 1) % COUNT(iovas)]), remote);
	}
	remote.buffer->iova = (uintptr_t)remote.buffer->bytes;
	expect_denied(pair, IBV_WR_RDMA_WRITE, remote);
}

static void reregister(struct span part, int changes, struct ibv_pd *pd, unsigned int access)
{
	struct buffer *buffer = part.buffer;

	CHECK_OK(ibv_rereg_mr(buffer->mr, changes, pd, buffer->bytes + part.offset, part.length,
			      access));
	buffer_use_mr(buffer, buffer->mr);
}

CASE(rereg_access)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct span local = span(pair.a->buffer, 0, PAGE);
	struct span remote = whole(buffer_create(far->pd, PAGE, IBV_ACCESS_LOCAL_WRITE));

	expect_denied(pair, IBV_WR_RDMA_WRITE, remote);
	reregister(remote, IBV_REREG_MR_CHANGE_ACCESS, NULL, ACCESS_ALL);
	transfer_every_kind(pair, local, remote);
	reregister(remote, IBV_REREG_MR_CHANGE_ACCESS, NULL, IBV_ACCESS_REMOTE_READ);
	expect_denied(pair, IBV_WR_RDMA_WRITE, remote);
	transfer(pair, IBV_WR_RDMA_READ, local, remote);
}

CASE(rereg_to_writable_pins_the_pages_anew)
{
	struct pair pair = connected(IBV_QPT_RC);
	/* Pinned for reading, these untouched pages are all the kernel's one page of zeros. */
	struct span fresh = whole(buffer_wrap(map_anonymous(2 * PAGE), 2 * PAGE));
	struct span sealed = whole(buffer_unregistered(PAGE));

	CHECK_OK(mprotect(sealed.buffer->bytes, PAGE, PROT_READ));
	buffer_register(sealed, far->pd, 0);
	CHECK(ibv_rereg_mr(sealed.buffer->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			   ACCESS_ALL));
	buffer_register(fresh, far->pd, 0);
	reregister(fresh, IBV_REREG_MR_CHANGE_ACCESS, NULL, ACCESS_ALL);
	transfer(pair, IBV_WR_RDMA_WRITE, span(pair.a->buffer, 0, fresh.length), fresh);
}

CASE(rereg_pd)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct ibv_pd *other = ibv_alloc_pd(far->context);
	struct span remote = whole(buffer_create(far->pd, PAGE, ACCESS_ALL));

	reregister(remote, IBV_REREG_MR_CHANGE_PD, other, 0);
	expect_denied(pair, IBV_WR_RDMA_WRITE, remote);
	CHECK_EQ(ibv_dealloc_pd(other), EBUSY);
	reregister(remote, IBV_REREG_MR_CHANGE_PD, far->pd, 0);
	CHECK_OK(ibv_dealloc_pd(other));
	transfer_every_kind(pair, span(pair.a->buffer, 0, PAGE), remote);
}

CASE(rereg_range)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct buffer *memory = buffer_unregistered(END_BYTES);
	struct span before = registered_part(far->pd, memory, 0, PAGE);
	struct span after = span(memory, 2 * PAGE + 8, 9 * PAGE);

	reregister(after, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, 0);
	transfer_every_kind(pair, span(pair.a->buffer, 0, after.length), after);
	expect_denied(pair, IBV_WR_RDMA_WRITE, before);
	reregister(before, IBV_REREG_MR_FLAGS_SUPPORTED, far->pd, IBV_ACCESS_REMOTE_READ);
	transfer(pair, IBV_WR_RDMA_READ, span(pair.a->buffer, 0, PAGE), before);
	expect_denied(pair, IBV_WR_RDMA_WRITE, before);
	CHECK_OK(ibv_dereg_mr(memory->mr));
}

CASE(relaxed_ordering_is_accepted)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct buffer *remote =
		buffer_create(far->pd, PAGE, ACCESS_ALL | IBV_ACCESS_RELAXED_ORDERING);

	transfer_every_kind(pair, span(pair.a->buffer, 0, PAGE), whole(remote));
}

CASE(parent_keeps_its_memory_and_rings_after_fork)
{
	struct pair pair = connected(IBV_QPT_RC);
	pid_t child = fork();

	if (!child)
		pause();
	buffer_refill(pair.a->buffer);
	buffer_refill(pair.b->buffer);
	transfer_every_kind(pair, whole(pair.a->buffer), whole(pair.b->buffer));
	CHECK_OK(kill(child, SIGKILL));
	CHECK_EQ(waitpid(child, NULL, 0), child);
	ping(pair);
}

CASE(process_that_drops_its_privileges)
{
	struct pair pair = connected(IBV_QPT_RC);

	CHECK_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ MIB, MIB }));
	CHECK_OK(setuid(NOBODY));
	transfer_every_kind(pair, whole(pair.a->buffer), whole(pair.b->buffer));
	CHECK_REFUSED(ibv_reg_mr(near->pd, map_anonymous(2 * MIB), 2 * MIB, ACCESS_ALL), ENOMEM);
}
