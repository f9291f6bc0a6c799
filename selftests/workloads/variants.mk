# SPDX-License-Identifier: GPL-2.0-only
# The same workloads, as other compiler and linker options make them.

# $(call variant,NAME,SOURCE,FLAGS)
define variant
WORKLOADS += $(W)/$1
$(W)/$1: workloads/$2.c $(WORKLOAD_DEPS) | $(W)
	$(Q)$$(CC) $$(WORKLOAD_FLAGS) $3 -o $$@ $$<
endef

comma := ,
LINK_pie := -fPIE -pie
LINK_fixed := -fno-PIE -no-pie
LINK_static := -static

$(foreach linker,bfd lld mold,$(foreach mode,pie fixed static,\
	$(eval $(call variant,plt-$(linker)-$(mode),plt,-fuse-ld=$(linker) $(LINK_$(mode))))))
$(eval $(call variant,plt-ibt,plt,-fcf-protection -Wl$(comma)-z$(comma)ibtplt))
$(eval $(call variant,plt-none,plt,-fno-plt))
$(eval $(call variant,calls-debug-frame,calls,-fno-asynchronous-unwind-tables))
$(eval $(call variant,calls-frameless-leaves,calls,-fno-omit-frame-pointer -momit-leaf-frame-pointer))
$(eval $(call variant,dispatch-fixed,dispatch,$(LINK_fixed)))
$(eval $(call variant,dispatch-stripped,dispatch,-s))
$(eval $(call variant,realign-forced,realign,-mstackrealign))
$(eval $(call variant,bad_cfi-mended,bad_cfi,-DMENDED))
$(eval $(call variant,big_frames-probed,big_frames,-fstack-clash-protection))
$(eval $(call variant,reload-first.so,reload,-shared -fPIC -DPLUGIN=first_work -DFRAME_WORDS=20))
$(eval $(call variant,reload-second.so,reload,-shared -fPIC -DPLUGIN=second_work -DFRAME_WORDS=40))

WORKLOADS += $(W)/big_frames-fp $(W)/deep-fp $(W)/probed-fp

$(W)/split: WORKLOAD_FLAGS += -fsplit-stack
$(W)/foreign_call: WORKLOAD_LIBS := -lffi
$(W)/own_malloc_address: WORKLOAD_FLAGS += $(LINK_fixed)
