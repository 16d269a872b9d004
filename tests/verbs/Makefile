# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
O ?= build
CFLAGS ?= -O2 -g

flags := -std=gnu23 -D_GNU_SOURCE -Wall -Wextra -Wno-sign-compare -Wno-unused-parameter -Werror \
	-pthread -Iharness
objects = $(patsubst %.c,$(O)/%.o,$(wildcard $(1)))
programs := $(O)/verbs_cases $(O)/verbs_traffic $(O)/verbs_holder $(O)/verbs_safety

all: $(programs)

$(O)/verbs_cases: $(call objects,runner.c cases/*.c)
$(O)/verbs_safety: $(call objects,runner.c safety/*.c)
$(O)/verbs_traffic: $(call objects,traffic/*.c)
$(O)/verbs_holder: $(call objects,holder.c)
$(programs): $(call objects,harness/*.c)
	$(CC) $(LDFLAGS) -pthread -o $@ $^ -libverbs

$(O)/%.o: %.c $(wildcard */*.h)
	@mkdir -p $(@D)
	$(CC) $(flags) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

.PHONY: all
