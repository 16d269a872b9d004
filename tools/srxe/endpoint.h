/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * One side's verbs objects. The peer may write one buffer and read another, made for this check
 * alone, over one RC QP. Regions start at address 0, so it learns nothing of our memory's layout.
 */
#ifndef SRXE_ENDPOINT_H
#define SRXE_ENDPOINT_H

#include "session.h"

/* Many packets, the last of them padded. */
#define MESSAGE_BYTES	65537
#define QUEUE_DEPTH	128

enum lane {
	LANE_RC,
	LANE_UD_IN,
	LANE_UD_OUT,	/* apart, because a failed send stops a QP */
	LANES,
};

enum region {
	REGION_PATTERN,	/* the peer may read it */
	REGION_WRITTEN,	/* the peer may write it */
	REGION_RECEIVED,
	REGION_READ,
	REGIONS,
};

struct keys {
	uint32_t seed;	/* gives the pattern, the Q_Key and the first PSN */
	uint32_t rc_qpn;
	uint32_t ud_qpn;
	uint32_t read_key;
	uint32_t write_key;
};

struct endpoint {
	struct session *session;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_ah *ah;
	struct ibv_cq *cqs[LANES];
	struct ibv_qp *qps[LANES];
	uint8_t *bytes[REGIONS];
	struct ibv_mr *mrs[REGIONS];
	struct keys keys[2];	/* by enum host */
};

/* Must be closed even if this fails. */
bool open_endpoint(struct endpoint *endpoint, struct session *session);
void close_endpoint(struct endpoint *endpoint);
bool stop_probes(struct endpoint *endpoint);
bool connect_rc(struct endpoint *endpoint);

/* Reports a verb's errno, if there is one, as this host's problem. */
bool verb_ok(const struct session *session, const char *verb, int err);
bool post_receive(struct endpoint *endpoint, enum lane lane, uint32_t offset, uint32_t length);
/* Posts @request, signalled, with the start of @region as its SGE. */
bool post_request(struct endpoint *endpoint, enum lane lane, const struct ibv_send_wr *request,
		  enum region region, uint32_t length);
bool next_completion(struct endpoint *endpoint, enum lane lane, struct ibv_wc *wc,
		     int64_t deadline);
bool is_peers_pattern(const struct endpoint *endpoint, const uint8_t *bytes, size_t size);

static inline uint32_t qkey_of(const struct keys *keys)
{
	return keys->seed & INT32_MAX;
}

#endif
