// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/linkage.h"
#include "image/unwind_table.h"
#include "x86/calls.h"
#include "x86/frames.h"
#include "x86/jumps.h"
#include "x86/strays.h"

#define MAX_REACHED 128

struct reach {
	const struct space *space;
	const struct function *callee;
	struct function *reached[MAX_REACHED];
	u32 nr_reached;
	enum fit fit;
};

struct destination unskew_flow_destination(struct binary *binary, const struct insn *insn)
{
	const struct slot *slot;

	if (insn->kind != INSN_INDIRECT_CALL && insn->kind != INSN_INDIRECT_JUMP)
		return (struct destination){ .function =
						     unskew_function_at(binary, insn->operand) };
	slot = insn->operand && binary->elf ? linkage_slot(binary, insn->operand) : NULL;
	if (!slot || slot->is_data)
		return (struct destination){ 0 };
	return (struct destination){ slot->name ? NULL : unskew_function_at(binary, slot->resolver),
				     slot->name };
}

static void add_exit(struct function *function, struct destination destination)
{
	for (guint i = 0; i < function->exits->len; i++)
		if (!memcmp(&g_array_index(function->exits, struct destination, i), &destination,
			    sizeof(destination)))
			return;
	g_array_append_val(function->exits, destination);
}

static bool frame_is_empty(struct binary *binary, u64 vaddr)
{
	const struct rule *rule = unskew_cfi_rule(binary, vaddr);

	return !rule || !rule_is_ordinary(rule) || location_is(&rule->cfa, REG_SP, 8);
}

static bool leaves(struct function *function, const struct insn *insn, const struct insn *before,
		   u64 vaddr)
{
	switch (insn->kind) {
	case INSN_JUMP:
	case INSN_BRANCH:
		return insn->operand < function->start || insn->operand >= function->end;
	case INSN_CALL:
		return is_kernel_address(vaddr) && unskew_call_is_jump(function->binary, insn);
	case INSN_INDIRECT_JUMP:
		return function->is_plt || insn->operand ||
		       (!insn->table_jump && !before->adds_registers &&
			frame_is_empty(function->binary, vaddr));
	default:
		return false;
	}
}

bool unskew_flow_calls_into_itself(const struct function *function, const struct insn *insn)
{
	return insn->kind == INSN_CALL && insn->operand > function->start &&
	       insn->operand < function->end;
}

/* An IFUNC resolver stands for a function that jumps to one of those whose address it loads. */
static bool resolves_to(struct function *function, const struct insn *insn)
{
	return insn->kind == INSN_PLAIN && insn->operand &&
	       unskew_function_starting_at(function->binary, insn->operand);
}

void unskew_flow_sweep(struct function *function,
		       void (*visit)(struct function *function, const struct insn *insn, u64 next))
{
	struct binary *binary = function->binary;
	bool resolver = binary->elf && g_hash_table_contains(unskew_linkage_of(binary)->resolvers,
							     GSIZE_TO_POINTER(function->start));
	struct insn insn, last = { .kind = INSN_PLAIN };

	if (!function->exits)
		function->exits = g_array_new(FALSE, FALSE, sizeof(struct destination));
	for (u64 at = function->start; at < function->end; at += insn.length) {
		insn = unskew_insn_at(binary, at);
		if (insn.kind == INSN_UNKNOWN) {
			add_exit(function, (struct destination){ 0 });
			return;
		}
		if (leaves(function, &insn, &last, at) ||
		    (resolver && resolves_to(function, &insn)))
			add_exit(function, unskew_flow_destination(binary, &insn));
		else if (unskew_flow_calls_into_itself(function, &insn))
			add_exit(function, (struct destination){ 0 });
		else if (visit)
			visit(function, &insn, at + insn.length);
		/* A frame may be from a tail call that has since been patched. */
		if (insn.kind != INSN_PLAIN && !insn_is_call(&insn) && code_is_patched(binary, at))
			add_exit(function, (struct destination){ 0 });
		/* What follows a stub's first jump leads to the lazy resolver, by way of the PLT. */
		if (function->is_plt && insn.kind != INSN_PLAIN)
			return;
		function->jumps_indirectly |= insn.kind == INSN_INDIRECT_JUMP;
		if (!insn.padding)
			last = insn;
	}
	/* Assembly may run on into the next function. */
	if (last.kind == INSN_PLAIN || last.kind == INSN_BRANCH || last.kind == INSN_SYSCALL)
		add_exit(function, (struct destination){ .function = unskew_function_after(
								 binary, function->start) });
}

