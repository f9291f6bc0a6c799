# SPDX-License-Identifier: GPL-2.0-only

obj-m := unskew.o
unskew-y := $(addprefix kmod/, abi.o callchain.o code.o counter.o data.o device.o entry.o fp.o \
	hooks.o ibs.o lbr.o main.o nmi.o pebs.o pebs_record.o ring.o sample.o session.o stack.o \
	times.o unwind.o)

ifeq ($(CONFIG_CC_IS_CLANG)$(findstring clang,$(shell $(CC) --version)),y)
$(error This kernel was built with clang; add LLVM=1 to the make command)
endif

# Most of this runs on the NMI stack. A kernel that backports may still be written in C89.
ccflags-y := -I$(src)/include -I$(obj) -Wframe-larger-than=768 -std=gnu11

# Each header says whether the kernel has one interface; see kmod/interfaces.c.
probes := $(patsubst %,probed/%.h,CPUID_API PERF_CTX_DATA RDMSRQ_SAFE SAMPLE_FLAGS VM_FLAGS_MOD)
targets += $(probes)
clean-files := probed

# Only a missing interface may fail a probe, and older compilers merely warn of a missing function.
quiet_cmd_probe = PROBE   $*
      cmd_probe = mkdir -p $(@D); \
	if $(CC) $(filter-out -Werror,$(c_flags)) -Werror=implicit-function-declaration -DTRY_$* \
		-fsyntax-only $< 2>$(@:.h=.log); \
	then echo '$(pound)define UNSKEW_HAS_$* 1'; fi >$@

$(obj)/probed/%.h: $(src)/kmod/interfaces.c $(objtree)/include/generated/autoconf.h FORCE
	$(call if_changed,probe)

$(addprefix $(obj)/,$(unskew-y)): $(addprefix $(obj)/,$(probes))
