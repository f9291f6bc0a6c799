// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/parse.h"
#include "base/text.h"
#include "report/data_source.h"
#include "report/table.h"

#define FRAME_KEYS (BIT(KEY_DSO) | BIT(KEY_SYMBOL) | BIT(KEY_SRCLINE))
/*
 * Stands between the cells in a group's name. No cell has it, since control characters are escaped.
 */
#define CELL_SEPARATOR "\t"

static const char *const key_names[NR_KEYS] = {
	[KEY_COMM] = "comm",	   [KEY_PID] = "pid",	    [KEY_TID] = "tid",
	[KEY_DSO] = "dso",	   [KEY_SYMBOL] = "symbol", [KEY_SRCLINE] = "srcline",
	[KEY_VERDICT] = "verdict", [KEY_END] = "end",	    [KEY_CPU] = "cpu",
	[KEY_MEM] = "mem",	   [KEY_ADDRESS] = "addr",
};

bool unskew_sort_keys_parse(struct sort_keys *keys, const char *text, GError **error)
{
	/* perf lets a key be shortened, and everybody shortens this one. */
	g_autoptr(GRegex) sym = g_regex_new("\\bsym\\b", G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
	g_autofree char *whole = g_regex_replace_literal(sym, text, -1, 0, "symbol", 0, NULL);
	g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(u32));

	if (!unskew_parse_choices("--sort", whole, key_names, NR_KEYS, list, error))
		return false;
	for (guint i = 0; i < list->len; i++)
		if (!sort_keys_have(keys, list_item(list, i)))
			keys->list[keys->nr++] = list_item(list, i);
	return true;
}

void unskew_table_init(struct table *table, struct sort_keys keys, bool needs_stacks)
{
	table->keys = keys;
	table->mask = 0;
	for (u32 i = 0; i < keys.nr; i++)
		table->mask |= BIT(keys.list[i]);
	table->has_stacks = needs_stacks || (table->mask & FRAME_KEYS);
	table->group = g_string_new(NULL);
	unskew_profile_init(&table->profile);
	table->profile.by_line = sort_keys_have(&keys, KEY_SRCLINE);
}

void unskew_table_clear(struct table *table)
{
	g_string_free(table->group, TRUE);
	unskew_profile_clear(&table->profile);
}

static void append_sample_cell(GString *out, enum sort_key key, const struct decoder *decoder)
{
	const struct record *record = decoder->record;
	const struct data_access *data = &record->sample.data;

	if (key == KEY_COMM)
		unskew_text_append(out, decoder->thread->comm ?: "[unknown]", "");
	else if (key == KEY_PID || key == KEY_TID)
		g_string_append_printf(out, "%d",
				       (s32)(key == KEY_PID ? record->pid : record->tid));
	else if (key == KEY_CPU && record->cpu != NO_CPU)
		g_string_append_printf(out, "%u", record->cpu);
	else if (key == KEY_VERDICT)
		g_string_append(out, unskew_verdict_names[decoder->judgement.verdict] ?: "none");
	else if (key == KEY_END)
		g_string_append(out, unskew_end_names[decoder->stack.end]);
	else if (key == KEY_MEM)
		unskew_data_source_append(out, data->source);
	else if (key == KEY_ADDRESS && data->address)
		g_string_append_printf(out, "0x%" PRIx64, data->address);
	else
		g_string_append(out, "unknown");
}

void unskew_table_add(struct table *table, const struct decoder *decoder)
{
	static const struct stack no_frames = { .end = END_ROOT };

	g_string_truncate(table->group, 0);
	for (u32 i = 0; i < table->keys.nr; i++) {
		if (!(BIT(table->keys.list[i]) & FRAME_KEYS))
			append_sample_cell(table->group, table->keys.list[i], decoder);
		g_string_append(table->group, CELL_SEPARATOR);
	}
	unskew_profile_add_under(&table->profile, decoder, table->group->str,
				 table->has_stacks ? &decoder->stack : &no_frames,
				 decoder->judgement.verdict);
}

static guint hash_key(const void *data)
{
	const struct row_key *key = data;
	u64 sum = (uintptr_t)key->group + 3 * (uintptr_t)key->dso + 5 * (uintptr_t)key->name +
		  7 * (uintptr_t)key->line;

	return sum * GOLDEN_RATIO >> 32;
}

static gboolean same_key(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct row_key));
}

static void free_row(void *data)
{
	struct row *row = data;

	g_strfreev(row->cells);
	g_free(row);
}

/*
 * Makes the key of the row for the label @number in @group, and returns whether there is such a
 * row. A label that is no function, such as "[skew]", has none if the table is sorted by a frame's
 * key.
 */
