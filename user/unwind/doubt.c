// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/doubt.h"

const struct reason unskew_proofs[NR_PROOFS] = {
	[PROOF_NONE] = { NULL, "nothing shows that the frames are from the sample's instant" },
	[PROOF_ONE_INSTANT] = { "one-instant",
				"the IP, the registers and the stack are the PMI's" },
	[PROOF_EMPTY_WINDOW] = { "empty-window",
				 "nothing ran between the PEBS record and the PMI" },
	[PROOF_LBR] = { "lbr", "the LBR allows no other stack" },
	[PROOF_TRACE] = { "trace", "the trace allows no other stack" },
};

#define DOUBT(which, name, meaning) [__builtin_ctz(DOUBT_##which)] = { name, meaning }

const struct reason unskew_doubts[NR_DOUBTS] = {
	DOUBT(WINDOW, "window", "instructions ran before the PMI, and nothing shows which"),
	DOUBT(HIDDEN_WINDOW, "hidden-window",
	      "the register sets agree, but something else shows a window"),
	DOUBT(NEXT_IP, "next-ip",
	      "the IP of the PEBS registers cannot follow the sampled instruction"),
	DOUBT(ONE_REGISTER_SET, "one-register-set",
	      "the sample has no second register set to show an empty window"),
	DOUBT(IBS, "ibs", "IBS gives an IP, and no registers from that instant"),
	DOUBT(LBR_REACH, "lbr-reach", "the branches on record may not span the window"),
	DOUBT(SEVERAL_PLACES, "several-places",
	      "the branches allow the event at places with different stacks"),
	DOUBT(TRACE_DISAGREES, "trace-disagrees", "the trace has other callers than the unwinder"),
	DOUBT(SPLICED, "spliced", "the leaf is from the event, and the callers are from the PMI"),
	DOUBT(OTHER_FILE, "other-file", "the file may be another than the one that ran"),
	DOUBT(MAPPINGS_LOST, "mappings-lost",
	      "records were lost, so other code may be mapped here by now"),
	DOUBT(CODE_DIFFERS, "code-differs",
	      "the sample's own copy of the code is not the binary's"),
	DOUBT(NO_CODE, "no-code", "the callers could not be held against any code"),
	DOUBT(UNCONFIRMED_RULE, "unconfirmed-rule", "no second source confirms the rule"),
	DOUBT(NO_TABLE, "no-table", "the rule is from the code alone"),
	DOUBT(WRONG_TABLE, "wrong-table",
	      "the code refutes the table, and the code's rule was used"),
	DOUBT(STACK_SWITCH, "stack-switch",
	      "a function switches stacks, or rewrites its return address"),
	DOUBT(UNSEEN_CALL, "unseen-call", "the code before a return address is missing"),
	DOUBT(INFERRED_CALLER, "inferred-caller", "a caller was worked out, not read"),
	DOUBT(FRAME_POINTER, "frame-pointer",
	      "a frame is from a frame pointer that nothing vouches for"),
	DOUBT(SKIPPED_CALLER, "skipped-caller", "a frame may be missing"),
	DOUBT(ONE_WITNESS, "one-witness", "a frame is from the LBR or the trace alone"),
	DOUBT(KERNEL_ROOT, "kernel-root", "the kernel's chain ends outside its entry code"),
	DOUBT(CODE_CHANGED, "code-changed", "there may have been other code here at the time"),
	DOUBT(RESUMED_STACK, "resumed-stack",
	      "the outer frames are those of the suspended stack that fits"),
};
