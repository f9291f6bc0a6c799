// SPDX-License-Identifier: GPL-2.0-or-later
#include "compare/comparison.h"
#include "report/profile.h"

/* What is known of a sampled instruction while one capture is open. */
struct sampled_site {
	enum insn_class class;
	struct cost_item *items[NR_GRAINS];
};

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
	g_free(level->family);
	g_free(level->programmed);
	g_ptr_array_unref(level->runs);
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

void unskew_comparison_init(struct comparison *comparison)
{
	*comparison = (struct comparison){
		.levels = g_ptr_array_new_with_free_func(free_level),
		.machines = g_ptr_array_new_with_free_func(free_machine),
		.items = g_hash_table_new_full(hash_item, same_item, free_item, NULL),
		.contrasts = g_array_new(FALSE, TRUE, sizeof(struct contrast)),
	};
	g_array_set_clear_func(comparison->contrasts, clear_contrast);
}

void unskew_comparison_clear(struct comparison *comparison)
{
	g_array_unref(comparison->contrasts);
	g_ptr_array_unref(comparison->levels);
	g_ptr_array_unref(comparison->machines);
	g_hash_table_unref(comparison->items);
}

char *unskew_event_at_level(const char *event, u32 precise)
{
	const char *mark = strrchr(event, '/') ?: strrchr(event, ':');
	GString *name;

	/* What follows the colon of a tracepoint is no modifier. */
	if (mark && mark[1 + strspn(mark + 1, "ukhIGHpPSDWebR")])
		mark = NULL;
	name = g_string_new_len(event, mark ? mark + 1 - event : -1);
	if (!mark)
		g_string_append_c(name, ':');
	for (const char *letter = mark ? mark + 1 : ""; *letter; letter++)
		if (*letter != 'p' && *letter != 'P')
			g_string_append_c(name, *letter);
	g_string_append_len(name, "ppp", MIN(precise, 3));
	if (name->str[name->len - 1] == ':')
		g_string_truncate(name, name->len - 1);
	return g_string_free(name, FALSE);
}

static struct level *level_for(struct intake *intake, const struct event_info *event)
{
	g_autofree char *family = unskew_event_at_level(event->name, 0);
	GPtrArray *levels = intake->comparison->levels;
	struct level *level;

	for (guint i = 0; i < levels->len; i++) {
		level = levels->pdata[i];
		if (level->set == intake->set && level->precise == event->precise &&
		    !strcmp(level->family, family))
			return level;
	}
	level = g_new0(struct level, 1);
	level->event = unskew_event_at_level(event->name, event->precise);
	level->family = g_steal_pointer(&family);
	level->programmed = g_strdup(event->programmed);
	level->precise = event->precise;
	level->set = intake->set;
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

/* In the leaf only the function counts, or the PMI's views would differ every time. */
static bool differs(const struct stack *view, const struct stack *best)
{
	const struct function *leaf = frame_function(&view->frames[0]);

	if (view->frames[0].ip != best->frames[0].ip &&
	    (!leaf || leaf != frame_function(&best->frames[0])))
		return true;
	for (u32 i = 1; i < MIN(view->nr, best->nr); i++)
		if (view->frames[i].ip != best->frames[i].ip)
			return true;
	return best->end == END_ROOT && view->nr > best->nr;
}

static void add_methods(struct intake *intake, struct ratio *ratios, enum insn_class class)
{
	const struct evidence *evidence = &intake->decoder->evidence;
	const struct stack *best = &intake->decoder->stack, *view = &intake->view;

	ratio_add(&ratios[RATIO_BREAKS + METHOD_BEST], best->end != END_ROOT);
	ratio_add(&ratios[RATIO_PROVED], intake->decoder->judgement.whole);
	for (u32 verdict = 0; verdict < VERDICT_NONE; verdict++)
		ratio_add(&ratios[RATIO_VERDICTS + verdict],
			  intake->decoder->judgement.verdict == verdict);
	for (int method = METHOD_BEST + 1; method < NR_METHODS; method++) {
		if (!unskew_method_applies(&intake->decoder->reconciler, method) ||
		    evidence->foreign)
			continue;
		unskew_reconcile(&intake->decoder->reconciler, method, &intake->view);
		ratio_add(&ratios[RATIO_BREAKS + method], view->end != END_ROOT);
		ratio_add(&ratios[RATIO_DIFFERS + method], differs(view, best));
		if (method == METHOD_NAIVE)
			ratio_add(&ratios[RATIO_BLAME + class],
				  view->nr < best->nr || differs(view, best));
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
		u64 sum = GPOINTER_TO_SIZE(g_hash_table_lookup(run->weights, site->items[grain]));

		g_hash_table_insert(run->weights, site->items[grain],
				    GSIZE_TO_POINTER(sum + period));
	}
	unskew_distance_add(&decoder->reconciler, &decoder->reader->info, level->histograms,
			    run->ratios + RATIO_TRAITS);
	add_methods(intake, run->ratios, site->class);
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

static void add_losses(struct level *level, const struct totals *totals)
{
	for (int kind = 0; kind < NR_LOSS_KINDS; kind++)
		level->losses[kind] += totals->losses[kind];
	level->pmu_time.enabled += totals->pmu_time.enabled;
	level->pmu_time.running += totals->pmu_time.running;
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
		if (!(decoder->record->sample.flags & SAMPLE_SYNTHESIZED))
			add_sample(&intake);
	unskew_stack_clear(&intake.view);
	add_machine(comparison->machines, &decoder->reader->info);
	/* A file does not say which event lost its samples. */
	g_hash_table_iter_init(&iterator, runs);
	while (g_hash_table_iter_next(&iterator, &level, NULL))
		add_losses(level, &decoder->totals);
	return !*error;
}

struct estimate unskew_level_ratio(const struct level *level, u32 index)
{
	struct estimate estimate = NO_ESTIMATE;

	for (guint i = 0; i < level->runs->len; i++) {
		const struct ratio *ratio = &((struct run *)level->runs->pdata[i])->ratios[index];

		if (ratio->of)
			unskew_estimate_add(&estimate, (double)ratio->count / (double)ratio->of,
					    ratio->of);
	}
	return estimate;
}
