// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/kernel_names.h"
#include "x86/calls.h"

/*
 * The labels from Linux 6.1 on, by how they start; the first that fits holds. Each has to be narrow,
 * for C functions have names like entry_run() too.
 */
static const struct {
	const char *prefix;
	enum kernel_role role;
} labels[] = {
	{ "entry_SYS", ROLE_ROOT },
	{ "entry_INT80", ROLE_ROOT },
	{ "syscall_return_via_sysret", ROLE_ROOT },
	{ "sysret32_from_system_call", ROLE_ROOT },
	{ "swapgs_restore_regs_and_return_to_usermode", ROLE_ROOT },
	{ "common_interrupt_return", ROLE_ROOT },
	{ "common_startup_64", ROLE_ROOT },
	{ "secondary_startup_64", ROLE_ROOT },
	{ "asm_cpu_bringup_and_idle", ROLE_ROOT },
	{ "rewind_stack_and_make_dead", ROLE_ROOT },
	{ "ret_from_fork_asm", ROLE_ROOT },
	{ "ret_from_fork", ROLE_FORK },
	{ "asm_exc_int3", ROLE_INT3_STUB },
	{ "asm_exc_", ROLE_STUB },
	{ "asm_sysvec_", ROLE_STUB },
	{ "asm_xenpv_exc_", ROLE_STUB },
	{ "asm_common_interrupt", ROLE_STUB },
	{ "asm_spurious_interrupt", ROLE_STUB },
	{ "asm_int80_emulation", ROLE_STUB },
	{ "asm_fred_entrypoint_", ROLE_STUB },
	{ "asm_fred_exit_", ROLE_STUB },
	{ "irq_entries_start", ROLE_STUB },
	{ "spurious_entries_start", ROLE_STUB },
	{ "__irqentry_text_start", ROLE_STUB },
	{ "error_return", ROLE_STUB },
	{ "paranoid_exit", ROLE_STUB },
	{ "restore_regs_and_return_to_kernel", ROLE_STUB },
	{ "early_xen_iret_patch", ROLE_STUB },
	{ "native_iret", ROLE_STUB },
	{ "native_irq_return_", ROLE_STUB },
	{ "error_entry", ROLE_SAVER },
	{ "xen_error_entry", ROLE_SAVER },
	{ "paranoid_entry", ROLE_SAVER },
	{ "__x86_indirect_", ROLE_THUNK },
	{ "__x86_return_thunk", ROLE_THUNK },
	{ "its_return_thunk", ROLE_THUNK },
	{ "call_depth_return_thunk", ROLE_THUNK },
	{ "retbleed_return_thunk", ROLE_THUNK },
	{ "retbleed_untrain_ret", ROLE_THUNK },
	{ "srso_alias_", ROLE_THUNK },
	{ "srso_return_thunk", ROLE_THUNK },
	{ "srso_safe_ret", ROLE_THUNK },
	{ "srso_untrain_ret", ROLE_THUNK },
	{ "return_to_handler", ROLE_GRAPH_TRAMPOLINE },
	{ "arch_rethook_trampoline_callback", ROLE_ORDINARY },
	{ "arch_rethook_trampoline", ROLE_RETHOOK_TRAMPOLINE },
};

/* Generated code is listed as if it were a module's. */
static enum kernel_role role_by_name(const struct function *function)
{
	if (!g_strcmp0(function->module, "[__builtin__kprobes]"))
		return ROLE_SLOTS;
	if (function->module)
		return strcmp(function->module, "[bpf]") ? ROLE_ORDINARY : ROLE_BPF;
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		if (g_str_has_prefix(function->symbol, labels[i].prefix))
			return labels[i].role;
	return ROLE_ORDINARY;
}

enum kernel_role unskew_kernel_role(struct function *function)
{
	if (!function || !function->symbol || function->binary->kind != BINARY_KERNEL)
		return ROLE_ORDINARY;
	if (!function->kernel_role)
		function->kernel_role = role_by_name(function);
	return function->kernel_role;
}

