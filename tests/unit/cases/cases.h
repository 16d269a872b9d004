/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef CASES_CASES_H
#define CASES_CASES_H

#include "rig/rig.h"

/* Runs @test in a child process, and prints its line of TAP. */
void run_case(const char *name, void (*test)(const void *), const void *argument);
void skip_case(const char *name, const char *reason);

#define RUN(test) run_case(#test, test, NULL)

void frame_cases(void);
void wire_cases(void);
void window_cases(void);
void connection_cases(void);

#endif
