/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sums single unwinding steps, good and faulty, into ranges of instructions and coverage. */
#ifndef UNSKEW_CHECK_FINDINGS_H
#define UNSKEW_CHECK_FINDINGS_H

#include "check/early_ends.h"

enum fault_kind {
	FAULT_WRONG_CFI,
	FAULT_MISSING_CFI,
	FAULT_WRONG_REGISTER,
	FAULT_WRONG_SFRAME,
	FAULT_CALLCHAIN_WRONG,
	FAULT_CALLCHAIN_SKIPS,
	FAULT_KERNEL_WRONG,
	FAULT_KERNEL_STOPS,
	FAULT_THEIRS,
	FAULT_STACK_WRONG, /* these two against the truth */
	FAULT_STACK_SHORT,
	NR_FAULT_KINDS,
};

extern const char *const unskew_fault_names[NR_FAULT_KINDS];

/* One witness's answer to the question of who called a frame. */
struct claim {
	const char *witness;
	u64 ip; /* 0 if it has no answer */
	struct site *site;
	const struct rule *rule; /* the one that it used, if that is known */
	s64 depth; /* of the caller's SP above the frame's; 0 if unknown */
};

/* Which part of the kernel a fault is in. */
enum culprit {
	CULPRIT_UNKNOWN, /* it is not the kernel's, or the capture has no ORC tables */
	CULPRIT_TABLE,
	CULPRIT_NO_ENTRY,
	CULPRIT_UNWINDER,
};

struct fault {
	enum fault_kind kind;
	u64 sample; /* 0 if it was found in the binary alone */
	u64 ip; /* of the frame at fault */
	u32 frame; /* its index in the stack of that instant */
	struct claim accused;
	struct claim others[NR_SOURCES];
	u32 nr_others;
	/* The rest is for the kernel's faults alone. */
	enum culprit culprit;
	bool has_entry;
	struct orc_entry entry;
	const char *detail; /* a sentence, or NULL */
	bool at_root; /* the frame has no caller */
	bool skips_frame; /* the accused has the caller's caller */
};

enum novelty {
	NOVELTY_NONE, /* there is no baseline */
	NOVELTY_NEW,
	NOVELTY_KNOWN,
};

/* What has been checked of one function. */
struct coverage {
	struct site *site; /* any in the function */
	u64 base; /* the function's start, or 0 for code outside any */
	u64 size;
	u64 steps;
	u32 instructions; /* those that can be sampled */
	GArray *offsets; /* of u64, rising: the instructions that were checked */
};

/* A range of instructions in one function that have the same kind of fault. */
struct finding {
	const struct coverage *function;
	u64 start; /* addresses in the binary */
	u64 end;
	u64 steps;
	u64 faults;
	GArray *offsets; /* of u64: the instructions seen at fault */
	GPtrArray *points; /* one for each offset, if the findings are divisible */
	const struct fault *example;
	const char *by_design; /* the reason, if it is */
	enum novelty novelty;
	bool baseline_covered;
};

struct findings {
	GHashTable *points;
	u64 samples_checked;
	u64 samples_faulty;
	u64 samples_blind; /* they lack a stack copy, so that most faults would go unseen */
	struct early_ends ends[NR_SIDES];
	bool divisible; /* set before the first step, for unskew_findings_divide() */
	bool blind; /* of the current sample: its faults count, but it vouches for nothing */
	u64 last_checked;
	u64 last_faulty;
	struct finding *open; /* the range that the next instruction may extend */
	/* Filled by unskew_findings_finish(). */
	GPtrArray *list; /* of struct finding, worst first */
	GPtrArray *by_design; /* likewise; these are not in @list */
	GPtrArray *coverage; /* of struct coverage, most steps first */
};

void unskew_findings_init(struct findings *findings);
void unskew_findings_clear(struct findings *findings);
/* The step from @site to its caller was checked in this sample. @fault is NULL if it held. */
void unskew_findings_add(struct findings *findings, u64 sample, struct site *site,
			 const struct fault *fault);
/* A further witness is at fault in a step, which may have been added already. */
void unskew_findings_amend(struct findings *findings, u64 sample, struct site *site,
			   const struct fault *fault);
/*
 * For check --binary, which checks each instruction once and in order, and so needs no site for
 * each. The first starts the function of @site, whose @instructions the caller has to count. The
 * second adds the next instruction of that function.
 */
struct coverage *unskew_findings_enter(struct findings *findings, struct site *site);
void unskew_findings_append(struct findings *findings, u64 vaddr, u32 length,
			    const struct fault *fault);
/*
 * Joins the steps into ranges, and fills and sorts the three lists. Call it once, after the last
 * step.
 */
void unskew_findings_finish(struct findings *findings);
/* Moves the offsets of @finding from number @first on to a new one, which it returns. */
struct finding *unskew_findings_divide(struct findings *findings, struct finding *finding,
				       guint first);
/* The source frames of its first instruction, if that is the kernel's and has a line; else NULL. */
const GArray *unskew_finding_source(const struct finding *finding);
bool unskew_coverage_has(const struct coverage *coverage, u64 offset);

/* Those that are by design come last. */
static inline guint findings_count(const struct findings *findings, bool with_by_design)
{
	return findings->list->len + (with_by_design ? findings->by_design->len : 0);
}

static inline struct finding *finding_at(const struct findings *findings, guint index)
{
	return index < findings->list->len ?
		       findings->list->pdata[index] :
		       findings->by_design->pdata[index - findings->list->len];
}

static inline bool finding_is_unsampled(const struct finding *finding)
{
	return finding->novelty == NOVELTY_NEW && !finding->baseline_covered;
}

static inline u64 offset_at(const GArray *offsets, guint index)
{
	return g_array_index(offsets, u64, index);
}

#endif
