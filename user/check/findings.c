// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>

#include "base/sorted.h"
#include "check/by_design.h"
#include "check/findings.h"
#include "check/layout.h"

/* Outside any function, faults this near are taken for one. */
#define MAX_GAP 64

const char *const unskew_fault_names[NR_FAULT_KINDS] = {
	[FAULT_WRONG_CFI] = "wrong-cfi",
	[FAULT_MISSING_CFI] = "missing-cfi",
	[FAULT_WRONG_REGISTER] = "wrong-register",
	[FAULT_WRONG_SFRAME] = "wrong-sframe",
	[FAULT_CALLCHAIN_WRONG] = "callchain-wrong",
	[FAULT_CALLCHAIN_SKIPS] = "callchain-skips",
	[FAULT_KERNEL_WRONG] = "kernel-wrong",
	[FAULT_KERNEL_STOPS] = "kernel-stops",
	[FAULT_THEIRS] = "theirs-wrong",
	[FAULT_STACK_WRONG] = "wrong",
	[FAULT_STACK_SHORT] = "short",
};

/* The sum of all steps from one site, with the first fault as an example. */
struct point {
	struct site *site;
	u64 steps;
	u64 faults;
	const struct fault *example;
	const char *by_design;
	u64 end; /* of its instruction; only in a finding's own points */
};

static void free_point(void *data)
{
	g_free((void *)((struct point *)data)->example);
	g_free(data);
}

static void free_finding(void *data)
{
	g_array_unref(((struct finding *)data)->offsets);
	g_clear_pointer(&((struct finding *)data)->points, g_ptr_array_unref);
	g_free((void *)((struct finding *)data)->example);
	g_free(data);
}

static void free_coverage(void *data)
{
	g_array_unref(((struct coverage *)data)->offsets);
	g_free(data);
}

void unskew_findings_init(struct findings *findings)
{
	*findings = (struct findings){
		.points = g_hash_table_new_full(NULL, NULL, NULL, free_point),
		.list = g_ptr_array_new_with_free_func(free_finding),
		.by_design = g_ptr_array_new_with_free_func(free_finding),
		.coverage = g_ptr_array_new_with_free_func(free_coverage),
	};
}

void unskew_findings_clear(struct findings *findings)
{
	g_hash_table_unref(findings->points);
	g_ptr_array_unref(findings->list);
	g_ptr_array_unref(findings->by_design);
	g_ptr_array_unref(findings->coverage);
}

void unskew_findings_add(struct findings *findings, u64 sample, struct site *site,
			 const struct fault *fault)
{
	struct point *point = g_hash_table_lookup(findings->points, site);
	const char *by_design;

	if (findings->blind && !fault)
		return;
	if (!point) {
		point = g_new0(struct point, 1);
		point->site = site;
		g_hash_table_insert(findings->points, site, point);
	}
	point->steps++;
	if (!findings->blind) {
		findings->samples_checked += findings->last_checked != sample;
		findings->last_checked = sample;
	}
	if (!fault)
		return;
	by_design = unskew_by_design(site, fault);
	if (!by_design) {
		findings->samples_faulty += findings->last_faulty != sample;
		findings->last_faulty = sample;
	}
	/* A fault that is by design must not hide another at the same place. */
	if (!point->faults++ || (point->by_design && !by_design)) {
		struct fault *example = g_memdup2(fault, sizeof(*fault));

		example->sample = sample;
		g_free((void *)point->example);
		point->example = example;
		point->by_design = by_design;
	}
}

void unskew_findings_amend(struct findings *findings, u64 sample, struct site *site,
			   const struct fault *fault)
{
	struct point *point = g_hash_table_lookup(findings->points, site);

	if (point && point->faults && !point->by_design && unskew_by_design(site, fault))
		return;
	if (point && point->steps > point->faults)
		point->steps--;
	unskew_findings_add(findings, sample, site, fault);
}

/* A return address stands for its call. */
static u64 address_of(const struct point *point)
{
	return point->site->vaddr - (point->site->is_return ? point->site->insn.length : 0);
}

static int by_address(const void *left, const void *right)
{
	const struct point *a = left, *b = right;
	int order = strcmp(a->site->binary->path, b->site->binary->path);

	order = order ?: COMPARE((uintptr_t)a->site->binary, (uintptr_t)b->site->binary);
	order = order ?: COMPARE(address_of(a), address_of(b));
	return order ?: COMPARE(b->faults, a->faults);
}

static int by_faults(const void *a, const void *b)
{
	return COMPARE((*(struct finding *const *)b)->faults,
		       (*(struct finding *const *)a)->faults);
}

static int by_steps(const void *a, const void *b)
{
	return COMPARE((*(struct coverage *const *)b)->steps,
		       (*(struct coverage *const *)a)->steps);
}

const GArray *unskew_finding_source(const struct finding *finding)
{
	struct binary *binary = finding->function->site->binary;
	const GArray *frames =
		binary->kind == BINARY_KERNEL ? unskew_source_frames(binary, finding->start) : NULL;

	return frames && g_array_index(frames, struct source_frame, 0).file ? frames : NULL;
}

bool unskew_coverage_has(const struct coverage *coverage, u64 offset)
{
	return bsearch(&offset, coverage->offsets->data, coverage->offsets->len, sizeof(offset),
		       sorted_compare_u64);
}

/*
 * Counts the instructions that a sample can fall on. No interrupt lands on padding, or inside a
 * fused pair.
 */
