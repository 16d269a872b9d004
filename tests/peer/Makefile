# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
O ?= build
CFLAGS ?= -O2 -g

$(O)/puppet: puppet.c
	@mkdir -p $(@D)
	$(CC) -std=gnu23 -Wall -Wextra -Werror $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $< \
		-lrdmacm -libverbs
