# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
O ?= ../../build/bench/bin
CFLAGS ?= -O2 -g

flags := -std=gnu23 -D_GNU_SOURCE -Wall -Wextra -Wno-sign-compare -Wno-unused-parameter -Werror \
	-pthread -Isrc -I../verbs/harness -I../verbs/traffic
sources := $(wildcard src/*.c ../verbs/harness/*.c) ../verbs/traffic/channel.c
VPATH := src ../verbs/harness ../verbs/traffic

all: $(O)/bench_verbs $(O)/bench_allreduce

$(O)/bench_verbs: $(patsubst %.c,$(O)/%.o,$(notdir $(sources)))
	$(CC) $(LDFLAGS) -pthread -o $@ $^ -lrdmacm -libverbs

$(O)/%.o: %.c $(wildcard $(VPATH:=/*.h))
	@mkdir -p $(@D)
	$(CC) $(flags) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(O)/bench_allreduce: mpi/allreduce.c
	@mkdir -p $(@D)
	$(CC) $(flags) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $< $$(pkgconf --cflags --libs ompi-c)

.PHONY: all
