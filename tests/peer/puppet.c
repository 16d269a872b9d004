// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The application on the device under test, with no will of its own.
 *
 * It reads one command a line, "name key=number ...", makes the verbs or
 * rdma_cm call, and answers with one line of "key=number" pairs, where ";" ends
 * a record. A key that is left out counts as 0. Nothing blocks. Its buffer is a
 * file that the script maps too, and handles are plain pointers.
 */
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { MAX_OBJECTS = 256, QUEUE_DEPTH = 512, CQ_DEPTH = 2048, MAX_INLINE = 64 };
enum object_kind { MR, MW, QP, SRQ, AH, XRCD, CM_ID };

static struct object {
	enum object_kind kind;
	void *pointer;
} objects[MAX_OBJECTS];
static int object_count;

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *send_cq, *recv_cq;
static struct ibv_comp_channel *recv_channel;
static struct rdma_event_channel *cm_channel;
static char *memory;
static char line[1024];

static const char *find_text(const char *key)
{
	char pattern[32];
	int length = snprintf(pattern, sizeof(pattern), " %s=", key);
	const char *found = strstr(line, pattern);

	return found ? found + length : NULL;
}

static uint64_t number(const char *key)
{
	const char *text = find_text(key);

	return text ? strtoull(text, NULL, 0) : 0;
}

static void *handle(const char *key)
{
	return (void *)(uintptr_t)number(key);
}

static void reply(const char *key, uint64_t value)
{
	printf("%s=%llu ", key, (unsigned long long)value);
}

static void die(const char *what)
{
	perror(what);
	exit(1);
}

/* Remembers a new object for "reset". Returns an errno if there is none. */
static int keep(enum object_kind kind, void *pointer)
{
	if (!pointer)
		return errno;
	if (object_count == MAX_OBJECTS) {
		errno = ENOSPC;
		die("object table");
	}
	objects[object_count++] = (struct object){ kind, pointer };
	reply("handle", (uintptr_t)pointer);
	return 0;
}

static int destroy(struct object *object)
{
	void *pointer = object->pointer;

	object->pointer = NULL;
	if (!pointer)
		return 0;
	switch (object->kind) {
	case MR:
		return ibv_dereg_mr(pointer);
	case MW:
		return ibv_dealloc_mw(pointer);
	case QP:
		return ibv_destroy_qp(pointer);
	case SRQ:
		return ibv_destroy_srq(pointer);
	case AH:
		return ibv_destroy_ah(pointer);
	case XRCD:
		return ibv_close_xrcd(pointer);
	case CM_ID:
		return rdma_destroy_id(pointer) ? errno : 0;
	}
	return -EINVAL;
}

static int do_destroy(void)
{
	for (int i = 0; i < object_count; i++)
		if (objects[i].pointer == handle("handle"))
			return destroy(&objects[i]);
	return -ENOENT;
}

static int do_reset(void)
{
	int error = 0;

	while (object_count && !error)
		error = destroy(&objects[--object_count]);
	return error;
}

static int do_register(void)
{
	char *start = memory + number("offset");
	struct ibv_mr *mr = ibv_reg_mr_iova2(pd, start, number("length"), (uintptr_t)start,
					     number("access"));

	if (mr) {
		reply("va", (uintptr_t)start);
		reply("lkey", mr->lkey);
		reply("rkey", mr->rkey);
	}
	return keep(MR, mr);
}

static int do_create_window(void)
{
	struct ibv_mw *mw = ibv_alloc_mw(pd, IBV_MW_TYPE_2);

	if (mw)
		reply("rkey", ibv_inc_rkey(mw->rkey));
	return keep(MW, mw);
}

static int do_create_xrcd(void)
{
	struct ibv_xrcd_init_attr attr = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1,
		.oflags = O_CREAT,
	};

	return keep(XRCD, ibv_open_xrcd(context, &attr));
}

