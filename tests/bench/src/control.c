// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Verbs that move no data. The client repeats one; the server only holds the other QP. */
#include <string.h>
#include <sys/mman.h>

#include "meter.h"
#include "rig.h"
#include "tests.h"

static void register_memory(void)
{
	struct ibv_mr *mr = ibv_reg_mr(near->pd, rig.source, settings.size, ACCESS_ALL);

	CHECK(mr);
	CHECK_OK(ibv_dereg_mr(mr));
}

static bool alternately(void)
{
	static bool odd;

	odd = !odd;
	return odd;
}

static void reregister_access(void)
{
	int access = alternately() ? IBV_ACCESS_LOCAL_WRITE : ACCESS_ALL;

	OFFERED(!ibv_rereg_mr(rig.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, access),
		"changing an MR's access");
}

static void reregister_range(void)
{
	void *start = alternately() ? rig.source : rig.sink;

	OFFERED(!ibv_rereg_mr(rig.mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, start, settings.size, 0),
		"changing an MR's range");
}

static void prefetch(void)
{
	struct ibv_sge range = { (uintptr_t)rig.sink, settings.size, rig.mr->lkey };

	CHECK_OK(madvise(rig.sink, settings.size, MADV_DONTNEED));
	errno = ibv_advise_mr(near->pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
			      IBV_ADVISE_MR_FLAG_FLUSH, &range, 1);
	OFFERED(!errno, "prefetching");
}

static uint32_t next_queue_size(void)
{
	return settings.depth * (alternately() ? 8 : 4);
}

static void resize_cq(void)
{
	errno = ibv_resize_cq(rig.cq, next_queue_size());
	OFFERED(!errno, "resizing a CQ");
}

static void resize_srq(void)
{
	struct ibv_srq_attr attr = { .max_wr = next_queue_size() };

	errno = ibv_modify_srq(rig.srq, &attr, IBV_SRQ_MAX_WR);
	OFFERED(!errno, "resizing an SRQ");
}

static void create_qp(void)
{
	struct ibv_qp_init_attr_ex init = rig_qp_attributes();
	struct ibv_qp *qp = ibv_create_qp_ex(near->context, &init);

	CHECK(qp);
	CHECK_OK(ibv_destroy_qp(qp));
}

static void drain(void)
{
	struct ibv_async_event event;

	rig.ends->attr.en_sqd_async_notify = 1;
	CHECK_OK(try_modify(rig.ends, IBV_QPS_SQD, IBV_QP_EN_SQD_ASYNC_NOTIFY));
	CHECK_OK(ibv_get_async_event(near->context, &event));
	CHECK_EQ(event.event_type, IBV_EVENT_SQ_DRAINED);
	ibv_ack_async_event(&event);
	end_move(rig.ends, IBV_QPS_RTS);
}

static const struct {
	const char *name;
	void (*run)(void);
} verbs[] = {
	{ "register", register_memory },
	{ "reregister_access", reregister_access },
	{ "reregister_range", reregister_range },
	{ "prefetch", prefetch },
	{ "resize_cq", resize_cq },
	{ "resize_srq", resize_srq },
	{ "create_qp", create_qp },
	{ "drain", drain },
};

void run_control(int channel)
{
	long size = settings.size;

	for (int i = 0; i < COUNT(verbs); i++) {
		if (!is(settings.test, verbs[i].name))
			continue;
		/* The rig would otherwise pin a large size four times over. */
		if (verbs[i].run == register_memory)
			settings.size = PAGE;
		rig_open(channel);
		settings.size = size;
		if (settings.serve)
			return;
		if (verbs[i].run == register_memory)
			rig.source = memset(map_anonymous(size), 1, size);
		meter_repeat(verbs[i].run);
		return;
	}
	FAIL("there is no test called %s", settings.test);
}
