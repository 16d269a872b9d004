// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* On-demand paging: regions that follow the process's page table. */
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

#define ACCESS_ODP (ACCESS_ALL | IBV_ACCESS_ON_DEMAND)
#define RC_OPERATIONS                                                          \
	(IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_WRITE | \
	 IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC | IBV_ODP_SUPPORT_SRQ_RECV)

static struct ibv_mr *explicit_mr(struct host *host, void *bytes, size_t length)
{
	const struct ibv_odp_caps *caps = &host->features.odp_caps;

	require(caps->general_caps & IBV_ODP_SUPPORT, "on-demand paging");
	CHECK_EQ(caps->per_transport_caps.rc_odp_caps & RC_OPERATIONS, RC_OPERATIONS);
	return ibv_reg_mr(host->pd, bytes, length, ACCESS_ODP);
}

static struct ibv_mr *implicit_mr(struct host *host, void *bytes, size_t length)
{
	require(host->features.odp_caps.general_caps & IBV_ODP_SUPPORT_IMPLICIT,
		"implicit on-demand paging");
	return ibv_reg_mr(host->pd, NULL, SIZE_MAX, ACCESS_ODP);
}

static struct ibv_mr *(*odp_mr)(struct host *host, void *bytes, size_t length) = explicit_mr;

/* Registered, but with no page present. */
static struct buffer *untouched(struct host *host)
{
	struct buffer *buffer = buffer_wrap(map_anonymous(END_BYTES), END_BYTES);

	buffer_use_mr(buffer, odp_mr(host, buffer->bytes, END_BYTES));
	return buffer;
}

static void discard(struct buffer *buffer)
{
	CHECK_OK(madvise(buffer->bytes, buffer->length, MADV_DONTNEED));
	memset(buffer->model, 0, buffer->length);
}

static int resident_pages(const struct buffer *buffer)
{
	unsigned char resident[END_BYTES / PAGE];
	int count = 0;

	CHECK_OK(mincore(buffer->bytes, END_BYTES, resident));
	for (int i = 0; i < COUNT(resident); i++)
		count += resident[i] & 1;
	return count;
}

static void fault_in_every_role(void)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM,
						      IBV_WR_RDMA_READ,
						      IBV_WR_ATOMIC_FETCH_AND_ADD };
	struct buffer *local = untouched(near), *remote = untouched(far);
	struct pair pair = connected(IBV_QPT_RC);

	CHECK_EQ(resident_pages(remote), 0);
	for (int i = 0; i < COUNT(opcodes); i++) {
		uint32_t length = is_atomic(opcodes[i]) ? 8 : 50001;

		step("opcode %d, remote pages absent", opcodes[i]);
		buffer_refill(local);
		transfer(pair, opcodes[i], span(local, 8, length), span(remote, PAGE - 8, length));
		step("opcode %d, local pages absent", opcodes[i]);
		buffer_refill(remote);
		discard(local);
		transfer(pair, opcodes[i], span(local, 8, length), span(remote, PAGE - 8, length));
		discard(remote);
	}
}

static void follow_a_new_mapping(void)
{
	struct buffer *remote = untouched(far);
	struct pair pair = connected(IBV_QPT_RC);
	struct span local = whole(pair.a->buffer);
	struct buffer *old = buffer_unregistered(END_BYTES);

	transfer(pair, IBV_WR_RDMA_WRITE, local, whole(remote));
	CHECK(mremap(remote->bytes, END_BYTES, END_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED,
		     old->bytes) == old->bytes);
	model_copy(whole(old), local);
	map_file_at(remote->bytes, END_BYTES, memory_file(END_BYTES, 0));
	buffer_refill(remote);
	transfer(pair, IBV_WR_RDMA_READ, local, whole(remote));
	buffer_refill(local.buffer);
	transfer_every_kind(pair, local, whole(remote));
	buffer_verify(old);
}

