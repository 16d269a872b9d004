# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The numbers of libibverbs and librdmacm that the puppet takes and returns."""

import enum


class QpType(enum.IntEnum):
    RC = 2
    UC = 3
    UD = 4
    XRC_SEND = 9
    XRC_RECV = 10


class State(enum.IntEnum):
    RESET, INIT, RTR, RTS, SQD, SQE, ERROR = range(7)


class Access(enum.IntFlag):
    LOCAL_WRITE, WRITE, READ, ATOMIC, BIND = 1, 2, 4, 8, 16
    FLUSH_GLOBAL = 1 << 8
    REMOTE = WRITE | READ | ATOMIC


class Work(enum.IntEnum):
    WRITE, WRITE_IMM, SEND, SEND_IMM, READ, COMPARE_SWAP, FETCH_ADD = range(7)
    BIND, SEND_INV = 8, 9
    FLUSH, ATOMIC_WRITE = 14, 15


class Flag(enum.IntFlag):
    FENCE, SIGNALED, SOLICITED, INLINE = 1, 2, 4, 8


class Status(enum.IntEnum):
    SUCCESS, LOC_LEN_ERR, LOC_QP_OP_ERR = range(3)
    LOC_PROT_ERR, WR_FLUSH_ERR, MW_BIND_ERR, BAD_RESP_ERR, LOC_ACCESS_ERR = range(4, 9)
    REM_INV_REQ_ERR, REM_ACCESS_ERR, REM_OP_ERR, RETRY_EXC_ERR, RNR_RETRY_EXC_ERR = range(9, 14)


class CmEvent(enum.IntEnum):
    ADDR_RESOLVED, ROUTE_RESOLVED, CONNECT_REQUEST, ESTABLISHED, DISCONNECTED = 0, 2, 4, 9, 10


WC_RECV, WC_RECV_WRITE_IMM = 128, 129
EVENT_SQ_DRAINED = 5
SEND_OPS_FLUSH_AND_ATOMIC_WRITE = 3 << 11
