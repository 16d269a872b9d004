# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The driver's wire and transport sources, in user space. See Documentation/simulation.md.

O ?= ../../build/unit
DRIVER ?= ../../drivers/infiniband/sw/srxe
UAPI ?= ../../uapi

SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all
compile_checked = gcc -O1 $(SANITIZE)
compile_fast = gcc -O2 -flto=auto
compile_fuzz = clang-22 -O1 $(SANITIZE) -fsanitize=fuzzer-no-link
compile_coverage = clang-22 -fprofile-instr-generate -fcoverage-mapping

# This folder comes first, so that its compat.h stands in for the driver's.
FLAGS = -std=gnu23 -g -Wall -Werror -fno-strict-aliasing -MMD -MP -I. -I$(DRIVER) -I$(UAPI)
COMMON = $(patsubst $(DRIVER)/%,%,$(wildcard $(DRIVER)/wire/*.c $(DRIVER)/transport/*.c)) \
	$(wildcard rig/*.c)
vpath %.c $(DRIVER)

objects = $(patsubst %.c,$(O)/$(1)/%.o,$(COMMON) $(2))

define flavour
$(O)/$(1)/%.o: %.c Makefile
	@mkdir -p $$(@D)
	$(compile_$(1)) $(FLAGS) -c -o $$@ $$<
$(O)/$(1)/unit: $(call objects,$(1),$(wildcard cases/*.c))
	$(compile_$(1)) -o $$@ $$^ -lz
$(O)/$(1)/simulate: $(call objects,$(1),$(wildcard sim/*.c))
	$(compile_$(1)) -o $$@ $$^ -lz
$(O)/$(1)/fuzz-%: $(call objects,$(1),fuzz/player.c) $(O)/$(1)/fuzz/%.o
	$(compile_$(1)) -fsanitize=fuzzer -o $$@ $$^ -lz
endef

.PHONY: check
.SECONDARY:

check: $(O)/checked/unit
	$<

$(foreach name,checked fast fuzz coverage,$(eval $(call flavour,$(name))))
-include $(wildcard $(O)/*/*/*.d)
