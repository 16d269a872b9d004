# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The srxe command, and the installation of all tools: O= DESTDIR= PREFIX=

O ?= ../build/tools
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
export DESTDIR PREFIX

libraries := libibverbs librdmacm libnl-3.0 libnl-genl-3.0 libnl-route-3.0 json-c
# C23, by the name that the compiler of Debian 12's packages also knows.
flags = -std=gnu2x -D_GNU_SOURCE -Wall -Wextra -Wno-sign-compare -Wno-unused-parameter \
	-Wno-missing-field-initializers -I../uapi \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(libraries)))
objects := $(patsubst srxe/%.c,$(O)/%.o,$(wildcard srxe/*.c))
pages := $(wildcard *.1)

.PHONY: all check-libraries install uninstall

all: $(O)/srxe

check-libraries:
	@$(PKG_CONFIG) --print-errors --exists $(libraries) || { echo 'The srxe command needs' \
		'pkgconf libibverbs-dev librdmacm-dev libnl-genl-3-dev libnl-route-3-dev' \
		'libjson-c-dev' >&2; exit 1; }

$(O)/srxe: $(objects)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(shell $(PKG_CONFIG) --libs $(libraries))

$(O)/%.o: srxe/%.c $(wildcard srxe/*.h ../uapi/rdma/*.h) | check-libraries
	@mkdir -p $(@D)
	$(CC) $(flags) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

install: all
	install -D -t "$$DESTDIR$$PREFIX/bin" $(O)/srxe srxe-interop
	install -D -m 644 -t "$$DESTDIR$$PREFIX/share/man/man1" $(pages)

uninstall:
	rm -f $(addprefix "$$DESTDIR$$PREFIX"/,bin/srxe bin/srxe-interop \
		$(addprefix share/man/man1/,$(pages)))
