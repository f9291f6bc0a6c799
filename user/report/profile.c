// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/source.h"
#include "report/profile.h"

#define PIECE_LABELS 32U
#define SLAB_SIZE (256U << 10)

struct path_piece {
	const struct path_piece *parent;
	u32 depth; /* of its first label */
	u32 nr; /* all but a path's last piece are full */
	u32 hash;
	u32 stack; /* one more than the index of the stack that ends with it, or 0 */
	u32 labels[];
};

/* A site stands for its function, and then for those that are inlined there. */
struct site_labels {
	u32 nr;
	u32 numbers[];
};

static guint hash_piece(const void *piece)
{
	return ((const struct path_piece *)piece)->hash;
}

static gboolean same_piece(const void *left, const void *right)
{
	const struct path_piece *a = left, *b = right;

	return a->parent == b->parent && a->nr == b->nr &&
	       !memcmp(a->labels, b->labels, a->nr * sizeof(u32));
}

static void free_event(void *data)
{
	g_array_unref(((struct profile_event *)data)->stacks);
	g_free(data);
}

void unskew_profile_init(struct profile *profile)
{
	*profile = (struct profile){
		.events = g_ptr_array_new_with_free_func(free_event),
		.pieces = g_hash_table_new(hash_piece, same_piece),
		.slabs = g_ptr_array_new_with_free_func(g_free),
		.site_labels = unskew_memo_new(),
		.path = g_array_new(FALSE, FALSE, sizeof(u32)),
	};
	unskew_label_list_init(&profile->labels);
}

void unskew_profile_clear(struct profile *profile)
{
	g_ptr_array_unref(profile->events);
	unskew_label_list_clear(&profile->labels);
	g_hash_table_unref(profile->pieces);
	g_ptr_array_unref(profile->slabs);
	unskew_memo_clear(&profile->site_labels);
	g_array_unref(profile->path);
}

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

static struct site_labels *new_site_labels(struct profile *profile, struct site *site, bool inlines)
{
	const GArray *source = site && (inlines || profile->by_line) ? site_source_frames(site) :
								       NULL;
	u32 count = source && inlines ? source->len : 1;
	struct site_labels *labels = g_malloc(sizeof(*labels) + count * sizeof(u32));
	struct label label = { .name = unskew_site_label(site) };

	label.dso = site ? g_intern_string(site_dso(site)) : label.name;
	labels->nr = 0;
	for (u32 i = count; i--;) {
		if (labels->nr)
			label.name = g_intern_string(
				g_array_index(source, struct source_frame, i).name ?: "[unknown]");
		if (profile->by_line)
			label.line = line_label(site, source, i);
		labels->numbers[labels->nr++] = unskew_label_number(&profile->labels, label);
	}
	return labels;
}

static const struct site_labels *labels_of(struct profile *profile, struct site *site, bool inlines)
{
	const void *key = inlines || profile->by_line ? site : site_name_key(site);

	return memo_find(&profile->site_labels, key) ?:
						       unskew_memo_add(&profile->site_labels, key,
								       new_site_labels(profile, site, inlines));
}

static u32 plain_label(struct profile *profile, const char *name)
{
	return unskew_label_number(&profile->labels,
				   (struct label){ .name = g_intern_string(name) });
}

static u32 group_label(struct profile *profile, const char *group)
{
	if (!profile->last_group ||
	    strcmp(group, profile_label(profile, profile->last_group)->name) != 0)
		profile->last_group = plain_label(profile, group);
	return profile->last_group;
}

static u32 end_label(struct profile *profile, enum stack_end end)
{
	if (!profile->end_labels[end])
		profile->end_labels[end] =
			plain_label(profile, unskew_intern("[%s]", unskew_end_names[end]));
	return profile->end_labels[end];
}

/* Fills the scratch path, which may be longer than that needs, and returns the length in use. */
static u32 make_path(struct profile *profile, const struct profile_event *event, const char *group,
		     const struct stack *stack, bool inlines)
{
	GArray *path = profile->path;
	u32 nr = DEPTH_OF_FRAMES;

	if (path->len < nr + 1 + stack->nr)
		g_array_set_size(path, nr + 1 + stack->nr);
	g_array_index(path, u32, DEPTH_OF_EVENT) = event->label;
	g_array_index(path, u32, DEPTH_OF_GROUP) = group_label(profile, group);
	if (stack->end != END_ROOT)
		g_array_index(path, u32, nr++) = end_label(profile, stack->end);
	for (u32 i = stack->nr; i--;) {
		const struct site_labels *labels;

		if (G_UNLIKELY(stack->frames[i].source == SOURCE_SKEW)) {
			g_array_index(path, u32, nr++) = plain_label(profile, "[skew]");
			continue;
		}
		labels = labels_of(profile, stack->frames[i].site, inlines);
		if (G_UNLIKELY(path->len < nr + labels->nr + i))
			g_array_set_size(path, nr + labels->nr + i);
		for (u32 k = 0; k < labels->nr; k++)
			g_array_index(path, u32, nr++) = labels->numbers[k];
	}
	return nr;
}

