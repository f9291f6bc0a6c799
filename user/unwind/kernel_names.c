// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/kernel_names.h"
#include "x86/calls.h"

#define IS_NAMED_ANY(function, prefixes) is_named_any(function, prefixes, ARRAY_SIZE(prefixes))

/* The labels of arch/x86/entry/ and head_64.S, from Linux 6.1 on, by how they start. */
static const char *const roots[] = {
	"entry_",
	"ret_from_fork_asm",
	"common_startup_64",
	"secondary_startup_64",
	"syscall_return_via_sysret",
	"swapgs_restore_regs_and_return_to_usermode",
	"common_interrupt_return",
	"__entry_text_start",
	"sysret32_from_system_call",
	"rewind_stack_and_make_dead",
};

/* These serve interrupts of the kernel and of user code alike. */
static const char *const stubs[] = {
	"asm_",
	"error_return",
	"paranoid_exit",
	"restore_regs_and_return_to_kernel",
	"early_xen_iret_patch",
	"native_iret",
	"native_irq_return_",
	"irq_entries_start",
	"spurious_entries_start",
	"__irqentry_text_start",
};

/* These are only named like them. */
static const char *const called[] = { "asm_fred_entry_from_kvm", "asm_load_gs_index",
				      "entry_untrain_ret", "entry_ibpb" };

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

	return IS_NAMED_ANY(function, prefixes);
}

bool unskew_kernel_starts_task(const struct site *site)
{
	return site->binary->kind == BINARY_KERNEL &&
	       unskew_kernel_is_named(unskew_function_starting_at(site->binary, site->vaddr),
				      "ret_from_fork");
}

/* Since Linux 6.5, ret_from_fork() is a C function, which returns to the assembly. */
static bool is_fork_stub(struct function *function)
{
	const GArray *exits;

	if (!unskew_kernel_is(function, "ret_from_fork"))
		return false;
	exits = unskew_flow_exits(function);
	for (guint i = 0; i < exits->len; i++)
		if (IS_NAMED_ANY(g_array_index(exits, struct destination, i).function, roots))
			return true;
	return false;
}

bool unskew_kernel_is_root(const struct site *site)
{
	return (IS_NAMED_ANY(site->function, roots) && !IS_NAMED_ANY(site->function, called)) ||
	       is_fork_stub(site->function) || (site->is_return && unskew_kernel_starts_task(site));
}

bool unskew_kernel_is_entry(const struct site *site)
{
	return site && (unskew_kernel_is_root(site) || (IS_NAMED_ANY(site->function, stubs) &&
							!IS_NAMED_ANY(site->function, called)));
}

bool unskew_kernel_is_int3(const struct site *site)
{
	return site && unskew_kernel_is(site->function, "asm_exc_int3");
}

bool unskew_kernel_saves_regs(const struct function *function)
{
	static const char *const names[] = { "error_entry", "xen_error_entry", "paranoid_entry" };

	return IS_NAMED_ANY(function, names);
}

bool unskew_kernel_is_slot(const struct function *function)
{
	static const char *const names[] = { "kprobe_insn_page", "kprobe_optinsn_page" };

	return IS_NAMED_ANY(function, names);
}
