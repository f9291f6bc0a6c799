// SPDX-License-Identifier: GPL-2.0-or-later
#include "check/ruling.h"
#include "image/sframe.h"
#include "image/unwind_table.h"
#include "unwind/step.h"
#include "x86/frame_rule.h"

/* How far above SP @rule puts the CFA, or 0 if that takes more than SP and IP to tell. */
static s64 depth_by(const struct rule *rule, u64 vaddr)
{
	static const struct stack_copy no_copy;
	struct footing at = { .copy = &no_copy };
	struct step step;

	if (!rule || rule->root)
		return 0;
	regs_set(&at.regs, REG_SP, BIT(46));
	regs_set(&at.regs, REG_IP, vaddr);
	unskew_step_by_rule(rule, &at, &step);
	return regs_has(&step.caller, REG_SP) ? (s64)(step.caller.value[REG_SP] - BIT(46)) : 0;
}

static struct claim claim_of(enum frame_source witness, const struct rule *rule, u64 vaddr)
{
	return (struct claim){ .witness = unskew_source_names[witness],
			       .rule = rule,
			       .depth = depth_by(rule, vaddr) };
}

static enum ruling accuse(const struct site *site, enum fault_kind kind, struct fault *fault)
{
	*fault = (struct fault){
		.kind = kind,
		.ip = site->vaddr,
		.accused = claim_of(SOURCE_CFI, site->cfi, site->vaddr),
		.others = { claim_of(SOURCE_CODE, site->code, site->vaddr) },
		.nr_others = !!site->code,
	};
	return RULING_FAULTY;
}

/* Whether SP has moved by an amount that only the running program knows, and the table has not. */
static bool ignores_move(const struct site *site, const struct emulation *state)
{
	u64 origin = unskew_anchor_origin(state->regs[REG_SP], site->vaddr);
	const struct rule *before, *after;

	if (!origin || state->switched || site->cfi->cfa.base != REG_SP)
		return false;
	before = unskew_cfi_rule(site->binary, origin);
	after = unskew_cfi_rule(site->binary, origin + unskew_insn_at(site->binary, origin).length);
	return before && after && after->cfa.base == REG_SP &&
	       location_is(&before->cfa, REG_SP, after->cfa.offset);
}

/*
 * For an instruction that the function's entry leads to, so that the emulation knows its whole
 * frame.
 */
static enum ruling judge_from_entry(const struct site *site, const struct frame_cursor *cursor,
				    struct fault *fault)
{
	u32 refuted = unskew_frame_refutes(&cursor->state, site->cfi);

	if ((refuted & FRAME_REGS) || ignores_move(site, &cursor->state))
		return accuse(site, FAULT_WRONG_CFI, fault);
	if (site->disputed & FRAME_REGS)
		return RULING_LOST;
	/* Go's tables are made from frame sizes alone, and do not claim to know where BP is. */
	if (site->function->go_flags)
		return RULING_RIGHT;
	/* A function that does not restore a register has its own calling convention. */
	if (refuted & ~(cursor->frames->endings >> ENDS_CLOBBERED_SHIFT))
		return accuse(site, FAULT_WRONG_REGISTER, fault);
	return RULING_RIGHT;
}

/* "push; ret" is a jump, and such a return shows nothing of the frame. */
static bool is_unbalanced(struct function *function)
{
	const struct frames *frames = unskew_frames_of(function);

	return frames->is_entry && (frames->endings & ENDS_UNBALANCED);
}

static bool has_other_return_slot(const struct site *site)
{
	const struct location *slot = &site->cfi->saved[0];

	return !(site->disputed & BIT(REG_SP)) && slot->in_memory && slot->base == BASE_CFA;
}

/* Where the entry does not lead, the code's rule is from following it on to a return. */
static enum ruling judge_to_return(const struct site *site, struct fault *fault)
{
	s64 by_table = depth_by(site->cfi, site->vaddr),
	    by_code = depth_by(site->code, site->vaddr);
	/* The CFA of a PLT is an expression in IP. */
	bool computed = site->cfi->cfa.base == BASE_EXPRESSION && by_table && by_code &&
			location_is(&site->cfi->saved[0], BASE_CFA, -8);

