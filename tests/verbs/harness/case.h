/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A case is called TOPIC.NAME, after its file in cases/, and runs in a process of its own. */
#ifndef CASE_H
#define CASE_H

#include "work.h"

#define CASE(name)                                                \
	static void name(void);                                   \
	static void __attribute__((constructor)) add_##name(void) \
	{                                                         \
		add_case(__FILE__, #name, name);                  \
	}                                                         \
	static void name(void)

void add_case(const char *file, const char *name, void (*run)(void));

#endif
