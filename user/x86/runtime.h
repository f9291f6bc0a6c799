/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What language runtimes and libraries do to stacks by hand. The code shows that SP is loaded, but
 * not whose stack that is. Each runtime has a small file that says so for its own few functions.
 */
#ifndef UNSKEW_X86_RUNTIME_H
#define UNSKEW_X86_RUNTIME_H

#include "x86/site.h"

struct runtime {
	/* RUNTIME_NONE if the code at @site is not this runtime's, or does nothing special. */
	enum runtime_role (*role)(const struct site *site);
	/* The return address that is on a new stack when the jump at @from starts it; else 0. */
	u64 (*planted_caller)(const struct site *from);
	/* Whether the call at @vaddr of @function is one that never returns. */
	bool (*is_dead_end)(const struct function *function, u64 vaddr);
};

extern const struct runtime unskew_runtime_go, unskew_runtime_ocaml, unskew_runtime_fibers;

enum runtime_role unskew_runtime_role(const struct site *site);
u64 unskew_runtime_planted_caller(const struct site *from);
bool unskew_runtime_is_dead_end(const struct function *function, u64 vaddr);

/* For the runtimes' files. */
struct named_role {
	const char *symbol;
	enum runtime_role role;
};

/* @roles ends with an entry that has no symbol, and whose role is that of all other functions. */
enum runtime_role unskew_role_by_name(const struct named_role *roles, const char *symbol);

#endif
