// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The provider's registration, its context, and address handles. */
#include <unistd.h>

#include "release.h"
#include "srxe.h"

DECLARE_DRV_CMD(get_context_cmd, IB_USER_VERBS_CMD_GET_CONTEXT, empty, srxe_context_resp);
DECLARE_DRV_CMD(create_ah_cmd, IB_USER_VERBS_CMD_CREATE_AH, empty, srxe_create_ah_resp);

static int query_device(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
			struct ibv_device_attr_ex *attr, size_t attr_size)
{
	struct ib_uverbs_ex_query_device_resp resp;
	size_t resp_size = sizeof(resp);
	int err = ibv_cmd_query_device_any(context, input, attr, attr_size, &resp, &resp_size);

	if (!err)
		strcpy(attr->orig_attr.fw_ver, "0.0.0");
	return err;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr)
{
	struct ibv_query_port cmd;

	return ibv_cmd_query_port(context, port, attr, &cmd, sizeof(cmd));
}

/* The device's clock is CLOCK_MONOTONIC, and like any device's it is read as a bare count. */
static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	if (!check_comp_mask(values->comp_mask, IBV_VALUES_MASK_RAW_CLOCK))
		return EINVAL;
	values->raw_clock = (struct timespec){ .tv_nsec = srxe_now_ns() };
	return 0;
}

static struct ibv_ah *create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct srxe_ah *ah = calloc(1, sizeof(*ah));
	struct create_ah_cmd_resp resp = {};
	int err = ah ? ibv_cmd_create_ah(pd, &ah->ibv, attr, &resp.ibv_resp, sizeof(resp)) : ENOMEM;

	if (err)
		return srxe_fail(ah, err);
	ah->number = resp.ah;
	return &ah->ibv;
}

static int destroy_ah(struct ibv_ah *ah)
{
	int err = ibv_cmd_destroy_ah(ah);

	if (!err)
		free(to_srxe_ah(ah));
	return err;
}

static void free_context(struct ibv_context *ibv)
{
	struct srxe_context *context = to_srxe_context(ibv);

	srxe_unmap(&context->mapping);
	verbs_uninit_context(&context->verbs);
	free(context);
}

static const struct verbs_context_ops context_ops = {
	.query_device_ex = query_device,
	.query_port = query_port,
	.query_rt_values = query_rt_values,
	.create_ah = create_ah,
	.destroy_ah = destroy_ah,
	.free_context = free_context,
};

static struct verbs_context *alloc_context(struct ibv_device *device, int fd, void *private_data)
{
	struct get_context_cmd_resp resp = {};
	struct srxe_context *context;
	struct ibv_get_context cmd;

	if (srxe_provider_is_stale()) {
		close(fd);
		return NULL;
	}
	context = verbs_init_and_alloc_context(device, fd, context, verbs, SRXE_DRIVER_ID);
	if (!context)
		return NULL;
	if (ibv_cmd_get_context(&context->verbs, &cmd, sizeof(cmd), NULL, &resp.ibv_resp, sizeof(resp)) ||
	    srxe_map(&context->mapping, &context->verbs.context, &resp.held)) {
		free_context(&context->verbs.context);
		return NULL;
	}
	srxe_queue_init(&context->held, &context->mapping, &resp.held, 0);
	verbs_set_ops(&context->verbs, &context_ops);
	verbs_set_ops(&context->verbs, &srxe_cq_ops);
	verbs_set_ops(&context->verbs, &srxe_memory_ops);
	verbs_set_ops(&context->verbs, &srxe_qp_ops);
	verbs_set_ops(&context->verbs, &srxe_send_ops);
	verbs_set_ops(&context->verbs, &srxe_srq_ops);
	return &context->verbs;
}

static struct verbs_device *alloc_device(struct verbs_sysfs_dev *sysfs)
{
	return calloc(1, sizeof(struct verbs_device));
}

static void free_device(struct verbs_device *device)
{
	free(device);
}

static const struct verbs_match_ent matches[] = {
	VERBS_DRIVER_ID(SRXE_DRIVER_ID),
	/* Without RDMA netlink the driver id is unknown. */
	VERBS_NAME_MATCH("srxe", NULL),
	{},
};

static const struct verbs_device_ops srxe_device_ops = {
	.name = "srxe",
	.match_min_abi_version = SRXE_ABI_VERSION,
	.match_max_abi_version = SRXE_ABI_VERSION,
	.match_table = matches,
	.alloc_device = alloc_device,
	.uninit_device = free_device,
	.alloc_context = alloc_context,
};

PROVIDER_DRIVER(srxe, srxe_device_ops);
