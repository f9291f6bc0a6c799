// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/source.h"
#include "report/profile.h"

static guint hash_node(const void *key)
{
	const struct profile_node *node = key;

	return ((uintptr_t)node->parent * 0x9e3779b97f4a7c15ULL + (uintptr_t)node->name +
		(uintptr_t)node->line) >>
	       4;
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
	};
}

void unskew_profile_clear(struct profile *profile)
{
	g_hash_table_unref(profile->nodes);
	g_hash_table_unref(profile->labels);
}

/* The nodes that one site stands for: its function, and then those that are inlined there. */
struct labels {
	const char *dso;
	u32 nr;
	struct label {
		const char *name;
		const char *line;
	} list[];
};

/* Code without line information is told apart by its offset, as in perf. */
static const char *line_label(struct site *site, const GArray *source, guint index)
{
	const struct source_frame *frame =
		source ? &g_array_index(source, struct source_frame, index) : NULL;

	if (frame && frame->file)
		return unskew_intern("%s:%u", file_name(frame->file), frame->line);
	if (!site || !site->function)
		return unskew_site_label(site);
	return unskew_intern("%s+0x%" PRIx64, unskew_site_label(site),
			     site->vaddr - site->function->start);
}

static const struct labels *labels_of(struct profile *profile, struct site *site, bool inlines)
{
	struct labels *labels = g_hash_table_lookup(profile->labels, site);
	const GArray *source;
	u32 count;

	if (labels)
		return labels;
	source = site && (inlines || profile->by_line) ? site_source_frames(site) : NULL;
	count = source && inlines ? source->len : 1;
	labels = g_malloc0(sizeof(*labels) + count * sizeof(struct label));
	labels->nr = count;
	labels->list[0].name = unskew_site_label(site);
	labels->dso = site ? g_intern_string(site_dso(site)) : labels->list[0].name;
	for (u32 i = 1; i < count; i++)
		labels->list[i].name = g_intern_string(
			g_array_index(source, struct source_frame, count - 1 - i).name ?:
											 "[unknown]");
	for (u32 i = 0; i < count && profile->by_line; i++)
		labels->list[i].line = line_label(site, source, count - 1 - i);
	g_hash_table_insert(profile->labels, site, labels);
	return labels;
}

static struct profile_node *child(struct profile *profile, struct profile_node *parent,
				  const char *name, const char *dso, const char *line)
{
	struct profile_node key = { .parent = parent, .name = name, .dso = dso, .line = line };
	struct profile_node *node = parent->last_used;

	if (node && node->name == name && node->dso == dso && node->line == line)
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

static struct profile_node *add_frame(struct profile *profile, struct profile_node *node,
				      const struct frame *frame, bool inlines)
{
	const struct labels *labels = labels_of(profile, frame->site, inlines);

	if (frame->source == SOURCE_SKEW)
		return child(profile, node, g_intern_static_string("[skew]"), NULL, NULL);
	for (const struct label *label = labels->list; label < labels->list + labels->nr; label++)
		node = child(profile, node, label->name, labels->dso, label->line);
	return node;
}

void unskew_profile_add_under(struct profile *profile, const struct decoder *decoder,
			      const char *group, const struct stack *stack, enum verdict column)
{
	struct profile_node *node =
		child(profile, &profile->root, decoder->event_label, NULL, NULL);

	node = child(profile, node, g_intern_string(group), NULL, NULL);
	if (stack->end != END_ROOT)
		node = child(profile, node, unskew_intern("[%s]", unskew_end_names[stack->end]),
			     NULL, NULL);
	for (u32 i = stack->nr; i--;)
		node = add_frame(profile, node, &stack->frames[i], decoder->options->inlines);
	node->samples++;
	node->latency += decoder->record->sample.data.latency;
	node->weight[column] += decoder->record->sample.period;
}

void unskew_profile_add_stack(struct profile *profile, const struct decoder *decoder,
			      const struct stack *stack, enum verdict column)
{
	unskew_profile_add_under(profile, decoder, decoder->thread->comm ?: "[unknown]", stack,
				 column);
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
