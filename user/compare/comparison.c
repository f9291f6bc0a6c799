// SPDX-License-Identifier: GPL-2.0-or-later
#include "compare/comparison.h"
#include "compare/event_level.h"
#include "report/agreement.h"

/* Which function to annotate is known only at the end, so all with this share are read whole. */
#define ANNOTATED_PERCENT 0.5

/* What is known of a sampled instruction while one capture is open. */
struct sampled_site {
	enum insn_class class;
	struct cost_item *items[NR_GRAINS];
};

/* The work on one capture. */
struct intake {
	struct comparison *comparison;
	struct decoder *decoder;
	u32 set;
	GHashTable *sites;
	GHashTable *runs; /* by level */
	GHashTable *levels; /* by event index */
	struct stack view;
};

static guint hash_item(const void *key)
{
	const struct cost_item *item = key;

	return g_direct_hash(item->function) * 31 + item->offset;
}

static gboolean same_item(const void *a, const void *b)
{
	return !memcmp(a, b, offsetof(struct cost_item, code));
}

static void free_item(void *data)
{
	g_free(((struct cost_item *)data)->code);
	g_free(data);
}

static void free_run(void *data)
{
	g_hash_table_unref(((struct run *)data)->weights);
	g_free(data);
}

static void free_level(void *data)
{
	struct level *level = data;

	g_free(level->name);
	g_free(level->event);
	g_free(level->programmed);
	g_ptr_array_unref(level->runs);
	g_hash_table_unref(level->item_samples);
	g_free(level);
}

static void free_machine(void *data)
{
	unskew_info_clear(data);
	g_free(data);
}

static void clear_contrast(void *data)
{
	for (int grain = 0; grain < NR_GRAINS; grain++)
		g_array_unref(((struct contrast *)data)->shifts[grain]);
}

static void free_family(void *data)
{
	struct family *family = data;

	g_free(family->name);
	g_ptr_array_unref(family->annotated);
	unskew_annotation_clear(&family->annotation);
	g_array_unref(family->contrasts);
	g_ptr_array_unref(family->levels);
	g_free(family);
}

void unskew_comparison_init(struct comparison *comparison)
{
	*comparison = (struct comparison){
		.families = g_ptr_array_new_with_free_func(free_family),
		.levels = g_ptr_array_new_with_free_func(free_level),
		.machines = g_ptr_array_new_with_free_func(free_machine),
		.items = g_hash_table_new_full(hash_item, same_item, free_item, NULL),
		.warnings = g_ptr_array_new_with_free_func(g_free),
	};
}

void unskew_comparison_clear(struct comparison *comparison)
{
	g_ptr_array_unref(comparison->warnings);
	g_ptr_array_unref(comparison->families);
	g_ptr_array_unref(comparison->levels);
	g_ptr_array_unref(comparison->machines);
	g_hash_table_unref(comparison->items);
}

static struct family *family_for(struct comparison *comparison, const struct event_info *event)
{
	g_autofree char *name = unskew_event_at_level(event->name, 0);
	struct family *family;

	for (guint i = 0; i < comparison->families->len; i++) {
		family = comparison->families->pdata[i];
		if (!strcmp(family->name, name))
			return family;
	}
	family = g_new0(struct family, 1);
	family->name = g_steal_pointer(&name);
	unskew_annotation_init(&family->annotation, NULL);
	family->levels = g_ptr_array_new();
	family->contrasts = g_array_new(FALSE, TRUE, sizeof(struct contrast));
	g_array_set_clear_func(family->contrasts, clear_contrast);
	family->annotated = g_ptr_array_new();
	g_ptr_array_add(comparison->families, family);
	return family;
}

static struct level *level_for(struct intake *intake, const struct event_info *event)
{
	struct family *family = family_for(intake->comparison, event);
	GPtrArray *levels = intake->comparison->levels;
	struct level *level;

	for (guint i = 0; i < levels->len; i++) {
		level = levels->pdata[i];
		if (level->set == intake->set && level->precise == event->precise &&
		    level->family == family)
			return level;
	}
	level = g_new0(struct level, 1);
	level->event = unskew_event_at_level(event->name, event->precise);
	level->family = family;
	level->programmed = g_strdup(event->programmed);
	level->precise = event->precise;
	level->is_ibs = is_ibs(event);
	level->set = intake->set;
	level->column = unskew_annotation_add_column(&family->annotation, level->event, event);
	level->item_samples = g_hash_table_new(NULL, NULL);
	level->runs = g_ptr_array_new_with_free_func(free_run);
	g_ptr_array_add(levels, level);
	return level;
}

