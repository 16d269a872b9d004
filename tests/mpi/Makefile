# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
O ?= build
CFLAGS ?= -O2 -g

$(O)/mpi_collectives: mpi_collectives.c
	@mkdir -p $(@D)
	$(CC) -std=gnu23 -Wall -Wextra -Werror $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $< \
		$$(pkgconf --cflags --libs ompi-c)
