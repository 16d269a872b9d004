// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What waits for long, on a page or a host, must hold up nothing else. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <rdma/ib_user_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "case.h"

#define FAULTS_PER_USER 64
#define STALLED_QPS 80
#define FLOODED_QPS 600
#define HELD_KIB (128 * 1024)
#define SYSTEM_COLUMN 2
#define DEAD_HOST "192.0.2.77"

static int withholder;

static struct buffer *on_demand(void)
{
	struct buffer *buffer = buffer_wrap(map_anonymous(END_BYTES), END_BYTES);

	buffer_register(whole(buffer), far->pd, ACCESS_ALL | IBV_ACCESS_ON_DEMAND);
	return buffer;
}

/* Its pages arrive once the withholder is closed. */
static struct buffer *withheld(void)
{
	struct buffer *buffer = on_demand();

	withholder = syscall(SYS_userfaultfd, O_CLOEXEC);
	CHECK_OK(ioctl(withholder, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	CHECK_OK(ioctl(withholder, UFFDIO_REGISTER, &(struct uffdio_register){
		.range = { (uintptr_t)buffer->bytes, END_BYTES },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	}));
	return buffer;
}

static void await_fault(void)
{
	struct uffd_msg fault;

	CHECK_EQ(read(withholder, &fault, sizeof(fault)), sizeof(fault));
}

static uint64_t counter(const char *name)
{
	char path[IBV_SYSFS_PATH_MAX + 64];

	snprintf(path, sizeof(path), "%s/ports/1/hw_counters/%s", far->context->device->ibdev_path,
		 name);
	return proc_number(path, "", 0);
}

static uint64_t faults_begun(void)
{
	return counter("page_faults");
}

static struct ibv_send_wr *write_to(struct pair pair, struct span into)
{
	return post(pair.a, work(IBV_WR_RDMA_WRITE, span(pair.a->buffer, 0, into.length), into));
}

static struct pair patient_pair(void)
{
	struct pair pair = pair_create(IBV_QPT_RC);

	pair.a->attr.timeout = 0;
	return pair_connect(pair);
}

CASE(slow_faults_leave_workers_for_other_users)
{
	struct buffer *slow = withheld(), *others;
	struct ibv_send_wr *writes[STALLED_QPS];
	struct pair pairs[STALLED_QPS], pair;
	uint64_t before = faults_begun();

	for (int i = 0; i < STALLED_QPS; i++) {
		pairs[i] = patient_pair();
		writes[i] = write_to(pairs[i], span(slow, 8 * i, 8));
	}
	expect_empty(pairs[0].a->init.send_cq);
	WAIT_UNTIL(faults_begun() - before >= FAULTS_PER_USER);
	sleep(1);
	CHECK_EQ(faults_begun() - before, FAULTS_PER_USER);

	CHECK_OK(setresuid(NOBODY, 0, 0));
	others = on_demand();
	pair = patient_pair();
	expect_sent(pair.a, write_to(pair, span(others, 0, 8)));

	close(withholder);
	for (int i = 0; i < STALLED_QPS; i++)
		expect_sent(pairs[i].a, writes[i]);
}

static uint64_t system_ticks(void)
{
	return proc_number("/proc/stat", "cpu ", SYSTEM_COLUMN);
}

CASE(a_slow_fault_keeps_neither_the_poster_nor_a_cpu)
{
	struct pair pair = patient_pair();
	struct ibv_send_wr *list =
		work(IBV_WR_RDMA_READ, span(pair.a->buffer, PAGE, 8), span(withheld(), 0, 8));
	uint64_t before;

	list->next = small_write(pair, 0);
	post(pair.a, list);
	await_fault();
	before = system_ticks();
	sleep(2);
	CHECK(system_ticks() - before < sysconf(_SC_CLK_TCK));
	close(withholder);
	expect_sent(pair.a, list);
	expect_sent(pair.a, list->next);
}

CASE(a_slow_fault_keeps_no_region_or_qp)
{
	struct pair pair = patient_pair();
	struct buffer *slow = withheld();

	write_to(pair, span(slow, 0, 8));
	await_fault();
	CHECK_OK(ibv_dereg_mr(slow->mr));
	CHECK_OK(ibv_close_device(far->context));
	close(withholder);
	CHECK_EQ(slow->bytes[0], 0);
}

static struct ibv_mr *moving;
static struct buffer *destination;
static struct pair binder;

static void expect_bind_refused(struct ibv_mr *mr)
{
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { mr, (uintptr_t)mr->addr, PAGE, IBV_ACCESS_REMOTE_READ },
	};

	CHECK_OK(ibv_bind_mw(binder.b->qp, ibv_alloc_mw(far->pd, IBV_MW_TYPE_1), &bind));
	expect_status(binder.b, binder.b->init.send_cq, 0, IBV_WC_MW_BIND_ERR);
}

static void move_or_bind(int binds)
{
	if (!binds) {
		CHECK_OK(ibv_rereg_mr(moving, IBV_REREG_MR_CHANGE_TRANSLATION, NULL,
				      destination->bytes, PAGE, 0));
		return;
	}
	await_fault();
	expect_bind_refused(moving);
	close(withholder);
}

/* A window would keep the old region and its key alive, out of the process's reach. */
CASE(a_region_that_is_being_replaced_takes_no_window)
{
	binder = connected(IBV_QPT_RC);
	destination = withheld();
	moving = buffer_create(far->pd, PAGE, ACCESS_ALL | IBV_ACCESS_MW_BIND)->mr;
	in_parallel(move_or_bind, 2);
	CHECK_OK(ibv_dereg_mr(moving));
}

/* The reply's lkey lands at the end of one page, and its rkey waits for the next. */
static void register_or_bind(int binds)
{
	struct ib_uverbs_reg_mr_resp *reply =
		(void *)destination->bytes + PAGE - offsetof(typeof(*reply), rkey);
	void *memory = binder.b->buffer->bytes;
	struct {
		struct ib_uverbs_cmd_hdr header;
		struct ib_uverbs_reg_mr region;
	} command = {
		{ IB_USER_VERBS_CMD_REG_MR, sizeof(command) / 4, sizeof(*reply) / 4 },
		{ (uintptr_t)reply, (uintptr_t)memory, PAGE, (uintptr_t)memory, far->pd->handle,
		  ACCESS_ALL | IBV_ACCESS_MW_BIND },
	};

	if (!binds) {
		CHECK_EQ(write(far->context->cmd_fd, &command, sizeof(command)), sizeof(command));
		return;
	}
	await_fault();
	CHECK(reply->lkey);
	expect_bind_refused(&(struct ibv_mr){ .pd = far->pd, .addr = memory, .lkey = reply->lkey });
	close(withholder);
}

/* If the rest of the reply were lost, the core would have to deregister the region. */
CASE(a_region_that_is_being_registered_takes_no_window)
{
	binder = connected(IBV_QPT_RC);
	destination = withheld();
	CHECK_OK(ioctl(withholder, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){
		.range = { (uintptr_t)destination->bytes, PAGE },
	}));
	in_parallel(register_or_bind, 2);
}

