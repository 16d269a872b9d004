/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Every difference between releases of rdma-core. SRXE_PABI is its private ABI's number. */
#ifndef SRXE_COMPAT_H
#define SRXE_COMPAT_H

/* Release 44 has no flush. */
#ifdef SRXE_HAVE_FLUSH
#define srxe_set_flush_builder(qp, builder) ((qp)->wr_flush = (builder))
#else
#define srxe_set_flush_builder(qp, builder) ((void)(builder))
#define IBV_QP_EX_WITH_FLUSH 0
#endif

#if SRXE_PABI < 57
#define ibv_cmd_get_context(context, cmd, cmd_size, fds, resp, resp_size) \
	ibv_cmd_get_context(context, cmd, cmd_size, resp, resp_size)
#endif

#if SRXE_PABI < 59
#define ibv_cmd_create_cq_ex(context, attr, provider_attr, cq, ...) \
	ibv_cmd_create_cq_ex(context, attr, cq, __VA_ARGS__)
#endif

#endif
