// SPDX-License-Identifier: GPL-2.0-or-later
/* Go, after its runtime's asm_amd64.s. The names are from its own table, which stripping keeps. */
#include "image/go_table.h"
#include "x86/runtime.h"

/* clang-format off */
static const struct named_role roles[] = {
	{ "runtime.mcall", RUNTIME_LEAVES },
	{ "runtime.morestack", RUNTIME_LEAVES },
	{ "runtime.clone", RUNTIME_LEAVES },
	{ "runtime.switchToCrashStack0", RUNTIME_LEAVES },
	{ "runtime.asyncPreempt", RUNTIME_INJECTED },
	{ "runtime.sigpanic0", RUNTIME_INJECTED },
	{ "runtime.sigpanic", RUNTIME_INJECTED },
	{ NULL, RUNTIME_NONE },
};
/* clang-format on */

static bool is_named(const struct function *function, const char *symbol)
{
	return function && (function->go_flags & GO_ASSEMBLY) && !strcmp(function->symbol, symbol);
}

static enum runtime_role role(const struct site *site)
{
	const struct function *function = site->function, *entry;

	if (!function || !function->go_flags)
		return RUNTIME_NONE;
	/* A goroutine's first function returns to just behind the NOP that this starts with. */
	if (is_named(function, "runtime.goexit"))
		return site->vaddr == function->start + 1 ? RUNTIME_PLANTED : RUNTIME_ROOT;
	/* With cgo, the C library starts the program, and calls this as main(). */
	if (is_named(function, "runtime.rt0_go")) {
		entry = unskew_function_at(site->binary, site->binary->entry);
		return entry && entry->go_flags ? RUNTIME_ROOT : RUNTIME_NONE;
	}
	/* All others that load SP run something on the system stack, or call back from there. */
	return unskew_role_by_name(roles, function->symbol) ?:
		       (function->go_flags & GO_WRITES_SP) && !is_named(function, "gogo") ?
		       RUNTIME_BORROWS :
		       RUNTIME_NONE;
}

static u64 planted_caller(const struct site *from)
{
	const struct function *function = from->function;

	if (!is_named(function, "gogo"))
		return 0;
	/* The two are in one source file, in this order. */
	while (function && !is_named(function, "runtime.goexit"))
		function = unskew_function_after(from->binary, function->start);
	return function ? function->start + 1 : 0;
}

const struct runtime unskew_runtime_go = { .role = role, .planted_caller = planted_caller };
