# SPDX-License-Identifier: GPL-2.0-only
# libFuzzer under ASan and UBSan. TARGETS picks some, and each runs for FUZZ_SECONDS.
# Inputs gather in build/fuzz/corpus/, and one that fails is kept as build/fuzz/TARGET-*.

TOP := $(abspath ../..)
ALL_TARGETS := usk perf pt unwind jit go orc sframe
TARGETS ?= $(ALL_TARGETS)
FUZZ_SECONDS ?= 1200

CC := clang
CFLAGS := -O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
	-Wno-missing-field-initializers
include $(TOP)/user/flags.mk

OUTPUT := $(UNSKEW_BUILD)/fuzz
LIBRARY := $(OUTPUT)/libunskew.a
FUZZ_CC = $(CC) $(USER_CFLAGS) -DKEPT_CAPTURE='"$(TOP)/selftests/formats/version-1.usk"' \
	-DGO_PROGRAM='"$(OUTPUT)/go-program"' -DBINARIES='"$(OUTPUT)/binaries"' \
	-DSFRAME_PROGRAMS='"$(TOP)/selftests/formats/frames-binutils-"'

.PHONY: all library $(TARGETS)
.SECONDARY:

all: $(TARGETS)

library:
	@$(MAKE) -C $(TOP) BUILD=$(OUTPUT) CC=$(CC) CFLAGS='$(CFLAGS)' library

$(LIBRARY): library ;

$(OUTPUT)/%_fuzz: %_fuzz.c decode.c decode.h reports.c reports.h $(LIBRARY)
	$(call step,LINK,$@)$(FUZZ_CC) -fsanitize=fuzzer -o $@ $(filter-out %.h,$^) $(USER_LIBS)

$(OUTPUT)/unwind_fuzz $(OUTPUT)/orc_fuzz: lift.c lift.h

$(OUTPUT)/orc_fuzz $(OUTPUT)/seeds: orc_input.h

$(OUTPUT)/go_fuzz: | $(OUTPUT)/go-program

$(OUTPUT)/go-program: | $(LIBRARY)
	echo 'package main; func main() {}' >$@.go
	go build -ldflags='-s -w' -o $@ $@.go

$(OUTPUT)/seeds: seeds.c $(LIBRARY)
	$(call step,LINK,$@)$(FUZZ_CC) -o $@ $(filter-out %.h,$^) $(USER_LIBS)

# What the perf target's seeds are recordings of, so that it has code and lines to annotate.
$(OUTPUT)/binaries/calls: ../workloads/calls.c
	@mkdir -p $(@D)
	$(call step,CC,$<)$(CC) -O2 -g -D_GNU_SOURCE -o $@ $<

$(OUTPUT)/corpus/.seeded: perf-seeds jit-seeds seeds.c $(OUTPUT)/binaries/calls | $(OUTPUT)/seeds
	mkdir -p $(addprefix $(@D)/,$(ALL_TARGETS))
	cd $(@D) && $(OUTPUT)/seeds
	cd $(@D)/perf && $(CURDIR)/perf-seeds $(OUTPUT)/binaries/calls 200000
	cd $(@D)/jit && $(CURDIR)/jit-seeds
	touch $@

LENGTH := -max_len=65536
# Four bytes make one flip, and libFuzzer would take hours to work up to more than a few.
unwind go: LENGTH := -max_len=256 -len_control=0
orc sframe: LENGTH := -max_len=4096

# GLib's own allocator would hide errors and leaks from ASan.
$(TARGETS): %: $(OUTPUT)/%_fuzz $(OUTPUT)/corpus/.seeded
	G_SLICE=always-malloc G_DEBUG=fatal-criticals $< -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
		$(LENGTH) -rss_limit_mb=1024 -artifact_prefix=$(OUTPUT)/$*- $(OUTPUT)/corpus/$*
