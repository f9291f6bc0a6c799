// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/units.h"
#include "check/input.h"
#include "check/perf_script.h"

#define CURE "make it with 'perf script -F tid,time,ip --ns --no-inline'"
/* "TID SECONDS.NANOSECONDS:" starts a sample. An address follows it, or has a line of its own. */
#define LINE_FORM "^\\s*(?:(-?\\d{1,10})\\s+(\\d{1,10}\\.\\d{9}):)?\\s*(?:0x)?([0-9a-f]{1,16})?$"

struct parser {
	GRegex *form;
	GHashTable *script;
	GArray *current;
};

static bool parse_line(char *line, void *data, GError **error)
{
	g_autoptr(GMatchInfo) match = NULL;
	struct parser *parser = data;
	g_autofree char *tid = NULL;
	g_autofree char *time = NULL;
	g_autofree char *address = NULL;

	if (*line == '#')
		return true;
	if (!g_regex_match(parser->form, line, 0, &match))
		return unskew_fail(error, "this is neither a sample's start nor an address; " CURE);
	tid = g_match_info_fetch(match, 1);
	time = g_match_info_fetch(match, 2);
	address = g_match_info_fetch(match, 3);
	if (time && *time) {
		parser->current = g_array_new(FALSE, FALSE, sizeof(u64));
		g_hash_table_insert(parser->script, g_strconcat(tid, " ", time, NULL),
				    parser->current);
	}
	if (!parser->current)
		return unskew_fail(error, "this address belongs to no sample; " CURE);
	if (address && *address)
		g_array_append_vals(parser->current, &(u64){ g_ascii_strtoull(address, NULL, 16) },
				    1);
	return true;
}

GHashTable *unskew_perf_script_read(const char *path, GError **error)
{
	g_autoptr(GRegex) form = g_regex_new(LINE_FORM, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
	g_autoptr(GHashTable) script = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							     (GDestroyNotify)g_array_unref);

	if (!unskew_input_lines(path, parse_line, &(struct parser){ form, script, NULL }, error))
		return NULL;
	return g_steal_pointer(&script);
}

static u64 run_time_address(const struct space *space, u64 printed, u64 near)
{
	const struct mapping *mapping = unskew_space_mapping(space, near);

	/* In a large program at a fixed address, an address can pass for an offset in the file. */
	if (near - printed > 1 && mapping && mapping->binary->kind == BINARY_FILE &&
	    printed - mapping->offset < mapping->end - mapping->start)
		printed += mapping->start - mapping->offset;
	return printed + 1 == near ? near : printed;
}

bool unskew_perf_script_stack(GHashTable *script, const struct record *record,
			      const struct space *space, const struct stack *reference,
			      struct stack *stack)
{
	g_autofree char *key = g_strdup_printf("%d %" PRIu64 ".%09" PRIu64, (s32)record->tid,
					       record->time / NANOSECONDS,
					       record->time % NANOSECONDS);
	const GArray *printed = g_hash_table_lookup(script, key);

	stack_reset(stack);
	for (guint i = 0; printed && i < printed->len; i++) {
		u64 ip = g_array_index(printed, u64, i);

		if (i < reference->nr)
			ip = run_time_address(space, ip, reference->frames[i].ip);
		stack_push(stack, ip, space_site(space, ip, i), SOURCE_CFI);
	}
	/* perf does not say why a stack ends, so one that is merely short gets the benefit. */
	stack->end = stack->nr >= reference->nr ? END_ROOT : END_NO_WITNESS;
	return printed;
}
