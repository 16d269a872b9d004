# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
O ?= build
CFLAGS ?= -O1 -g

$(O)/fault_subject: subject.c $(wildcard ../verbs/harness/*)
	@mkdir -p $(@D)
	$(CC) -std=gnu23 -D_GNU_SOURCE -Wall -Werror -pthread -I../verbs/harness $(CPPFLAGS) \
		$(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^) -libverbs
