/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One sample at a time. */
#ifndef UNSKEW_REPORT_PRINT_H
#define UNSKEW_REPORT_PRINT_H

#include "decode/decoder.h"

/*
 * Escaping a name takes longer than unwinding its frame, so @texts keeps what was printed of each
 * site. One table serves one decoder and one format.
 */
static inline GHashTable *site_texts_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

/* As perf script prints it, with the verdict and the end behind the event's name. */
void unskew_text_sample(GString *out, GHashTable *texts, const struct decoder *decoder,
			bool nanoseconds);
void unskew_text_stack(GString *out, GHashTable *texts, const struct stack *stack, bool inlines);
void unskew_json_sample(GString *out, GHashTable *texts, const struct decoder *decoder);
/* The same, with all that another unwinder needs. */
void unskew_json_raw_sample(GString *out, GHashTable *texts, const struct decoder *decoder);

#endif
