/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where calls lead: through PLTs, IFUNCs and tail calls, which leave no frame. */
#ifndef UNSKEW_X86_CALLS_H
#define UNSKEW_X86_CALLS_H

#include "x86/site.h"

/* With neither set, it could be any function whose address is taken. */
struct destination {
	struct function *function;
	const char *import;
};

enum fit {
	FIT_NO,
	FIT_INDIRECT, /* only through a pointer, or through code that is not known */
	FIT_DIRECT,
};

#define MAX_REACHED 128

/* The functions that a call leads to, by itself or by their jumps. */
struct reached {
	struct function *functions[MAX_REACHED];
	u32 nr;
	bool any_other; /* and through a pointer or unknown code, perhaps to any other */
};

struct destination unskew_flow_destination(struct binary *binary, const struct insn *insn);
/* A retpoline does, and ends in a return that is really an indirect jump. */
bool unskew_flow_calls_into_itself(const struct function *function, const struct insn *insn);
/* The struct destination of each jump that leaves @function. */
const GArray *unskew_flow_exits(struct function *function);
/* Calls @visit for each instruction of @function, and notes its exits on the way. */
void unskew_flow_sweep(struct function *function,
		       void (*visit)(struct function *function, const struct insn *insn, u64 next));
/* For the call before the return address @caller. Without a @space, imports lead nowhere. */
void unskew_flow_reach(const struct space *space, const struct site *caller,
		       struct reached *reached);
enum fit unskew_flow_fit_uncached(const struct space *space, const struct site *caller,
				  struct function *callee);

/* Whether the call before the return address @caller can have led to @callee. */
static inline enum fit unskew_flow_fit(const struct space *space, struct site *caller,
				       struct function *callee)
{
	/* The answer rests on what else is mapped, and in the kernel on the code that has come. */
	u64 version = caller->binary->code_version ?: space->version;

	if (caller->fit_callee != callee || caller->fit_version != version) {
		caller->fit = unskew_flow_fit_uncached(space, caller, callee);
		caller->fit_callee = callee;
		caller->fit_version = version;
	}
	return caller->fit;
}

#endif
