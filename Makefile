# SPDX-License-Identifier: GPL-2.0-or-later

include user/flags.mk

# One spelling, however it was given, since the dependency files name the objects by it.
override BUILD := $(patsubst $(CURDIR)/%,%,$(UNSKEW_BUILD))
WITH_LIB := PYTHONPATH=$(CURDIR)/selftests/lib

sources := $(wildcard user/*/*.c user/*/*/*.c)
objects := $(sources:%.c=$(BUILD)/%.o)
cli_objects := $(filter $(BUILD)/user/cli/%,$(objects))

.PHONY: all library test test-all test-debug stepper sweep switching jits kernel-bugs gate-trials \
	fuzz demo kernel-trace bench clean
.DELETE_ON_ERROR:

all: $(BUILD)/unskew

library: $(BUILD)/libunskew.a

$(BUILD)/unskew: $(cli_objects) $(BUILD)/libunskew.a
	$(call step,LINK,$@)$(CC) $(CFLAGS) -o $@ $^ $(USER_LIBS)

$(BUILD)/libunskew.a: $(filter-out $(cli_objects),$(objects))
	$(Q)$(RM) $@
	$(call step,AR,$@)$(AR) qcs $@ $^

$(BUILD)/%.o: %.c user/flags.mk
	@mkdir -p $(@D)
	$(call step,CC,$<)$(CC) $(USER_CFLAGS) -MMD -MP -c -o $@ $<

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
	$(WITH_LIB) selftests/stepper/sweep $(PROGRAMS)

# Every instruction of a dozen foreign programs, in the lab. PROGRAMS picks some.
sweep:
	selftests/install-packages sweep
	$(MAKE) all
	$(WITH_LIB) selftests/bench/sweeps $(PROGRAMS)

# Node and Java in the lab. PROGRAMS picks some.
jits:
	selftests/install-packages jits
	$(MAKE) all
	$(MAKE) -C selftests all
	$(WITH_LIB) selftests/bench/jits $(PROGRAMS)

# Go, OCaml and boost.context in the lab, beside perf. PROGRAMS picks some, and may add --sweep.
switching:
	selftests/install-packages test
	$(MAKE) all
	$(WITH_LIB) selftests/bench/switching $(PROGRAMS)

# Bugs that the kernel's unwinder has had, brought back in the lab. WAYS picks some.
kernel-bugs:
	selftests/install-packages kernel
	$(MAKE) all
	$(WITH_LIB) selftests/bench/kernel-bugs $(WAYS)

# Synthesized kernel stacks against the truth, on each kernel. KERNELS picks some.
kernel-trace: all
	$(MAKE) -C selftests
	$(WITH_LIB) selftests/bench/kernel-trace $(KERNELS)

# The gate, ten times on an unchanged kernel and on twenty planted faults. KERNEL picks another.
gate-trials:
	selftests/install-packages kernel
	$(MAKE) all
	$(RM) -r $(BUILD)/gate-trials
	$(WITH_LIB) selftests/bench/gate-trials -o $(BUILD)/gate-trials \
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
	$(WITH_LIB) selftests/bench/bench $(PARTS)

clean:
	$(RM) -r $(BUILD)

include .packaging/install.mk

-include $(objects:.o=.d)
