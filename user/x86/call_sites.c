// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/unwind_table.h"
#include "x86/call_sites.h"

/* Decoding this much takes a few milliseconds. */
#define MAX_SMALL_CODE (256U << 10)
/* From 250 in C++ with many virtual functions, to 1,000 in libc. */
#define BYTES_PER_POINTER_CALL 512
#define UNSEEN (-1)

static void note_call(struct function *function, const struct insn *insn, u64 next)
{
	struct call_site call = { next, UNSEEN, UNSEEN };

	if (insn_is_call(insn))
		g_array_append_val(function->calls, call);
}

const GArray *unskew_calls_in(struct function *function)
{
	if (!function->calls) {
		function->calls = g_array_new(FALSE, FALSE, sizeof(struct call_site));
		unskew_flow_sweep(function, note_call);
	}
	return function->calls;
}

s32 unskew_call_cfa_offset(struct binary *binary, struct call_site *call)
{
	if (call->cfa_offset == UNSEEN) {
		const struct rule *rule = unskew_cfi_rule(binary, call->vaddr - 1);

		if (!rule)
			call->cfa_offset = CFA_WITHOUT_TABLE;
		else if (rule_is_ordinary(rule) && rule->cfa.base == REG_SP)
			call->cfa_offset = MAX(rule->cfa.offset, 0);
		else
			call->cfa_offset = 0;
	}
	return call->cfa_offset;
}

bool unskew_call_leads_anywhere(struct binary *binary, struct call_site *call)
{
	struct reached reached;
	struct site site;

	if (call->leads_anywhere == UNSEEN) {
		unskew_site_init(&site, binary, call->vaddr, true);
		unskew_flow_reach(NULL, &site, &reached);
		call->leads_anywhere = reached.any_other;
	}
	return call->leads_anywhere;
}

static u64 code_size(const struct binary *binary)
{
	u64 size = 0;

	for (guint i = 0; binary->segments && i < binary->segments->len; i++) {
		const struct segment *segment = &g_array_index(binary->segments, struct segment, i);

		size += segment->executable ? segment->size : 0;
	}
	return size;
}

const GArray *unskew_pointer_calls(struct binary *binary)
{
	const GPtrArray *functions = unskew_functions_of(binary)->sorted;

	if (binary->pointer_calls || !binary->elf || code_size(binary) > MAX_SMALL_CODE)
		return binary->pointer_calls;
	binary->pointer_calls =
		unskew_binary_own(binary, g_array_new(FALSE, FALSE, sizeof(u64)), g_array_unref);
	for (guint i = 0; i < functions->len; i++) {
		const GArray *calls = unskew_calls_in(functions->pdata[i]);

		for (guint k = 0; k < calls->len; k++) {
			struct call_site *call = &g_array_index(calls, struct call_site, k);

			if (unskew_call_leads_anywhere(binary, call))
				g_array_append_val(binary->pointer_calls, call->vaddr);
		}
	}
	return binary->pointer_calls;
}

double unskew_pointer_calls_in(struct binary *binary)
{
	const GArray *calls = unskew_pointer_calls(binary);

	return MAX(calls ? calls->len : code_size(binary) / BYTES_PER_POINTER_CALL, 1);
}

double unskew_pointer_calls_around(const struct space *space)
{
	return MAX(space->code_size / BYTES_PER_POINTER_CALL, 1);
}
