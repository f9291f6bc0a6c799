# SPDX-License-Identifier: GPL-2.0-only
# The software PMU, its guest command and the stock load. The runner calls this with both variables set.

OUTPUT ?= $(or $(UNSKEW_BUILD),$(abspath ../../build))/lab
QEMU_INCLUDE ?= $(shell ./setup qemu-include)
PKG_CONFIG ?= pkg-config

LAB_CFLAGS := -std=gnu11 -D_GNU_SOURCE -O2 -g -Wall -Wextra -Wno-unused-parameter -Wmissing-prototypes \
	$(if $(filter 1,$(WERROR)),-Werror)
PMU_CFLAGS = $(LAB_CFLAGS) -isystem $(QEMU_INCLUDE) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags glib-2.0))

all: $(OUTPUT)/softpmu.so $(OUTPUT)/labctl $(OUTPUT)/load

# Renamed into place, because another run may be loading the old one.
$(OUTPUT)/softpmu.so: $(wildcard pmu/*.[ch]) Makefile | $(OUTPUT)
	$(CC) $(PMU_CFLAGS) -flto -fPIC -fvisibility=hidden -shared $(filter %.c,$^) -lZydis \
		-o $@.new
	mv $@.new $@

$(OUTPUT)/labctl: guest/labctl.c pmu/control.h Makefile | $(OUTPUT)
	$(CC) $(LAB_CFLAGS) $< -o $@.new
	mv $@.new $@

# Static, so that no loader runs before it and its stacks are short.
$(OUTPUT)/load: $(wildcard load/*.[ch]) Makefile | $(OUTPUT)
	$(CC) $(LAB_CFLAGS) -static -pthread $(filter %.c,$^) -o $@.new
	mv $@.new $@

$(OUTPUT):
	mkdir -p $@

print-cflags:
	@echo $(PMU_CFLAGS)

.PHONY: all print-cflags
