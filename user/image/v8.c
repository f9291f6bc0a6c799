// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/linkage.h"
#include "image/v8.h"

#define EXPORTED_BY_V8 "_ZN2v87Isolate7DisposeEv"

bool unskew_v8_is_builtin(struct binary *binary, const struct function *function)
{
	if (function && function->symbol)
		return g_str_has_prefix(function->symbol, "Builtins_");
	return binary->elf &&
	       g_hash_table_contains(unskew_linkage_of(binary)->exports, EXPORTED_BY_V8);
}
