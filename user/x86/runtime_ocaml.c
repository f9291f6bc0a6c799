// SPDX-License-Identifier: GPL-2.0-or-later
/* OCaml 4 and 5, after amd64.S and the compiler's emitter. Programs export all of these names. */
#include "x86/runtime.h"

/* clang-format off */
static const struct named_role roles[] = {
	{ "caml_c_call", RUNTIME_BORROWS },
	{ "caml_c_call_stack_args", RUNTIME_BORROWS },
	{ "caml_call_gc", RUNTIME_BORROWS },
	{ "caml_call_realloc_stack", RUNTIME_BORROWS },
	{ "caml_start_program", RUNTIME_BORROWS },
	{ "caml_runstack", RUNTIME_HOSTS },
	{ "caml_perform", RUNTIME_SUSPENDS },
	{ "caml_resume", RUNTIME_RESUMES },
	{ "caml_raise_exn", RUNTIME_RAISES },
	{ "caml_reraise_exn", RUNTIME_RAISES },
	{ "caml_raise_exception", RUNTIME_RAISES },
	{ "caml_ml_array_bound_error", RUNTIME_RAISES },
	{ NULL, RUNTIME_NONE },
};
/* clang-format on */

static const char *ocaml_symbol(const struct function *function)
{
	return function && function->symbol && !strncmp(function->symbol, "caml", strlen("caml")) ?
		       function->symbol :
		       NULL;
}

/* Whether @site is the jump of "pop %r11; jmp *%r11". */
static bool is_inline_raise(const struct site *site)
{
	u8 pop[2];

	return !site->is_return && site->insn.kind == INSN_INDIRECT_JUMP &&
	       unskew_binary_read(site->binary, site->vaddr - 2, pop, 2) == 2 &&
	       !memcmp(pop, "\x41\x5b", 2);
}

static enum runtime_role role(const struct site *site)
{
	const char *symbol = ocaml_symbol(site->function);

	if (!symbol)
		return RUNTIME_NONE;
	if (!g_ascii_isupper(symbol[strlen("caml")]))
		return unskew_role_by_name(roles, symbol);
	/* Compiled code calls C on the thread's own stack. */
	return is_inline_raise(site) ? RUNTIME_RAISES : RUNTIME_BORROWS_OR_RAISES;
}

/* The tables do not show it: what follows a raise may well have a frame of the same size. */
static bool is_dead_end(const struct function *function, u64 vaddr)
{
	const char *callee;
	struct insn insn;

	if (!ocaml_symbol(function))
		return false;
	insn = unskew_insn_at(function->binary, vaddr);
	callee = insn.kind == INSN_CALL ?
			 ocaml_symbol(unskew_function_starting_at(function->binary, insn.operand)) :
			 NULL;
	return callee && unskew_role_by_name(roles, callee) == RUNTIME_RAISES;
}

const struct runtime unskew_runtime_ocaml = { .role = role, .is_dead_end = is_dead_end };
