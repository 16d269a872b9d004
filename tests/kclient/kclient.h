/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef KCLIENT_H
#define KCLIENT_H

#include <linux/completion.h>
#include <linux/scatterlist.h>
#include <linux/sizes.h>
#include <rdma/ib_verbs.h>

#define QUEUE_DEPTH 32
#define MAX_REQUESTS 256
#define MAX_SEGMENTS 9
#define BUFFER_SIZE SZ_4M
#define PATIENCE (60 * HZ)

/*
 * The first failed check fails the case, and waits stop waiting after it. So
 * a case reads as straight-line code, and the rig frees whatever it took.
 */
#define CHECK(rig, condition) rig_check(rig, condition, #condition, __func__, __LINE__)

/* A posted work request and, once it is done, its completion. */
struct request {
	struct ib_cqe cqe;
	struct completion done;
	struct ib_wc wc;
	int finish_order;
};

/* Scattered memory behind a fast-registration MR. */
struct region {
	struct ib_mr *mr;
	unsigned int page_size;
	int segment_count;
	struct scatterlist segments[MAX_SEGMENTS];
};

struct rig_options {
	enum ib_poll_context poll_context;
	bool interrupts_off;
	bool shared_receives;
};

/* Two connected RC QPs on one device, and everything that a case allocates. */
struct rig {
	struct rig_options options;
	struct ib_device *device;
	struct rdma_ah_attr address;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_srq *srq;
	struct ib_qp *requester;
	struct ib_qp *responder;
	struct ib_mr *dma_mr;
	struct region region;
	u8 *source; /* random bytes */
	u8 *sink; /* zeroes */
	struct request requests[MAX_REQUESTS];
	int request_count;
	atomic_t finished;
	struct completion srq_limit_reached;
	struct completion last_wqe_reached;
	bool failed;
};

/* rig.c */
bool rig_check(struct rig *rig, bool passed, const char *condition, const char *function, int line);
bool rig_open(struct rig *rig, int gid_index);
void rig_close(struct rig *rig);
struct ib_sge rig_sge(struct rig *rig, void *buffer, u32 length);
struct request *rig_post(struct rig *rig, struct ib_qp *qp, struct ib_send_wr *wr);
struct request *rig_post_receive(struct rig *rig, struct ib_sge sge);
struct request *rig_post_send(struct rig *rig, struct ib_sge sge);
struct request *rig_post_rdma(struct rig *rig, enum ib_wr_opcode opcode, struct ib_sge sge,
			      u64 address, u32 rkey);
bool rig_ends_with(struct rig *rig, struct request *request, enum ib_wc_status status);

static inline bool rig_succeeds(struct rig *rig, struct request *request)
{
	return rig_ends_with(rig, request, IB_WC_SUCCESS);
}

/* region.c */
bool region_create(struct rig *rig, unsigned int page_size);
void region_destroy(struct rig *rig);
struct request *region_post_register(struct rig *rig, struct ib_qp *qp);
struct request *region_post_invalidate(struct rig *rig, struct ib_qp *qp);
struct ib_sge region_sge(const struct region *region);
bool region_holds(const struct region *region, const u8 *bytes);

/* memory_cases.c */
void case_fast_registration(struct rig *rig);
void case_largest_registration(struct rig *rig);
void case_local_invalidation(struct rig *rig);
void case_remote_invalidation(struct rig *rig);
void case_read_with_invalidation(struct rig *rig);
void case_stale_key(struct rig *rig);
void case_atomics(struct rig *rig);
void case_dma_mr_write(struct rig *rig);
void case_dma_mr_read(struct rig *rig);
void case_dma_mr_with_remote_access(struct rig *rig);

/* queue_cases.c */
void case_messages(struct rig *rig);
void case_drain(struct rig *rig);
void case_cq_without_qps(struct rig *rig);
void case_shared_receives(struct rig *rig);
void case_address_handles(struct rig *rig);

/* mistakes.c */
int make_mistake(const char *name);

/* main.c */
extern unsigned int mr_page_size;

#endif
