// SPDX-License-Identifier: GPL-2.0-or-later
/* OCaml 4 and 5, after amd64.S and the compiler's emitter. Programs export all of these names. */
#include "x86/runtime.h"

static const struct named_role roles[] = {
	{ "caml_c_call", RUNTIME_BORROWS },	    { "caml_c_call_stack_args", RUNTIME_BORROWS },
	{ "caml_call_gc", RUNTIME_BORROWS },	    { "caml_call_realloc_stack", RUNTIME_BORROWS },
	{ "caml_start_program", RUNTIME_BORROWS },  { "caml_runstack", RUNTIME_HOSTS },
	{ "caml_perform", RUNTIME_SUSPENDS },	    { "caml_resume", RUNTIME_RESUMES },
	{ "caml_raise_exn", RUNTIME_RAISES },	    { "caml_reraise_exn", RUNTIME_RAISES },
	{ "caml_raise_exception", RUNTIME_RAISES }, { NULL, RUNTIME_NONE },
};

static enum runtime_role role(const struct site *site)
{
	const char *symbol = site->function ? site->function->symbol : NULL;

	if (!symbol || !g_str_has_prefix(symbol, "caml"))
		return RUNTIME_NONE;
	if (!g_ascii_isupper(symbol[strlen("caml")]))
		return unskew_role_by_name(roles, symbol);
	/* Compiled code raises with "pop %r11; jmp *%r11", and calls C on the thread's own stack. */
	return !site->is_return && code_is(site->binary, site->vaddr - 2, "\x41\x5b\x41\xff\xe3") ?
		       RUNTIME_RAISES :
		       RUNTIME_BORROWS_OR_RAISES;
}

const struct runtime unskew_runtime_ocaml = { .role = role };
