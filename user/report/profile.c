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

struct numbered_label {
	struct profile_label label;
	u32 number;
};

static guint hash_label(const void *key)
{
	const struct profile_label *label = key;

	return ((uintptr_t)label->name + 3 * (uintptr_t)label->dso + 5 * (uintptr_t)label->line) *
		       0x9e3779b97f4a7c15ULL >>
	       32;
}

static gboolean same_label(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct profile_label));
}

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
		.labels = g_ptr_array_new_with_free_func(g_free),
		.label_set = g_hash_table_new(hash_label, same_label),
		.pieces = g_hash_table_new(hash_piece, same_piece),
		.slabs = g_ptr_array_new_with_free_func(g_free),
		.site_places = g_array_new(FALSE, TRUE, sizeof(u32)),
		.site_labels = g_array_new(FALSE, TRUE, sizeof(u32)),
		.path = g_array_new(FALSE, FALSE, sizeof(u32)),
	};
	/* The place 0 is no site's. */
	g_array_set_size(profile->site_labels, 1);
}

void unskew_profile_clear(struct profile *profile)
{
	g_ptr_array_unref(profile->events);
	g_ptr_array_unref(profile->labels);
	g_hash_table_unref(profile->label_set);
	g_hash_table_unref(profile->pieces);
	g_ptr_array_unref(profile->slabs);
	g_array_unref(profile->site_places);
	g_array_unref(profile->site_labels);
	g_array_unref(profile->path);
}

static u32 number_of(struct profile *profile, const char *name, const char *dso, const char *line)
{
	struct numbered_label key = { { name, dso, line }, profile->labels->len };
	struct numbered_label *known = g_hash_table_lookup(profile->label_set, &key);

	if (!known) {
		known = g_memdup2(&key, sizeof(key));
		g_hash_table_add(profile->label_set, known);
		g_ptr_array_add(profile->labels, known);
	}
	return known->number;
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

/* A site stands for its function, and then for those that are inlined there. */
static u32 add_site(struct profile *profile, struct site *site, bool inlines)
{
	const GArray *source = site && (inlines || profile->by_line) ? site_source_frames(site) :
								       NULL;
	const char *name = unskew_site_label(site),
		   *dso = site ? g_intern_string(site_dso(site)) : name;
	u32 count = source && inlines ? source->len : 1, place = profile->site_labels->len;

	g_array_append_val(profile->site_labels, count);
	for (u32 i = count; i--;) {
		u32 number;

		if (i + 1 < count)
			name = g_intern_string(g_array_index(source, struct source_frame, i).name ?:
						       "[unknown]");
		number = number_of(profile, name, dso,
				   profile->by_line ? line_label(site, source, i) : NULL);
		g_array_append_val(profile->site_labels, number);
	}
	return place;
}

/* The count, and then the labels. */
static const u32 *labels_of(struct profile *profile, struct site *site, bool inlines)
{
	u32 number = site ? site->number : 0, *place;

	if (G_UNLIKELY(number >= profile->site_places->len))
		g_array_set_size(profile->site_places, 2 * number + 1);
	place = &g_array_index(profile->site_places, u32, number);
	if (G_UNLIKELY(!*place))
		*place = add_site(profile, site, inlines);
	return &g_array_index(profile->site_labels, u32, *place);
}

static u32 plain_label(struct profile *profile, const char *name)
{
	return number_of(profile, g_intern_string(name), NULL, NULL);
}

/* Fills the scratch path, and returns its length. */
static u32 make_path(struct profile *profile, const struct decoder *decoder, const char *group,
		     const struct stack *stack)
{
	GArray *path = profile->path;
	u32 nr = DEPTH_OF_FRAMES;

	if (path->len < nr + 1 + stack->nr)
		g_array_set_size(path, nr + 1 + stack->nr);
	g_array_index(path, u32, DEPTH_OF_EVENT) =
		number_of(profile, decoder->event_label, NULL, NULL);
	g_array_index(path, u32, DEPTH_OF_GROUP) = plain_label(profile, group);
	if (stack->end != END_ROOT) {
		char name[32];

		stpcpy(stpcpy(stpcpy(name, "["), unskew_end_names[stack->end]), "]");
		g_array_index(path, u32, nr++) = plain_label(profile, name);
	}
	for (u32 i = stack->nr; i--;) {
		const u32 *labels;

		if (G_UNLIKELY(stack->frames[i].source == SOURCE_SKEW)) {
			g_array_index(path, u32, nr++) = plain_label(profile, "[skew]");
			continue;
		}
		labels = labels_of(profile, stack->frames[i].site, decoder->options->inlines);
		if (G_UNLIKELY(path->len < nr + labels[0] + i))
			g_array_set_size(path, nr + labels[0] + i);
		for (u32 k = 1; k <= labels[0]; k++)
			g_array_index(path, u32, nr++) = labels[k];
	}
	return nr;
}

/* The key is made where a new piece would lie, so that keeping it takes no copy. */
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
		hash = (hash + labels[i]) * 0x9e3779b97f4a7c15ULL;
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

static struct profile_event *event_for(struct profile *profile, const struct decoder *decoder)
{
	struct profile_event *event;
	int place = 0;

	for (guint i = 0; i < profile->events->len; i++) {
		event = profile->events->pdata[i];
		if (event->name == decoder->event_label)
			return event;
		place += event->index < decoder->record->sample.event;
	}
	event = g_new(struct profile_event, 1);
	*event = (struct profile_event){ decoder->event_label, decoder->record->sample.event,
					 g_array_new(FALSE, FALSE, sizeof(struct profile_stack)) };
	g_ptr_array_insert(profile->events, place, event);
	return event;
}

void unskew_profile_add_under(struct profile *profile, const struct decoder *decoder,
			      const char *group, const struct stack *stack, enum verdict column)
{
	GArray *stacks = event_for(profile, decoder)->stacks;
	u32 nr = make_path(profile, decoder, group, stack), done = 0;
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
