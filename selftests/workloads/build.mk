# SPDX-License-Identifier: GPL-2.0-only
# Each NAME.c, NAME.cpp and NAME.py here becomes $(BUILD)/selftests/workloads/NAME.
# NAME-fp is NAME.c with frame pointers. Any other *.mk here may add to WORKLOADS.

W := $(OUTPUT)/workloads
WORKLOAD_FLAGS = -O2 -g -D_GNU_SOURCE $(WARNINGS) -pthread -Iworkloads
FRAME_POINTERS := -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer
WORKLOAD_DEPS := $(wildcard workloads/*.h workloads/*.mk)

WORKLOADS := $(patsubst workloads/%,$(W)/%,$(basename $(wildcard workloads/*.c workloads/*.cpp \
	workloads/*.py)))
WORKLOADS += $(addprefix $(W)/,calls-fp calls-retpoline signal_stack-fp tree tree-fp)

$(W):
	@mkdir -p $@

$(W)/%: workloads/%.c $(WORKLOAD_DEPS) | $(W)
	$(Q)$(CC) $(WORKLOAD_FLAGS) -o $@ $< $(WORKLOAD_LIBS)

$(W)/%-fp: workloads/%.c $(WORKLOAD_DEPS) | $(W)
	$(Q)$(CC) $(WORKLOAD_FLAGS) $(FRAME_POINTERS) -o $@ $<

$(W)/%-retpoline: workloads/%.c $(WORKLOAD_DEPS) | $(W)
	$(Q)$(CC) $(WORKLOAD_FLAGS) -mindirect-branch=thunk -mfunction-return=thunk \
		-fcf-protection=none -o $@ $<

$(W)/%: workloads/%.cpp $(WORKLOAD_DEPS) | $(W)
	$(Q)$(CXX) $(WORKLOAD_FLAGS) -o $@ $<

$(W)/%: workloads/%.py | $(W)
	$(Q)install $< $@

$(W)/tree.c: workloads/generate-tree | $(W)
	$(Q)$< > $@

$(W)/tree $(W)/tree-fp: $(W)/tree.c $(WORKLOAD_DEPS)
	$(Q)$(CC) $(WORKLOAD_FLAGS) $(if $(filter %-fp,$@),$(FRAME_POINTERS)) -o $@ $<

include $(filter-out workloads/build.mk,$(wildcard workloads/*.mk))
