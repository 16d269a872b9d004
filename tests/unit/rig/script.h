/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What happened to QP 0, as bytes: the simulation records scripts, and the fuzzers play them.
 * A script is a struct script_header, then steps: a kind, a 16-bit size and that many bytes.
 */
#ifndef RIG_SCRIPT_H
#define RIG_SCRIPT_H

#include "rig/rig.h"

#define SCRIPT_MAX_BYTES 8192
#define STEP_HEADER_BYTES 3

enum script_options {
	SCRIPT_IPV4		= 1 << 0,
	SCRIPT_SIGNAL_ALL	= 1 << 1,
	SCRIPT_PRIVILEGED	= 1 << 2,
	SCRIPT_SRQ		= 1 << 3,
	SCRIPT_SHORTCUT		= 1 << 4,
	SCRIPT_GSI		= 1 << 5,
	SCRIPT_HOST_FAULTS	= 1 << 6,
	SCRIPT_SMALL_CQ		= 1 << 7,
};

struct script_header {
	u32 send_psn;
	u32 expected_psn;
	u8 service;
	u8 state;
	u8 options;
	u8 mtu_shift;
	u8 timeout;
	u8 retry_cnt;
	u8 rnr_retry;
	u8 rd_atomic;
};

enum step_kind {
	STEP_REGION,		/* struct step_region */
	STEP_SEND,		/* a slot's contents */
	STEP_RECEIVE,
	STEP_PACKET,		/* its lengths and ICRC are put right */
	STEP_RAW_PACKET,
	STEP_STATE,		/* one byte */
	STEP_WAIT,		/* one byte: the logarithm of the nanoseconds */
	STEP_SCRIBBLE,		/* struct step_scribble */
	STEP_KINDS,
};

struct step_region {
	u16 length;
	u16 access;
	u8 host;
	u8 domain;
};

struct step_scribble {
	u32 value;
	u16 word;
	u8 ring;
};

/* Where steps are recorded, if anywhere. */
extern FILE *script_file;

void script_begin(const struct qp_setup *setup, enum srxe_state state);
void script_record(enum step_kind kind, const void *bytes, u32 size);

#endif
