// SPDX-License-Identifier: GPL-2.0-only
/* Decodes every pair of event and window in a run of a program, and scores it against the truth. */
#include <err.h>
#include <stdio.h>

#include "base/parse.h"
#include "decode/decoder.h"
#include "pairs.h"
#include "report/json.h"
#include "report/print.h"
#include "decode/label.h"

#define MAX_SHOWN 3
/* --every with this value passes on just the samples that the digest is made of. */
#define DIGESTED_EVERY 11

struct tally {
	u64 samples;
	u64 right;
	u64 wrong;
	u64 exact; /* and right */
	u64 falsely_proved;
	u64 excused; /* falsely proved too, but its registers recurred, and no run-on showed it */
	u64 doubts[NR_DOUBTS];
	u64 views[NR_METHODS];
};

static struct decoder *decoder;
static struct truth truth;
static char *first_function;
static gboolean with_views, by_function, show_misses;

static bool is_first_function(u64 ip)
{
	const struct space *space = unskew_machine_thread(decoder->machine, 1, 1)->space;

	return !g_strcmp0(site_symbol(space_site(space, ip, false)), first_function);
}

/* How many frames are true, from the leaf on. Those beyond a truth without a root all count. */
static u32 count_true(const struct stack *stack, bool *whole)
{
	const struct call *call = truth.callers;
	u32 count = stack->frames[0].ip == decoder->record->sample.ip;

	for (; count && count < stack->nr && call->caller && call->ip == stack->frames[count].ip;
	     call = call->caller)
		count++;
	if (count && call->kind == CALL_UNSEEN)
		count = stack->nr;
	*whole = count == stack->nr && !call->caller && stack->end == END_ROOT;
	return count;
}

static void show(const char *why)
{
	g_autoptr(GString) out = g_string_new(NULL);
	g_auto(printer_t) printer = unskew_printer_new();

	g_string_append_printf(out, "%s at window %u, with doubts %#x:\n", why, truth.window,
			       decoder->judgement.doubts);
	unskew_text_sample(out, &printer, decoder, false);
	for (const struct call *call = truth.callers; call->caller; call = call->caller)
		g_string_append_printf(
			out, "    true %" PRIx64 " %s\n", call->ip,
			unskew_site_label(space_site(decoder->evidence.space, call->ip, true)));
	fputs(out->str, stderr);
}

static void score_views(struct tally *tally)
{
	static struct stack view;
	bool whole;

	for (int method = METHOD_BEST + 1; method < NR_METHODS; method++) {
		unskew_reconcile(&decoder->reconciler, method, &view);
		count_true(&view, &whole);
		tally->views[method] += whole;
	}
}

static void score(struct tally *tally)
{
	const struct judgement *judgement = &decoder->judgement;
	const struct stack *stack = &decoder->stack;
	bool whole, exact = judgement->verdict == VERDICT_EXACT;
	u32 count = count_true(stack, &whole);
	bool wrong = count < stack->nr || (stack->end == END_ROOT && !whole);
	static u32 shown;

	tally->samples++;
	tally->right += whole;
	tally->wrong += wrong;
	tally->exact += exact && whole;
	for (u32 left = judgement->doubts; left; left &= left - 1)
		tally->doubts[__builtin_ctz(left)]++;
	if (with_views)
		score_views(tally);
	if (count >= judgement->proved && !(exact && wrong)) {
		if (show_misses && !whole && shown++ < MAX_SHOWN)
			show("Not right");
	} else if (truth.recurred &&
		   models[decoder->record->sample.event].run_on != RUN_ON_INSTRUCTIONS) {
		tally->excused++;
	} else {
		tally->falsely_proved++;
		if (shown++ < MAX_SHOWN)
			show("Falsely proved");
	}
}

/* A row is for one model, one window, and with --by-function one leaf. */
struct row {
	u32 model;
	u32 window;
	const char *function;
	struct tally tally;
};

static guint hash_row(const void *key)
{
	const struct row *row = key;

	return (row->model * (MAX_WINDOW + 1) + row->window) * 31 + g_direct_hash(row->function);
}

static gboolean same_row(const void *a, const void *b)
{
	return !memcmp(a, b, offsetof(struct row, tally));
}

static struct tally *current_tally(GHashTable *rows)
{
	struct row key = { decoder->record->sample.event, truth.window }, *row;

	if (by_function)
		key.function = unskew_site_label(sampled_site(&decoder->evidence));
	row = g_hash_table_lookup(rows, &key);
	if (!row) {
		row = g_memdup2(&key, sizeof(key));
		g_hash_table_add(rows, row);
	}
	return &row->tally;
}

