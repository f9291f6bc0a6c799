// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/parse.h"
#include "base/sums.h"
#include "base/text.h"
#include "base/units.h"
#include "decode/decoder.h"
#include "decode/label.h"

#define LIST_FILE "file://"

const char *const unskew_filter_names[NR_FILTERS] = {
	[FILTER_PID] = "pid",	      [FILTER_TID] = "tid",   [FILTER_CPU] = "cpu",
	[FILTER_COMMS] = "comms",     [FILTER_DSOS] = "dsos", [FILTER_SYMBOLS] = "symbols",
	[FILTER_VERDICT] = "verdict", [FILTER_TIME] = "time",
};

static bool takes_names(enum filter_kind kind)
{
	return kind == FILTER_COMMS || kind == FILTER_DSOS || kind == FILTER_SYMBOLS;
}

static void add_name(struct filter *filter, enum filter_kind kind, char *name)
{
	if (*g_strstrip(name))
		g_hash_table_add(filter->values[kind],
				 (void *)(kind == FILTER_SYMBOLS ? unskew_label_typed(name) :
								   g_intern_string(name)));
}

static bool add_listed_names(struct filter *filter, enum filter_kind kind, const char *path,
			     GError **error)
{
	g_autoptr(GError) failure = NULL;
	g_autofree char *text = NULL;
	char *rest, *line;
	gsize size;

	if (!g_file_get_contents(path, &text, &size, &failure))
		return unskew_misuse(error, "--%s: %s; check the name behind " LIST_FILE,
				     unskew_filter_names[kind], failure->message);
	if (memchr(text, 0, size))
		return unskew_misuse(error, "--%s: %s is not plain text; save it as UTF-8",
				     unskew_filter_names[kind], path);
	rest = text + byte_order_mark_size(text);
	while ((line = strsep(&rest, "\r\n")))
		add_name(filter, kind, line);
	return true;
}

/* A comma inside brackets is part of the name, as in std::map<int, int>::find. */
static size_t name_length(const char *text)
{
	int depth = 0;

	for (const char *at = text; *at; at++) {
		if (*at == ',' && depth <= 0)
			return at - text;
		if (g_str_has_prefix(at, "operator"))
			at += strlen("operator") + strspn(at + strlen("operator"), "<>=-") - 1;
		else
			depth += !!strchr("<([{", *at) - !!strchr(">)]}", *at);
	}
	/* The kernel cuts a thread's name short, and may leave a bracket open. */
	return depth > 0 ? strcspn(text, ",") : strlen(text);
}

static bool add_names(struct filter *filter, enum filter_kind kind, const char *text,
		      GError **error)
{
	while (*text) {
		size_t length = name_length(text);
		g_autofree char *name = g_strstrip(g_strndup(text, length));

		if (!g_str_has_prefix(name, LIST_FILE))
			add_name(filter, kind, name);
		else if (!add_listed_names(filter, kind, name + strlen(LIST_FILE), error))
			return false;
		text += length + !!text[length];
	}
	return true;
}

static bool add_values(struct filter *filter, enum filter_kind kind, const char *text,
		       GError **error)
{
	g_autofree char *option = g_strconcat("--", unskew_filter_names[kind], NULL);
	g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(u32));
	bool parsed;

	if (takes_names(kind))
		parsed = add_names(filter, kind, text, error);
	else if (kind == FILTER_VERDICT)
		parsed = unskew_parse_choices(option, text, unskew_verdict_names, VERDICT_NONE,
					      numbers, error);
	else
		parsed = unskew_parse_numbers(option, text, 0, INT32_MAX, numbers, error);
	for (guint i = 0; i < numbers->len; i++)
		g_hash_table_add(filter->values[kind], GUINT_TO_POINTER(list_item(numbers, i)));
	return parsed &&
	       (g_hash_table_size(filter->values[kind]) ||
		unskew_misuse(error, "%s: the list is empty; give a name, or drop it", option));
}

bool unskew_filter_add(struct filter *filter, enum filter_kind kind, const char *text,
		       GError **error)
{
	g_autofree char *before = filter->description;

	filter->description = g_strdup_printf("%s%s--%s %s", before ?: "", before ? " " : "",
					      unskew_filter_names[kind], text);
	if (kind == FILTER_TIME)
		return unskew_time_ranges_parse(&filter->times, text, error);
	filter->values[kind] = filter->values[kind] ?: g_hash_table_new(NULL, NULL);
	return add_values(filter, kind, text, error);
}

void unskew_sieve_clear(struct sieve *sieve)
{
	for (int kind = 0; kind < FILTER_TIME; kind++)
		g_clear_pointer(&sieve->seen[kind], g_hash_table_unref);
	g_clear_pointer(&sieve->weights_left_out, g_hash_table_unref);
}

static bool has_value(struct decoder *decoder, enum filter_kind kind, const void *value)
{
	GHashTable **seen = &decoder->sieve.seen[kind];

	if (!g_hash_table_contains(decoder->options->filter.values[kind], value))
		return false;
	*seen = *seen ?: g_hash_table_new(NULL, NULL);
	g_hash_table_add(*seen, (void *)value);
	return true;
}

