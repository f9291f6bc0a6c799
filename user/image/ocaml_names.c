// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A module is followed by "__" up to OCaml 5.0, and by "." from 5.1 on; any character that an
 * assembler would refuse is "$xx". A third form has "$" behind the module, and "$$xx" for those.
 */
#include "base/base.h"
#include "image/ocaml_names.h"

#define PREFIX "caml"

/* The character that two hex digits stand for, or 0. */
static char escaped(const char *digits)
{
	if (!g_ascii_isxdigit(digits[0]) || !g_ascii_isxdigit(digits[1]))
		return 0;
	return (char)(g_ascii_xdigit_value(digits[0]) << 4 | g_ascii_xdigit_value(digits[1]));
}

/* In "camlSet$add_1", "$ad" is no escape: those of ASCII begin with a digit, and no name does. */
static bool separates_by_dollar(const char *name)
{
	const char *dollar = strchr(name, '$');

	return dollar && !strchr(name, '.') && !g_ascii_isdigit(dollar[1]);
}

char *unskew_ocaml_demangle(const char *symbol)
{
	const char *escape;
	GString *name;

	if (!g_str_has_prefix(symbol, PREFIX) || !g_ascii_isupper(symbol[strlen(PREFIX)]))
		return NULL;
	escape = separates_by_dollar(symbol) ? "$$" : "$";
	name = g_string_new(NULL);
	for (const char *at = symbol + strlen(PREFIX); *at;) {
		if (!strncmp(at, escape, strlen(escape)) && escaped(at + strlen(escape))) {
			g_string_append_c(name, escaped(at + strlen(escape)));
			at += strlen(escape) + 2;
		} else if (at[0] == '_' && at[1] == '_') {
			g_string_append_c(name, '.');
			at += 2;
		} else {
			g_string_append_c(name, *at == '$' ? '.' : *at);
			at++;
		}
	}
	return g_string_free(name, FALSE);
}
