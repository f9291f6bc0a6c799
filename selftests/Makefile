# SPDX-License-Identifier: GPL-2.0-only
#
#   all        build the test programs and workloads
#   test       run everything, in the lab where a kernel is needed; TESTS=WORD... picks some
#   run_tests  run the module's tests on this machine, as root
#   test-debug run everything, with the stress in full, on a debug kernel that this builds

TOP := $(abspath ..)
OUTPUT := $(TOP)/build/selftests

include $(TOP)/user/flags.mk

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

# A folder's own *.mk gives the rules for what it lists in SPECIAL, and adds flags.
include $(wildcard unit/*.mk kmod/*.mk)

helpers_of = $(patsubst %.c,$(OUTPUT)/%.o,$(filter $(dir $1)%,$(helpers)))

# The harness's macros leave parameters unused and compare across signs.
TEST_CFLAGS = $(USER_CFLAGS) -isystem $(OUTPUT)/kselftest -Wno-unused-parameter \
	-Wno-sign-compare -Wno-missing-prototypes -Wno-shadow -Wno-missing-field-initializers -pthread

all: $(programs) $(SPECIAL) $(WORKLOADS)

$(OUTPUT)/kselftest:
	@mkdir -p $(@D)
	@headers=$$(lab/setup kselftest) && ln -sfn "$$headers" $@

$(OUTPUT)/%.o: %.c Makefile $(TOP)/user/flags.mk | $(OUTPUT)/kselftest
	@mkdir -p $(@D)
	@echo "  CC      selftests/$<"
	@$(CC) $(TEST_CFLAGS) -MMD -MP -c -o $@ $<

$(filter-out $(SPECIAL),$(programs)): $(OUTPUT)/%: $(OUTPUT)/%.o $$(call helpers_of,$$*) \
		$(TOP)/build/libunskew.a
	@$(CC) $(CFLAGS) -pthread -o $@ $^ $(USER_LIBS)

$(TOP)/build/libunskew.a:
	$(MAKE) -C $(TOP)

test: all
	@./run-tests $(TESTS)

run_tests: all
	@./run-tests --here $(TESTS)

# A debug kernel needs a whole core for each CPU: with less, its timer interrupts never catch up.
test-debug: export UNSKEW_STRESS_CYCLES ?= 1000
test-debug: export UNSKEW_STORM_SAMPLES ?= 2000
test-debug: all
	@kernel=$$(lab/build-kernel --debug --unwinder fp) && \
		./run-tests --kernel "$$kernel" --timeout 86400 --jobs $$(($$(nproc) / 4 + 1)) $(TESTS)

print-cflags:
	@echo $(USER_CFLAGS)

-include $(wildcard $(OUTPUT)/*/*.d)
