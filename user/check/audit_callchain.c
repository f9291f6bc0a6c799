// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel's own user callchain, against the steps on which the CFI and the code agree. It owes a
 * caller only where the frame pointer leads to one, or where it goes by SFrame. Elsewhere a missing
 * caller is by design, and once BP has been put to other use, the rest is not judged.
 */
#include "check/audit.h"
#include "image/sframe.h"
#include "unwind/hooks.h"

#define PUSH_BP "\x55"
#define ENDBR64 "\xf3\x0f\x1e\xfa"

struct chain_walk {
	struct audit *audit;
	const struct chain *chain;
	bool by_sframe; /* the kernel is taken to prefer SFrame, where a binary has it */
	bool reports;
	struct site *site;
	struct regs regs; /* only the IP, past the last step that the stack copy shows */
	u32 frame;
	u32 link; /* the next in the chain */
	bool faulty;
};

static bool starts_with(const struct site *site, const char *code)
{
	u8 bytes[sizeof(ENDBR64)];

	return unskew_binary_read(site->binary, site->vaddr, bytes, strlen(code)) == strlen(code) &&
	       !memcmp(bytes, code, strlen(code));
}

/* At a uprobe on such an instruction, the kernel knows that the frame has not been set up yet. */
static bool is_probed_entry(const struct chain_walk *walk)
{
	const struct evidence *evidence = &walk->audit->decoder->evidence;

	return !walk->frame && is_probe(evidence->event) && is_user_address(evidence->sample->ip) &&
	       site_starts_function(walk->site) &&
	       (starts_with(walk->site, PUSH_BP) || starts_with(walk->site, ENDBR64));
}

/* Whether the kernel has the means to find this frame's caller, so that a miss is its fault. */
static bool owes_caller(const struct chain_walk *walk)
{
	return site_has_frame_pointer(walk->site) || is_probed_entry(walk) ||
	       (walk->by_sframe && unskew_sframe_rule(walk->site->binary, site_place(walk->site)));
}

static struct claim chain_claim(const struct chain_walk *walk)
{
	const struct space *space = walk->audit->decoder->evidence.space;
	struct claim claim = { .witness = "callchain" };

	if (walk->link < walk->chain->nr) {
		claim.ip = walk->chain->links[walk->link].ip;
		/* A trampoline follows no call, and may be the first thing in its mapping. */
		claim.site = space_site(space, claim.ip,
					unskew_trampoline_at(space, claim.ip) == NO_HOOK);
	}
	return claim;
}

static void accuse(struct chain_walk *walk, enum fault_kind kind, const struct claim *truth)
{
	struct fault fault = { .kind = kind,
			       .ip = walk->regs.value[REG_IP],
			       .frame = walk->frame,
			       .accused = chain_claim(walk) };

	walk->faulty |= kind == FAULT_CALLCHAIN_WRONG;
	fault_add_witness(&fault, truth);
	if (walk->reports)
		unskew_findings_amend(walk->audit->findings, walk->audit->decoder->number,
				      walk->site, &fault);
}

/* The caller on which the CFI and the code agree, if the stack copy holds it. */
static struct claim true_claim(const struct chain_walk *walk, struct regs *caller)
{
	const struct evidence *evidence = &walk->audit->decoder->evidence;
	struct footing at = { .regs = walk->regs, .copy = &evidence->sample->user_stack };
	struct claim claim;
	struct step step;

	unskew_step_at(walk->site, &at, &step);
	claim = unskew_audit_apply(walk->audit, SOURCE_CFI, step.rule, &walk->regs, caller);
	*caller = step.caller;
	/* A perf.data does not say what a uretprobe's trampoline stands for. */
	if (step.doubts || !unskew_audit_fit(walk->audit, &claim, walk->site) ||
	    unskew_trampoline_at(evidence->space, claim.ip) != NO_HOOK)
		return (struct claim){ 0 };
	return claim;
}

/*
 * Takes a step for which the stack copy gives no true caller. A link whose call cannot lead here is
 * then not accused, since a stack that was made by hand may really hold it. At a probed entry it is
 * accused, and a trampoline always is.
 */
static bool step_unseen(struct chain_walk *walk)
{
	struct claim claim = chain_claim(walk);
	bool hooked, fits;

	if (!claim.site || !owes_caller(walk))
		return false;
	hooked = unskew_trampoline_at(walk->audit->decoder->evidence.space, claim.ip) != NO_HOOK;
	fits = unskew_audit_fit(walk->audit, &claim, walk->site);
	if (hooked || (!fits && is_probed_entry(walk)))
		accuse(walk, FAULT_CALLCHAIN_WRONG, &(struct claim){ 0 });
	if (hooked || !fits)
		return false;
	walk->link++;
	walk->site = claim.site;
	walk->regs.valid = 0;
	regs_set(&walk->regs, REG_IP, claim.ip);
	return true;
}

/*
 * Judges the chain's caller for the current frame, and moves on to the true one. Returns false
 * where nothing further can be judged.
 */
static bool step(struct chain_walk *walk)
{
	const struct rule *rule = site_rule(walk->site);
	struct claim truth;
	struct regs caller;

	if (!rule || rule->root || rule->signal || walk->site->switches ||
	    (walk->link == walk->chain->nr && walk->chain->stop == CHAIN_FULL))
		return false;
	truth = true_claim(walk, &caller);
	if (!truth.ip)
		return step_unseen(walk);
	if (!owes_caller(walk)) {
		if (chain_claim(walk).ip != truth.ip)
			accuse(walk, FAULT_CALLCHAIN_SKIPS, &truth);
		if (!regs_has(&caller, REG_BP) || !regs_has(&walk->regs, REG_BP) ||
		    caller.value[REG_BP] != walk->regs.value[REG_BP])
			return false;
	} else if (chain_claim(walk).ip == truth.ip) {
		walk->link++;
	} else {
		accuse(walk, FAULT_CALLCHAIN_WRONG, &truth);
		return false;
	}
	walk->site = truth.site;
	walk->regs = caller;
	return true;
}

static struct chain_walk run(struct chain_walk walk, bool by_sframe, bool reports)
{
	walk.by_sframe = by_sframe;
	walk.reports = reports;
	while (walk.frame < MAX_STACK_DEPTH && step(&walk))
		walk.frame++;
	return walk;
}

void unskew_audit_callchain(struct audit *audit)
{
	const struct evidence *evidence = &audit->decoder->evidence;
	struct chain_walk start = { .audit = audit,
				    .chain = &evidence->sample->callchain,
				    .regs = *unskew_user_regs(evidence->sample) };
	struct chain_walk by_fp, by_sframe;

	if (!start.chain->stop || !regs_has(&start.regs, REG_IP) ||
	    !is_user_address(start.regs.value[REG_IP]))
		return;
	start.site = space_site(evidence->space, start.regs.value[REG_IP], false);
	/*
	 * The capture does not say whether the kernel went by frame pointers or by SFrame. It is
	 * judged by the way that explains more of its chain.
	 */
	by_fp = run(start, false, false);
	by_sframe = run(start, true, false);
	run(start, by_sframe.link > by_fp.link && (by_fp.faulty || !by_sframe.faulty), true);
}
