// SPDX-License-Identifier: GPL-2.0-or-later
#include "check/scan.h"
#include "image/unwind_table.h"
#include "x86/calls.h"
#include "x86/frame_rule.h"
#include "x86/jumps.h"
#include "x86/strays.h"

void unskew_scan_init(struct scan *scan, struct findings *findings)
{
	*scan = (struct scan){
		.findings = findings,
		.tallies = g_array_new(FALSE, FALSE, sizeof(struct tally)),
		.unjudged = g_array_new(FALSE, FALSE, sizeof(struct unjudged)),
	};
}

void unskew_scan_clear(struct scan *scan)
{
	g_array_unref(scan->tallies);
	g_array_unref(scan->unjudged);
}

struct pass {
	struct function *function;
	struct coverage *coverage; /* NULL until an instruction has been judged */
	struct unjudged rest;
	u64 last_reached; /* the last instruction that the entry leads to */
	struct fault fault; /* of the last RULING_FAULTY */
	/* The last table and state that were found to agree. */
	const struct rule *table;
	struct emulation state;
};

/*
 * Assembly keeps tables and strings inside its functions, and some of those decode well. What the
 * entry does not lead to is code only if a jump table may, or a call that was taken not to return.
 */
static bool may_be_data(const struct pass *pass)
{
	const struct frames *frames = unskew_frames_of(pass->function);
	struct insn last = unskew_insn_at(pass->function->binary, pass->last_reached);

	unskew_flow_exits(pass->function);
	return frames->is_entry && frames->nr && !insn_is_call(&last) &&
	       !pass->function->jumps_indirectly;
}

/* An instruction has one finding. Wrong CFI goes first, as SFrame is made from it. */
static enum ruling with_sframe(struct pass *pass, u64 vaddr, const struct frame_cursor *cursor,
			       enum ruling of_cfi)
{
	if (of_cfi == RULING_FAULTY && pass->fault.kind != FAULT_MISSING_CFI)
		return of_cfi;
	return unskew_ruling_on_sframe(pass->function->binary, vaddr, cursor, &pass->fault) ?
		       RULING_FAULTY :
		       of_cfi;
}

static enum ruling judge_unreached(struct pass *pass, u64 vaddr)
{
	enum ruling ruling = unskew_ruling_at(pass->function, vaddr, NULL, &pass->fault);

	ruling = with_sframe(pass, vaddr, NULL, ruling);
	return ruling == RULING_FAULTY && may_be_data(pass) ? RULING_UNREACHED : ruling;
}

/*
 * Most instructions change neither the table's rule nor the emulation's state, and are right if the
 * last one was. Only a dispute needs the full ruling, which examines a site.
 */
static enum ruling judge_cfi(struct pass *pass, u64 vaddr, const struct frame_cursor *cursor)
{
	const struct rule *table = unskew_cfi_rule(pass->function->binary, vaddr);

	if (!table || table->root)
		return unskew_ruling_at(pass->function, vaddr, cursor, &pass->fault);
	if (table == pass->table &&
	    !memcmp(&pass->state, &cursor->state, emulation_size(&cursor->state)))
		return RULING_RIGHT;
	if (unskew_frame_disputes(&cursor->state, table))
		return unskew_ruling_at(pass->function, vaddr, cursor, &pass->fault);
	pass->table = table;
	memcpy(&pass->state, &cursor->state, emulation_size(&cursor->state));
	return RULING_RIGHT;
}

static enum ruling judge(struct pass *pass, u64 vaddr, const struct frame_cursor *cursor)
{
	return with_sframe(pass, vaddr, cursor, judge_cfi(pass, vaddr, cursor));
}

static void note(struct scan *scan, struct pass *pass, u64 vaddr, u32 length, enum ruling ruling)
{
	struct binary *binary = pass->function->binary;

	if (ruling == RULING_RIGHT || ruling == RULING_FAULTY) {
		if (!pass->coverage)
			pass->coverage = unskew_findings_enter(
				scan->findings, unskew_site_get(binary, vaddr, false));
		unskew_findings_append(scan->findings, vaddr, length,
				       ruling == RULING_FAULTY ? &pass->fault : NULL);
	} else if (!pass->rest.instructions++) {
		pass->rest.site = unskew_site_get(binary, vaddr, false);
		pass->rest.reason = ruling;
	}
}

