/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The calls that a function makes, and those of a binary that go through pointers. */
#ifndef UNSKEW_X86_CALL_SITES_H
#define UNSKEW_X86_CALL_SITES_H

#include "x86/calls.h"

#define CFA_WITHOUT_TABLE (-2)

struct call_site {
	u64 vaddr; /* its return address */
	s32 cfa_offset; /* these two are worked out on first use, by the functions below */
	s32 leads_anywhere;
};

/* Of struct call_site, in order. */
const GArray *unskew_calls_in(struct function *function);
/* How far above SP the table puts the end of the caller's frame; 0 if it does not count from SP. */
s32 unskew_call_cfa_offset(struct binary *binary, struct call_site *call);
/* Whether it goes through a pointer, or to a function of its binary that jumps through one. */
bool unskew_call_leads_anywhere(struct binary *binary, struct call_site *call);
/* The vaddrs behind the calls that can lead anywhere; NULL if the binary is too large to decode. */
const GArray *unskew_pointer_calls(struct binary *binary);
/* How many such calls there are, at least 1. In much code, that is estimated from its size. */
double unskew_pointer_calls_in(struct binary *binary);
double unskew_pointer_calls_around(const struct space *space);

#endif
