# SPDX-License-Identifier: GPL-2.0-only
# libFuzzer under ASan and UBSan. TARGETS picks some, and each runs for FUZZ_SECONDS.
# Inputs gather in build/fuzz/corpus/, and one that fails is kept as build/fuzz/TARGET-*.

TOP := $(abspath ../..)
OUTPUT := $(TOP)/build/fuzz
TARGETS ?= usk perf pt unwind jit go
FUZZ_SECONDS ?= 1200

CC := clang
CFLAGS := -O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
	-Wno-missing-field-initializers
include $(TOP)/user/flags.mk

LIBRARY := $(OUTPUT)/libunskew.a
FUZZ_CC = $(CC) $(USER_CFLAGS) -DKEPT_CAPTURE='"$(TOP)/selftests/formats/version-1.usk"' \
	-DGO_PROGRAM='"$(OUTPUT)/go-program"'

.PHONY: all library $(TARGETS)
.SECONDARY:

all: $(TARGETS)

library:
	@$(MAKE) -C $(TOP) BUILD=$(OUTPUT) CC=$(CC) CFLAGS='$(CFLAGS)' $(LIBRARY)

$(LIBRARY): library ;

$(OUTPUT)/%_fuzz: %_fuzz.c decode.c decode.h $(LIBRARY)
	@$(FUZZ_CC) -fsanitize=fuzzer -o $@ $(filter-out %.h,$^) $(USER_LIBS)

$(OUTPUT)/unwind_fuzz: lift.c lift.h

$(OUTPUT)/go_fuzz: | $(OUTPUT)/go-program

$(OUTPUT)/go-program: | $(LIBRARY)
	echo 'package main; func main() {}' >$@.go
	go build -ldflags='-s -w' -o $@ $@.go

$(OUTPUT)/seeds: seeds.c $(LIBRARY)
	@$(FUZZ_CC) -o $@ $^ $(USER_LIBS)

$(OUTPUT)/corpus/.seeded: perf-seeds jit-seeds | $(OUTPUT)/seeds
	mkdir -p $(addprefix $(@D)/,usk perf pt unwind jit go)
	cd $(@D) && $(OUTPUT)/seeds
	cd $(@D)/perf && $(CURDIR)/perf-seeds
	cd $(@D)/jit && $(CURDIR)/jit-seeds
	touch $@

LENGTH := -max_len=65536
# Four bytes make one flip, and libFuzzer would take hours to work up to more than a few.
unwind go: LENGTH := -max_len=256 -len_control=0

# GLib's own allocator would hide errors and leaks from ASan.
$(TARGETS): %: $(OUTPUT)/%_fuzz $(OUTPUT)/corpus/.seeded
	G_SLICE=always-malloc G_DEBUG=fatal-criticals $< -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
		$(LENGTH) -rss_limit_mb=1024 -artifact_prefix=$(OUTPUT)/$*- $(OUTPUT)/corpus/$*