static void count_instructions(struct coverage *coverage)
{
	bool fusible = false;
	struct insn insn;

	if (coverage->size)
		coverage->size = unskew_layout_size(coverage->site->function,
						    offset_at(coverage->offsets,
							      coverage->offsets->len - 1));
	for (u64 at = 0; at < MIN(coverage->size, MAX_FUNCTION_SIZE); at += insn.length) {
		insn = unskew_insn_at(coverage->site->binary, coverage->base + at);
		if (insn.kind == INSN_UNKNOWN)
			break;
		coverage->instructions +=
			unskew_coverage_has(coverage, at) ||
			!(insn_is_filler(&insn) || (fusible && insn.kind == INSN_BRANCH));
		fusible = insn.fusible;
	}
	coverage->instructions = MAX(coverage->instructions, coverage->offsets->len);
}

struct coverage *unskew_findings_enter(struct findings *findings, struct site *site)
{
	struct coverage *coverage = g_new0(struct coverage, 1);

	coverage->site = site;
	coverage->base = site->function ? site->function->start : 0;
	coverage->size = site->function ? site->function->end - coverage->base : 0;
	coverage->offsets = g_array_new(FALSE, FALSE, sizeof(u64));
	g_ptr_array_add(findings->coverage, coverage);
	findings->open = NULL;
	return coverage;
}

static void add_offset(GArray *offsets, u64 offset)
{
	if (!offsets->len || offset_at(offsets, offsets->len - 1) != offset)
		g_array_append_val(offsets, offset);
}

static struct finding *start_finding(struct findings *findings, const struct coverage *function,
				     u64 address, const struct point *point)
{
	struct finding *finding = g_new0(struct finding, 1);

	finding->function = function;
	finding->start = address;
	finding->offsets = g_array_new(FALSE, FALSE, sizeof(u64));
	finding->points = findings->divisible ? g_ptr_array_new_with_free_func(free_point) : NULL;
	finding->example = g_memdup2(point->example, sizeof(*point->example));
	finding->by_design = point->by_design;
	g_ptr_array_add(point->by_design ? findings->by_design : findings->list, finding);
	return finding;
}

static void add_point(struct finding *finding, u64 address, u64 end, const struct point *point)
{
	struct point *own;

	finding->end = end;
	finding->steps += point->steps;
	finding->faults += point->faults;
	add_offset(finding->offsets, address - finding->function->base);
	if (!finding->points)
		return;
	if (finding->points->len < finding->offsets->len) {
		own = g_new0(struct point, 1);
		own->example = g_memdup2(point->example, sizeof(*point->example));
		own->by_design = point->by_design;
		g_ptr_array_add(finding->points, own);
	}
	own = finding->points->pdata[finding->points->len - 1];
	own->end = end;
	own->steps += point->steps;
	own->faults += point->faults;
}

struct finding *unskew_findings_divide(struct findings *findings, struct finding *finding,
				       guint first)
{
	struct point **points = (struct point **)finding->points->pdata;
	u64 base = finding->function->base;
	struct finding *rest = start_finding(findings, finding->function,
					     base + offset_at(finding->offsets, first),
					     points[first]);

	for (guint i = first; i < finding->points->len; i++)
		add_point(rest, base + offset_at(finding->offsets, i), points[i]->end, points[i]);
	finding->end = points[first - 1]->end;
	finding->steps -= rest->steps;
	finding->faults -= rest->faults;
	g_array_set_size(finding->offsets, first);
	g_ptr_array_set_size(finding->points, (gint)first);
	return rest;
}

/* A range runs on over instructions that were not checked, up to one that was found right. */
static void extend(struct findings *findings, u64 address, u32 length, const struct point *point)
{
	struct coverage *function = findings->coverage->pdata[findings->coverage->len - 1];
	struct finding *open = findings->open;

	function->steps += point->steps;
	add_offset(function->offsets, address - function->base);
	if (!point->faults) {
		findings->open = open && address < open->end ? open : NULL;
		return;
	}
	if (!open || open->example->kind != point->example->kind ||
	    open->by_design != point->by_design ||
	    (!function->size && address > open->end + MAX_GAP))
		open = start_finding(findings, function, address, point);
	add_point(open, address, address + MAX(length, 1), point);
	findings->open = open;
}

void unskew_findings_append(struct findings *findings, u64 vaddr, u32 length,
			    const struct fault *fault)
{
	const struct coverage *function = findings->coverage->pdata[findings->coverage->len - 1];
	struct point point = { .steps = 1, .faults = !!fault, .example = fault };

	if (fault) {
		struct site site;

		unskew_site_init(&site, function->site->binary, vaddr, false);
		point.by_design = unskew_by_design(&site, fault);
	}
	extend(findings, vaddr, length, &point);
}

void unskew_findings_finish(struct findings *findings)
{
	g_autoptr(GList) points =
		g_list_sort(g_hash_table_get_values(findings->points), by_address);
	guint counted = findings->coverage->len;
	const struct coverage *function = NULL;

	for (const GList *link = points; link; link = link->next) {
		const struct point *point = link->data;

		if (!function || function->site->binary != point->site->binary ||
		    function->site->function != point->site->function)
			function = unskew_findings_enter(findings, point->site);
		extend(findings, address_of(point), point->site->insn.length, point);
	}
	for (guint i = counted; i < findings->coverage->len; i++)
		count_instructions(findings->coverage->pdata[i]);
	g_ptr_array_sort(findings->list, by_faults);
	g_ptr_array_sort(findings->by_design, by_faults);
	g_ptr_array_sort(findings->coverage, by_steps);
}
