# SPDX-License-Identifier: GPL-2.0-only
#
#   all        build the test programs and workloads
#   test       run everything, in the lab where a kernel is needed; TESTS=WORD... picks some
#   run_tests  run the module's tests on this machine, as root
#   test-debug run everything, with the stress in full, on a debug kernel that this builds
#
# KERNEL_SOURCE=DIR takes kselftest's harness from that kernel tree, not from Debian's.

TOP := $(abspath ..)

include $(TOP)/user/flags.mk

OUTPUT := $(UNSKEW_BUILD)/selftests
LIBRARY := $(UNSKEW_BUILD)/libunskew.a

.PHONY: all test test-debug run_tests print-cflags
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

all:

include workloads/build.mk

# A C file with a header of its name is a helper, linked into each test and program beside it.
sources := $(wildcard unit/*.c kmod/*.c stepper/*.c)
helpers := $(filter $(patsubst %.h,%.c,$(wildcard unit/*.h kmod/*.h stepper/*.h)),$(sources))
programs := $(patsubst %.c,$(OUTPUT)/%,$(filter-out $(helpers),$(sources)))

ifdef KERNEL_SOURCE
HARNESS := $(abspath $(KERNEL_SOURCE))/tools/testing/selftests
ifeq ($(wildcard $(HARNESS)/kselftest_harness.h),)
$(error $(HARNESS) has no kselftest_harness.h; set KERNEL_SOURCE to a whole kernel tree)
endif
else ifneq ($(shell command -v apt-get >/dev/null && command -v dpkg-deb),)
HARNESS := $(OUTPUT)/kselftest
else
# There is no way to a harness. run-tests skips these, and says why.
programs := $(filter-out %_test,$(programs))
endif

helpers_of = $(patsubst %.c,$(OUTPUT)/%.o,$(filter $(dir $1)%,$(helpers)))

# The harness's macros leave parameters unused and compare across signs.
TEST_CFLAGS = $(USER_CFLAGS) $(addprefix -isystem ,$(HARNESS)) -Wno-unused-parameter \
	-Wno-sign-compare -Wno-missing-prototypes -Wno-shadow -Wno-missing-field-initializers -pthread

all: $(programs) $(WORKLOADS)

$(OUTPUT)/kselftest:
	@mkdir -p $(@D)
	@headers=$$(lab/setup kselftest) && ln -sfn "$$headers" $@

$(OUTPUT)/%.o: %.c Makefile $(TOP)/user/flags.mk | $(HARNESS)
	@mkdir -p $(@D)
	$(call step,CC,selftests/$<)$(CC) $(TEST_CFLAGS) -MMD -MP -c -o $@ $<

$(programs): $(OUTPUT)/%: $(OUTPUT)/%.o $$(call helpers_of,$$*) $(LIBRARY)
	$(Q)$(CC) $(CFLAGS) -pthread -o $@ $^ $(USER_LIBS)

$(LIBRARY):
	$(MAKE) -C $(TOP)

test: all
	$(Q)./run-tests $(TESTS)

run_tests: all
	$(Q)./run-tests --here $(TESTS)

# A debug kernel needs a whole core for each CPU: with less, its timer interrupts never catch up.
test-debug: export UNSKEW_STRESS_CYCLES ?= 1000
test-debug: export UNSKEW_STORM_SAMPLES ?= 2000
test-debug: all
	@kernel=$$(lab/build-kernel --debug --unwinder fp) && \
		./run-tests --kernel "$$kernel" --timeout 86400 --jobs $$(($$(nproc) / 4 + 1)) $(TESTS)

print-cflags:
	@echo $(USER_CFLAGS)

-include $(wildcard $(OUTPUT)/*/*.d)
