// SPDX-License-Identifier: GPL-2.0-only
/* The lifetime of frames. */
#include "frame.h"

/* Start-up code pops its arguments, so a root lies a little above the first stack pointer. */
#define ROOT_HEADROOM 4096
#define FRAMES_TO_COMPARE 64

struct frame *frame_get(struct frame *frame)
{
	if (frame)
		frame->references++;
	return frame;
}

void frame_put(void *data)
{
	struct frame *frame = data;

	while (frame && atomic_fetch_sub(&frame->references, 1) == 1) {
		struct frame *caller = frame->caller;

		g_free(frame);
		frame = caller;
	}
}

struct frame *frame_push(struct task *task, enum frame_kind kind, u64 address, u64 slot)
{
	struct frame *frame =
		g_malloc(sizeof(*frame) + (kind == FRAME_ENTRY ? sizeof(struct entry) : 0));

	*frame = (struct frame){
		.caller = task->top,
		.references = 1,
		.kind = kind,
		.address = address,
		.slot = slot,
		.floor = task->top ? task->top->floor : 0,
	};
	task->top = frame;
	return frame;
}

void frame_unwind_to(struct task *task, struct frame *frame)
{
	struct frame *old = task->top;

	/* The common case needs no atomic update: an unshared frame hands its reference on. */
	if (old && old->caller == frame && old->references == 1) {
		task->top = frame;
		g_free(old);
		return;
	}
	task->top = frame_get(frame);
	frame_put(old);
}

/* @sp is where the stack starts, or 0 if that is not known. */
void frame_restart(struct task *task, enum frame_kind root, u64 sp)
{
	frame_unwind_to(task, NULL);
	frame_push(task, root, 0, sp ? sp + ROOT_HEADROOM : UINT64_MAX);
	if (!task->contexts)
		task->contexts = contexts_new();
}

u64 frame_root_sp(const struct frame *root)
{
	return root->slot - ROOT_HEADROOM;
}

/* Whether the innermost return addresses from @frame up to @base are still in their slots. */
bool frame_is_in_memory(struct cpu *cpu, const struct frame *frame, const struct frame *base)
{
	for (int i = 0; frame != base && i < FRAMES_TO_COMPARE; i++, frame = frame->caller) {
		u64 address;

		if (frame->kind == FRAME_CALL &&
		    guest_read(cpu, frame->slot, &address, sizeof(address)) &&
		    address != frame->address && divert_to(cpu, address) != DIVERSION_HOOK)
			return false;
	}
	return true;
}

void task_copy(struct task *to, const struct task *from)
{
	to->top = frame_get(from->top);
	to->contexts = g_tree_ref(from->contexts);
}

void task_release(struct task *task)
{
	frame_unwind_to(task, NULL);
	if (task->contexts)
		g_tree_unref(task->contexts);
	task->contexts = NULL;
	task->handmade = false;
}