/* Judges the instruction at @vaddr unless it is padding, and returns where the next one is. */
static u64 scan_insn(struct scan *scan, struct pass *pass, struct frame_cursor *cursor, u64 vaddr)
{
	struct function *function = pass->function;
	bool reached = unskew_frame_seek(cursor, function, vaddr, false);
	u64 limit = reached ? UINT64_MAX : unskew_frame_next(cursor, vaddr);
	u32 inert = reached ? unskew_frame_inert(cursor) : 0;
	struct full_insn insn;
	u8 byte;

	if (reached)
		pass->last_reached = vaddr;
	if (inert) {
		note(scan, pass, vaddr, inert, judge(pass, vaddr, cursor));
		return vaddr + inert;
	}
	/* mold pads with zeroes. */
	if (!reached && unskew_binary_read(function->binary, vaddr, &byte, 1) && !byte)
		return vaddr + 1;
	if (!unskew_insn_decode_full(function->binary, vaddr, &insn) ||
	    vaddr + insn.flow.length > limit) {
		note(scan, pass, vaddr, 0, RULING_UNDECODED);
		return limit;
	}
	if (!reached && unskew_is_speculation_trap(function->binary, vaddr))
		return vaddr + SPECULATION_TRAP_SIZE;
	if (!insn_is_filler(&insn.flow))
		note(scan, pass, vaddr, insn.flow.length,
		     reached ? judge(pass, vaddr, cursor) : judge_unreached(pass, vaddr));
	if (reached)
		unskew_frame_pass(cursor, &insn);
	return vaddr + insn.flow.length;
}

static void scan_function(struct scan *scan, struct function *function, struct tally *tally)
{
	struct pass pass = { function, .rest.size = function->end - function->start };
	struct frame_cursor cursor = { 0 };
	u32 judged;

	for (u64 at = function->start; at < function->end;)
		at = scan_insn(scan, &pass, &cursor, at);
	/* The states and the rows of a whole binary would take more room than its code. */
	g_clear_pointer(&function->rows, g_array_unref);
	g_clear_pointer(&function->frames, g_free);
	judged = pass.coverage ? pass.coverage->offsets->len : 0;
	if (pass.coverage)
		pass.coverage->instructions = judged + pass.rest.instructions;
	if (pass.rest.instructions)
		g_array_append_val(scan->unjudged, pass.rest);
	tally->functions += judged || pass.rest.instructions;
	tally->functions_judged += judged && !pass.rest.instructions;
	tally->instructions += judged + pass.rest.instructions;
	tally->instructions_judged += judged;
}

static bool has_cfi(struct binary *binary)
{
	const GPtrArray *functions = unskew_functions_of(binary)->sorted;

	for (guint i = 0; i < functions->len; i++)
		if (unskew_cfi_rule(binary, ((struct function *)functions->pdata[i])->start))
			return true;
	return false;
}

static void add_tally(struct scan *scan, const struct tally *tally)
{
	g_array_append_vals(scan->tallies, tally, 1);
	scan->total.functions += tally->functions;
	scan->total.functions_judged += tally->functions_judged;
	scan->total.instructions += tally->instructions;
	scan->total.instructions_judged += tally->instructions_judged;
	scan->total.stray_bytes += tally->stray_bytes;
}

bool unskew_scan_binary(struct scan *scan, struct binary *binary, GError **error)
{
	const GPtrArray *functions = unskew_functions_of(binary)->sorted;
	struct tally tally = { .binary = binary };
	g_autoptr(GArray) strays = NULL;

	if (!has_cfi(binary))
		return unskew_fail(
			error,
			"%s has no CFI for any function; build it with -fasynchronous-unwind-tables, and keep its .eh_frame",
			binary->path);
	unskew_strays_divide(binary);
	strays = unskew_strays_adopt(binary);
	for (guint i = 0; i < functions->len; i++)
		scan_function(scan, functions->pdata[i], &tally);
	for (guint i = 0; i < strays->len; i++) {
		const struct segment *stray = &g_array_index(strays, struct segment, i);
		struct unjudged stretch = { unskew_site_get(binary, stray->vaddr, false),
					    stray->size, 0, RULING_NO_FUNCTION };

		g_array_append_val(scan->unjudged, stretch);
		tally.stray_bytes += stray->size;
	}
	add_tally(scan, &tally);
	return tally.instructions_judged ||
	       unskew_fail(
		       error,
		       "no instruction of %s could be judged; record it as it runs, and check the capture",
		       binary->path);
}
