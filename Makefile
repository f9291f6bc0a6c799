# SPDX-License-Identifier: GPL-2.0-or-later

BUILD ?= build

include user/flags.mk

sources := $(wildcard user/*/*.c user/*/*/*.c)
objects := $(sources:%.c=$(BUILD)/%.o)
cli_objects := $(filter $(BUILD)/user/cli/%,$(objects))

.PHONY: all test test-all test-debug stepper sweep switching jits kernel-bugs gate-trials fuzz demo \
	kernel-trace bench clean
.DELETE_ON_ERROR:

all: $(BUILD)/unskew

$(BUILD)/unskew: $(cli_objects) $(BUILD)/libunskew.a
	$(CC) $(CFLAGS) -o $@ $^ $(USER_LIBS)

$(BUILD)/libunskew.a: $(filter-out $(cli_objects),$(objects))
	@$(RM) $@
	@$(AR) qcs $@ $^

$(BUILD)/%.o: %.c user/flags.mk
	@mkdir -p $(@D)
	@echo "  CC      $<"
	@$(CC) $(USER_CFLAGS) -MMD -MP -c -o $@ $<

$(addprefix $(BUILD)/user/,report/page.o report/flame.o compare/comparison_page.o): \
	$(wildcard user/*/pages/*)

test:
	selftests/install-packages test
	$(MAKE) all
	$(MAKE) -C selftests test

# The same, with the module's tests on every pair of kernel and CPU.
test-all:
	$(MAKE) test TESTS='--all $(TESTS)'

# Every test, with the stress in full, on a kernel with KASAN, lockdep and kmemleak.
test-debug:
	selftests/install-packages kernel
	$(MAKE) all
	$(MAKE) -C selftests test-debug

# Ten million samples and more, at every window. PROGRAMS adds commands to the workloads.
stepper:
	selftests/install-packages test
	$(MAKE) all
	$(MAKE) -C selftests all
	PYTHONPATH=$(CURDIR)/selftests/lib selftests/stepper/sweep $(PROGRAMS)

# Every instruction of a dozen foreign programs, in the lab. PROGRAMS picks some.
sweep:
	selftests/install-packages sweep
	$(MAKE) all
	PYTHONPATH=$(CURDIR)/selftests/lib selftests/bench/sweeps $(PROGRAMS)

# Node and Java in the lab. PROGRAMS picks some.
jits:
	selftests/install-packages jits
	$(MAKE) all
	$(MAKE) -C selftests all
	PYTHONPATH=$(CURDIR)/selftests/lib selftests/bench/jits $(PROGRAMS)

# Go, OCaml and boost.context in the lab, beside perf. PROGRAMS picks some, and may add --sweep.
switching:
	selftests/install-packages test
	$(MAKE) all
	PYTHONPATH=$(CURDIR)/selftests/lib selftests/bench/switching $(PROGRAMS)

# Bugs that the kernel's unwinder has had, brought back in the lab. WAYS picks some.
kernel-bugs:
	selftests/install-packages kernel
	$(MAKE) all
	PYTHONPATH=$(CURDIR)/selftests/lib selftests/bench/kernel-bugs $(WAYS)

# Synthesized kernel stacks against the truth, on each kernel. KERNELS picks some.
kernel-trace: all
	$(MAKE) -C selftests
	PYTHONPATH=$(CURDIR)/selftests/lib selftests/bench/kernel-trace $(KERNELS)

# The gate, ten times on an unchanged kernel and on twenty planted faults. KERNEL picks another.
gate-trials:
	selftests/install-packages kernel
	$(MAKE) all
	$(RM) -r $(BUILD)/gate-trials
	PYTHONPATH=$(CURDIR)/selftests/lib selftests/bench/gate-trials -o $(BUILD)/gate-trials \
		$(or $(KERNEL),$$(selftests/lab/build-kernel))

fuzz:
	selftests/install-packages fuzz
	$(MAKE) -C selftests/fuzz

demo:
	selftests/lab/demo

# Speed and memory beside perf and samply, held against the targets. PARTS picks some.
bench:
	selftests/install-packages test
	$(MAKE) all
	$(MAKE) -C selftests all
	PYTHONPATH=$(CURDIR)/selftests/lib selftests/bench/bench $(PARTS)

clean:
	$(RM) -r $(BUILD)

include .packaging/install.mk

-include $(objects:.o=.d)
