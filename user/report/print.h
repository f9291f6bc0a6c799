/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One sample at a time, as text or as JSON. */
#ifndef UNSKEW_REPORT_PRINT_H
#define UNSKEW_REPORT_PRINT_H

#include "decode/decoder.h"
#include "report/memo.h"

/*
 * Formatting a frame takes longer than unwinding it, so a printer keeps what it can use again. One
 * printer serves one decoder and one format.
 */
struct printer {
	struct memo names; /* each function's, escaped, in a form that is up to the format */
	GArray *last_frames; /* of the last stack, root first */
	GString *last_text; /* of those frames, leaf first */
};

struct printer unskew_printer_new(void);
void unskew_printer_clear(struct printer *printer);

/* As perf script prints it, with the verdict and the end behind the event's name. */
void unskew_text_sample(GString *out, struct printer *printer, const struct decoder *decoder,
			bool nanoseconds);
void unskew_text_stack(GString *out, struct printer *printer, const struct stack *stack,
		       bool inlines);
void unskew_json_sample(GString *out, struct printer *printer, const struct decoder *decoder);
/* The same, with all that another unwinder needs. */
void unskew_json_raw_sample(GString *out, struct printer *printer, const struct decoder *decoder);

/*
 * For the formats: appends the frames of @stack, leaf first. The outer ones that it shares with the
 * last stack are copied from that one's text, and @append_frame is called for the others.
 */
void unskew_printer_append(GString *out, struct printer *printer, const struct stack *stack,
			   bool inlines,
			   void (*append_frame)(GString *out, struct memo *names,
						const struct frame *frame, bool inlines));

typedef struct printer printer_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(printer_t, unskew_printer_clear)

#endif
