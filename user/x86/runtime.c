// SPDX-License-Identifier: GPL-2.0-or-later
#include "x86/runtime.h"

static const struct runtime *const runtimes[] = {
	&unskew_runtime_go,
	&unskew_runtime_ocaml,
	&unskew_runtime_fibers,
};

enum runtime_role unskew_runtime_role(const struct site *site)
{
	enum runtime_role role = RUNTIME_NONE;

	if (site->binary->kind != BINARY_FILE || !site->binary->native)
		return RUNTIME_NONE;
	for (size_t i = 0; !role && i < ARRAY_SIZE(runtimes); i++)
		role = runtimes[i]->role(site);
	return role;
}

u64 unskew_runtime_planted_caller(const struct site *from)
{
	u64 vaddr = 0;

	for (size_t i = 0; !vaddr && i < ARRAY_SIZE(runtimes); i++)
		if (runtimes[i]->planted_caller)
			vaddr = runtimes[i]->planted_caller(from);
	return vaddr;
}

bool unskew_runtime_is_dead_end(const struct function *function, u64 vaddr)
{
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (runtimes[i]->is_dead_end && runtimes[i]->is_dead_end(function, vaddr))
			return true;
	return false;
}

enum runtime_role unskew_role_by_name(const struct named_role *roles, const char *symbol)
{
	while (roles->symbol && strcmp(roles->symbol, symbol) != 0)
		roles++;
	return roles->role;
}
