// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The flame page always has the best stacks, with their verdicts. Perf's view, and the one that
 * --stacks names, are each held against those.
 */
#include "report/agreement.h"
#include "report/flame.h"
#include "report/flame_tree.h"
#include "report/json.h"
#include "report/meanings.h"
#include "report/page.h"

EMBED(flame_style, "report/pages/flame.css");
EMBED(flame_body, "report/pages/flame.html");
EMBED(flame_tree_script, "report/pages/flame_tree.js");
EMBED(flame_graph_script, "report/pages/flame_graph.js");
EMBED(flame_functions_script, "report/pages/flame_functions.js");
EMBED(flame_words_script, "report/pages/flame_words.js");
EMBED(flame_script, "report/pages/flame.js");

static const struct page flame_page = {
	.title = "unskew report",
	.style = flame_style,
	.body = flame_body,
	.scripts = (const char *const[]){ flame_tree_script, flame_graph_script,
					  flame_functions_script, flame_words_script, flame_script,
					  NULL },
};

/*
 * A profile has a column of weights for each verdict. Only the best stacks have verdicts, so the
 * profiles of the other views use those columns for their enum agreement.
 */
G_STATIC_ASSERT((int)NR_AGREEMENTS == (int)NR_VERDICTS);

/* Numbers of samples. */
struct event_counts {
	u64 samples;
	u64 proved;
	u64 doubts[NR_DOUBTS];
	u64 ends[NR_METHODS][NR_ENDS];
};

struct flame {
	struct decoder *decoder;
	/* Apart from the decoder's, so that what it learns cannot change the view of --stacks. */
	struct reconciler reconciler;
	struct stack best;
	struct stack view;
	struct profile profiles[NR_METHODS];
	GHashTable *counts; /* by the event's interned name */
};

static bool is_shown(const struct flame *flame, enum method method)
{
	return method == METHOD_BEST || method == METHOD_NAIVE ||
	       method == flame->decoder->options->method;
}

static bool is_synthesized(const struct decoder *decoder)
{
	return decoder->record->sample.flags & SAMPLE_SYNTHESIZED;
}

/* The current sample's stack by @method. If the decoder does not have it, it is made in @room. */
static const struct stack *stack_by(struct flame *flame, enum method method, struct stack *room)
{
	struct decoder *decoder = flame->decoder;
	struct reconciler *reconciler =
		decoder->options->method == METHOD_BEST ? &decoder->reconciler : &flame->reconciler;

	if (method == decoder->options->method || is_synthesized(decoder))
		return &decoder->stack;
	reconciler->kernel_trace = decoder->reconciler.kernel_trace;
	unskew_reconcile(reconciler, method, room);
	if (method == METHOD_BEST && !decoder->repeated)
		unskew_reconciler_learn(reconciler, room);
	return room;
}

static struct event_counts *current_counts(struct flame *flame)
{
	const char *name = flame->decoder->event_label;
	struct event_counts *counts = g_hash_table_lookup(flame->counts, name);

	if (!counts) {
		counts = g_new0(struct event_counts, 1);
		g_hash_table_insert(flame->counts, (void *)name, counts);
	}
	return counts;
}

static void add_sample(struct flame *flame)
{
	const struct decoder *decoder = flame->decoder;
	const struct stack *best = stack_by(flame, METHOD_BEST, &flame->best);
	struct judgement judgement = unskew_judge(best);
	struct event_counts *counts;

	unskew_profile_add_stack(&flame->profiles[METHOD_BEST], decoder, best, judgement.verdict);
	counts = current_counts(flame);
	counts->samples++;
	counts->proved += judgement.whole;
	counts->ends[METHOD_BEST][best->end]++;
	for (u32 doubts = judgement.doubts; doubts; doubts &= doubts - 1)
		counts->doubts[__builtin_ctz(doubts)]++;

	for (int method = METHOD_BEST + 1; method < NR_METHODS; method++) {
		const struct stack *view;
		enum agreement agreement;

		if (!is_shown(flame, method))
			continue;
		view = stack_by(flame, method, &flame->view);
		/* A sample that was made from the trace has no other view than the trace's. */
		agreement = is_synthesized(decoder) ? AGREEMENT_UNKNOWN :
						      unskew_agreement(view, best);
		unskew_profile_add_stack(&flame->profiles[method], decoder, view,
					 (enum verdict)agreement);
		counts->ends[method][view->end]++;
	}
}

static void append_word(GString *out, const char *name, const char *meaning, const char *cure,
			u64 samples)
{
	unskew_json_open(out, NULL, '{');
	unskew_json_text(out, "name", name);
	unskew_json_text(out, "meaning", meaning);
	unskew_json_text(out, "cure", cure);
	unskew_json_count(out, "samples", samples);
	json_close(out, '}');
}

