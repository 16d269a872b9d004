/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The steps that passed, and each finding with its cause and its fix. Printed as they come. */
#ifndef SRXE_REPORT_H
#define SRXE_REPORT_H

#include "command.h"
#include "output.h"

/*
 * A finding's name in JSON and, for one about a single host, the words in which its peer tells
 * of it. Only its number crosses the network, so that no peer can put a command before the user.
 * That makes the order a part of the protocol.
 */
#define FINDINGS(X) \
	X(FOREIGN_CORE,	"foreign_ib_core",	NULL) \
	X(NO_MODULE,	"no_module",		NULL) \
	X(PORT_TAKEN,	"udp_port_taken",	NULL) \
	X(NO_DEVICE,	"no_device",		NULL) \
	X(NO_UVERBS,	"no_uverbs",		"its device has no file in /dev/infiniband") \
	X(NO_PROVIDER,	"no_provider",		"libibverbs has no provider for its device") \
	X(OLD_PROVIDER,	"wrong_provider",	"its provider was built for another libibverbs") \
	X(CANNOT_OPEN,	"cannot_open",		"its device cannot be opened") \
	X(LINK_DOWN,	"link_down",		"its link is down") \
	X(HARDWARE,	"hardware_owns_netdev",	"a RoCE card takes the packets meant for srxe") \
	X(MEMLOCK,	"memlock",		"its limit on locked memory is low") \
	X(NO_MAC_GID,	"no_link_local",	"its interface lacks the address of its MAC-based GID") \
	X(FAULT_SET,	"fault_set",		"failures are being provoked with 'srxe fault'") \
	X(VERB_FAILED,	"verb_failed",		"its device refused a request") \
	X(NO_NEIGHBOUR,	"no_neighbour",		"it cannot reach this host's GID address") \
	X(NO_RDMA_CM,	"no_rdma_cm",		"it cannot use rdma_cm") \
	X(RC_AND_UC,	"rc_against_uc",	"it has had RC packets for a UC QP, or the reverse") \
	X(NO_SUCH_GID,	"no_such_gid",		NULL) \
	X(LOOPBACK,	"loopback",		NULL) \
	X(NO_CONTACT,	"no_contact",		NULL) \
	X(GID_FAMILY,	"gid_family",		NULL) \
	X(ROCE_V1,	"roce_v1",		NULL) \
	X(FAR_GID,	"gid_elsewhere",	NULL) \
	X(NAT,		"nat",			NULL) \
	X(MTU_DIFFERS,	"mtu_differs",		NULL) \
	X(PATH_MTU,	"path_mtu",		NULL) \
	X(FIREWALL,	"firewall",		NULL) \
	X(PADDED_ICRC,	"padded_icrc",		NULL) \
	X(TRANSFER,	"transfer_failed",	NULL) \
	X(CM_FAILED,	"rdma_cm_failed",	NULL)

#define FINDING_ENUM(id, name, remote_words) FINDING_##id,
enum finding { FINDINGS(FINDING_ENUM) FINDING_COUNT };

enum severity {
	WARNING,	/* some programs will fail */
	PROBLEM,
	UNKNOWN,	/* the check could not go on */
	SEVERITIES,
};

enum host { HERE, PEER };

/* For each severity but the last, a bit for each finding about one host. */
struct host_findings {
	uint32_t bits[UNKNOWN];
};

#define PRINTF_AT(n) __attribute__((format(printf, n, n + 1)))

/* With two hosts, each command is marked with the one that it is for. */
void report_begin(bool two_hosts);
json_object *report_document(void);
/* Emits the JSON. */
enum exit_status report_end(void);
enum exit_status report_status(void);
unsigned int report_count(enum severity severity);

void passed(const char *step, const char *format, ...) PRINTF_AT(2);
void found(enum severity severity, enum finding finding, const char *format, ...) PRINTF_AT(3);
/* These add to the last finding. */
void fix(const char *format, ...) PRINTF_AT(1);
void fix_command(enum host host, const char *format, ...) PRINTF_AT(2);
const char *as_root(const char *command);
void fix_as_root(enum host host, const char *format, ...) PRINTF_AT(2);

void say_paragraph(const char *label, const char *words);
/* Prints the command, and appends it to a JSON array. */
void add_command(json_object *commands, enum host host, const char *command);

/* What has been found about this host since the last call. */
struct host_findings take_host_findings(void);
void report_peer_findings(const struct host_findings *findings);

#endif
