# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Builds the provider for an installed libibverbs. Providers use its private
# interface, so this needs the source of that very release: RDMA_CORE=, or apt's.

O ?= ../build/provider
PROVIDER_DIR ?= /usr/lib/$(shell $(CC) -print-multiarch)/libibverbs
CONFIG_DIR ?= /etc/libibverbs.d
export RDMA_CORE DESTDIR

.PHONY: all install install-built uninstall

all:
	@./configure.sh '$(O)' $(CMAKE_FLAGS)
	$(MAKE) -C '$(O)/cmake' srxe-provider

install: all
	@$(MAKE) install-built

# A provider for an earlier libibverbs has another name.
install-built: uninstall
	install -D -m 644 -t "$$DESTDIR"'$(PROVIDER_DIR)' '$(O)'/cmake/lib/libsrxe-rdmav*.so
	install -D -m 644 -t "$$DESTDIR"'$(CONFIG_DIR)' '$(O)/cmake/srxe/srxe.driver'

uninstall:
	rm -f "$$DESTDIR"'$(PROVIDER_DIR)'/libsrxe-rdmav*.so "$$DESTDIR"'$(CONFIG_DIR)/srxe.driver'
