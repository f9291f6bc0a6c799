// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/json_lines.h"
#include "analysis/perf_script.h"

#define NANOSECONDS 1000000000U

struct parser {
	GHashTable *script;
	GArray *current;
};

static char *sample_key(u32 tid, u64 time)
{
	return g_strdup_printf("%u %" PRIu64 ".%09" PRIu64, tid, time / NANOSECONDS,
			       time % NANOSECONDS);
}

static bool parse_line(char *line, void *data, GError **error)
{
	struct parser *parser = data;
	char *colon = strchr(line, ':'), *end;
	u64 address;

	if (colon) {
		u32 tid = g_ascii_strtoull(line, &end, 10);
		u64 seconds = g_ascii_strtoull(end, &end, 10);

		if (*end != '.' || colon - end != 10)
			return unskew_fail(
				error,
				"make this with 'perf script -F tid,time,ip --ns --no-inline'");
		parser->current = g_array_new(FALSE, FALSE, sizeof(u64));
		g_hash_table_insert(parser->script,
				    sample_key(tid, seconds * NANOSECONDS +
							    g_ascii_strtoull(end + 1, NULL, 10)),
				    parser->current);
		line = colon + 1;
	}
	address = g_ascii_strtoull(line, &end, 16);
	if (end != line && parser->current)
		g_array_append_val(parser->current, address);
	return true;
}

GHashTable *unskew_perf_script_read(const char *path, GError **error)
{
	struct parser parser = {
		.script = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						(GDestroyNotify)g_array_unref),
	};

	if (!unskew_lines_read(path, parse_line, &parser, error))
		g_clear_pointer(&parser.script, g_hash_table_unref);
	return parser.script;
}

static u64 run_time_address(const struct space *space, u64 printed, u64 near)
{
	const struct mapping *mapping = unskew_space_mapping(space, near);

	if (mapping && mapping->binary->kind == BINARY_FILE &&
	    printed - mapping->offset < mapping->end - mapping->start)
		printed += mapping->start - mapping->offset;
	return printed + 1 == near ? near : printed;
}

void unskew_perf_script_stack(GHashTable *script, const struct record *record,
			      const struct space *space, const struct stack *reference,
			      struct stack *stack)
{
	g_autofree char *key = sample_key(record->tid, record->time);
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
	stack->verdict = VERDICT_NONE;
}