static bool key_of(const struct table *table, u32 number, u32 group, struct row_key *key)
{
	const struct label *label = profile_label(&table->profile, number);

	*key = (struct row_key){
		.group = profile_label(&table->profile, group)->name,
		.dso = table->mask & BIT(KEY_DSO) ? label->dso : NULL,
		.name = table->mask & BIT(KEY_SYMBOL) ? label->name : NULL,
		.line = label->line,
	};
	return label->dso || !(table->mask & FRAME_KEYS);
}

bool unskew_row_has(const struct table *table, const struct row *row, const u32 *path, u32 depth)
{
	struct row_key key;

	return key_of(table, path[depth], path[DEPTH_OF_GROUP], &key) && same_key(&key, &row->key);
}

static char **cells_of(const struct table *table, const struct row_key *key)
{
	char **cells = g_strsplit(key->group, CELL_SEPARATOR, -1);

	for (u32 i = 0; i < table->keys.nr; i++) {
		enum sort_key kind = table->keys.list[i];
		GString *text;

		if (!(BIT(kind) & FRAME_KEYS))
			continue;
		text = g_string_new(NULL);
		unskew_text_append(text,
				   kind == KEY_SYMBOL ? key->name :
				   kind == KEY_DSO    ? file_name(key->dso ?: "") :
							key->line,
				   "");
		g_free(cells[i]);
		cells[i] = g_string_free(text, FALSE);
	}
	return cells;
}

struct summing {
	const struct table *table;
	GHashTable *rows;
	struct row **last_rows; /* by label */
	struct event_rows *result;
};

static struct row *row_for(struct summing *summing, const struct row_key *key)
{
	struct row *row = g_hash_table_lookup(summing->rows, key);

	if (row)
		return row;
	row = g_new0(struct row, 1);
	row->key = *key;
	row->cells = cells_of(summing->table, key);
	g_hash_table_add(summing->rows, row);
	g_ptr_array_add(summing->result->rows, row);
	return row;
}

/* A label is mostly in the same group as the last time, so its last row saves most searches. */
static struct row *row_of_frame(struct summing *summing, const u32 *path, u32 depth)
{
	struct row **last = &summing->last_rows[path[depth]];
	struct row_key key;

	if (!key_of(summing->table, path[depth], path[DEPTH_OF_GROUP], &key))
		return NULL;
	if (!*last || (*last)->key.group != key.group)
		*last = row_for(summing, &key);
	return *last;
}

static void charge(struct summing *summing, const struct profile_stack *stack, GArray *path)
{
	const u32 *labels = unskew_profile_path(stack, path);
	struct event_rows *result = summing->result;
	u64 weight = profile_weight(stack);

	for (u32 depth = DEPTH_OF_GROUP; depth < path->len; depth++) {
		struct row *row = row_of_frame(summing, labels, depth);

		if (!row)
			continue;
		if (depth + 1 == path->len) {
			row->self += weight;
			row->samples += stack->samples;
			row->latency += stack->latency;
		}
		if (row->last_stack != stack)
			row->inclusive += weight;
		row->last_stack = stack;
	}
	result->samples += stack->samples;
	result->weight += weight;
	result->has_latency |= !!stack->latency;
	for (int verdict = 0; verdict < NR_VERDICTS; verdict++)
		result->weight_by_verdict[verdict] += stack->weight[verdict];
}

static int compare_rows(const void *left, const void *right, void *by_inclusive)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
	int order = by_inclusive ? 0 : COMPARE(b->self, a->self);

	order = order ?: COMPARE(b->inclusive, a->inclusive);
	order = order ?: COMPARE(b->self, a->self);
	order = order ?: g_strcmp0(a->key.name, b->key.name);
	order = order ?: g_strcmp0(a->key.dso, b->key.dso);
	return order ?: g_strcmp0(a->key.line, b->key.line) ?: strcmp(a->key.group, b->key.group);
}

struct event_rows unskew_table_rows(const struct table *table, const struct profile_event *event,
				    bool by_inclusive)
{
	g_autoptr(GHashTable) rows = g_hash_table_new(hash_key, same_key);
	struct event_rows result = { .rows = g_ptr_array_new_with_free_func(free_row) };
	g_autofree struct row **last_rows =
		g_new0(struct row *, label_count(&table->profile.labels));
	g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(u32));
	struct summing summing = { table, rows, last_rows, &result };

	for (guint i = 0; i < event->stacks->len; i++)
		charge(&summing, profile_stack(event, i), path);
	g_ptr_array_sort_with_data(result.rows, compare_rows, GINT_TO_POINTER(by_inclusive));
	return result;
}
