// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/linkage.h"
#include "image/unwind_table.h"
#include "x86/calls.h"
#include "x86/frames.h"
#include "x86/jumps.h"
#include "x86/strays.h"

#define KNOWN_FIT_BITS 12

struct reach {
	/* Its binaries may export a name, besides the callee's own. It may be NULL. */
	const struct space *space;
	const struct function *callee; /* at which the search ends, or NULL */
	struct reached *reached;
	bool found;
	bool met_import;
};

struct destination unskew_flow_destination(struct binary *binary, const struct insn *insn)
{
	const struct slot *slot;

	if (insn->kind != INSN_INDIRECT_CALL && insn->kind != INSN_INDIRECT_JUMP)
		return (struct destination){ .function =
						     unskew_function_at(binary, insn->operand) };
	slot = insn->operand && binary->elf ? unskew_linkage_slot(binary, insn->operand) : NULL;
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
	bool resolver = binary->elf && linkage_is_resolver(binary, function->start);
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
	struct reached *reached = reach->reached;

	for (u32 i = 0; i < reached->nr; i++)
		if (reached->functions[i] == function)
			return;
	if (function && function == reach->callee)
		reach->found = true;
	else if (function && reached->nr < MAX_REACHED)
		reached->functions[reached->nr++] = function;
	else
		reached->any_other = true;
}

static bool reach_export(struct reach *reach, struct binary *binary, const char *name)
{
	const struct exported *versions;

	if (binary->kind != BINARY_FILE || !unskew_binary_load(binary))
		return false;
	versions = unskew_linkage_export(binary, name);
	if (versions)
		unskew_strays_divide(binary);
	for (const struct exported *each = versions; each; each = each->next)
		reach_function(reach, unskew_function_at(binary, each->vaddr));
	return versions;
}

static void reach_destination(struct reach *reach, const struct destination *destination)
{
	bool found = false;

	if (!destination->import) {
		reach_function(reach, destination->function);
		return;
	}
	reach->met_import = true;
	if (reach->callee)
		reach_export(reach, reach->callee->binary, destination->import);
	if (!reach->space)
		return;
	for_each_mapping(reach->space, mapping)
		found |= reach->found || reach_export(reach, mapping->binary, destination->import);
	if (!found)
		reach_function(reach, NULL);
}

static void follow(struct reach *reach, const struct site *caller)
{
	struct destination first = unskew_flow_destination(caller->binary, &caller->insn);
	struct reached *reached = reach->reached;

	reached->nr = 0;
	reached->any_other = code_is_patched(caller->binary, caller->vaddr - caller->insn.length);
	reach_destination(reach, &first);
	for (u32 i = 0; i < reached->nr && !reach->found; i++) {
		const GArray *exits = unskew_flow_exits(reached->functions[i]);

		for (guint k = 0; k < exits->len; k++)
			reach_destination(reach, &g_array_index(exits, struct destination, k));
	}
}

void unskew_flow_reach(const struct space *space, const struct site *caller,
		       struct reached *reached)
{
	follow(&(struct reach){ .space = space, .reached = reached }, caller);
}

/* Functions that are entered in ways that no jump in the code shows. */
static bool has_hidden_entrance(const struct reach *reach)
{
	const struct function *callee = reach->callee;
	struct binary *binary = callee->binary;
	bool through_plt = false;

	for (u32 i = 0; i < reach->reached->nr; i++) {
		struct function *function = reach->reached->functions[i];

		if (function->jumps_indirectly && unskew_frame_hides_tail_call(function))
			return true;
		through_plt |= function->is_plt;
	}
	/* Lazy binding goes through the PLT's header and the loader; an IFUNC may pick the vDSO. */
	if (through_plt &&
	    ((callee->is_plt && *callee->symbol == '.') || !strcmp(binary->path, VDSO_NAME) ||
	     unskew_linkage_export(binary, "__tls_get_addr")))
		return true;
	/* A cold part may be reached from a jump table, or by an exception. */
	return function_is_cold(callee) || !frame_is_empty(binary, callee->start);
}

static enum fit find_fit(const struct space *space, const struct site *caller,
			 struct function *callee)
{
	struct reached reached;
	struct reach reach = { .callee = callee, .reached = &reached };

	if (caller->is_trampoline)
		return FIT_DIRECT;
	if (!insn_is_call(&caller->insn))
		return FIT_NO;
	if (!callee)
		return FIT_INDIRECT;
	/* Nearly every import leads into the callee's binary. The others need not be opened then. */
	follow(&reach, caller);
	if (!reach.found && reach.met_import) {
		reach.space = space;
		follow(&reach, caller);
	}
	if (reach.found)
		return FIT_DIRECT;
	return reached.any_other || has_hidden_entrance(&reach) ? FIT_INDIRECT : FIT_NO;
}

/* A site remembers one callee. Tail calls give some many, and those are remembered here. */
enum fit unskew_flow_fit_uncached(const struct space *space, const struct site *caller,
				  struct function *callee)
{
	static struct known_fit {
		u32 caller;
		enum fit fit;
		const struct function *callee;
		u64 version;
	} known[1 << KNOWN_FIT_BITS];
	struct known_fit *entry = &known[((uintptr_t)callee + caller->number) * GOLDEN_RATIO >>
					 (64 - KNOWN_FIT_BITS)];

	if (!caller->number || caller->binary->kind != BINARY_FILE ||
	    caller->insn.kind != INSN_CALL)
		return find_fit(space, caller, callee);
	if (entry->caller != caller->number || entry->callee != callee ||
	    entry->version != space->version)
		*entry = (struct known_fit){ caller->number, find_fit(space, caller, callee),
					     callee, space->version };
	return entry->fit;
}
