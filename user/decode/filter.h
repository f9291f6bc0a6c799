/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Chooses samples, as perf's options of the same names do. A sample is decoded before it is judged,
 * so a filter changes no stack and no sample's number.
 */
#ifndef UNSKEW_DECODE_FILTER_H
#define UNSKEW_DECODE_FILTER_H

#include "decode/time_ranges.h"

struct decoder;

enum filter_kind {
	FILTER_PID,
	FILTER_TID,
	FILTER_CPU,
	FILTER_COMMS,
	FILTER_DSOS,
	FILTER_SYMBOLS,
	FILTER_VERDICT,
	FILTER_TIME, /* the only one that is no set of values */
	NR_FILTERS,
};

/* A sample has to have one of the values of each kind that was given. */
struct filter {
	GHashTable *values[FILTER_TIME]; /* sets of numbers, or of interned names */
	GArray *times;
	char *description; /* the options as they were typed; NULL if there are none */
};

/* What a filter has met in one capture. */
struct sieve {
	GHashTable *seen[FILTER_TIME]; /* those of its values that some sample had */
	GHashTable *weights_left_out; /* by the event's label */
	struct time_span span;
	bool span_is_whole; /* it was found beforehand; else it grows with the samples */
	bool lacks_cpu;
};

extern const char *const unskew_filter_names[NR_FILTERS];

/* @text is the value of the option. A filter lasts as long as the program. */
bool unskew_filter_add(struct filter *filter, enum filter_kind kind, const char *text,
		       GError **error);
/* Judges the decoder's current sample. */
bool unskew_filter_keeps(struct decoder *decoder);
void unskew_filter_warn(const struct decoder *decoder, GPtrArray *warnings);

/* As in perf, this does not count what is outside the chosen times and CPUs. */
u64 unskew_sieve_weight_left_out(const struct sieve *sieve, const char *event_label);
void unskew_sieve_clear(struct sieve *sieve);

#endif