static int do_create_xrc_srq(void)
{
	struct ibv_srq_init_attr_ex attr = {
		.attr = { .max_wr = QUEUE_DEPTH, .max_sge = 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = pd,
		.xrcd = handle("xrcd"),
		.cq = recv_cq,
	};
	struct ibv_srq *srq = ibv_create_srq_ex(context, &attr);
	uint32_t srqn;

	if (srq && !ibv_get_srq_num(srq, &srqn))
		reply("srqn", srqn);
	return keep(SRQ, srq);
}

static int do_create_qp(void)
{
	struct rdma_cm_id *id = handle("id");
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = number("type"),
		.send_ops_flags = number("send_ops"),
		.xrcd = handle("xrcd"),
		.comp_mask = IBV_QP_INIT_ATTR_XRCD,
	};
	struct ibv_qp *qp;

	if (!attr.xrcd) {
		attr.comp_mask = IBV_QP_INIT_ATTR_PD;
		attr.pd = pd;
		attr.send_cq = send_cq;
		attr.recv_cq = recv_cq;
		attr.cap = (struct ibv_qp_cap){ QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, MAX_INLINE };
	}
	if (attr.send_ops_flags)
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	if (id)
		qp = rdma_create_qp_ex(id, &attr) ? NULL : id->qp;
	else
		qp = ibv_create_qp_ex(context, &attr);
	if (qp)
		reply("qpn", qp->qp_num);
	return keep(QP, qp);
}

static struct ibv_ah_attr address_vector(void)
{
	return (struct ibv_ah_attr){
		.grh = {
			.dgid.global = { htobe64(number("dgid_high")), htobe64(number("dgid_low")) },
			.sgid_index = number("gid_index"),
			.flow_label = number("flow_label"),
			.hop_limit = number("hop_limit"),
			.traffic_class = number("traffic_class"),
		},
		.sl = number("sl"),
		.is_global = 1,
		.port_num = 1,
	};
}

static int do_create_ah(void)
{
	struct ibv_ah_attr attr = address_vector();

	return keep(AH, ibv_create_ah(pd, &attr));
}

/* Reads one QP attribute, and adds it to the mask if the command names it. */
static uint64_t attribute(const char *key, int bit, int *mask)
{
	if (find_text(key))
		*mask |= bit;
	return number(key);
}

static int do_modify_qp(void)
{
	struct ibv_qp_attr attr = { .ah_attr = address_vector() };
	int mask = find_text("gid_index") ? IBV_QP_AV : 0;

	attr.qp_state = attribute("state", IBV_QP_STATE, &mask);
	attr.port_num = attribute("port", IBV_QP_PORT | IBV_QP_PKEY_INDEX, &mask);
	attr.qp_access_flags = attribute("access", IBV_QP_ACCESS_FLAGS, &mask);
	attr.qkey = attribute("qkey", IBV_QP_QKEY, &mask);
	attr.path_mtu = attribute("path_mtu", IBV_QP_PATH_MTU, &mask);
	attr.dest_qp_num = attribute("dest_qpn", IBV_QP_DEST_QPN, &mask);
	attr.rq_psn = attribute("rq_psn", IBV_QP_RQ_PSN, &mask);
	attr.sq_psn = attribute("sq_psn", IBV_QP_SQ_PSN, &mask);
	attr.max_dest_rd_atomic = attribute("dest_rd_atomic", IBV_QP_MAX_DEST_RD_ATOMIC, &mask);
	attr.max_rd_atomic = attribute("rd_atomic", IBV_QP_MAX_QP_RD_ATOMIC, &mask);
	attr.min_rnr_timer = attribute("min_rnr_timer", IBV_QP_MIN_RNR_TIMER, &mask);
	attr.timeout = attribute("timeout", IBV_QP_TIMEOUT, &mask);
	attr.retry_cnt = attribute("retry_cnt", IBV_QP_RETRY_CNT, &mask);
	attr.rnr_retry = attribute("rnr_retry", IBV_QP_RNR_RETRY, &mask);
	attr.en_sqd_async_notify = attribute("notify", IBV_QP_EN_SQD_ASYNC_NOTIFY, &mask);
	return ibv_modify_qp(handle("qp"), &attr, mask);
}

static int do_query_qp(void)
{
	struct ibv_qp_init_attr init_attr;
	struct ibv_qp_attr attr;
	int error = ibv_query_qp(handle("qp"), &attr, IBV_QP_STATE, &init_attr);

	if (!error)
		reply("state", attr.qp_state);
	return error;
}

static struct ibv_sge local_buffer(void)
{
	return (struct ibv_sge){ number("local"), number("length"), number("lkey") };
}

