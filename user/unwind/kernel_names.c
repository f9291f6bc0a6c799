// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/kernel_names.h"

bool unskew_kernel_is(const struct function *function, const char *name)
{
	return function && !g_strcmp0(function->symbol, name);
}

bool unskew_kernel_is_named(const struct function *function, const char *prefix)
{
	return function && function->symbol && g_str_has_prefix(function->symbol, prefix);
}

static bool is_named_any(const struct function *function, const char *const *prefixes, size_t nr)
{
	for (size_t i = 0; i < nr; i++)
		if (unskew_kernel_is_named(function, prefixes[i]))
			return true;
	return false;
}

bool unskew_kernel_is_thunk(const struct function *function)
{
	static const char *const prefixes[] = { "__x86_indirect_", "__x86_return_thunk",
						"its_return_thunk", "retbleed_", "srso_" };

	return is_named_any(function, prefixes, ARRAY_SIZE(prefixes));
}

bool unskew_kernel_starts_task(const struct site *site)
{
	return site->binary->kind == BINARY_KERNEL &&
	       unskew_kernel_is_named(unskew_function_starting_at(site->binary, site->vaddr),
				      "ret_from_fork");
}

bool unskew_kernel_is_entry(const struct function *function)
{
	/* The labels of arch/x86/entry/ and head_64.S, from Linux 6.1 on. */
	static const char *const prefixes[] = {
		"entry_",
		"asm_",
		"ret_from_fork",
		"common_startup_64",
		"secondary_startup_64",
		"syscall_return_via_sysret",
		"swapgs_restore_regs_and_return_to_usermode",
		"common_interrupt_return",
		"error_return",
		"restore_regs_and_return_to_kernel",
		"early_xen_iret_patch",
		"native_iret",
		"native_irq_return_",
		"irq_entries_start",
		"spurious_entries_start",
		"__irqentry_text_start",
		"__entry_text_start",
		"int80_emulation",
		"sysret32_from_system_call",
		"rewind_stack_and_make_dead",
	};
	/* These are only named like it. */
	static const char *const called[] = { "asm_fred_entry_from_kvm", "asm_load_gs_index",
					      "entry_untrain_ret", "entry_ibpb" };

	return is_named_any(function, prefixes, ARRAY_SIZE(prefixes)) &&
	       !is_named_any(function, called, ARRAY_SIZE(called));
}

/* FRED has an entry point for kernel code alone. Until it has saved all, its data ends the stack. */
bool unskew_kernel_is_root(const struct function *function)
{
	return unskew_kernel_is_entry(function) &&
	       !unskew_kernel_is_named(function, "asm_fred_entrypoint_kernel");
}
