// SPDX-License-Identifier: GPL-2.0-only
#include <sys/ucontext.h>

#include "shadow.h"

#define MAX_PUSHED_BYTES 1024
#define MAX_STACK_BYTES (8 << 20)

static void push(struct shadow *shadow, enum call_kind kind, u64 ip, u64 slot)
{
	const struct call call = { kind < CALL_ROOT ? shadow->top : NULL, kind, ip, slot };

	shadow->top = g_memdup2(&call, sizeof(call));
}

void shadow_start(struct shadow *shadow, const struct child *child, bool at_root)
{
	u64 sp = child->regs.value[REG_SP];

	*shadow = (struct shadow){ .suspended = g_ptr_array_new(), .last_sp = sp };
	push(shadow, at_root ? CALL_ROOT : CALL_UNSEEN, 0, sp + MAX_STACK_BYTES);
}

static u64 top_of_stack(const struct call *call)
{
	while (call->caller)
		call = call->caller;
	return call->slot;
}

static bool return_through(struct shadow *shadow, const struct call *call, u64 slot)
{
	for (; call && call->kind == CALL_MADE; call = call->caller) {
		if (call->slot == slot) {
			shadow->top = call->caller;
			return true;
		}
	}
	return false;
}

/* longjmp() and throw land between the slots of two calls. */
static bool land_in_frame(struct shadow *shadow, u64 sp)
{
	for (const struct call *call = shadow->top; call->caller; call = call->caller) {
		if (call->caller->kind != CALL_INTERRUPTED && call->slot < sp &&
		    sp <= call->caller->slot && sp - call->slot < MAX_STACK_BYTES) {
			shadow->top = call->caller;
			return true;
		}
	}
	return false;
}

static bool resume(struct shadow *shadow, u64 slot)
{
	for (guint i = shadow->suspended->len; i--;) {
		if (return_through(shadow, shadow->suspended->pdata[i], slot)) {
			g_ptr_array_remove_index(shadow->suspended, i);
			return true;
		}
	}
	return false;
}

static void transfer(struct shadow *shadow, u64 ip, u64 sp, bool is_return)
{
	const struct call *left = shadow->top;

	if (return_through(shadow, left, sp - 8))
		return;
	if (!shadow->sp_loaded) {
		/* libffi returns through a copy of its return address. */
		if (is_return && left->kind == CALL_MADE && left->ip == ip)
			shadow->top = left->caller;
		return;
	}
	if (!resume(shadow, sp - 8)) {
		if (!is_return && (land_in_frame(shadow, sp) || !shadow->sp_left))
			return;
		/* A new stack, whose maker has not been seen. */
		push(shadow, CALL_UNSEEN, 0, sp + MAX_PUSHED_BYTES);
	}
	g_ptr_array_add(shadow->suspended, (void *)left);
}

static void enter_handler(struct shadow *shadow, const struct child *child, u64 sp)
{
	u64 context = sp + 8 + offsetof(ucontext_t, uc_mcontext.gregs);

	push(shadow, CALL_INTERRUPTED, child_word(child, context + sizeof(greg_t) * REG_RIP),
	     child_word(child, context + sizeof(greg_t) * REG_RSP) - 8);
	push(shadow, CALL_MADE, child_word(child, sp), sp);
}

void shadow_follow(struct shadow *shadow, const struct child *child)
{
	u64 sp = child->regs.value[REG_SP];

	switch (child->motion) {
	case MOTION_LOAD_SP:
		shadow->sp_loaded = true;
		shadow->sp_left = sp < shadow->last_sp || sp > top_of_stack(shadow->top);
		break;
	case MOTION_CALL:
		push(shadow, CALL_MADE, child->behind, sp);
		break;
	case MOTION_RETURN:
	case MOTION_INDIRECT_JUMP:
		transfer(shadow, child->regs.value[REG_IP], sp, child->motion == MOTION_RETURN);
		break;
	case MOTION_SIGNAL:
		enter_handler(shadow, child, sp);
		break;
	case MOTION_SIGRETURN:
		shadow->top = shadow->top->caller ?: shadow->top;
		break;
	default:
		break;
	}
	shadow->sp_loaded &= child->motion < MOTION_INDIRECT_JUMP ||
			     child->motion == MOTION_SYSCALL;
	shadow->last_sp = sp;
}
