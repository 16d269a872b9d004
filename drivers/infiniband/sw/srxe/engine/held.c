// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Packets that must outlast the call that delivered them. */
#include "engine/copy.h"
#include "engine/engine.h"

/* For all QPs together, so that many of them cannot add up to the machine's memory. */
#define MAX_HELD_BYTES SZ_128M

static atomic_t held_bytes;

struct holder {
	struct sk_buff *skb;	/* if the bytes stay where they arrived */
	u32 charge;
	struct srxe_held held;
};

/*
 * Half the allowance is kept for @brief stays, so that a few stuck QPs cannot make all others
 * drop the packets that find them busy.
 */
static struct srxe_held *hold(const struct srxe_packet *pkt, u32 room, struct sk_buff *skb,
			      bool brief)
{
	u32 charge = kmalloc_size_roundup(sizeof(struct holder) + room) + (skb ? skb->truesize : 0);
	struct holder *holder = NULL;

	if (atomic_add_return(charge, &held_bytes) <= (brief ? MAX_HELD_BYTES : MAX_HELD_BYTES / 2))
		holder = kmalloc(sizeof(*holder) + room, GFP_ATOMIC | __GFP_NOWARN);
	if (!holder) {
		atomic_sub(charge, &held_bytes);
		return NULL;
	}
	holder->skb = skb ? skb_get(skb) : NULL;
	holder->charge = charge;
	holder->held.pkt = *pkt;
	return &holder->held;
}

/* The caller fills in the payload. */
struct srxe_held *srxe_held_create(const struct srxe_packet *pkt, bool brief)
{
	u32 ip_bytes = pkt->service == SRXE_UD && pkt->ip ? srxe_ip_bytes(srxe_ip_is_v4(pkt->ip)) : 0;
	struct srxe_held *held = hold(pkt, pkt->length + ip_bytes, NULL, brief);

	if (!held)
		return NULL;
	held->pkt.payload = (struct srxe_span){ .bytes = held->bytes };
	held->pkt.ip = ip_bytes ? memcpy(held->bytes + pkt->length, pkt->ip, ip_bytes) : NULL;
	return held;
}

struct srxe_held *srxe_held_copy(const struct srxe_packet *pkt, bool brief)
{
	struct sk_buff *skb = this_cpu_ptr(&srxe_runs)->arrival;
	struct srxe_held *held;

	if (skb && pkt->ip == skb_network_header(skb))
		return hold(pkt, 0, skb, brief);
	held = srxe_held_create(pkt, brief);
	if (held && pkt->length)
		srxe_copy(held->bytes, pkt->payload.bytes + pkt->payload.offset, pkt->length);
	return held;
}

struct srxe_held *srxe_env_hold(const struct srxe_packet *pkt)
{
	return srxe_held_copy(pkt, false);
}

void srxe_env_release(struct srxe_held *held)
{
	struct holder *holder = container_of(held, struct holder, held);

	atomic_sub(holder->charge, &held_bytes);
	consume_skb(holder->skb);
	kfree(holder);
}
