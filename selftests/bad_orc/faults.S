/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Where a fault makes the unwinder read a wrong slot, that slot holds the second argument: a real
 * return address, so that the stack looks fine.
 */
#include <linux/linkage.h>
#include <asm/unwind_hints.h>

/* The caller's SP is \right bytes above SP, and the faulty build says \wrong. */
.macro DEPTH right:req wrong
#ifndef MENDED
.ifnb \wrong
	UNWIND_HINT sp_reg=ORC_REG_SP sp_offset=\wrong type=UNWIND_HINT_TYPE_CALL
	.exitm
.endif
#endif
	UNWIND_HINT sp_reg=ORC_REG_SP sp_offset=\right type=UNWIND_HINT_TYPE_CALL
.endm

	.text
SYM_CODE_START(orc_ignores_pushes)
	DEPTH 8
	push %rsi
	push %rsi
	DEPTH 24 16
	push %rsi
	DEPTH 32 16
	call orc_leaf
	pop %rsi
	DEPTH 24 16
	pop %rsi
	DEPTH 16
	pop %rsi
	RET
SYM_CODE_END(orc_ignores_pushes)

SYM_CODE_START(orc_stale_epilogue)
	DEPTH 8
	push %rsi
	call orc_leaf
	pop %rsi
	DEPTH 8 16
	inc %rax
	rol $7, %rax
	DEPTH 8
	RET
SYM_CODE_END(orc_stale_epilogue)