static bool is_named(const struct function *function, const char *prefix)
{
	return function && function->symbol && g_str_has_prefix(function->symbol, prefix);
}

/* In Linux 6.1, a CPU's start pushes an address of its own, and then makes a far return. */
bool unskew_kernel_starts_task(const struct site *site)
{
	return site->binary->kind == BINARY_KERNEL &&
	       (is_named(unskew_function_starting_at(site->binary, site->vaddr), "ret_from_fork") ||
		is_named(site->function, "secondary_startup_64"));
}

/* The assembly goes on to user mode itself, and the C function returns. */
static bool jumps_to_root(struct function *function)
{
	const GArray *exits = unskew_flow_exits(function);

	for (guint i = 0; i < exits->len; i++)
		if (unskew_kernel_role(g_array_index(exits, struct destination, i).function) ==
		    ROLE_ROOT)
			return true;
	return false;
}

bool unskew_kernel_is_root(const struct site *site)
{
	return site_has_role(site, ROLE_ROOT) ||
	       (site_has_role(site, ROLE_FORK) && jumps_to_root(site->function)) ||
	       (site && site->is_return && !insn_is_call(&site->insn) &&
		unskew_kernel_starts_task(site));
}

bool unskew_kernel_is_entry(const struct site *site)
{
	return site_has_role(site, ROLE_STUB) || site_has_role(site, ROLE_INT3_STUB) ||
	       unskew_kernel_is_root(site);
}

static bool site_is_named(const struct site *site, const char *prefix)
{
	return site && site->binary->kind == BINARY_KERNEL && is_named(site->function, prefix) &&
	       !site->function->module;
}

/* The whole name, or that of a copy that the compiler has made. */
static bool site_is_in(const struct site *site, const char *name)
{
	return site_is_named(site, name) && strchr(".", site->function->symbol[strlen(name)]);
}

bool unskew_kernel_is_start(const struct site *site)
{
	return unskew_kernel_starts_task(site) || site_is_named(site, "ret_from_fork") ||
	       site_is_named(site, "common_startup_64");
}

static bool is_nmi(const struct site *site)
{
	return site_is_in(site, "asm_exc_nmi") || site_is_in(site, "end_repeat_nmi");
}

bool unskew_kernel_is_exception(const struct site *site)
{
	return site_is_named(site, "asm_exc_") && !is_nmi(site);
}

bool unskew_kernel_keeps_ip(const struct site *site)
{
	return is_nmi(site) || site_is_named(site, "asm_sysvec_") ||
	       site_is_in(site, "asm_common_interrupt");
}

bool unskew_kernel_returns_to_kernel(const struct site *site)
{
	return site_is_in(site, "restore_regs_and_return_to_kernel");
}

bool unskew_kernel_is_int80(const struct site *site)
{
	return site_is_in(site, "asm_int80_emulation") || site_is_named(site, "entry_INT80");
}

bool unskew_kernel_is_scheduler(const struct site *site, bool idle)
{
	if (idle)
		return site_is_in(site, "schedule_idle");
	/* Where it is the first in its section, it shares its address with that one's label. */
	return site_is_in(site, "__schedule") || site_is_in(site, "__sched_text_start");
}

bool unskew_kernel_ends_task(const struct site *site)
{
	return site_is_in(site, "do_task_dead");
}

bool unskew_kernel_is_exec(const struct site *site, bool for_good)
{
	return site_is_in(site, for_good ? "begin_new_exec" : "bprm_execve");
}

/*
 * For a full part of the buffer, for a new event beside it, and to let events take turns.
 * intel_pt_interrupt() would not do for the first: it may restart the trace by a tail call.
 */
bool unskew_kernel_restarts_trace(const struct site *site)
{
	return site_is_in(site, "intel_pmu_handle_irq") || site_is_in(site, "ctx_resched") ||
	       site_is_in(site, "perf_mux_hrtimer_handler");
}
