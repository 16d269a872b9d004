// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each side writes, sends and reads a message over RC, and compares every byte. */
#include "deadline.h"
#include "steps.h"

#define COMPLETIONS 4	/* the three requests, and the receive */

struct outcome {
	uint32_t status;
	uint32_t unfinished;
	uint32_t wrong_data;
};

static bool post_all(struct endpoint *endpoint)
{
	const struct keys *peer = &endpoint->keys[PEER];
	const struct ibv_send_wr write = { .opcode = IBV_WR_RDMA_WRITE, .wr.rdma.rkey = peer->write_key };
	const struct ibv_send_wr read = { .opcode = IBV_WR_RDMA_READ, .wr.rdma.rkey = peer->read_key };
	const struct ibv_send_wr send = { .opcode = IBV_WR_SEND };

	/* The send's arrival tells the peer that the write has been placed. */
	return post_request(endpoint, LANE_RC, &write, REGION_PATTERN, MESSAGE_BYTES) &&
	       post_request(endpoint, LANE_RC, &send, REGION_PATTERN, MESSAGE_BYTES) &&
	       post_request(endpoint, LANE_RC, &read, REGION_READ, MESSAGE_BYTES);
}

static struct outcome await_outcome(struct endpoint *endpoint)
{
	int64_t deadline = in_seconds(endpoint->session->step_seconds);
	struct ibv_wc wc;

	for (int i = 0; i < COMPLETIONS; i++) {
		if (!next_completion(endpoint, LANE_RC, &wc, deadline))
			return (struct outcome){ .unfinished = true };
		if (wc.status)
			return (struct outcome){ .status = wc.status };
	}
	for (enum region region = REGION_WRITTEN; region < REGIONS; region++)
		if (!is_peers_pattern(endpoint, endpoint->bytes[region], MESSAGE_BYTES))
			return (struct outcome){ .wrong_data = true };
	return (struct outcome){};
}

static bool judge(const struct session *session, enum host host, const struct outcome *outcome)
{
	const char *where = host_words(session, host);

	if (outcome->wrong_data) {
		found(PROBLEM, FINDING_TRANSFER, "An RC transfer has left wrong data on %s.", where);
		fix("Do not trust these devices with data. Report this to their drivers' authors.");
		return false;
	}
	if (outcome->status)
		found(PROBLEM, FINDING_TRANSFER,
		      "Single packets pass, but an RC transfer on %s has ended in status %u (%s).",
		      where, outcome->status, ibv_wc_status_str(outcome->status));
	else if (outcome->unfinished)
		found(PROBLEM, FINDING_TRANSFER,
		      "Single packets pass, but an RC transfer on %s has not finished in time.", where);
	else
		return true;
	fix("Watch 'srxe top' on both hosts during the check: it shows what is resent or dropped.");
	return false;
}

bool transfer_data(struct endpoint *endpoint)
{
	struct session *session = endpoint->session;
	struct outcome ours = {}, theirs;
	bool good_here, good_there;

	/* A late probe must not land in the buffer that the send is for. */
	if (stop_probes(endpoint) && connect_rc(endpoint))
		post_receive(endpoint, LANE_RC, 0, MESSAGE_BYTES);
	if (!agree(session))
		return false;
	if (post_all(endpoint))
		ours = await_outcome(endpoint);
	if (!agree(session) || !trade(session, &ours, &theirs, sizeof(ours)))
		return false;
	good_here = judge(session, HERE, &ours);
	good_there = judge(session, PEER, &theirs);
	if (good_here && good_there)
		passed("transfer", "RC send, write and read of %d bytes both ways, with the right data",
		       MESSAGE_BYTES);
	return good_here && good_there;
}
