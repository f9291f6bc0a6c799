// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/jit_code.h"
#include "image/linkage.h"
#include "image/v8.h"

#define EXPORTED_BY_V8 "_ZN2v87Isolate7DisposeEv"

/* As its files for perf spell them. */
static bool is_listed_builtin(const char *name)
{
	return g_str_has_prefix(name, "Builtin:") || g_str_has_prefix(name, "BytecodeHandler:");
}

bool unskew_v8_is_builtin(struct binary *binary, const struct function *function)
{
	if (function && function->symbol)
		return g_str_has_prefix(function->symbol, "Builtins_") ||
		       is_listed_builtin(function->symbol);
	return binary->elf && unskew_linkage_export(binary, EXPORTED_BY_V8);
}

static void name_builtin(const struct mapping *mapping, const struct function *listed,
			 GArray *changes)
{
	struct binary *binary = mapping->binary;
	u64 start = listed->start - unskew_mapping_bias(mapping),
	    size = listed->end - listed->start;
	const struct function *next = unskew_function_after(binary, start);
	struct jit_change change = { binary, start, start + size, JIT_REPLACED };

	if (!unskew_v8_is_builtin(binary, NULL) || unskew_function_at(binary, start) ||
	    (next && next->start < change.end))
		return;
	unskew_functions_insert(binary, start, size,
				g_string_chunk_insert(binary->functions->strings, listed->symbol));
	g_array_append_val(changes, change);
}

void unskew_v8_name_builtins(const struct space *space, GArray *changes)
{
	const GPtrArray *listed = unskew_functions_of(space->jit)->sorted;

	for (guint i = 0; i < listed->len; i++) {
		const struct function *function = listed->pdata[i];
		const struct mapping *mapping = unskew_space_mapping(space, function->start);

		if (mapping && mapping->binary->kind == BINARY_FILE &&
		    function->end <= mapping->end && is_listed_builtin(function->symbol))
			name_builtin(mapping, function, changes);
	}
}
