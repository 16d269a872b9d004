/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A fault as the words of a command line, in both directions. */
#ifndef SRXE_FAULT_WORDS_H
#define SRXE_FAULT_WORDS_H

#include <rdma/srxe-fault.h>
#include <stdbool.h>

struct fault_request {
	struct srxe_fault_spec spec;
	const char *device;
	bool must_hit;
};

/* Reads KIND [OPTION]... after argv[0]. A mistake is a usage error. */
struct fault_request read_fault(int argc, char **argv, bool for_program);
/* The words that would set it again. */
const char *fault_words(const struct srxe_fault_info *info);

#endif
