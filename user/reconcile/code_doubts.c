// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/correction.h"
#include "reconcile/code_doubts.h"

/* *@last is the mapping of the frame before, or NULL. Most frames are in the same as their callee. */
static u32 doubts_of_mapping(const struct evidence *evidence, const struct frame *frame,
			     const struct mapping **last)
{
	const struct space *space = evidence->space;
	u64 address = frame->ip - (frame->site && frame->site->is_return);
	const struct mapping *mapping = *last;
	bool has_losses = space->cache->losses && !is_kernel_address(address);
	u32 doubts = 0;

	if (!mapping || address < mapping->start || address >= mapping->end)
		mapping = unskew_space_mapping(space, address);
	/* A corrected space has mappings of its own over parts of the kernel's. */
	*last = is_kernel_address(address) ? NULL : mapping;
	/* A frame from a trace may have been named by a mapping that has since been replaced. */
	if (!mapping || !frame->site || frame->site->binary != mapping->binary)
		return has_losses ? DOUBT_MAPPINGS_LOST : 0;
	if (mapping->corrected)
		return DOUBT_CODE_DIFFERS;
	if (mapping->binary->misplaced && !unskew_mapping_fits(mapping))
		doubts |= DOUBT_OTHER_FILE;
	if (has_losses && mapping->losses != space->cache->losses &&
	    !unskew_copy_confirms(&evidence->sample->code, mapping, address))
		doubts |= DOUBT_MAPPINGS_LOST;
	return doubts;
}

void unskew_doubt_code(const struct evidence *evidence, struct stack *stack)
{
	const struct space *space = evidence->space;
	/* Usually nothing is amiss, and no frame's mapping has to be looked up. */
	bool amiss = space->corrected || space->cache->losses;
	const struct mapping *last = NULL;
	u32 all = 0;

	for (u32 i = 0; i < stack->nr; i++) {
		struct frame *frame = &stack->frames[i];
		const struct site *site = frame->site;

		if (site && site->binary->unsure)
			frame->doubts |= DOUBT_OTHER_FILE;
		if (site_is_unsure(site))
			frame->doubts |= DOUBT_CODE_CHANGED;
		if ((amiss || (site && site->binary->misplaced)) && frame->source != SOURCE_SKEW)
			frame->doubts |= doubts_of_mapping(evidence, frame, &last);
		all |= frame->doubts;
	}
	/*
	 * If no frame is in the code that differs, then the IP of the PEBS record or of the PMI is,
	 * and these frames were reached from there.
	 */
	if (space->corrected && stack->nr && !(all & DOUBT_CODE_DIFFERS))
		stack->frames[0].doubts |= DOUBT_CODE_DIFFERS;
}