static struct level *current_level(struct intake *intake)
{
	void *index = GUINT_TO_POINTER(intake->decoder->record->sample.event);
	struct level *level = g_hash_table_lookup(intake->levels, index);

	if (!level) {
		level = level_for(intake, intake->decoder->evidence.event);
		g_hash_table_insert(intake->levels, index, level);
	}
	return level;
}

static struct run *run_of(struct intake *intake, struct level *level)
{
	struct run *run = g_hash_table_lookup(intake->runs, level);

	if (!run) {
		run = g_new0(struct run, 1);
		run->weights = g_hash_table_new(NULL, NULL);
		g_ptr_array_add(level->runs, run);
		g_hash_table_insert(intake->runs, level, run);
	}
	return run;
}

static struct cost_item *item_for(struct comparison *comparison, struct site *site,
				  enum grain grain)
{
	struct cost_item key = { .function = unskew_site_label(site), .grain = grain }, *item;
	g_autoptr(GString) code = g_string_new(NULL);

	key.dso = site ? g_intern_string(site_dso(site)) : key.function;
	if (site && grain == GRAIN_INSTRUCTION)
		key.offset = site->vaddr - (site->function ? site->function->start : 0);
	item = g_hash_table_lookup(comparison->items, &key);
	if (item)
		return item;
	item = g_memdup2(&key, sizeof(key));
	if (site && grain == GRAIN_INSTRUCTION &&
	    unskew_insn_format(site->binary, site->vaddr, code))
		item->code = g_strdup(code->str);
	g_hash_table_add(comparison->items, item);
	return item;
}

static const struct sampled_site *current_site(struct intake *intake)
{
	const struct evidence *evidence = &intake->decoder->evidence;
	struct site *site = space_site(evidence->space, evidence->sample->ip, false);
	struct sampled_site *sampled = g_hash_table_lookup(intake->sites, site);

	if (sampled)
		return sampled;
	sampled = g_new0(struct sampled_site, 1);
	sampled->class = unskew_insn_class(site);
	for (int grain = 0; grain < NR_GRAINS; grain++)
		sampled->items[grain] = item_for(intake->comparison, site, grain);
	g_hash_table_insert(intake->sites, site, sampled);
	return sampled;
}

/* Counts how the current sample's best stack ends, and how each other view compares with it. */
static void add_methods(struct intake *intake, struct level *level, struct ratio *ratios,
			enum insn_class class)
{
	const struct evidence *evidence = &intake->decoder->evidence;
	const struct stack *best = &intake->decoder->stack, *view = &intake->view;

	ratio_add(&ratios[RATIO_BREAKS + METHOD_BEST], best->end != END_ROOT);
	ratio_add(&ratios[RATIO_PROVED], intake->decoder->judgement.whole);
	for (u32 verdict = 0; verdict < VERDICT_NONE; verdict++)
		ratio_add(&ratios[RATIO_VERDICTS + verdict],
			  intake->decoder->judgement.verdict == verdict);
	for (int method = METHOD_BEST + 1; method < NR_METHODS; method++) {
		enum agreement agreement;
		bool is_broken;

		if (!unskew_method_applies(&intake->decoder->reconciler, method) ||
		    evidence->foreign)
			continue;
		unskew_reconcile(&intake->decoder->reconciler, method, &intake->view);
		ratio_add(&ratios[RATIO_BREAKS + method], view->end != END_ROOT);
		agreement = unskew_agreement(view, best);
		ratio_add(&ratios[RATIO_DIFFERS + method], agreement == AGREEMENT_OTHER);
		if (method != METHOD_NAIVE)
			continue;
		is_broken = agreement == AGREEMENT_OTHER || agreement == AGREEMENT_SHORT;
		ratio_add(&ratios[RATIO_BROKEN], is_broken);
		ratio_add(&ratios[RATIO_BLAME + class], is_broken);
		level->with_callers += best->nr > 1 || view->nr > 1;
	}
}

static void add_sample(struct intake *intake)
{
	const struct decoder *decoder = intake->decoder;
	const struct sampled_site *site = current_site(intake);
	struct level *level = current_level(intake);
	struct run *run = run_of(intake, level);
	u64 period = MAX(decoder->record->sample.period, 1);

	level->samples++;
	run->samples++;
	run->weight += period;
	for (int grain = 0; grain < NR_GRAINS; grain++) {
		sums_add(run->weights, site->items[grain], period);
		sums_add(level->item_samples, site->items[grain], 1);
	}
	unskew_annotation_add(&level->family->annotation, decoder, level->column);
	unskew_distance_add(&decoder->reconciler, &decoder->reader->info, level->histograms,
			    run->ratios + RATIO_TRAITS);
	add_methods(intake, level, run->ratios, site->class);
}