static void append_event(GString *out, const struct flame *flame, const char *name)
{
	const struct event_counts *event = g_hash_table_lookup(flame->counts, name);

	unskew_json_open(out, NULL, '{');
	unskew_json_text(out, "name", name);
	unskew_json_count(out, "samples", event->samples);
	unskew_json_count(out, "proved", event->proved);
	unskew_json_open(out, "doubts", '[');
	for (int bit = 0; bit < NR_DOUBTS; bit++)
		if (event->doubts[bit])
			append_word(out, unskew_doubts[bit].name, unskew_doubts[bit].meaning,
				    unskew_doubt_cure(BIT(bit)), event->doubts[bit]);
	json_close(out, ']');
	unskew_json_open(out, "ends", '{');
	for (int method = 0; method < NR_METHODS; method++) {
		if (!is_shown(flame, method))
			continue;
		unskew_json_open(out, unskew_method_names[method], '[');
		for (int end = END_ROOT; end < NR_ENDS; end++)
			if (end == END_ROOT || event->ends[method][end])
				append_word(out, unskew_end_names[end], unskew_end_meaning(end),
					    NULL, event->ends[method][end]);
		json_close(out, ']');
	}
	g_string_append(out, "}}");
}

static void append_words(GString *out, const struct flame *flame)
{
	unskew_json_open(out, "verdicts", '{');
	for (int verdict = 0; verdict < VERDICT_NONE; verdict++)
		unskew_json_text(out, unskew_verdict_names[verdict],
				 unskew_verdict_meaning(verdict));
	json_close(out, '}');
	unskew_json_open(out, "views", '{');
	for (int method = 0; method < NR_METHODS; method++)
		if (is_shown(flame, method))
			unskew_json_text(out, unskew_method_names[method],
					 unskew_method_meaning(method));
	json_close(out, '}');
}

static void append_capture(GString *out, const struct decoder *decoder, const GError *failure)
{
	g_autoptr(GPtrArray) warnings = unskew_decoder_warnings(decoder);

	unskew_json_machine(out, &decoder->reader->info);
	unskew_json_text(out, "method", unskew_method_names[decoder->options->method]);
	unskew_json_text(out, "filter", decoder->options->filter.description);
	unskew_json_count(out, "samples", decoder->number);
	unskew_json_count(out, "kept", decoder->totals.samples);
	unskew_json_count(out, "lost", decoder->totals.losses[LOSS_SAMPLES]);
	unskew_json_count(out, "throttled", decoder->totals.losses[LOSS_THROTTLES]);
	unskew_json_count(out, "damaged", decoder->totals.losses[LOSS_CHUNKS]);
	unskew_json_pmu_time(out, &decoder->totals.pmu_time);
	unskew_json_texts(out, "warnings", warnings);
	unskew_json_text(out, "failure", failure ? failure->message : NULL);
}

static void append_trees(GString *out, struct flame *flame)
{
	g_autoptr(flame_forest_t) forest = unskew_flame_forest_new();

	for (int method = 0; method < NR_METHODS; method++)
		unskew_flame_forest_add(forest, unskew_method_names[method],
					&flame->profiles[method]);
	unskew_flame_forest_json(out, forest);
	for (int method = 0; method < NR_METHODS; method++)
		unskew_profile_clear(&flame->profiles[method]);
}

void unskew_flame_write(FILE *file, struct decoder *decoder, GError **error)
{
	g_autoptr(GHashTable) counts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GString) data = g_string_new("{");
	struct flame flame = {
		.decoder = decoder,
		.reconciler = { .evidence = &decoder->evidence },
		.counts = counts,
	};
	const GPtrArray *events;

	for (int method = 0; method < NR_METHODS; method++)
		unskew_profile_init(&flame.profiles[method]);
	while (unskew_decoder_next(decoder, error))
		add_sample(&flame);
	unskew_stack_clear(&flame.best);
	unskew_stack_clear(&flame.view);
	unskew_reconciler_clear(&flame.reconciler);

	append_capture(data, decoder, *error);
	append_words(data, &flame);
	events = flame.profiles[METHOD_BEST].events;
	unskew_json_open(data, "events", '[');
	for (guint i = 0; i < events->len; i++)
		append_event(data, &flame, ((struct profile_event *)events->pdata[i])->name);
	json_close(data, ']');
	append_trees(data, &flame);
	json_close(data, '}');
	unskew_page_write(file, &flame_page, data);
}