static void append_row(void *key, void *value, void *out)
{
	const struct row *row = key;
	const struct tally *tally = &row->tally;

	unskew_json_open(out, NULL, '{');
	unskew_json_text(out, "model", models[row->model].name);
	unskew_json_count(out, "window", row->window);
	unskew_json_text(out, "function", row->function);
	unskew_json_count(out, "samples", tally->samples);
	unskew_json_count(out, "right", tally->right);
	unskew_json_count(out, "wrong", tally->wrong);
	unskew_json_count(out, "exact", tally->exact);
	unskew_json_count(out, "falsely_proved", tally->falsely_proved);
	unskew_json_count(out, "excused", tally->excused);
	for (int method = METHOD_BEST + 1; with_views && method < NR_METHODS; method++)
		unskew_json_count(out, unskew_method_names[method], tally->views[method]);
	unskew_json_open(out, "doubts", '{');
	for (int i = 0; i < NR_DOUBTS; i++)
		if (tally->doubts[i])
			unskew_json_count(out, unskew_doubts[i].name, tally->doubts[i]);
	g_string_append(out, "}}");
}

static void parse(int argc, char **argv, struct plan *plan)
{
	g_autoptr(GOptionContext) context = g_option_context_new("-- PROGRAM [ARGUMENT...]");
	g_autoptr(GError) error = NULL;
	g_autofree char *windows = NULL;
	const GOptionEntry options[] = {
		{ "steps", 0, 0, G_OPTION_ARG_INT64, &plan->steps, "instructions to sample (1000)",
		  "N" },
		{ "from", 0, 0, G_OPTION_ARG_STRING, &first_function,
		  "start sampling in this function", "SYMBOL" },
		{ "with-loader", 0, 0, G_OPTION_ARG_NONE, &plan->with_loader,
		  "step through the loader too, and bind lazily" },
		{ "after-writes", 0, 0, G_OPTION_ARG_INT, &plan->after_writes,
		  "run at full speed up to there; older callers are then not scored", "N" },
		{ "windows", 0, 0, G_OPTION_ARG_STRING, &windows, "such as 0,1-16 (0-256)",
		  "LIST" },
		{ "model", 0, 0, G_OPTION_ARG_STRING_ARRAY, &plan->models,
		  "one from pairs.c, and not all", "NAME" },
		{ "every", 0, 0, G_OPTION_ARG_INT, &plan->every, "decode only each Nth sample",
		  "N" },
		{ "views", 0, 0, G_OPTION_ARG_NONE, &with_views, "score each view too" },
		{ "by-function", 0, 0, G_OPTION_ARG_NONE, &by_function, "a row for each leaf" },
		{ "misses", 0, 0, G_OPTION_ARG_NONE, &show_misses,
		  "show some stacks that are not right" },
		{ G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &plan->argv },
		{ NULL },
	};

	g_option_context_add_main_entries(context, options, NULL);
	if (!g_option_context_parse(context, &argc, &argv, &error) ||
	    !unskew_parse_numbers("--windows", windows ?: "0-256", 0, MAX_WINDOW, plan->windows,
				  &error))
		errx(2, "%s", error->message);
	if (!plan->argv || plan->every < 1)
		errx(2, "name a program behind --, and give --every a positive number; see --help");
	plan->from = first_function ? is_first_function : NULL;
}

int main(int argc, char **argv)
{
	struct plan plan = { .steps = 1000,
			     .windows = g_array_new(FALSE, FALSE, sizeof(u32)),
			     .every = 1 };
	g_autoptr(GHashTable) rows = g_hash_table_new_full(hash_row, same_row, g_free, NULL);
	g_autoptr(GString) out = g_string_new("{");
	const struct decoder_options options = { 0 };
	g_autoptr(GError) error = NULL;
	u64 digest = 0;

	parse(argc, argv, &plan);
	decoder = unskew_decoder_new(pairs_open(&plan, &truth), &options, &error);
	while (decoder && unskew_decoder_next(decoder, &error)) {
		score(current_tally(rows));
		if ((truth.number - 1) % DIGESTED_EVERY == 0)
			digest = digest * 1000003 + (decoder->judgement.verdict == VERDICT_EXACT);
	}
	if (error)
		errx(2, "%s", error->message);
	if (!decoder->totals.samples)
		errx(2, "there were no samples; check --from and --model");
	unskew_json_hex(out, "exact_digest", digest);
	unskew_json_open(out, "rows", '[');
	g_hash_table_foreach(rows, append_row, out);
	printf("%s]}\n", out->str);
	unskew_decoder_close(decoder);
	return 0;
}