static gboolean same_machine(const void *left, const void *right)
{
	const struct capture_info *a = left, *b = right;

	return !g_strcmp0(a->cpu_name, b->cpu_name) && !g_strcmp0(a->cpu_id, b->cpu_id) &&
	       !g_strcmp0(a->microcode, b->microcode) && !g_strcmp0(a->label, b->label) &&
	       !g_strcmp0(a->kernel_release, b->kernel_release) &&
	       !g_strcmp0(a->pebs_format, b->pebs_format);
}

static void add_machine(GPtrArray *machines, const struct capture_info *info)
{
	struct capture_info *copy;

	if (g_ptr_array_find_with_equal_func(machines, info, same_machine, NULL))
		return;
	copy = g_new0(struct capture_info, 1);
	unskew_info_init(copy);
	copy->cpu_name = g_strdup(info->cpu_name);
	copy->cpu_id = g_strdup(info->cpu_id);
	copy->microcode = g_strdup(info->microcode);
	copy->label = g_strdup(info->label);
	copy->kernel_release = g_strdup(info->kernel_release);
	copy->pebs_format = g_strdup(info->pebs_format);
	copy->command = g_strdup(info->command);
	g_ptr_array_add(machines, copy);
}

/* On a hybrid CPU, a level has the samples of two events. */
static void add_time(void *event, void *data, void *decoder)
{
	struct pmu_time time =
		totals_time_of(&((struct decoder *)decoder)->totals, GPOINTER_TO_UINT(event));
	struct level *level = data;

	level->pmu_time.enabled += time.enabled;
	level->pmu_time.running += time.running;
}

static void add_losses(struct level *level, const struct totals *totals)
{
	for (int kind = 0; kind < NR_LOSS_KINDS; kind++)
		level->losses[kind] += totals->losses[kind];
}

bool unskew_comparison_add(struct comparison *comparison, struct decoder *decoder, u32 set,
			   GError **error)
{
	g_autoptr(GHashTable) sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) levels = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) runs = g_hash_table_new(NULL, NULL);
	struct intake intake = { comparison, decoder, set, sites, runs, levels, { 0 } };
	GHashTableIter iterator;
	void *level;

	while (unskew_decoder_next(decoder, error))
		if (!(decoder->record->sample.flags & SAMPLE_SYNTHESIZED) && !decoder->repeated)
			add_sample(&intake);
	for (guint i = 0; i < comparison->families->len; i++)
		unskew_annotation_end_capture(
			&((struct family *)comparison->families->pdata[i])->annotation,
			ANNOTATED_PERCENT);
	unskew_stack_clear(&intake.view);
	add_machine(comparison->machines, &decoder->reader->info);
	/* A file does not say which event lost its samples. */
	g_hash_table_iter_init(&iterator, runs);
	while (g_hash_table_iter_next(&iterator, &level, NULL))
		add_losses(level, &decoder->totals);
	g_hash_table_foreach(levels, add_time, decoder);
	return !*error;
}

static const struct ratio *run_ratio(const struct level *level, guint run, u32 index)
{
	return &((struct run *)level->runs->pdata[run])->ratios[index];
}

struct ratio unskew_level_counts(const struct level *level, u32 index)
{
	struct ratio sum = { 0 };

	for (guint i = 0; i < level->runs->len; i++) {
		sum.count += run_ratio(level, i, index)->count;
		sum.of += run_ratio(level, i, index)->of;
	}
	return sum;
}

/*
 * The share is that of the summed counts, so that a run with three pops does not weigh as much as
 * one with thirty. For the spread, each run is taken as that share plus its excess count, divided
 * by the samples of an average run. That gives the usual variance of a ratio of sums.
 */
struct estimate unskew_level_ratio(const struct level *level, u32 index)
{
	struct ratio sum = unskew_level_counts(level, index);
	struct estimate estimate = NO_ESTIMATE;
	double runs = 0;

	for (guint i = 0; i < level->runs->len; i++)
		runs += run_ratio(level, i, index)->of != 0;
	for (guint i = 0; i < level->runs->len; i++) {
		const struct ratio *ratio = run_ratio(level, i, index);
		double share, excess;

		if (!ratio->of)
			continue;
		share = (double)sum.count / (double)sum.of;
		excess = (double)ratio->count - share * (double)ratio->of;
		unskew_estimate_add(&estimate, share + excess * runs / (double)sum.of, ratio->of);
	}
	return estimate;
}
