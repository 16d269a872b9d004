# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# make, make install      module, provider and tools for this system: KVER= KDIR= DESTDIR=
#                         RDMA_CORE=, and PREFIX= for the tools
# make demo               two virtual machines that talk over srxe
# make run SCRIPT=file    your script in such machines: GUESTS= CPUS= KERNEL= ICOUNT= TIMEOUT=
#                         PACKAGES=
# make test, make soak    lint and tests; the tests' long forms. ARGS= goes to pytest
# make bench              srxe against rxe and siw. ARGS= goes to the benchmark
#
# Documentation/testing.md has the details.

ifdef KDIR
KVER ?= $(shell cut -s -d'"' -f2 '$(KDIR)/include/generated/utsrelease.h')
else
KVER ?= $(shell uname -r)
KDIR = /lib/modules/$(KVER)/build
endif
BUILD ?= build
PREFIX ?= /usr/local

MODULE_BUILD = $(BUILD)/module-$(KVER)
MODULE_FILE = /lib/modules/$(KVER)/updates/srxe.ko
PROVIDER_MAKE = $(MAKE) -C userspace-provider O='$(abspath $(BUILD))/provider'
TOOLS_MAKE = $(MAKE) -C tools O='$(abspath $(BUILD))/tools'
MAKEFLAGS += --no-print-directory

# Recipes read these from the environment, so that no character in them is special.
as_text = $(eval override export $(1) := $$(value $(1)))
$(foreach name,SCRIPT GUESTS CPUS KERNEL ICOUNT TIMEOUT PACKAGES,$(call as_text,$(name)))
export DESTDIR PREFIX
# For a make that runs in another folder.
WHOLE_DESTDIR = DESTDIR="$(if $(DESTDIR),$$(realpath -m -- "$$DESTDIR"))"

.PHONY: all check-build-folder module provider tools install install-module install-provider
.PHONY: install-tools clean
.PHONY: host-packages test-packages demo run lint test soak bench

all: module provider tools

check-build-folder:
	$(if $(word 2,$(abspath $(BUILD))),$(error Kbuild and rdma-core cannot build under a path \
		with a space in it: set BUILD= to another folder))

# Before Linux 6.13 objects go beside their sources, so Kbuild gets a tree of links.
module: check-build-folder
	@test -f '$(KDIR)/Makefile' || { \
		echo 'No kernel headers in $(KDIR): install them, or set KVER= or KDIR=' >&2; exit 1; }
	@mkdir -p '$(MODULE_BUILD)'
	@find '$(MODULE_BUILD)' -xtype l -delete
	@cp -rsf $(foreach source,Kbuild drivers uapi,'$(CURDIR)/$(source)') '$(MODULE_BUILD)'
	$(MAKE) -C '$(KDIR)' M='$(abspath $(MODULE_BUILD))' modules

provider: check-build-folder
	@+$(PROVIDER_MAKE) $(if $(RDMA_CORE),RDMA_CORE="$$(realpath -m -- "$$RDMA_CORE")")

tools: check-build-folder
	@+$(TOOLS_MAKE)

install: install-module install-provider install-tools

install-module: module
	install -D -m 644 '$(MODULE_BUILD)/srxe.ko' "$$DESTDIR"'$(MODULE_FILE)'
	$(if $(DESTDIR),,depmod '$(KVER)')

install-provider: provider
	@+$(PROVIDER_MAKE) install-built $(WHOLE_DESTDIR)

install-tools: tools
	@+$(TOOLS_MAKE) install $(WHOLE_DESTDIR)

clean:
	rm -rf '$(BUILD)'

host-packages:
	@tests/lab/install-host-packages.sh

test-packages:
	@tests/lab/install-host-packages.sh --tests

demo: host-packages
	@tests/lab/lab demo

run: host-packages
	@tests/lab/lab run --guests="$$GUESTS" --cpus="$$CPUS" --kernel="$$KERNEL" \
		--icount="$$ICOUNT" --timeout="$$TIMEOUT" --packages="$$PACKAGES" -- "$$SCRIPT"

lint: test-packages
	@tests/lab/lab setup
	@tests/lint.py

test: lint
	@tests/pytest $(ARGS)

soak: test-packages
	@tests/pytest -m soak $(ARGS)
	@tests/pytest --kernel sanitizer --cpus 2 -m 'soak or not soak' tests/guest $(ARGS)

bench: test-packages
	@PYTHONPATH=tests /usr/bin/python3 -m bench $(ARGS)
