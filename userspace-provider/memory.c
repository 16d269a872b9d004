// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Domains, regions and windows: objects that live wholly in the kernel. */
#include "srxe.h"

/* Each object here starts with its libibverbs part. */
static int free_unless(int err, void *object)
{
	if (!err)
		free(object);
	return err;
}

static struct ibv_pd *alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = calloc(1, sizeof(*pd));
	struct ib_uverbs_alloc_pd_resp resp;
	struct ibv_alloc_pd cmd;
	int err = pd ? ibv_cmd_alloc_pd(context, pd, &cmd, sizeof(cmd), &resp, sizeof(resp)) : ENOMEM;

	return err ? srxe_fail(pd, err) : pd;
}

static int dealloc_pd(struct ibv_pd *pd)
{
	return free_unless(ibv_cmd_dealloc_pd(pd), pd);
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	struct verbs_xrcd *xrcd = calloc(1, sizeof(*xrcd));
	struct ib_uverbs_open_xrcd_resp resp;
	struct ibv_open_xrcd cmd;
	int err = xrcd ? ibv_cmd_open_xrcd(context, xrcd, sizeof(*xrcd), attr, &cmd, sizeof(cmd),
					   &resp, sizeof(resp)) : ENOMEM;

	return err ? srxe_fail(xrcd, err) : &xrcd->xrcd;
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
	return free_unless(ibv_cmd_close_xrcd(container_of(xrcd, struct verbs_xrcd, xrcd)), xrcd);
}

static struct ibv_mr *reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	struct ib_uverbs_reg_mr_resp resp;
	struct ibv_reg_mr cmd;
	int err = mr ? ibv_cmd_reg_mr(pd, addr, length, iova, access, mr, &cmd, sizeof(cmd), &resp,
				      sizeof(resp)) : ENOMEM;

	return err ? srxe_fail(mr, err) : &mr->ibv_mr;
}

static int rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		    int access)
{
	struct ib_uverbs_rereg_mr_resp resp;
	struct ibv_rereg_mr cmd;

	return ibv_cmd_rereg_mr(mr, flags, addr, length, (uintptr_t)addr, access, pd, &cmd,
				sizeof(cmd), &resp, sizeof(resp));
}

static int dereg_mr(struct verbs_mr *mr)
{
	return free_unless(ibv_cmd_dereg_mr(mr), mr);
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = calloc(1, sizeof(*mw));
	struct ib_uverbs_alloc_mw_resp resp;
	struct ibv_alloc_mw cmd;
	int err = mw ? ibv_cmd_alloc_mw(pd, type, mw, &cmd, sizeof(cmd), &resp, sizeof(resp)) : ENOMEM;

	return err ? srxe_fail(mw, err) : mw;
}

static int dealloc_mw(struct ibv_mw *mw)
{
	return free_unless(ibv_cmd_dealloc_mw(mw), mw);
}

const struct verbs_context_ops srxe_memory_ops = {
	.alloc_pd = alloc_pd,
	.dealloc_pd = dealloc_pd,
	.open_xrcd = open_xrcd,
	.close_xrcd = close_xrcd,
	.reg_mr = reg_mr,
	.rereg_mr = rereg_mr,
	.dereg_mr = dereg_mr,
	.advise_mr = ibv_cmd_advise_mr,
	.alloc_mw = alloc_mw,
	.dealloc_mw = dealloc_mw,
};
