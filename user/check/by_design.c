// SPDX-License-Identifier: GPL-2.0-or-later
/* Documentation/check.md has this list too. An entry hides real faults if it is any wider. */
#include "check/by_design.h"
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

static bool blames_kernel(const struct fault *fault)
{
	return fault->kind == FAULT_KERNEL_WRONG || fault->kind == FAULT_KERNEL_STOPS;
}

/* Its data leads past the entry stub that called it, to the interrupted code or to the end. */
static bool skips_entry_stub(const struct site *site, const struct fault *fault)
{
	return blames_kernel(fault) && !g_strcmp0(site_symbol(site), "error_entry") &&
	       !(fault->accused.site && fault->accused.site->is_return);
}

static bool is_retpoline(const struct site *site, const struct fault *fault)
{
	return blames_kernel(fault) && unskew_kernel_is_named(site->function, "__x86_indirect_");
}

static const struct {
	bool (*matches)(const struct site *site, const struct fault *fault);
	const char *reason;
} list[] = {
	{ is_startup_stub, "gcc's start-up stubs have no CFI" },
	{ is_bare_plt, "some linkers give the PLT no CFI" },
	{ skips_entry_stub, "the kernel skips error_entry's caller" },
	{ is_retpoline, "the kernel has no unwind data for retpolines" },
};

const char *unskew_by_design(const struct site *site, const struct fault *fault)
{
	for (size_t i = 0; i < ARRAY_SIZE(list); i++)
		if (list[i].matches(site, fault))
			return list[i].reason;
	return NULL;
}
