# SPDX-License-Identifier: GPL-2.0-only
# Programs for the tests of the module and the recorder.

WORKLOADS += $(W)/labelled $(W)/spin32 $(W)/ring-reader $(W)/ring-reader-abi-1

$(W)/labelled: workloads/labelled.S | $(W)
	$(Q)$(CC) -nostdlib -static -Wl,--build-id,--eh-frame-hdr,-z,noseparate-code -o $@ $<

$(W)/spin32: workloads/spin32.S | $(W)
	$(Q)$(CC) -m32 -nostdlib -static -o $@ $<

$(W)/ring-reader-abi-1: formats/abi-1/ring-reader.c formats/abi-1/unskew.h | $(W)
	$(Q)$(CC) $(WORKLOAD_FLAGS) -Iformats/abi-1 -o $@ $<

$(W)/ring-reader: $(TOP)/Documentation/examples/ring-reader.c $(TOP)/include/uapi/unskew.h | $(W)
	$(Q)$(CC) $(WORKLOAD_FLAGS) -I$(TOP)/include/uapi -o $@ $<