const GArray *unskew_flow_exits(struct function *function)
{
	if (!function->exits)
		unskew_flow_sweep(function, NULL);
	return function->exits;
}

static void reach_function(struct reach *reach, struct function *function)
{
	for (u32 i = 0; i < reach->nr_reached; i++)
		if (reach->reached[i] == function)
			return;
	if (function == reach->callee)
		reach->fit = FIT_DIRECT;
	else if (function && reach->nr_reached < MAX_REACHED)
		reach->reached[reach->nr_reached++] = function;
	else
		reach->fit = MAX(reach->fit, FIT_INDIRECT);
}

static bool reach_export(struct reach *reach, struct binary *binary, const char *name)
{
	const GArray *versions;

	if (binary->kind != BINARY_FILE || !unskew_binary_load(binary))
		return false;
	versions = g_hash_table_lookup(unskew_linkage_of(binary)->exports, name);
	if (versions)
		unskew_strays_divide(binary);
	for (guint i = 0; versions && i < versions->len; i++)
		reach_function(reach, unskew_function_at(binary, g_array_index(versions, u64, i)));
	return versions;
}

static void reach_destination(struct reach *reach, const struct destination *destination)
{
	bool found = false;

	if (!destination->import) {
		reach_function(reach, destination->function);
		return;
	}
	reach_export(reach, reach->callee->binary, destination->import);
	for (guint i = 0; i < reach->space->mappings->len && reach->fit != FIT_DIRECT; i++)
		found |= reach_export(reach, space_mapping_at(reach->space, i)->binary,
				      destination->import);
	if (!found)
		reach_function(reach, NULL);
}

/* Functions that are entered in ways that no jump in the code shows. */
static bool has_hidden_entrance(const struct reach *reach)
{
	const struct function *callee = reach->callee;
	struct binary *binary = callee->binary;
	bool through_plt = false;

	for (u32 i = 0; i < reach->nr_reached; i++) {
		struct function *function = reach->reached[i];

		if (function->jumps_indirectly && unskew_frame_hides_tail_call(function))
			return true;
		through_plt |= function->is_plt;
	}
	/* Lazy binding goes through the PLT's header and the loader; an IFUNC may pick the vDSO. */
	if (through_plt &&
	    ((callee->is_plt && *callee->symbol == '.') || !strcmp(binary->path, VDSO_NAME) ||
	     g_hash_table_contains(unskew_linkage_of(binary)->exports, "__tls_get_addr")))
		return true;
	/* A cold part may be reached from a jump table, or by an exception. */
	return function_is_cold(callee) || !frame_is_empty(binary, callee->start);
}

enum fit unskew_flow_fit_uncached(const struct space *space, const struct site *caller,
				  struct function *callee)
{
	struct destination first;
	struct reach reach;

	if (caller->is_trampoline)
		return FIT_DIRECT;
	if (!insn_is_call(&caller->insn))
		return FIT_NO;
	if (!callee)
		return FIT_INDIRECT;
	reach.space = space;
	reach.callee = callee;
	reach.nr_reached = 0;
	reach.fit = code_is_patched(caller->binary, caller->vaddr - caller->insn.length) ?
			    FIT_INDIRECT :
			    FIT_NO;
	first = unskew_flow_destination(caller->binary, &caller->insn);
	reach_destination(&reach, &first);
	for (u32 i = 0; i < reach.nr_reached && reach.fit != FIT_DIRECT; i++) {
		const GArray *exits = unskew_flow_exits(reach.reached[i]);

		for (guint k = 0; k < exits->len; k++)
			reach_destination(&reach, &g_array_index(exits, struct destination, k));
	}
	if (reach.fit == FIT_NO && has_hidden_entrance(&reach))
		return FIT_INDIRECT;
	return reach.fit;
}
