/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes a capture through the layers above, and yields its samples with their stacks. */
#ifndef UNSKEW_DECODE_DECODER_H
#define UNSKEW_DECODE_DECODER_H

#include "capture/reader.h"
#include "decode/filter.h"
#include "decode/jit_changes.h"
#include "image/machine.h"
#include "reconcile/reconcile.h"
#include "reconcile/verdict.h"
#include "trace/tracer.h"
#include "unwind/hooks.h"

struct decoder_options {
	struct search_paths paths;
	enum method method;
	bool inlines;
	bool wants_lines; /* so it is worth a warning if there are none at all */
	struct tracer_options trace;
	struct filter filter;
	/* Called now and then with the bytes read and the file's size, which may be 0. */
	void (*progress)(u64 position, u64 size);
};

/* Of samples, only those count that the filter keeps. Losses are the whole capture's. */
struct totals {
	u64 samples;
	u64 exact_to_root;
	u64 unnamed_jit; /* samples with a frame in JIT code that has no name */
	u64 ends[NR_ENDS];
	u64 losses[NR_LOSS_KINDS];
	struct pmu_time pmu_time; /* of the event that counted for the least of its time */
	GArray *pmu_times; /* of each event, as far as the capture says; see totals_time_of() */
};

static inline struct pmu_time totals_time_of(const struct totals *totals, u32 event)
{
	return event < totals->pmu_times->len ?
		       g_array_index(totals->pmu_times, struct pmu_time, event) :
		       (struct pmu_time){};
}

struct decoder {
	const struct decoder_options *options;
	struct reader *reader;
	struct machine *machine;
	struct totals totals; /* so far */
	struct trace_store traces;
	struct tracer *tracer; /* NULL if the capture has no trace */
	const struct record *waiting; /* read, but the trace has not reached it yet */
	bool read_all;
	struct jit_merge jit_merge;
	struct reconciler reconciler;
	u32 synthetic_event;
	u64 rounds;

	struct sieve sieve;
	GPtrArray *event_labels;
	guint members_left; /* of the reader's, for the current sample */

	/* The current sample. */
	u64 number; /* in the capture, counting from 1 */
	const struct event_info *event; /* which it counts; in a group, not the one that took it */
	const char *event_label;
	bool repeated; /* it is the last one again, for another member of its group */
	const struct record *record;
	const struct thread *thread;
	struct evidence evidence;
	struct unhooked unhooked;
	struct stack stack; /* by the chosen method */
	struct judgement judgement; /* of that stack; VERDICT_NONE unless it is the best */
	struct synthesized synthesized; /* for a sample with SAMPLE_SYNTHESIZED */
	struct record member_record;
	struct record made_record;
	struct thread made_thread;
};

struct decoder *unskew_decoder_open(const char *path, const struct decoder_options *options,
				    GError **error);
/* Takes over @reader, which may be NULL after a failure to open it. */
struct decoder *unskew_decoder_new(struct reader *reader, const struct decoder_options *options,
				   GError **error);
void unskew_decoder_close(struct decoder *decoder);
/*
 * Moves to the next sample that the filter keeps. A synthesized one has its stack, but no evidence for other methods.
 * Returns false at the end, or with @error set.
 */
bool unskew_decoder_next(struct decoder *decoder, GError **error);
/* One line for each thing that the user should know of what has been decoded. */
GPtrArray *unskew_decoder_warnings(const struct decoder *decoder);

/* Where the current sample was taken; NULL if no code is mapped there. */
static inline struct site *decoder_leaf(const struct decoder *decoder)
{
	return decoder->stack.nr ? decoder->stack.frames[0].site : NULL;
}

typedef struct decoder decoder_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(decoder_t, unskew_decoder_close)

#endif