/*
 * Finds or adds the piece with @labels behind @parent. The key for the search is built in the
 * slab's free room, so if the piece is new, it is in its place already.
 */
static struct path_piece *piece_for(struct profile *profile, const struct path_piece *parent,
				    const u32 *labels, u32 nr)
{
	size_t size = sizeof(struct path_piece) + (nr + nr % 2) * sizeof(u32);
	struct path_piece *key, *known;
	u64 hash = (uintptr_t)parent;

	if (profile->left_in_slab < size) {
		g_ptr_array_add(profile->slabs, g_malloc(SLAB_SIZE));
		profile->left_in_slab = SLAB_SIZE;
	}
	key = (void *)((u8 *)profile->slabs->pdata[profile->slabs->len - 1] + SLAB_SIZE -
		       profile->left_in_slab);
	for (u32 i = 0; i < nr; i++) {
		key->labels[i] = labels[i];
		hash = (hash + labels[i]) * GOLDEN_RATIO;
	}
	*key = (struct path_piece){ parent, parent ? parent->depth + parent->nr : 0, nr, hash >> 32,
				    0 };
	known = g_hash_table_lookup(profile->pieces, key);
	if (known)
		return known;
	g_hash_table_add(profile->pieces, key);
	profile->left_in_slab -= size;
	return key;
}

struct profile_event *unskew_profile_event(const struct profile *profile, const char *name)
{
	for (guint i = 0; i < profile->events->len; i++) {
		struct profile_event *event = profile->events->pdata[i];

		if (event->name == name)
			return event;
	}
	return NULL;
}

static struct profile_event *add_event(struct profile *profile, const char *name, u32 index)
{
	struct profile_event *event = g_new(struct profile_event, 1);
	int place = 0;

	*event = (struct profile_event){ name, index, plain_label(profile, name),
					 g_array_new(FALSE, FALSE, sizeof(struct profile_stack)) };
	for (guint i = 0; i < profile->events->len; i++)
		place += ((struct profile_event *)profile->events->pdata[i])->index < index;
	g_ptr_array_insert(profile->events, place, event);
	return event;
}

void unskew_profile_add_under(struct profile *profile, const struct decoder *decoder,
			      const char *group, const struct stack *stack, enum verdict column)
{
	const struct profile_event *event =
		unskew_profile_event(profile, decoder->event_label) ?:
			add_event(profile, decoder->event_label, decoder->record->sample.event);
	u32 nr = make_path(profile, event, group, stack, decoder->options->inlines), done = 0;
	GArray *stacks = event->stacks;
	struct path_piece *piece = NULL;
	struct profile_stack *sum;

	do {
		piece = piece_for(profile, piece, &g_array_index(profile->path, u32, done),
				  MIN(nr - done, PIECE_LABELS));
		done += piece->nr;
	} while (done < nr);
	if (!piece->stack) {
		g_array_append_vals(stacks, &(struct profile_stack){ .last = piece }, 1);
		piece->stack = stacks->len;
	}
	sum = &g_array_index(stacks, struct profile_stack, piece->stack - 1);
	sum->samples++;
	sum->latency += decoder->record->sample.data.latency;
	sum->weight[column] += decoder->record->sample.period;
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

const u32 *unskew_profile_path(const struct profile_stack *stack, GArray *path)
{
	g_array_set_size(path, stack->last->depth + stack->last->nr);
	for (const struct path_piece *piece = stack->last; piece; piece = piece->parent)
		memcpy(&g_array_index(path, u32, piece->depth), piece->labels,
		       piece->nr * sizeof(u32));
	return (const u32 *)path->data;
}

int unskew_profile_compare(const struct profile_stack *a, const struct profile_stack *b,
			   u32 *common)
{
	const struct path_piece *first = a->last, *second = b->last;
	int by_length = COMPARE(first->depth + first->nr, second->depth + second->nr);
	u32 i = 0;

	while (first->parent != second->parent) {
		if (first->depth > second->depth)
			first = first->parent;
		else
			second = second->parent;
	}
	while (i < MIN(first->nr, second->nr) && first->labels[i] == second->labels[i])
		i++;
	if (common)
		*common = first->depth + i;
	return i < MIN(first->nr, second->nr) ? COMPARE(first->labels[i], second->labels[i]) :
						by_length;
}
