// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "report/print.h"

struct printed_frame {
	struct frame frame;
	size_t rest; /* the size of its own text and of all its callers' */
};

struct printer unskew_printer_new(void)
{
	return (struct printer){ unskew_memo_new(),
				 g_array_new(FALSE, FALSE, sizeof(struct printed_frame)),
				 g_string_new(NULL) };
}

void unskew_printer_clear(struct printer *printer)
{
	unskew_memo_clear(&printer->names);
	g_array_unref(printer->last_frames);
	g_string_free(printer->last_text, TRUE);
}

/* This has to compare each field that any format shows. */
static bool prints_alike(const struct frame *a, const struct frame *b)
{
	return a->ip == b->ip && a->site == b->site && a->source == b->source &&
	       a->ambiguous == b->ambiguous;
}

static u32 count_shared(const GArray *last_frames, const struct stack *stack)
{
	const struct printed_frame *last = (const void *)last_frames->data;
	u32 most = MIN(last_frames->len, stack->nr), count = 0;

	while (count < most && prints_alike(&last[count].frame, stack_last(stack) - count))
		count++;
	return count;
}

void unskew_printer_append(GString *out, struct printer *printer, const struct stack *stack,
			   bool inlines,
			   void (*append_frame)(GString *out, struct memo *names,
						const struct frame *frame, bool inlines))
{
	u32 shared = count_shared(printer->last_frames, stack);
	GString *text = printer->last_text;
	struct printed_frame *frames;
	size_t start = out->len;

	frames = (void *)g_array_set_size(printer->last_frames, stack->nr)->data;
	for (u32 depth = stack->nr; depth-- > shared;) {
		const struct frame *frame = stack_last(stack) - depth;

		/* Until the end of the text is known, @rest is where the frame starts. */
		frames[depth] = (struct printed_frame){ *frame, out->len };
		append_frame(out, &printer->names, frame, inlines);
	}
	if (shared)
		append_bytes(out, text->str + text->len - frames[shared - 1].rest,
			     frames[shared - 1].rest);
	for (u32 depth = shared; depth < stack->nr; depth++)
		frames[depth].rest = out->len - frames[depth].rest;
	append_bytes(g_string_truncate(text, 0), out->str + start, out->len - start);
}
