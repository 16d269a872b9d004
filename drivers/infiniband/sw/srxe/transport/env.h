/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * All that the transport asks of the world. The kernel implements it once and the simulator
 * once. No function sleeps or runs a side of the calling QP.
 */
#ifndef SRXE_TRANSPORT_ENV_H
#define SRXE_TRANSPORT_ENV_H

#include "transport/counters.h"
#include "transport/transport.h"

/* In place of a cause: nothing is wrong, and the side is woken when it can try again. */
#define SRXE_WAIT SRXE_CAUSE_COUNT

u64 srxe_env_now(void);
void srxe_env_count(struct srxe_transport *tp, enum srxe_counter counter, u32 amount);

/* Pays for one step of a loop. On false the loop must stop; the side will be run again. */
bool srxe_env_spend(struct srxe_transport *tp, enum srxe_side_id side);
void srxe_env_wake(struct srxe_transport *tp, enum srxe_side_id side);

/*
 * Sends the first packets of a burst, to the QP's peer or for UD to address handle @ah. Returns
 * how many, lost ones included; 0 if the side must wait to be woken; or a negated cause if the
 * first packet's payload or address handle is bad.
 */
int srxe_env_emit(struct srxe_transport *tp, enum srxe_side_id side,
		  const struct srxe_packet *burst, u32 ah);
/* Whether packets of the send side, or their answers, still wait in a queue of this host. */
bool srxe_env_queued(struct srxe_transport *tp);
/* Why the last packet could not leave this host, or SRXE_CAUSE_NONE. */
enum srxe_cause srxe_env_path_fault(struct srxe_transport *tp);

/* Copies a single packet whose payload is plain bytes. NULL if memory is short. */
struct srxe_held *srxe_env_hold(const struct srxe_packet *pkt);
void srxe_env_release(struct srxe_held *held);

enum srxe_cause srxe_env_check(struct srxe_transport *tp, const struct srxe_span *span, u32 length);
/* Checks the first key's domain and access, and no range. */
enum srxe_cause srxe_env_check_key(struct srxe_transport *tp, const struct srxe_span *span);

/* These two return a cause, which is never about @from, or SRXE_WAIT. The last byte lands last. */
int srxe_env_copy(struct srxe_transport *tp, const struct srxe_span *to,
		  const struct srxe_span *from, u32 length);
/* Executes a compare-and-swap, a fetch-and-add or, as a swap, an atomic write. */
int srxe_env_atomic(struct srxe_transport *tp, const struct srxe_span *target, enum srxe_op op,
		    u64 compare, u64 operand, u64 *before);

enum srxe_cause srxe_env_invalidate(struct srxe_transport *tp, const void *pd, u32 key,
				    bool remote);
/* Binds a window or registers a region. */
enum srxe_cause srxe_env_bind(struct srxe_transport *tp, const struct srxe_send_wqe *wqe);

/* The protection domain of the QP's SRQ, or for XRC of SRQ @srqn. NULL if there is none. */
const void *srxe_env_srq_pd(struct srxe_transport *tp, u32 srqn);
bool srxe_env_srq_take(struct srxe_transport *tp, u32 srqn, struct srxe_receive *recv);

/* Fills in the owner and the timestamp. Returns false if the CQ has overrun. */
bool srxe_env_complete(struct srxe_transport *tp, enum srxe_side_id side, u32 srqn,
		       struct srxe_cqe *cqe, bool solicited);
void srxe_env_event(struct srxe_transport *tp, enum srxe_event event);
/* Tells the user why the QP has left its working state. */
void srxe_env_report(struct srxe_transport *tp, enum srxe_side_id side, enum srxe_state from,
		     enum srxe_cause cause);

#endif
