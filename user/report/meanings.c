// SPDX-License-Identifier: GPL-2.0-or-later
/* These are switches without a default, so that a new word does not compile without its meaning. */
#include "report/meanings.h"

const char *unskew_verdict_meaning(enum verdict verdict)
{
	switch (verdict) {
	case VERDICT_EXACT:
		return "The frames are proved to be those at the sample's own instant.";
	case VERDICT_CHECKED:
		return "Each call fits the code, but a proof is lacking. Some of these are wrong.";
	case VERDICT_SPLICED:
		return "The sampled function is right, but its callers may be missing or from another instant. A [skew] frame marks such a gap.";
	case VERDICT_NONE:
	case NR_VERDICTS:
		break;
	}
	return "Nothing has judged this stack.";
}

#define USE_STACK_COPY " Record with --call-graph dwarf, which needs no frame pointers."

const char *unskew_end_meaning(enum stack_end end)
{
	switch (end) {
	case END_ROOT:
		return "The stack is whole: its last frame has no caller.";
	case END_STACK_CUT:
		return "The next frame is beyond the sample's copy of the stack. Record with a larger copy (--call-graph dwarf,SIZE), or with --fp.";
	case END_STACK_HOLE:
		return "The page that holds the next frame was not in memory.";
	case END_NO_STACK:
		return "The sample has no copy of the stack. Record with --call-graph dwarf.";
	case END_NO_REGS:
		return "The sample lacks the registers to unwind from. Record with --call-graph dwarf.";
	case END_NO_CFI:
		return "Neither an unwind table nor the code shows the way to the caller. Build with unwind tables, or record with --fp.";
	case END_NO_BINARY:
		return "A binary is missing, or is another build. Supply it with --binaries DIR or --symfs DIR, or record with --embed.";
	case END_NO_MAPPING:
		return "No code is mapped at the last address, so it is most likely not a caller at all.";
	case END_BAD_FRAME:
		return "The next return address follows no call that can lead here. 'unskew check' looks for a wrong unwind table.";
	case END_UNKNOWN_CALLER:
		return "The return address is lost, and calls in several functions fit. 'unskew record' keeps it, with --lbr any or --pt if the interrupt is late.";
	case END_TOO_DEEP:
		return "The stack has more frames than the recorder or the decoder keeps. For perf record, raise kernel.perf_event_max_stack.";
	case END_NOT_X86_64:
		return "The task is 32-bit or from another architecture, and only x86-64 is unwound.";
	case END_NO_WITNESS:
		return "The sample has nothing in which this view can find callers. Record with --call-graph dwarf, or with what the view of --stacks needs: --fp, --lbr or --pt.";
	case END_FP_END:
		return "The chain of frame pointers ends here, at no known root." USE_STACK_COPY;
	case END_FP_UNALIGNED:
		return "The next frame pointer is not aligned, so it is none." USE_STACK_COPY;
	case END_FP_NOT_RISING:
		return "The next frame pointer does not lead up the stack." USE_STACK_COPY;
	case END_FP_OFF_STACK:
		return "The next frame pointer points outside the stack." USE_STACK_COPY;
	case END_FP_FRAME_TOO_LARGE:
		return "The next frame pointer is too far off to be believed." USE_STACK_COPY;
	case END_FP_UNREADABLE:
		return "The memory at the next frame pointer could not be read." USE_STACK_COPY;
	case END_LBR_END:
		return "The CPU's record of the last branches holds no more calls. A copy of the stack (--call-graph dwarf) goes deeper.";
	case END_KERNEL_ERROR:
		return "The kernel's unwinder gave up or stopped short of a root. 'unskew check' shows where.";
	case END_TRACE_GAP:
		return "The trace was lost here, and no sample came to mend it. Record with a shorter period (-c).";
	case END_NO_SFRAME:
		return "No SFrame row covers the frame. Build with -Wa,--gsframe.";
	case END_STACK_SWITCH:
		return "The next frame is on another stack, such as a coroutine's. Record with --fp, --lbr call-stack or --pt.";
	case END_NOT_YET:
	case NR_ENDS:
		break;
	}
	return "The walk has not ended.";
}

const char *unskew_method_meaning(enum method method)
{
	switch (method) {
	case METHOD_NAIVE:
		return "The stack as perf unwinds it: from the sample's IP, with the registers and the memory of the interrupt, and nothing checked.";
	case METHOD_PMI:
		return "The stack where the interrupt landed, which may be after the sample.";
	case METHOD_SPLICE:
		return "The sample's IP, over the callers at the interrupt.";
	case METHOD_PEBS:
		return "The stack from the registers of the PEBS record alone.";
	case METHOD_FP:
		return "The stack by frame pointers alone.";
	case METHOD_LBR:
		return "The calls in the CPU's record of the last branches (LBR).";
	case METHOD_PT:
		return "The stack by the Intel PT trace alone.";
	case METHOD_KERNEL:
		return "The kernel frames at the interrupt, by the kernel's own unwinder.";
	case METHOD_ORC:
		return "The kernel frames at the interrupt, by the capture's ORC tables.";
	case METHOD_SFRAME:
		return "The stack by SFrame tables alone.";
	case METHOD_BEST:
	case NR_METHODS:
		break;
	}
	return "The repaired stack: as it was at the sample's own instant, from all that the sample holds.";
}

const char *unskew_doubt_cure(enum doubt doubt)
{
	if (doubt & (DOUBT_WINDOW | DOUBT_HIDDEN_WINDOW | DOUBT_SPLICED))
		return "'unskew record' with --lbr any or --pt shows what ran.";
	if (doubt & (DOUBT_LBR_REACH | DOUBT_SEVERAL_PLACES))
		return "Record with --pt, which has every branch.";
	if (doubt & DOUBT_ONE_REGISTER_SET)
		return "Record with 'unskew record', which keeps both, or sample at precise 0.";
	if (doubt & DOUBT_IBS)
		return "For exact stacks on AMD, sample at precise 0.";
	if (doubt & (DOUBT_OTHER_FILE | DOUBT_CODE_DIFFERS))
		return "Supply the recorded binary with --binaries DIR.";
	if (doubt & (DOUBT_NO_CODE | DOUBT_UNSEEN_CALL))
		return "Supply missing binaries with --binaries DIR. The kernel's code is only in a capture of 'unskew record'.";
	if (doubt & DOUBT_MAPPINGS_LOST)
		return "Record with a larger ring (-m).";
	if (doubt & (DOUBT_UNCONFIRMED_RULE | DOUBT_NO_TABLE))
		return "'unskew record' keeps the kernel's code, and with --lbr call-stack or --pt a second source for user code.";
	if (doubt & (DOUBT_WRONG_TABLE | DOUBT_TRACE_DISAGREES))
		return "'unskew check' shows where.";
	if (doubt & (DOUBT_FRAME_POINTER | DOUBT_SKIPPED_CALLER))
		return "Record with a copy of the stack (--call-graph dwarf).";
	return NULL;
}
