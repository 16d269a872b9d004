// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "contact.h"
#include "deadline.h"
#include "session.h"

unsigned int path_mtu(const struct session *session)
{
	return MIN(session->profiles[HERE].numbers.mtu, session->profiles[PEER].numbers.mtu);
}

const char *host_words(const struct session *session, enum host host)
{
	return host == HERE || session->alone ? "this host" : "the peer";
}

/* The peer may use up a step's time before it speaks. */
static int64_t message_deadline(const struct session *session)
{
	return in_seconds(2 * session->step_seconds);
}

static bool in_contact(int err)
{
	if (!err)
		return true;
	found(UNKNOWN, FINDING_NO_CONTACT, "The other half of the check has %s.",
	      err == ETIMEDOUT ? "stopped answering" :
	      err == ECONNRESET ? "gone away" : text("been cut off: %s", strerror(err)));
	fix("Run the check again. On a very slow host, raise --timeout.");
	return false;
}

bool reject_nonsense(void)
{
	found(UNKNOWN, FINDING_NO_CONTACT, "The peer has sent values that make no sense.");
	fix("Use the same version of srxe on both hosts.");
	return false;
}

bool tell_bytes(struct session *session, const void *bytes, size_t size)
{
	return in_contact(send_all(session->fd, bytes, size, message_deadline(session)));
}

bool hear_bytes(struct session *session, void *bytes, size_t size)
{
	return in_contact(receive_all(session->fd, bytes, size, message_deadline(session)));
}

static void swap_words(uint32_t *words, size_t size)
{
	for (size_t i = 0; i < size / sizeof(*words); i++)
		words[i] = htonl(words[i]);
}

bool tell(struct session *session, const void *words, size_t size)
{
	uint32_t *swapped = memcpy(must(malloc(size)), words, size);
	bool told;

	swap_words(swapped, size);
	told = tell_bytes(session, swapped, size);
	free(swapped);
	return told;
}

bool hear(struct session *session, void *words, size_t size)
{
	if (!hear_bytes(session, words, size))
		return false;
	swap_words(words, size);
	return true;
}

bool trade(struct session *session, const void *ours, void *theirs, size_t size)
{
	return tell(session, ours, size) && hear(session, theirs, size);
}

bool agree(struct session *session)
{
	struct host_findings ours = take_host_findings(), theirs;

	if (!trade(session, &ours, &theirs, sizeof(ours)))
		return false;
	/* Our child runs into whatever we do. */
	if (!session->alone || !ours.bits[PROBLEM])
		report_peer_findings(&theirs);
	if (theirs.bits[PROBLEM] && !report_count(PROBLEM))
		return reject_nonsense();
	return !ours.bits[PROBLEM] && !theirs.bits[PROBLEM];
}
