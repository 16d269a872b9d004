# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# make, make install      module, provider and tools for this system: KVER= KDIR= DESTDIR=
#                         RDMA_CORE= DKMS=, and PREFIX= for the tools
# make uninstall          undoes make install
# make deb                the same as Debian packages, in build/deb
# make demo               two virtual machines that talk over srxe
# make run SCRIPT=file    your script in such machines: GUESTS= CPUS= KERNEL= ICOUNT= TIMEOUT=
#                         PACKAGES=
# make test, make soak    lint and tests; the tests' long forms. ARGS= goes to pytest
# make bench              srxe against rxe and siw. ARGS= goes to the benchmark
#
# Documentation/setup.md and testing.md have the details.

ifdef KDIR
DKMS ?= 0
KVER ?= $(shell cut -s -d'"' -f2 '$(KDIR)/include/generated/utsrelease.h')
else
KVER ?= $(shell uname -r)
KDIR = /lib/modules/$(KVER)/build
endif
BUILD ?= build
PREFIX ?= /usr/local
DKMS ?= $(if $(DESTDIR),0,$(if $(shell command -v dkms),1,0))
$(if $(filter 0 1,$(DKMS)),,$(error DKMS must be 0 or 1))

VERSION := $(shell sed -n '1s/.*(\(.*\)).*/\1/p' debian/changelog)
MODULE_SOURCES = Kbuild drivers uapi
KERNELS_WITH_HEADERS = $(patsubst /lib/modules/%/build/Makefile,%, \
	$(wildcard /lib/modules/*/build/Makefile))
DKMS_SOURCE = "$$DESTDIR"/usr/src/srxe-$(VERSION)
UNIT_DIR = "$$DESTDIR$$PREFIX"/lib/systemd/system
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

.PHONY: all check-build-folder check-headers check-no-package module provider tools deb clean
.PHONY: install install-module install-dkms install-source install-provider install-tools
.PHONY: install-unit uninstall uninstall-module
.PHONY: host-packages test-packages demo run lint test soak bench

all: module provider tools

check-build-folder:
	$(if $(word 2,$(abspath $(BUILD))),$(error Kbuild and rdma-core cannot build under a path \
		with a space in it: set BUILD= to another folder))

check-headers:
	@test -f '$(KDIR)/Makefile' || { \
		echo 'No kernel headers in $(KDIR): install them, or set KVER= or KDIR=' >&2; exit 1; }

check-no-package:
	@test -n "$$DESTDIR" || ! dpkg-query -l srxe srxe-dkms 2>/dev/null | grep -q '^.i' || { \
		echo 'These files belong to packages: apt purge srxe srxe-dkms' >&2; exit 1; }

# Before Linux 6.13 objects go beside their sources, so Kbuild gets a tree of links.
module: check-build-folder check-headers
	@mkdir -p '$(MODULE_BUILD)'
	@find '$(MODULE_BUILD)' -xtype l -delete
	@cp -rsf $(foreach source,$(MODULE_SOURCES),'$(CURDIR)/$(source)') '$(MODULE_BUILD)'
	$(MAKE) -C '$(KDIR)' M='$(abspath $(MODULE_BUILD))' modules

provider: check-build-folder
	@+$(PROVIDER_MAKE) $(if $(RDMA_CORE),RDMA_CORE="$$(realpath -m -- "$$RDMA_CORE")")

tools: check-build-folder
	@+$(TOOLS_MAKE)

# dpkg-buildpackage writes into the tree and beside it, so it gets a copy.
deb: check-build-folder
	rm -rf '$(BUILD)/deb'
	mkdir -p '$(BUILD)/deb/srxe'
	cp -r $(MODULE_SOURCES) userspace-provider tools system debian Documentation Makefile *.md \
		'$(BUILD)/deb/srxe'
	$(if $(RDMA_CORE),RDMA_CORE="$$(realpath -m -- "$$RDMA_CORE")") env -C '$(BUILD)/deb/srxe' \
		-u MAKEFLAGS DEB_BUILD_OPTIONS="noautodbgsym $$DEB_BUILD_OPTIONS" \
		dpkg-buildpackage --build=binary --no-sign --no-pre-clean

# Nothing is installed unless user space builds, and no user space without a module.
install: check-no-package check-headers provider tools
	@+$(MAKE) $(if $(filter 1,$(DKMS)),install-dkms,install-module)
	@+$(MAKE) install-provider install-tools install-unit
	@$(if $(DESTDIR)$(filter 1,$(DKMS)),,echo 'Without DKMS, only Linux $(KVER) has the module.')

install-source: check-no-package
	mkdir -p $(DKMS_SOURCE)
	cp -r $(MODULE_SOURCES) $(DKMS_SOURCE)
	sed 's/#MODULE_VERSION#/$(VERSION)/' system/dkms.conf >$(DKMS_SOURCE)/dkms.conf

install-dkms: uninstall-module
	@+$(MAKE) install-source
	MAKEFLAGS= dkms install srxe/$(VERSION) -k '$(KVER)'
	@for kernel in $(filter-out $(KVER),$(KERNELS_WITH_HEADERS)); do \
		MAKEFLAGS= dkms install srxe/$(VERSION) -k $$kernel || \
			echo "Linux $$kernel gets no srxe module" >&2; done

install-module: check-no-package module
	install -D -m 644 '$(MODULE_BUILD)/srxe.ko' "$$DESTDIR"'$(MODULE_FILE)'
	$(if $(DESTDIR),,depmod '$(KVER)')

install-provider: check-no-package provider
	@+$(PROVIDER_MAKE) install-built $(WHOLE_DESTDIR)

install-tools: tools
	@+$(TOOLS_MAKE) install $(WHOLE_DESTDIR)

install-unit:
	install -D -m 644 -t $(UNIT_DIR) system/srxe@.service

uninstall: check-no-package
ifeq ($(DESTDIR),)
	test ! -d /run/systemd/system || systemctl stop 'srxe@*.service'
	test ! -d /sys/module/srxe || rmmod srxe
endif
	@+$(MAKE) uninstall-module
	@+$(PROVIDER_MAKE) uninstall $(WHOLE_DESTDIR)
	@+$(TOOLS_MAKE) uninstall $(WHOLE_DESTDIR)
	rm -f $(UNIT_DIR)/srxe@.service "$$DESTDIR"/etc/systemd/system/*.wants/srxe@*.service

uninstall-module: check-no-package
	@system/remove-modules.sh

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

# A file stays in one process, because the first of its cases may run them all.
# After restarting a process that has died, pytest-xdist can wait for ever.
test: lint
	@tests/pytest --numprocesses=auto --maxprocesses=2 --dist=loadfile \
		--max-worker-restart=0 $(ARGS)

soak: test-packages
	@tests/pytest -m soak $(ARGS); first=$$?; \
	tests/pytest --kernel sanitizer --cpus 2 -m 'soak or not soak' -o testpaths=tests/guest \
		$(ARGS) && exit $$first

bench: test-packages
	@PYTHONPATH=tests /usr/bin/python3 -m bench $(ARGS)
