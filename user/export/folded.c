// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "export/folded.h"

struct text {
	gsize start;
	gsize length;
};

/* Escaping a name takes longer than all else that is done for its frame, so it is done once. */
static struct text *escape_labels(const struct profile *profile, GString *all)
{
	struct text *texts = g_new0(struct text, label_count(&profile->labels));

	for (guint i = 0; i < label_count(&profile->labels); i++) {
		texts[i].start = all->len;
		unskew_text_append(all, profile_label(profile, i)->name, ";");
		append_literal(all, ";");
		texts[i].length = all->len - texts[i].start;
	}
	return texts;
}

void unskew_folded_write(FILE *file, const struct profile *profile, bool count_samples)
{
	g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(u32));
	g_autoptr(GString) names = g_string_new(NULL);
	g_autoptr(GString) out = g_string_new(NULL);
	g_autofree struct text *texts = escape_labels(profile, names);
	guint first = profile->events->len > 1 ? DEPTH_OF_EVENT : DEPTH_OF_GROUP;

	for (guint k = 0; k < profile->events->len; k++) {
		const struct profile_event *event = profile->events->pdata[k];

		for (guint i = 0; i < event->stacks->len; i++) {
			const struct profile_stack *stack = profile_stack(event, i);
			const u32 *labels = unskew_profile_path(stack, path);

			for (const u32 *label = labels + first; label < labels + path->len; label++)
				append_bytes(out, names->str + texts[*label].start,
					     texts[*label].length);
			out->str[out->len - 1] = ' ';
			append_decimal(out, count_samples ? stack->samples : profile_weight(stack));
			append_literal(out, "\n");
			if (out->len < OUTPUT_BATCH && i + 1 < event->stacks->len)
				continue;
			fwrite(out->str, 1, out->len, file);
			g_string_truncate(out, 0);
		}
	}
}
