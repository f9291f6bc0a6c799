/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef UNSKEW_CHAIN_H
#define UNSKEW_CHAIN_H

#include "ring.h"

/*
 * Appends a link to @chain. Returns false if that or the ring is full. Context: the overflow
 * handler.
 */
static inline bool unskew_chain_add(struct unskew_output *out, struct unskew_chain *chain, u64 ip,
				    u64 sp, u32 flags)
{
	struct unskew_link *link;

	if (chain->links.nr == UNSKEW_MAX_LINKS)
		return false;
	link = unskew_output_extend(out, &chain->links, 1, sizeof(*link));
	if (link)
		*link = (struct unskew_link){ .ip = ip, .sp = sp, .flags = flags };
	return link;
}

#endif
