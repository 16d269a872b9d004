// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Builds and posts work requests that are sound. */
#include "sim/sim.h"

struct receive receives[MAX_RECEIVES];

static const u32 traits_of[SRXE_WR_COUNT] = {
	[SRXE_WR_SEND] = GATHERS | NEEDS_RECEIVE | ON_UC | ON_UD,
	[SRXE_WR_SEND_IMM] = GATHERS | NEEDS_RECEIVE | IMMEDIATE | ON_UC | ON_UD,
	[SRXE_WR_SEND_INV] = GATHERS | NEEDS_RECEIVE,
	[SRXE_WR_WRITE] = GATHERS | TARGETS | ON_UC,
	[SRXE_WR_WRITE_IMM] = GATHERS | TARGETS | NEEDS_RECEIVE | IMMEDIATE | ON_UC,
	[SRXE_WR_READ] = SCATTERS | TARGETS,
	[SRXE_WR_READ_INV] = SCATTERS | TARGETS | PRIVILEGED,
	[SRXE_WR_CMP_SWAP] = SCATTERS | ATOMIC,
	[SRXE_WR_FETCH_ADD] = SCATTERS | ATOMIC,
	[SRXE_WR_ATOMIC_WRITE] = GATHERS | TARGETS,
	[SRXE_WR_FLUSH] = TARGETS,
	[SRXE_WR_LOCAL_INV] = LOCAL | ON_UC,
	[SRXE_WR_BIND_MW] = LOCAL | ON_UC,
	[SRXE_WR_REG_MR] = LOCAL | ON_UC | PRIVILEGED,
};

bool opcode_fits(const struct end *end, u32 opcode)
{
	u32 traits = opcode < SRXE_WR_COUNT ? traits_of[opcode] : 0;

	if (traits & PRIVILEGED && !end->params.privileged)
		return false;
	return is_reliable(end) ? traits : traits & (end->params.service == SRXE_UC ? ON_UC : ON_UD);
}

bool end_has_room(const struct end *end)
{
	return end->health != GONE && end->posted - end->freed < end->send_slots;
}

static enum domain remote_domain(const struct work *work)
{
	return work->end->params.service == SRXE_XRC ? SRQ_DOMAIN + work->wqe.srqn - FIRST_SRQN :
						       QP_DOMAIN;
}

static void add_local_buffer(struct work *work)
{
	struct buffer *local = &work->local;
	bool scatters = work->traits & SCATTERS;

	if (work->wqe.flags & SRXE_SEND_INLINE)
		return;
	buffer_init(local, work->end->qp->host, QP_DOMAIN, scatters * SRXE_ACCESS_LOCAL_WRITE,
		    work->length, between(work->length || work->traits & PRIVILEGED, MAX_SGE));
	local->readable = !scatters;
	local->writable = scatters;
	local->in_order = true;
	local->incoming = work->traits & ATOMIC ? (const u8 *)&work->before : work->data;
	if (!scatters)
		buffer_fill(local, work->data);
	if (work->wqe.opcode == SRXE_WR_READ_INV)
		work->subject = local->regions[0];
}

static void add_remote_buffer(struct work *work)
{
	struct buffer *remote = &work->remote;
	struct srxe_send_wqe *wqe = &work->wqe;
	u32 access = work->traits & GATHERS ? SRXE_ACCESS_REMOTE_WRITE : SRXE_ACCESS_REMOTE_READ;

	if (wqe->opcode == SRXE_WR_FLUSH) {
		wqe->flush.length = work->length;
		wqe->flush.placement = between(1, 3);
		wqe->flush.selectivity = below(2);
		access = FLUSH_ACCESS(wqe->flush.placement);
	} else if (!work->length) {
		/* An empty transfer needs no key. */
		wqe->addr = random_bits();
		return;
	}
	buffer_init(remote, !work->end->qp->host, remote_domain(work), access, work->length, 1);
	remote->readable = work->traits & SCATTERS;
	remote->writable = work->traits & GATHERS;
	remote->in_order = is_reliable(work->end);
	remote->incoming = work->data;
	if (remote->readable)
		buffer_fill(remote, work->data);
	wqe->addr = remote->sge->addr;
	wqe->rkey = remote->sge->key;
}

/* All of an end's atomics change one counter, so each result shows all that ran before. */
static void aim_atomic(struct work *work)
{
	struct srxe_send_wqe *wqe = &work->wqe;
	struct end *end = work->end;

	if (end->params.service == SRXE_XRC)
		wqe->srqn = FIRST_SRQN;
	if (!end->counter)
		end->counter = region_add(!end->qp->host, remote_domain(work),
					  SRXE_ACCESS_REMOTE_ATOMIC, 2 * sizeof(u64));
	wqe->addr = end->counter->base;
	wqe->rkey = end->counter->key;
	wqe->atomic.compare_add = random_bits();
	work->before = end->counter_after_posts;
	work->after = work->before;
	if (wqe->opcode == SRXE_WR_FETCH_ADD) {
		work->after += wqe->atomic.compare_add;
	} else {
		wqe->atomic.swap = random_bits();
		if (!one_in(3)) {
			wqe->atomic.compare_add = work->before;
			work->after = wqe->atomic.swap;
		}
	}
	end->counter_after_posts = work->after;
}

/* The key of the request before, which that may still need. */
static struct region *key_in_use(const struct work *work)
{
	const struct work *previous = work - 1;