static void fail_where_the_process_could_not_go(void)
{
	struct buffer *local = untouched(near), *remote = untouched(far);
	struct pair pair = connected(IBV_QPT_RC);

	transfer_each_way(pair, whole(local), whole(remote));
	step("read-only");
	CHECK_OK(mprotect(remote->bytes, PAGE, PROT_READ));
	expect_denied(pair, IBV_WR_RDMA_WRITE, span(remote, 0, 100));
	transfer(pair, IBV_WR_RDMA_READ, span(local, 1, 100), span(remote, 0, 100));

	step("unmapped");
	local->length -= PAGE;
	remote->length -= PAGE;
	CHECK_OK(munmap(local->bytes + local->length, PAGE));
	CHECK_OK(munmap(remote->bytes + remote->length, PAGE));
	expect_denied(pair, IBV_WR_RDMA_READ, span(remote, remote->length, 100));
	transfer_fails(pair, IBV_WR_RDMA_WRITE, span(local, local->length, 100),
		       span(remote, PAGE, 100), IBV_WC_LOC_PROT_ERR);
}

static void leave_a_childs_copy_alone(void)
{
	struct buffer *remote = untouched(far);
	struct pair pair = connected(IBV_QPT_RC);
	int written[2], status;
	char token;

	transfer(pair, IBV_WR_RDMA_WRITE, whole(pair.a->buffer), whole(remote));
	CHECK_OK(pipe(written));
	if (!fork()) {
		close(written[1]);
		CHECK_EQ(read(written[0], &token, 1), 0);
		buffer_verify(remote);
		_exit(0);
	}
	buffer_refill(pair.a->buffer);
	transfer(pair, IBV_WR_RDMA_WRITE, whole(pair.a->buffer), whole(remote));
	close(written[1]);
	CHECK(wait(&status) > 0);
	CHECK_OK(status);
}

static int advise(struct span part, enum ibv_advise_mr_advice advice, uint32_t flags)
{
	struct ibv_sge range = span_sge(part);

	return ibv_advise_mr(far->pd, advice, flags, &range, 1);
}

static void prefetch(void)
{
	struct buffer *remote = untouched(far);
	struct pair pair = connected(IBV_QPT_RC);
	struct span half = span(remote, 0, END_BYTES / 2);

	CHECK_OK(advise(half, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, IBV_ADVISE_MR_FLAG_FLUSH));
	CHECK_EQ(resident_pages(remote), 0);
	CHECK_OK(advise(half, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, IBV_ADVISE_MR_FLAG_FLUSH));
	CHECK(resident_pages(remote) >= half.length / PAGE);
	CHECK_OK(advise(whole(remote), IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, 0));
	WAIT_UNTIL(resident_pages(remote) == END_BYTES / PAGE);

	/* Pages fetched for reading must still be faulted for a write. */
	discard(remote);
	CHECK_OK(advise(whole(remote), IBV_ADVISE_MR_ADVICE_PREFETCH, IBV_ADVISE_MR_FLAG_FLUSH));
	transfer_every_kind(pair, whole(pair.a->buffer), whole(remote));

	discard(remote);
	CHECK_OK(advise(whole(remote), IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, 0));
	CHECK_OK(ibv_dereg_mr(remote->mr));
}

static struct buffer *contested[2];
static atomic_bool traffic_done;

static void transfer_or_evict(int role)
{
	struct pair pair;

	if (role) {
		for (int i = 0; !traffic_done; i++, usleep(300))
			CHECK_OK(madvise(contested[i % 2]->bytes, END_BYTES, MADV_DONTNEED));
		return;
	}
	pair = connected(IBV_QPT_RC);
	for (int round = 0; round < 10; round++)
		transfer_every_kind(pair, whole(contested[0]), whole(contested[1]));
	traffic_done = true;
}

static void survive_eviction_under_traffic(void)
{
	/* Shared pages keep their content when they leave the page table. */
	for (int i = 0; i < COUNT(contested); i++) {
		contested[i] = untouched(i ? far : near);
		map_file_at(contested[i]->bytes, END_BYTES, memory_file(END_BYTES, 0));
		buffer_refill(contested[i]);
	}
	in_parallel(transfer_or_evict, 2);
}

