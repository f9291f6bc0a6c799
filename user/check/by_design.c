// SPDX-License-Identifier: GPL-2.0-or-later
/* Documentation/check.md has this list too. An entry hides real faults if it is any wider. */
#include "check/by_design.h"
#include "unwind/hooks.h"
#include "unwind/kernel_names.h"
#include "x86/startup.h"

static bool is_startup_stub(const struct site *site, const struct fault *fault)
{
	return fault->kind == FAULT_MISSING_CFI &&
	       unskew_is_startup_stub(site->binary, site_place(site));
}

static bool is_bare_plt(const struct site *site, const struct fault *fault)
{
	return fault->kind == FAULT_MISSING_CFI && site->function && site->function->is_plt;
}

static bool has_no_frame(const struct site *site G_GNUC_UNUSED, const struct fault *fault)
{
	return fault->kind == FAULT_CALLCHAIN_SKIPS;
}

static bool blames_kernel(const struct fault *fault)
{
	return fault->kind == FAULT_KERNEL_WRONG || fault->kind == FAULT_KERNEL_STOPS;
}

/*
 * The unwind data of error_entry and its like leads past the entry stub that has called it, to the
 * interrupted code or to the end of the stack.
 */
static bool skips_entry_stub(const struct site *site, const struct fault *fault)
{
	return blames_kernel(fault) && site_has_role(site, ROLE_SAVER) && fault->skips_frame;
}

static bool is_retpoline(const struct site *site, const struct fault *fault)
{
	return blames_kernel(fault) && site_has_role(site, ROLE_THUNK);
}

/* From the call that saves the registers to the move of SP behind it, the entry is still the old one. */
static bool lags_behind_saver(const struct site *site, const struct fault *fault)
{
	const struct site *after;

	if (!fault->has_entry || fault->entry.type != ORC_REGS_PARTIAL ||
	    fault->entry.sp_base != ORC_BASE_SP || fault->entry.sp_offset != 8)
		return false;
	after = unskew_site_get(site->binary, site->vaddr, true);
	return after->insn.kind == INSN_CALL &&
	       unskew_kernel_role(unskew_function_at(site->binary, after->insn.operand)) ==
		       ROLE_SAVER;
}

/* Before a trampoline has made room for the return address, and once it has dropped that or its hook. */
static bool is_bare_trampoline(const struct site *site, const struct fault *fault)
{
	if (!blames_kernel(fault) || unskew_trampoline_around(site) == NO_HOOK || !fault->nr_others)
		return false;
	return !fault->others[0].depth ||
	       (site->vaddr != site->function->start && fault->accused.site &&
		fault->accused.site->vaddr == site->function->start);
}

/*
 * The function graph tracer's trampoline takes its own address back from below SP, where an
 * interrupt may have put its frame. The ORC entry is right about the slot, and whether a run sees
 * this is a matter of timing.
 */
static bool has_lost_slot(const struct site *site, const struct fault *fault)
{
	return fault->kind == FAULT_KERNEL_STOPS && unskew_trampoline_around(site) == HOOK_GRAPH &&
	       fault->culprit == CULPRIT_TABLE && fault->entry.type == ORC_CALL &&
	       fault->entry.sp_base == ORC_BASE_SP && fault->nr_others &&
	       fault->entry.sp_offset == fault->others[0].depth;
}

/* Where an interrupt has struck a rethook's first instruction, the unwinder gives the hooked address. */
static bool skips_trampoline(const struct site *site G_GNUC_UNUSED, const struct fault *fault)
{
	const struct claim *right = &fault->others[0];

	return blames_kernel(fault) && fault->nr_others &&
	       site_has_role(right->site, ROLE_RETHOOK_TRAMPOLINE) && !right->site->is_return &&
	       site_starts_function(right->site) && fault->accused.depth == right->depth;
}

static bool is_generated(const struct site *site, const struct fault *fault)
{
	return blames_kernel(fault) && fault->culprit == CULPRIT_NO_ENTRY &&
	       (site_has_role(site, ROLE_SLOTS) || site_has_role(site, ROLE_BPF));
}

static const struct {
	bool (*matches)(const struct site *site, const struct fault *fault);
	const char *reason;
} list[] = {
	{ is_startup_stub, "gcc's start-up stubs have no CFI" },
	{ is_bare_plt, "some linkers give the PLT no CFI" },
	{ has_no_frame, "no frame pointer leads to it" },
	{ skips_entry_stub, "the kernel skips error_entry's caller" },
	{ is_retpoline, "the kernel has no unwind data for retpolines" },
	{ lags_behind_saver, "an entry stub's unwind data lags behind error_entry" },
	{ is_bare_trampoline, "a return trampoline has no frame at its start and end" },
	{ has_lost_slot, "an interrupt has overwritten the trampoline's slot" },
	{ skips_trampoline, "the kernel skips a rethook's trampoline at its first instruction" },
	{ is_generated, "the kernel has no unwind data for BPF programs and kprobe slots" },
};

const char *unskew_by_design(const struct site *site, const struct fault *fault)
{
	for (size_t i = 0; i < ARRAY_SIZE(list); i++)
		if (list[i].matches(site, fault))
			return list[i].reason;
	return NULL;
}
