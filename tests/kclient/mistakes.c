// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Bugs made on purpose, to show that the sanitizer kernel's checks are on and are heeded. */
#include <linux/slab.h>

#include "kclient.h"

#define LEAKS 256

static DEFINE_MUTEX(first);
static DEFINE_MUTEX(second);
static u8 *escaped;

/* Several, since a stale pointer on some stack may hide one. */
static void leak(void)
{
	int i;

	for (i = 0; i < LEAKS; i++)
		WRITE_ONCE(escaped, kzalloc(100, GFP_KERNEL));
}

static void use_after_free(void)
{
	WRITE_ONCE(escaped, kzalloc(1, GFP_KERNEL));
	kfree(escaped);
	pr_info("kclient: a freed byte holds %u\n", *READ_ONCE(escaped));
}

static void nest(struct mutex *outer, struct mutex *inner)
{
	mutex_lock(outer);
	mutex_lock(inner);
	mutex_unlock(inner);
	mutex_unlock(outer);
}

int make_mistake(const char *name)
{
	if (!strcmp(name, "leak")) {
		leak();
	} else if (!strcmp(name, "use_after_free")) {
		use_after_free();
	} else if (!strcmp(name, "lock_inversion")) {
		nest(&first, &second);
		nest(&second, &first);
	} else if (!strcmp(name, "atomic_sleep")) {
		local_bh_disable();
		might_sleep();
		local_bh_enable();
	} else {
		pr_err("kclient: no mistake is named '%s'\n", name);
		return -EINVAL;
	}
	return 0;
}