CASE(a_failed_fault_is_forgotten)
{
	struct buffer *remote = untouched(far);
	struct pair pair = connected(IBV_QPT_UD);
	struct span from = span(pair.a->buffer, 0, 100), into = span(remote, 0, GRH_BYTES + 100);
	struct ibv_send_wr *wr = work(IBV_WR_SEND, from, NOTHING);
	uint64_t id;

	CHECK_OK(mprotect(remote->bytes, PAGE, PROT_NONE));
	id = post_receive(pair.b, into);
	execute(pair.a, wr);
	expect_receive_error(pair.b, id, IBV_WC_LOC_PROT_ERR);

	CHECK_OK(mprotect(remote->bytes, PAGE, PROT_READ | PROT_WRITE));
	end_move(pair.b, IBV_QPS_RESET);
	end_advance(pair.b, IBV_QPS_RTS);
	id = post_receive(pair.b, into);
	execute(pair.a, wr);
	expect_delivered(pair.b, id, wr, into, from);
}

static void implicitly(void (*scenario)(void))
{
	odp_mr = implicit_mr;
	scenario();
}

CASE(explicit_faults)
{
	fault_in_every_role();
}

CASE(explicit_remapped)
{
	follow_a_new_mapping();
}

CASE(explicit_inaccessible)
{
	fail_where_the_process_could_not_go();
}

CASE(explicit_fork)
{
	leave_a_childs_copy_alone();
}

CASE(explicit_prefetch)
{
	prefetch();
}

CASE(explicit_eviction)
{
	survive_eviction_under_traffic();
}

CASE(implicit_faults)
{
	implicitly(fault_in_every_role);
}

CASE(implicit_remapped)
{
	implicitly(follow_a_new_mapping);
}

CASE(implicit_inaccessible)
{
	implicitly(fail_where_the_process_could_not_go);
}

CASE(implicit_fork)
{
	implicitly(leave_a_childs_copy_alone);
}

CASE(implicit_prefetch)
{
	implicitly(prefetch);
}

CASE(implicit_eviction)
{
	implicitly(survive_eviction_under_traffic);
}

CASE(bad_prefetch)
{
	const enum ibv_advise_mr_advice advice = IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
	struct buffer *remote = untouched(far);

	CHECK(advise(span(remote, 1, END_BYTES), advice, IBV_ADVISE_MR_FLAG_FLUSH));
	CHECK(advise(whole(buffer_create(far->pd, PAGE, ACCESS_ALL)), advice,
		     IBV_ADVISE_MR_FLAG_FLUSH));
	CHECK_OK(munmap(remote->bytes, PAGE));
	CHECK_EQ(advise(whole(remote), advice, IBV_ADVISE_MR_FLAG_FLUSH), EFAULT);
}

CASE(srq_receive_and_datagram_send)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(far, IBV_QPT_RC);
	struct pair pair;

	init.srq = srq_create(far, 4, 1);
	pair = connected_to(init);
	transfer(pair, IBV_WR_SEND, whole(pair.a->buffer), whole(untouched(far)));
	pair = connected(IBV_QPT_UD);
	transfer(pair, IBV_WR_SEND, span(untouched(near), PAGE - 1, 900), whole(pair.b->buffer));
}

CASE(region_of_16_gib)
{
	const size_t length = 16 * GIB + END_BYTES;
	const size_t offsets[] = { 0, 4 * GIB - PAGE, 8 * GIB + END_BYTES, length - END_BYTES };
	struct pair pair = connected(IBV_QPT_RC);
	uint8_t *bytes = map_anonymous(length);
	struct ibv_mr *mr = explicit_mr(far, bytes, length);

	for (int i = 0; i < COUNT(offsets); i++) {
		struct buffer *part = buffer_wrap(bytes + offsets[i], END_BYTES);

		step("offset %#zx", offsets[i]);
		buffer_use_mr(part, mr);
		transfer_every_kind(pair, whole(pair.a->buffer), whole(part));
	}
	CHECK_OK(ibv_dereg_mr(mr));
}
