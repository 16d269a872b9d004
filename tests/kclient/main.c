// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A kernel client that tests what user space cannot reach. Loading it runs one
 * case; the load fails if the case does, and the kernel log says why.
 */
#include <linux/module.h>

#include "kclient.h"

static char *device_name = "";
module_param_named(device, device_name, charp, 0444);
MODULE_PARM_DESC(device, "RDMA device to test");

static int gid_index;
module_param(gid_index, int, 0444);
MODULE_PARM_DESC(gid_index, "GID that both QPs use");

static char *case_name = "";
module_param_named(case, case_name, charp, 0444);
MODULE_PARM_DESC(case, "Case to run");

unsigned int mr_page_size = PAGE_SIZE;
module_param(mr_page_size, uint, 0444);
MODULE_PARM_DESC(mr_page_size, "Page size of fast registrations");

static unsigned int fail_nth;
module_param(fail_nth, uint, 0444);
MODULE_PARM_DESC(fail_nth, "Allocation that fails. The load gives ERANGE if the case makes fewer");

static char *mistake;
module_param(mistake, charp, 0444);
MODULE_PARM_DESC(mistake, "Bug to commit, in place of running a case");

static const struct test_case {
	const char *name;
	void (*run)(struct rig *rig);
	struct rig_options options;
} cases[] = {
	{ "fast_registration", case_fast_registration },
	{ "largest_registration", case_largest_registration },
	{ "local_invalidation", case_local_invalidation },
	{ "remote_invalidation", case_remote_invalidation },
	{ "read_with_invalidation", case_read_with_invalidation },
	{ "stale_key", case_stale_key },
	{ "atomics", case_atomics },
	{ "dma_mr_write", case_dma_mr_write },
	{ "dma_mr_read", case_dma_mr_read },
	{ "dma_mr_with_remote_access", case_dma_mr_with_remote_access },
	{ "softirq_polling", case_messages, { IB_POLL_SOFTIRQ } },
	{ "workqueue_polling", case_messages, { IB_POLL_WORKQUEUE } },
	{ "interrupts_off", case_messages, { IB_POLL_DIRECT, .interrupts_off = true } },
	{ "registration_with_interrupts_off",
	  case_local_invalidation,
	  { IB_POLL_DIRECT, .interrupts_off = true } },
	{ "drain", case_drain },
	{ "drain_with_direct_polling", case_drain, { IB_POLL_DIRECT } },
	{ "cq_without_qps", case_cq_without_qps },
	{ "shared_receives", case_shared_receives, { .shared_receives = true } },
	{ "address_handles", case_address_handles },
};

static const struct test_case *chosen;
static int result = -ENODEV;

/* Returns how far off the failure that was set before still is. */
static unsigned int set_failure(unsigned int nth)
{
#ifdef CONFIG_FAULT_INJECTION
	swap(current->fail_nth, nth);
#endif
	return nth;
}

/* The core keeps the device alive for as long as this callback runs. */
static int run_on_device(struct ib_device *device)
{
	struct rig *rig;

	if (strcmp(dev_name(&device->dev), device_name))
		return -EOPNOTSUPP;

	rig = kvzalloc(sizeof(*rig), GFP_KERNEL);
	if (!rig) {
		result = -ENOMEM;
		return result;
	}
	rig->device = device;
	rig->options = chosen->options;
	set_failure(fail_nth);
	if (rig_open(rig, gid_index))
		chosen->run(rig);
	rig_close(rig);
	result = rig->failed ? -EIO : 0;
	if (set_failure(0) && fail_nth)
		result = result ?: -ERANGE;
	kvfree(rig);
	return 0;
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = run_on_device,
};

static int __init kclient_init(void)
{
	int i, err;

	if (mistake)
		return make_mistake(mistake);
	for (i = 0; i < ARRAY_SIZE(cases); i++)
		if (!strcmp(cases[i].name, case_name))
			chosen = &cases[i];
	if (!chosen) {
		pr_err("kclient: no case is named '%s'\n", case_name);
		return -EINVAL;
	}
	if (!is_power_of_2(mr_page_size) || mr_page_size < 64 || mr_page_size > BUFFER_SIZE / 2) {
		pr_err("kclient: mr_page_size must be a power of two from 64 B to 2 MiB\n");
		return -EINVAL;
	}

	err = ib_register_client(&client);
	if (err)
		return err;
	ib_unregister_client(&client);
	return result;
}
module_init(kclient_init);

static void __exit kclient_exit(void)
{
}
module_exit(kclient_exit);

MODULE_DESCRIPTION("Tests of an RDMA device's kernel verbs");
MODULE_LICENSE("Dual BSD/GPL");