static bool has_name(struct decoder *decoder, enum filter_kind kind, const char *name)
{
	return has_value(decoder, kind, g_intern_string(name ?: "[unknown]"));
}

static bool has_symbol(struct decoder *decoder, struct site *leaf)
{
	const GArray *source = leaf && decoder->options->inlines ? site_source_frames(leaf) : NULL;
	bool found = has_value(decoder, FILTER_SYMBOLS, unskew_site_label(leaf));

	for (guint i = 0; source && i + 1 < source->len; i++)
		found |= has_name(decoder, FILTER_SYMBOLS,
				  g_array_index(source, struct source_frame, i).name);
	return found;
}

static bool passes(struct decoder *decoder, enum filter_kind kind)
{
	const struct record *record = decoder->record;
	struct site *leaf = decoder_leaf(decoder);

	switch (kind) {
	case FILTER_PID:
		return has_value(decoder, kind, GUINT_TO_POINTER(record->pid));
	case FILTER_TID:
		return has_value(decoder, kind, GUINT_TO_POINTER(record->tid));
	case FILTER_CPU:
		decoder->sieve.lacks_cpu |= record->cpu == NO_CPU;
		return has_value(decoder, kind, GUINT_TO_POINTER(record->cpu));
	case FILTER_COMMS:
		return has_name(decoder, kind, decoder->thread->comm);
	case FILTER_DSOS:
		return has_name(decoder, kind, site_dso(leaf)) ||
		       (leaf && has_name(decoder, kind, file_name(site_dso(leaf))));
	case FILTER_SYMBOLS:
		return has_symbol(decoder, leaf);
	default:
		return has_value(decoder, kind, GUINT_TO_POINTER(decoder->judgement.verdict));
	}
}

static void note_left_out(struct decoder *decoder)
{
	GHashTable **weights = &decoder->sieve.weights_left_out;

	*weights = *weights ?: g_hash_table_new(NULL, NULL);
	sums_add(*weights, decoder->event_label, decoder->record->sample.period);
}

bool unskew_filter_keeps(struct decoder *decoder)
{
	const struct filter *filter = &decoder->options->filter;
	u32 failed = 0;

	if (!filter->description)
		return true;
	for (int kind = 0; kind < FILTER_TIME; kind++)
		if (filter->values[kind] && !passes(decoder, kind))
			failed |= BIT(kind);
	if (filter->times &&
	    !unskew_time_ranges_hold(filter->times, decoder->record->time, &decoder->sieve.span))
		failed |= BIT(FILTER_TIME);
	if (failed && !(failed & (BIT(FILTER_TIME) | BIT(FILTER_CPU))))
		note_left_out(decoder);
	return !failed;
}

u64 unskew_sieve_weight_left_out(const struct sieve *sieve, const char *event_label)
{
	return sieve->weights_left_out ? sums_get(sieve->weights_left_out, event_label) : 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* A name that no sample has is most likely a slip, even if the others keep some. */
static void warn_of_unseen(const struct decoder *decoder, enum filter_kind kind,
			   GPtrArray *warnings)
{
	static const char *const keys[] = {
		[FILTER_COMMS] = "comm", [FILTER_DSOS] = "dso", [FILTER_SYMBOLS] = "symbol"
	};
	g_autoptr(GPtrArray) unseen = g_ptr_array_new();
	GHashTable *seen = decoder->sieve.seen[kind];
	g_autofree char *more = NULL;
	GHashTableIter each;
	void *name;

	g_hash_table_iter_init(&each, decoder->options->filter.values[kind]);
	while (g_hash_table_iter_next(&each, &name, NULL))
		if (!seen || !g_hash_table_contains(seen, name))
			g_ptr_array_add(unseen, name);
	if (!unseen->len)
		return;
	g_ptr_array_sort(unseen, compare_names);
	more = g_strdup_printf(" and %u more", unseen->len - 1);
	unskew_text_add(
		warnings,
		"--%s: no sample was taken in '%s'%s; 'unskew report --sort %s' lists the names",
		unskew_filter_names[kind], (char *)unseen->pdata[0], unseen->len > 1 ? more : "",
		keys[kind]);
}

void unskew_filter_warn(const struct decoder *decoder, GPtrArray *warnings)
{
	const struct filter *filter = &decoder->options->filter;
	const struct time_span *span = &decoder->sieve.span;
	guint before = warnings->len;

	for (int kind = 0; kind < FILTER_TIME; kind++)
		if (filter->values[kind] && takes_names(kind))
			warn_of_unseen(decoder, kind, warnings);
	if (decoder->sieve.lacks_cpu)
		unskew_text_add(
			warnings,
			"--cpu: samples that do not name their CPU were left out; record with 'perf record --sample-cpu'");
	if (decoder->totals.samples || !decoder->number || warnings->len > before)
		return;
	if (filter->times)
		unskew_text_add(
			warnings,
			"%s keeps none of the samples, which are from %.6f to %.6f s; widen the filter",
			filter->description, (double)span->first / NANOSECONDS,
			(double)span->last / NANOSECONDS);
	else
		unskew_text_add(
			warnings,
			"%s keeps none of the samples; 'unskew report --sort pid,tid,comm,cpu,verdict' shows what they have",
			filter->description);
}