/* FLUSH and ATOMIC WRITE exist only in the ibv_wr_*() interface. */
static int post_extended(const struct ibv_send_wr *wr)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(handle("qp"));

	ibv_wr_start(qp);
	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags;
	if (wr->opcode == IBV_WR_FLUSH)
		ibv_wr_flush(qp, number("rkey"), number("va"), number("length"),
			     number("placement"), number("selectivity"));
	else
		ibv_wr_atomic_write(qp, number("rkey"), number("va"), handle("local"));
	return ibv_wr_complete(qp);
}

static int do_post_send(void)
{
	struct ibv_sge sge = local_buffer();
	struct ibv_send_wr *bad, wr = {
		.wr_id = number("wr_id"),
		.sg_list = &sge,
		.num_sge = sge.length > 0,
		.opcode = number("opcode"),
		.send_flags = number("flags"),
		.imm_data = htobe32(number("imm")),
		.wr.rdma = { number("va"), number("rkey") },
		.qp_type.xrc.remote_srqn = number("srqn"),
	};

	switch (wr.opcode) {
	case IBV_WR_FLUSH:
	case IBV_WR_ATOMIC_WRITE:
		return post_extended(&wr);
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		wr.wr.atomic.compare_add = number("compare_add");
		wr.wr.atomic.swap = number("swap");
		wr.wr.atomic.rkey = number("rkey");
		break;
	case IBV_WR_SEND_WITH_INV:
		wr.invalidate_rkey = number("invalidate");
		break;
	case IBV_WR_BIND_MW:
		wr.num_sge = 0;
		wr.bind_mw.mw = handle("mw");
		wr.bind_mw.rkey = number("rkey");
		wr.bind_mw.bind_info = (struct ibv_mw_bind_info){ handle("mr"), sge.addr, sge.length,
								  number("access") };
		break;
	default:
		break;
	}
	if (handle("ah")) {
		wr.wr.ud.ah = handle("ah");
		wr.wr.ud.remote_qpn = number("dest_qpn");
		wr.wr.ud.remote_qkey = number("qkey");
	}
	return ibv_post_send(handle("qp"), &wr, &bad);
}

/* Posts "count" receives with rising IDs, "stride" bytes apart. */
static int do_post_recv(void)
{
	struct ibv_sge sge = local_buffer();
	struct ibv_recv_wr *bad, wr = { .wr_id = number("wr_id"), .sg_list = &sge, .num_sge = 1 };
	struct ibv_srq *srq = handle("srq");
	struct ibv_qp *qp = handle("qp");
	uint64_t stride = number("stride");
	int error = 0;

	for (int left = number("count"); left && !error; left--) {
		error = srq ? ibv_post_srq_recv(srq, &wr, &bad) : ibv_post_recv(qp, &wr, &bad);
		sge.addr += stride;
		wr.wr_id++;
	}
	return error;
}

static int do_poll(void)
{
	struct ibv_cq *cq = number("receives") ? recv_cq : send_cq;
	struct ibv_wc wc;
	int found;

	while ((found = ibv_poll_cq(cq, 1, &wc)) > 0) {
		reply("wr_id", wc.wr_id);
		reply("status", wc.status);
		reply("opcode", wc.opcode);
		reply("byte_len", wc.byte_len);
		if (wc.wc_flags & IBV_WC_WITH_IMM)
			reply("imm", be32toh(wc.imm_data));
		if (wc.wc_flags & IBV_WC_WITH_INV)
			reply("invalidate", wc.invalidated_rkey);
		reply("src_qp", wc.src_qp);
		putchar(';');
	}
	return found ? EIO : 0;
}

static int do_arm_solicited(void)
{
	return ibv_req_notify_cq(recv_cq, 1);
}

static int do_cq_events(void)
{
	struct ibv_cq *cq;
	void *cq_context;

	while (!ibv_get_cq_event(recv_channel, &cq, &cq_context)) {
		ibv_ack_cq_events(cq, 1);
		printf("event=1;");
	}
	return 0;
}

static int do_async_events(void)
{
	struct ibv_async_event event;

	while (!ibv_get_async_event(context, &event)) {
		printf("event=%d;", event.event_type);
		ibv_ack_async_event(&event);
	}
	return 0;
}