static long available_kib(void)
{
	return proc_number("/proc/meminfo", "MemAvailable:", 0);
}

/* Short queues may use the whole allowance, and long ones only half. */
CASE(waiting_packets_take_bounded_memory)
{
	static struct pair pairs[FLOODED_QPS];
	struct pair other = connected(IBV_QPT_RC);
	struct buffer *slow = withheld();
	long before, taken;

	for (int i = 0; i < FLOODED_QPS; i++) {
		pairs[i] = connected(IBV_QPT_UD);
		post_receive(pairs[i].b, whole(slow));
	}
	before = available_kib();
	for (int i = 0; i < FLOODED_QPS; i++) {
		struct span from = span(pairs[i].a->buffer, 0, KIB);
		struct ibv_send_wr *wr = work(IBV_WR_SEND, from, NOTHING);

		for (int sent = 0; sent < 256; sent++)
			execute(pairs[i].a, wr);
	}
	taken = before - available_kib();
	printf("%ld KiB taken, %lu packets dropped\n", taken, counter("drop_backlog"));
	CHECK(counter("drop_backlog"));
	CHECK(taken < HELD_KIB + HELD_KIB / 8);
	ping(other);
}

CASE(a_dead_host_holds_up_no_datagrams)
{
	struct pair pair = connected(IBV_QPT_UD);
	struct ibv_ah *alive = pair.a->ah;
	union ibv_gid dead;

	inet_pton(AF_INET6, "::ffff:" DEAD_HOST, dead.raw);
	CHECK_OK(system("ip neighbour add " DEAD_HOST " lladdr 2:0:0:0:0:77 dev eth0"));
	pair.a->ah = ah_to(near, &dead);
	CHECK_OK(system("ip neighbour delete " DEAD_HOST " dev eth0"));
	CHECK_OK(system("ip ntable change name arp_cache dev eth0 retrans 600000"));
	for (int i = 0; i < 200; i++)
		execute(pair.a, empty_send());
	pair.a->ah = alive;
	ping(pair);
}
