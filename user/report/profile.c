// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/source.h"
#include "report/profile.h"

static guint hash_node(const void *key)
{
	const struct profile_node *node = key;

	return ((uintptr_t)node->parent * 0x9e3779b97f4a7c15ULL + (uintptr_t)node->name) >> 4;
}

static gboolean same_node(const void *a, const void *b)
{
	return !memcmp(a, b, offsetof(struct profile_node, first_child));
}

void unskew_profile_init(struct profile *profile)
{
	*profile = (struct profile){
		.nodes = g_hash_table_new_full(hash_node, same_node, g_free, NULL),
		.labels = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.event_names = g_ptr_array_new(),
	};
}

void unskew_profile_clear(struct profile *profile)
{
	g_hash_table_unref(profile->nodes);
	g_hash_table_unref(profile->labels);
	g_ptr_array_unref(profile->event_names);
}

static const char *__printf(1, 2) intern(const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	return g_intern_string(text);
}

const char *unskew_site_label(struct site *site)
{
	const char *file;

	if (!site)
		return g_intern_static_string("[unknown]");
	if (site_symbol(site))
		return g_intern_string(site_symbol(site));
	file = file_name(site_dso(site));
	if (site->function)
		return intern("%s+%#" PRIx64, file, site->function->start);
	return intern(*file == '[' ? "%s" : "[%s]", file);
}

struct label {
	const char *name;
	const char *dso;
};

static const struct label *label_of(struct profile *profile, struct site *site)
{
	struct label *label = g_hash_table_lookup(profile->labels, site);

	if (!label) {
		label = g_new(struct label, 1);
		label->name = unskew_site_label(site);
		label->dso = site ? g_intern_string(site_dso(site)) : label->name;
		g_hash_table_insert(profile->labels, site, label);
	}
	return label;
}

static struct profile_node *child(struct profile *profile, struct profile_node *parent,
				  const char *name, const char *dso)
{
	struct profile_node key = { .parent = parent, .name = name, .dso = dso };
	struct profile_node *node = parent->last_used;

	if (node && node->name == name && node->dso == dso)
		return node;
	node = g_hash_table_lookup(profile->nodes, &key);
	if (!node) {
		node = g_memdup2(&key, sizeof(key));
		node->next_sibling = parent->first_child;
		parent->first_child = node;
		g_hash_table_add(profile->nodes, node);
	}
	parent->last_used = node;
	return node;
}

/* On a hybrid CPU one event becomes two, "cpu_core/cycles/P" and "cpu_atom/cycles/P". */
static const char *event_name(struct profile *profile, const struct decoder *decoder)
{
	const GArray *events = decoder->reader->info.events;

	while (profile->event_names->len < events->len) {
		const char *name =
			info_event(&decoder->reader->info, profile->event_names->len)->name;
		g_auto(GStrv) parts = g_strsplit(name, "/", 3);

		if (g_strv_length(parts) == 3 && g_str_has_prefix(name, "cpu_"))
			name = intern("%s%s%s", parts[1], *parts[2] ? ":" : "", parts[2]);
		g_ptr_array_add(profile->event_names, (char *)g_intern_string(name));
	}
	return profile->event_names->pdata[decoder->record->sample.event];
}

static struct profile_node *add_frame(struct profile *profile, struct profile_node *node,
				      const struct frame *frame, bool inlines)
{
	const struct label *label = label_of(profile, frame->site);
	const GArray *source = inlines && frame->site ? site_source_frames(frame->site) : NULL;

	if (frame->source == SOURCE_SKEW)
		return child(profile, node, g_intern_static_string("[skew]"), NULL);
	node = child(profile, node, label->name, label->dso);
	for (guint i = source ? source->len - 1 : 0; i--;)
		node = child(profile, node,
			     g_intern_string(g_array_index(source, struct source_frame, i).name ?:
						     "[unknown]"),
			     label->dso);
	return node;
}

void unskew_profile_add_stack(struct profile *profile, const struct decoder *decoder,
			      const struct stack *stack, enum verdict column)
{
	struct profile_node *node =
		child(profile, &profile->root, event_name(profile, decoder), NULL);

	node = child(profile, node, g_intern_string(decoder->thread->comm ?: "[unknown]"), NULL);
	if (stack->end != END_ROOT)
		node = child(profile, node, intern("[%s]", unskew_end_names[stack->end]), NULL);
	for (u32 i = stack->nr; i--;)
		node = add_frame(profile, node, &stack->frames[i], decoder->options->inlines);
	node->samples++;
	node->weight[column] += decoder->record->sample.period;
}

void unskew_profile_add(struct profile *profile, const struct decoder *decoder)
{
	unskew_profile_add_stack(profile, decoder, &decoder->stack, decoder->judgement.verdict);
}

const struct profile_node *unskew_profile_next(const struct profile_node *top,
					       const struct profile_node *node, u32 *depth)
{
	if (node->first_child) {
		++*depth;
		return node->first_child;
	}
	for (; node != top; node = node->parent, --*depth)
		if (node->next_sibling)
			return node->next_sibling;
	return NULL;
}

struct tally {
	struct function_cost cost;
	const struct profile_node *last_leaf;
};

static guint hash_cost(const void *key)
{
	return g_direct_hash(((const struct function_cost *)key)->name);
}

static gboolean same_cost(const void *a, const void *b)
{
	return !memcmp(a, b, offsetof(struct function_cost, self));
}

static void charge(GHashTable *tallies, const struct profile_node *leaf)
{
	for (const struct profile_node *node = leaf; node; node = node->parent) {
		struct tally key = { .cost = { .name = node->name, .dso = node->dso } }, *tally;

		if (!node->dso)
			continue;
		tally = g_hash_table_lookup(tallies, &key);
		if (!tally) {
			tally = g_memdup2(&key, sizeof(key));
			g_hash_table_add(tallies, tally);
		}
		if (node == leaf) {
			tally->cost.self += node_weight(leaf);
			tally->cost.self_samples += leaf->samples;
		}
		if (tally->last_leaf != leaf)
			tally->cost.inclusive += node_weight(leaf);
		tally->last_leaf = leaf;
	}
}

struct event_costs unskew_profile_costs(const struct profile_node *event)
{
	g_autoptr(GHashTable) tallies = g_hash_table_new_full(hash_cost, same_cost, g_free, NULL);
	struct event_costs costs = { .functions = g_array_new(FALSE, FALSE,
							      sizeof(struct function_cost)) };
	GHashTableIter iterator;
	u32 depth = 0;
	void *tally;

	for (const struct profile_node *node = event; node;
	     node = unskew_profile_next(event, node, &depth)) {
		if (!node->samples)
			continue;
		charge(tallies, node);
		costs.samples += node->samples;
		costs.weight += node_weight(node);
		for (int verdict = 0; verdict < NR_VERDICTS; verdict++)
			costs.weight_by_verdict[verdict] += node->weight[verdict];
	}
	g_hash_table_iter_init(&iterator, tallies);
	while (g_hash_table_iter_next(&iterator, &tally, NULL))
		g_array_append_vals(costs.functions, tally, 1);
	return costs;
}