/* Listens on "address" and "port", or starts to resolve them. */
static int do_cm_open(void)
{
	struct addrinfo *found, hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV };
	char address[64], port[8];
	struct rdma_cm_id *id;
	uint8_t tos = number("tos");
	int failed;

	if (sscanf(line, "cm_open address=%63s port=%7s", address, port) != 2 ||
	    getaddrinfo(address, port, &hints, &found))
		return -EINVAL;
	failed = rdma_create_id(cm_channel, &id, NULL, RDMA_PS_TCP) || keep(CM_ID, id) ||
		 rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos));
	if (!failed && number("listen"))
		failed = rdma_bind_addr(id, found->ai_addr) || rdma_listen(id, 1);
	else if (!failed)
		failed = rdma_resolve_addr(id, NULL, found->ai_addr, 30000);
	freeaddrinfo(found);
	return failed ? errno : 0;
}

static int do_cm_route(void)
{
	return rdma_resolve_route(handle("id"), 30000) ? errno : 0;
}

static int do_cm_connect(void)
{
	struct rdma_cm_id *id = handle("id");
	struct rdma_conn_param param = {
		.responder_resources = number("rd_atomic"),
		.initiator_depth = number("rd_atomic"),
		.retry_count = 7,
		.rnr_retry_count = 7,
	};

	return (number("accept") ? rdma_accept(id, &param) : rdma_connect(id, &param)) ? errno : 0;
}

static int do_cm_disconnect(void)
{
	return rdma_disconnect(handle("id")) ? errno : 0;
}

static int do_cm_events(void)
{
	struct rdma_cm_event *event;

	while (!rdma_get_cm_event(cm_channel, &event)) {
		if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
			keep(CM_ID, event->id);
		reply("id", (uintptr_t)event->id);
		printf("event=%d;", event->event);
		rdma_ack_cm_event(event);
	}
	return 0;
}

static const struct command {
	const char *name;
	int (*run)(void);
} commands[] = {
	{ "arm_solicited", do_arm_solicited },
	{ "async_events", do_async_events },
	{ "cm_connect", do_cm_connect },
	{ "cm_disconnect", do_cm_disconnect },
	{ "cm_events", do_cm_events },
	{ "cm_open", do_cm_open },
	{ "cm_route", do_cm_route },
	{ "cq_events", do_cq_events },
	{ "create_ah", do_create_ah },
	{ "create_qp", do_create_qp },
	{ "create_window", do_create_window },
	{ "create_xrc_srq", do_create_xrc_srq },
	{ "create_xrcd", do_create_xrcd },
	{ "destroy", do_destroy },
	{ "modify_qp", do_modify_qp },
	{ "poll", do_poll },
	{ "post_recv", do_post_recv },
	{ "post_send", do_post_send },
	{ "query_qp", do_query_qp },
	{ "register", do_register },
	{ "reset", do_reset },
};

/* Commands return 0, or an errno of either sign. */
static int run_line(void)
{
	size_t length = strcspn(line, "\n ");

	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (strlen(commands[i].name) == length && !strncmp(line, commands[i].name, length))
			return commands[i].run();
	return -EINVAL;
}

static void map_memory(int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		die("memory descriptor");
	memory = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		die("mmap");
}

/* Takes rdma_cm's own context, so that its connections can share our PD and CQs. */
static void open_device(const char *name)
{
	struct ibv_context **list = rdma_get_devices(NULL);

	for (int i = 0; list && list[i]; i++)
		if (!strcmp(ibv_get_device_name(list[i]->device), name))
			context = list[i];
	if (!context) {
		errno = ENODEV;
		die(name);
	}
	rdma_free_devices(list);
	pd = ibv_alloc_pd(context);
	recv_channel = ibv_create_comp_channel(context);
	cm_channel = rdma_create_event_channel();
	send_cq = ibv_create_cq(context, CQ_DEPTH, NULL, NULL, 0);
	recv_cq = ibv_create_cq(context, CQ_DEPTH, NULL, recv_channel, 0);
	if (!pd || !recv_channel || !cm_channel || !send_cq || !recv_cq)
		die("creating the PD, CQs and channels");
	if (fcntl(context->async_fd, F_SETFL, O_NONBLOCK) ||
	    fcntl(recv_channel->fd, F_SETFL, O_NONBLOCK) ||
	    fcntl(cm_channel->fd, F_SETFL, O_NONBLOCK))
		die("fcntl");
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		fprintf(stderr, "usage: %s DEVICE MEMORY_FD\n", argv[0]);
		return 2;
	}
	open_device(argv[1]);
	map_memory(atoi(argv[2]));
	while (fgets(line, sizeof(line), stdin)) {
		int error = run_line();

		if (error)
			reply("errno", abs(error));
		putchar('\n');
		fflush(stdout);
	}
	return 0;
}