	if (work == work->end->works || !previous->local.count || previous->subject ||
	    previous->statuses != BIT(SRXE_WC_SUCCESS))
		return NULL;
	return previous->local.regions[below(previous->local.count)];
}

static void add_subject(struct work *work)
{
	u32 opcode = work->wqe.opcode, host = work->end->qp->host;

	if (opcode == SRXE_WR_LOCAL_INV)
		work->subject = key_in_use(work);
	if (opcode == SRXE_WR_SEND_INV)
		work->subject = region_add(!host, remote_domain(work), 0, 0);
	if (!work->subject)
		work->subject = region_add(host, QP_DOMAIN, 0, 0);
	if (opcode == SRXE_WR_BIND_MW || opcode == SRXE_WR_REG_MR)
		work->subject->valid = false;
	work->wqe.key = work->subject->key;
}

/* @length and @flags are wishes, which the opcode may overrule. */
struct work *work_prepare(struct end *end, u32 opcode, u32 length, u32 flags)
{
	struct work *work = &end->works[end->posted];
	u32 traits = traits_of[opcode];

	expect(end->posted < MAX_WORKS && end_has_room(end), "no room for a request");
	if (traits & ATOMIC || opcode == SRXE_WR_ATOMIC_WRITE)
		length = sizeof(u64);
	if (!(traits & GATHERS) || length > MAX_INLINE)
		flags &= ~SRXE_SEND_INLINE;
	/* Only a completion frees slots. */
	if (end->posted + 1 - end->freed == end->send_slots)
		flags |= SRXE_SEND_SIGNALED;
	*work = (struct work){
		.end = end,
		.wqe = { .wr_id = end->posted, .opcode = opcode, .flags = flags },
		.traits = traits,
		.length = traits & LOCAL ? 0 : length,
		.data = pattern_next(),
		.local.work = work,
		.remote.work = work,
		.statuses = BIT(SRXE_WC_SUCCESS),
	};
	if (end->params.service == SRXE_XRC)
		work->wqe.srqn = FIRST_SRQN + below(SRQS);
	if (end->params.service == SRXE_UD) {
		work->wqe.ud.ah = ADDRESS_HANDLE;
		work->wqe.ud.qpn = end->peer->params.qpn;
		work->wqe.ud.qkey = one_of(QKEY, 0x80000000);
	}
	if (traits & IMMEDIATE)
		work->wqe.imm = random_bits();
	if (traits & ATOMIC)
		aim_atomic(work);
	if (traits & (GATHERS | SCATTERS))
		add_local_buffer(work);
	if (traits & TARGETS)
		add_remote_buffer(work);
	if (traits & LOCAL || opcode == SRXE_WR_SEND_INV)
		add_subject(work);
	work->wqe.count = flags & SRXE_SEND_INLINE ? length : work->local.count;
	return work;
}

void work_post(struct work *work)
{
	bool is_inline = work->wqe.flags & SRXE_SEND_INLINE;
	u32 size = is_inline ? work->length : work->local.count * sizeof(struct srxe_sge);
	struct end *end = work->end;
	struct {
		struct srxe_send_wqe wqe;
		u8 data[MAX_INLINE];
	} slot;

	work_foresee(work);
	trace("qp %u: posts request %u opcode %u flags %x bytes %u statuses %#x", end->qp->index,
	      end->posted, work->wqe.opcode, work->wqe.flags, work->length, work->statuses);
	slot.wqe = work->wqe;
	memcpy(slot.data, is_inline ? work->data : (const u8 *)work->local.sge, size);
	if (end->posted++ == end->completed)
		end->progress_at = rig.now;
	post_send(end->qp, &slot, sizeof(slot.wqe) + size);
}

/* The queue from which @end takes the receive for a message that names @srqn. */
struct receive_queue *receives_of(struct end *end, u32 srqn)
{
	if (!end->params.shared_receives)
		return &end->own_receives;
	return &world.srqs[end->qp->host][end->params.service == SRXE_XRC ? srqn % SRQS : 0];
}

struct receive *receive_post(struct end *end, struct receive_queue *queue, bool flawed)
{
	struct receive *receive = &receives[world.receive_count];
	struct buffer *buffer = &receive->buffer;
	struct {
		struct srxe_recv_wqe wqe;
		struct srxe_sge sge[MAX_SGE];
	} slot = { { .wr_id = world.receive_count++ } };

	expect(world.receive_count <= MAX_RECEIVES, "too many receives");
	*receive = (struct receive){ .queue = queue, .position = queue->posted++ };
	buffer_init(buffer, queue->host, queue->domain, SRXE_ACCESS_LOCAL_WRITE,
		    world.receive_bytes + SRXE_GRH_BYTES, between(1, MAX_SGE));
	buffer->writable = true;
	slot.wqe.count = buffer->count;
	queue->flawed |= flawed;
	if (flawed && one_in(3))
		slot.wqe.count = MAX_SGE + 1;
	else if (flawed)
		buffer_spoil(buffer, true);
	memcpy(slot.sge, buffer->sge, sizeof(slot.sge));
	trace("qp %u: posts receive %llu%s", end->qp->index, slot.wqe.wr_id,
	      flawed ? ", flawed" : "");
	post_receive(end->qp, queue->ring, &slot, sizeof(slot));
	return receive;
}