	if (!(site->disputed & FRAME_REGS) || (computed && by_table == by_code))
		return RULING_RIGHT;
	if (site->rule != site->code && !computed && !has_other_return_slot(site))
		return RULING_LOST;
	if (is_unbalanced(site->function))
		return RULING_UNBALANCED;
	return accuse(site, FAULT_WRONG_CFI, fault);
}

enum ruling unskew_ruling_at(struct function *function, u64 vaddr,
			     const struct frame_cursor *cursor, struct fault *fault)
{
	struct site site;

	unskew_site_init(&site, function->binary, vaddr, false);
	unskew_site_examine(&site);
	if (site_is_root(&site))
		return RULING_RIGHT;
	if (site.cfi && site.cfi->signal)
		return RULING_SIGNAL;
	if (site.switches && (site.cfi || !site.code))
		return RULING_SWITCHES;
	if (!site.code && cursor && site.cfi && ignores_move(&site, &cursor->state))
		return accuse(&site, FAULT_WRONG_CFI, fault);
	if (!site.code && !cursor)
		return is_unbalanced(function) ? RULING_UNBALANCED : RULING_UNREACHED;
	if (!site.code)
		return RULING_LOST;
	if (!site.cfi)
		return accuse(&site, FAULT_MISSING_CFI, fault);
	if (cursor && !site.cfi->root && unskew_frame_rule(site.binary, &cursor->state))
		return judge_from_entry(&site, cursor, fault);
	return judge_to_return(&site, fault);
}

static bool same_location(const struct rule *a, const struct rule *b, enum reg reg)
{
	const struct location *first = rule_location(a, reg), *second = rule_location(b, reg);

	return first && second ? !memcmp(first, second, sizeof(*first)) : first == second;
}

/* SFrame is made from the CFI's directives, so where the two compare at all they have to agree. */
static bool contradicts_cfi(const struct rule *sframe, const struct rule *cfi, u64 vaddr)
{
	s64 by_sframe = depth_by(sframe, vaddr), by_cfi = depth_by(cfi, vaddr);

	if (sframe->root || (by_sframe && by_cfi && by_sframe != by_cfi))
		return true;
	if (cfi->cfa.base == BASE_EXPRESSION || sframe->cfa.base != cfi->cfa.base)
		return false;
	return sframe->cfa.offset != cfi->cfa.offset || !same_location(sframe, cfi, REG_IP) ||
	       !same_location(sframe, cfi, REG_BP);
}

bool unskew_ruling_on_sframe(struct binary *binary, u64 vaddr, const struct frame_cursor *cursor,
			     struct fault *fault)
{
	const struct rule *sframe = unskew_sframe_rule(binary, vaddr), *cfi, *code;
	u32 regs = FRAME_REGS | BIT(REG_BP);
	bool wrong;

	cfi = sframe ? unskew_cfi_rule(binary, vaddr) : NULL;
	if (!sframe || (cfi && (cfi->root || cfi->signal)))
		return false;
	code = cursor ? unskew_frame_rule(binary, &cursor->state) : NULL;
	if (code && !sframe->root && !(unskew_frame_disputes(&cursor->state, sframe) & regs))
		return false;
	wrong = cfi && contradicts_cfi(sframe, cfi, vaddr);
	/* What it has copied from the CFI is that table's fault, or is excused with it. */
	if (!wrong && code && !sframe->root && (!cfi || sframe->cfa.base != cfi->cfa.base))
		wrong = unskew_frame_refutes(&cursor->state, sframe) & regs;
	if (!wrong)
		return false;
	*fault = (struct fault){ .kind = FAULT_WRONG_SFRAME,
				 .ip = vaddr,
				 .accused = claim_of(SOURCE_SFRAME, sframe, vaddr) };
	if (code)
		fault->others[fault->nr_others++] = claim_of(SOURCE_CODE, code, vaddr);
	if (cfi)
		fault->others[fault->nr_others++] = claim_of(SOURCE_CFI, cfi, vaddr);
	return true;
}
