// SPDX-License-Identifier: GPL-2.0-or-later
/* Symbols from text: kallsyms. */
#include "base/text.h"
#include "image/symbols.h"

/* The linker's markers of sections, and aliases for start-up code, give way to any other name. */
static int rank_of(char type, const char *name)
{
	if (g_str_has_prefix(name, "__pi_") || g_str_has_suffix(name, "text_start") ||
	    g_str_has_suffix(name, "text_end"))
		return -1;
	return type == 'T' ? 2 : type == 't';
}

static struct function *parse_kallsyms_line(struct binary *binary, char *line)
{
	GStringChunk *strings = unskew_functions_of(binary)->strings;
	u64 address = g_ascii_strtoull(line, &line, 16);
	const char *type = strtok_r(line, " \t", &line);
	const char *name = type ? strtok_r(NULL, " \t", &line) : NULL;
	const char *module = name ? strtok_r(NULL, " \t", &line) : NULL;
	struct function *function;

	if (!address || !name || !strchr("tTwW", *type))
		return NULL;
	/* kallsyms has no sizes. This keeps a module's last symbol from claiming all that follows. */
	function = unskew_functions_add(binary, address, MAX_KERNEL_FUNCTION,
					g_string_chunk_insert(strings, name));
	function->sized = false;
	function->rank = rank_of(*type, name);
	function->module = module ? g_string_chunk_insert_const(strings, module) : NULL;
	return function;
}

static void move_symbols(GPtrArray *functions, guint first, u64 distance)
{
	for (guint i = functions->len; distance && i-- > first;) {
		struct function *function = functions->pdata[i];

		function->start += distance;
		function->end += distance;
		if (function->module)
			g_ptr_array_remove_index_fast(functions, i);
	}
}

void unskew_symbols_read_kallsyms(struct binary *binary, const char *text, size_t size,
				  const char *anchor, u64 anchor_address)
{
	g_autofree char *copy = g_strndup(text, size);
	char *rest = copy + byte_order_mark_size(copy), *line;
	guint first = unskew_functions_of(binary)->sorted->len;
	u64 distance = 0;

	while ((line = strsep(&rest, "\r\n"))) {
		const struct function *function = parse_kallsyms_line(binary, line);

		if (function && anchor_address && !g_strcmp0(function->symbol, anchor))
			distance = anchor_address - function->start;
	}
	move_symbols(unskew_functions_of(binary)->sorted, first, distance);
	unskew_functions_sort(binary);
}

const char *unskew_symbols_why_none(const char *text)
{
	if (!*text)
		return "it is empty; save it with 'sudo cat /proc/kallsyms > FILE' on the recorded machine";
	if (g_regex_match_simple("^0+ [tT] ", text, G_REGEX_MULTILINE | G_REGEX_RAW, 0))
		return "its addresses are all zero, as the kernel hides them from most users; read /proc/kallsyms as root, with kernel.kptr_restrict below 2";
	return "no line has an address, a type and a function's name; give a plain copy of /proc/kallsyms or System.map, neither packed nor in UTF-16";
}
