// SPDX-License-Identifier: GPL-2.0-only
/*
 * User code has loaded SP, and now calls, jumps or returns: finds out which stack it goes on with.
 *
 * SP names the stack, and the return addresses in memory confirm it. Nothing here knows a runtime.
 */
#include "frame.h"

#define MAX_FRAME_BYTES (64 << 20)
#define MAX_ARRAY_BYTES (1 << 20)
#define MAX_LATER_PUSHES 128 /* bytes */
#define MAX_LOOK_AHEAD 64 /* instructions */
#define MAX_LOCAL_JUMP 1024
/* Contexts that will never be resumed may lie in the memory of one that is. */
#define MAX_STALE_CONTEXTS 16
/* A runtime's switch and the code to which its new stacks return are written together. */
#define MAX_PLANTED_DISTANCE (64 << 10)

struct landing {
	struct cpu *cpu;
	u64 ip, sp;
	struct frame *stack; /* what is left of the context that a test has accepted */
};

/* Whether SP is in the innermost frame: it has not been loaded, has only risen, or is back. */
static bool stays_in_frame(const struct task *task, u64 sp)
{
	const struct frame *top = task->top;

	if (top->slot == UINT64_MAX)
		return !task->left_sp;
	return sp == top->slot || top->slot - sp < top->own_size ||
	       (sp >= task->left_sp && sp >= top->floor && top->slot - sp < MAX_FRAME_BYTES);
}

/*
 * The part of @stack that is left once SP has risen to @sp; NULL if that is in none of its frames.
 * A function that has called on a borrowed stack has a little on each of the two, and @reach says
 * how much of the memory in between counts as that.
 */
static struct frame *rise_to(struct frame *stack, u64 sp, u64 reach)
{
	for (struct frame *frame = stack; frame->caller; frame = frame->caller) {
		u64 above = sp - frame->slot - 1, below = frame->caller->slot - sp;

		if (frame->floor != frame->caller->floor)
			continue;
		if (frame->borrowed ? above < reach || !below :
				      above < MAX_FRAME_BYTES && sp <= frame->caller->slot)
			return frame->caller;
	}
	return NULL;
}

/* Whether the function that goes on at @ip takes SP back, or at least returns. */
static bool goes_back(struct cpu *cpu, u64 ip)
{
	bool behind_call = false;

	for (int i = 0; i < MAX_LOOK_AHEAD; i++) {
		u8 code[MAX_INSN_SIZE];
		struct insn insn;

		if (!guest_read(cpu, ip, code, sizeof(code)))
			return true;
		insn_decode(code, sizeof(code), &insn);
		if (insn.sp_source || insn.ends_frame)
			return true;
		/* Assembly may call abort(), and still end in a return. */
		if (insn.branch == BRANCH_RETURN || insn.branch == BRANCH_INDIRECT_JUMP)
			return !behind_call;
		behind_call = insn.branch == BRANCH_CALL;
		if (insn.traps || insn.halts ||
		    (insn.branch == BRANCH_JUMP && ABS(insn.distance) > MAX_LOCAL_JUMP))
			break;
		ip += insn.size + (insn.branch == BRANCH_JUMP ? insn.distance : 0);
	}
	return false;
}

enum footing switch_call(struct cpu *cpu, struct task *task, u64 return_ip, u64 sp)
{
	/* A compiler makes room for an array of variable length in a register. */
	bool may_be_array = task->sp_source == SP_REGISTER && task->left_sp - sp < MAX_ARRAY_BYTES;

	if (stays_in_frame(task, sp) || rise_to(task->top, sp, 0) || task->sp_source == SP_ADDED)
		return FOOTING_OWN;
	if (may_be_array || goes_back(cpu, return_ip)) {
		u64 size = task->top->slot - task->left_sp;

		/* Behind an earlier call of the kind, SP may have been left on the borrowed stack. */
		if (size < (task->top->own_size ?: MAX_ARRAY_BYTES))
			task->top->own_size = size + MAX_LATER_PUSHES;
		return FOOTING_BORROWED;
	}
	context_suspend(task, NULL);
	frame_restart(task, FRAME_ROOT, sp);
	return FOOTING_NEW;
}

static bool is_at(struct cpu *cpu, const struct frame *frame, u64 slot)
{
	return frame->kind == FRAME_CALL && guest_read_word(cpu, slot) == frame->address;
}

/* Whether a runtime has copied the callers of @top to memory that lies @shift bytes away. */
static bool has_moved(struct cpu *cpu, const struct frame *top, u64 shift)
{
	const struct frame *frame = top;

	for (; frame->caller->kind == FRAME_CALL && !frame->borrowed; frame = frame->caller)
		if (!is_at(cpu, frame->caller, frame->caller->slot + shift))
			return false;
	return frame != top;
}

/* Pushes copies of the frames from @top up to @base. Those that have moved by @shift follow it. */
static void push_copies(struct cpu *cpu, struct task *task, const struct frame *top,
			const struct frame *base, u64 shift)
{
	g_autoptr(GPtrArray) frames = g_ptr_array_new();

	for (; top != base; top = top->caller)
		g_ptr_array_add(frames, (void *)top);
	for (guint i = frames->len; i--;) {
		const struct frame *old = frames->pdata[i];
		bool moved = shift && is_at(cpu, old, old->slot + shift);
		struct frame *copy = frame_push(task, old->kind, old->address, old->slot);

		copy->slot += moved ? shift : 0;
		copy->floor = old->floor;
		copy->borrowed = old->borrowed;
		copy->own_size = old->own_size;
		if (moved && copy->caller->kind == FRAME_ROOT && !copy->borrowed)
			copy->caller->slot += shift;
	}
}

/* Goes on behind the call @top, whose stack now has its slot just below @sp. */
static void return_to_moved(struct cpu *cpu, struct task *task, struct frame *top, u64 sp)
{
	frame_get(top);
	frame_unwind_to(task, NULL);
	push_copies(cpu, task, top->caller, NULL, sp - sizeof(u64) - top->slot);
	frame_put(top);
}

static bool returns_in_place(const struct context *context, void *data)
{
	struct landing *landing = data;
	const struct frame *top = context->top;

	landing->stack = top->caller;
	return top->caller && top->address == landing->ip &&
	       top->slot == landing->sp - sizeof(u64) &&
	       frame_is_in_memory(landing->cpu, top->caller, context->base);
}

static bool returns_moved(const struct context *context, void *data)
{
	const struct landing *landing = data;
	const struct frame *top = context->top;

	return !context->base && top->kind == FRAME_CALL && top->address == landing->ip &&
	       has_moved(landing->cpu, top, landing->sp - sizeof(u64) - top->slot);
}

static bool holds_sp(const struct context *context, void *data)
{
	struct landing *landing = data;
	struct frame *top = context->top;

	landing->stack = landing->sp <= top->slot ? top :
						    rise_to(top, landing->sp, MAX_PUSHED_BYTES);
	return !context->base && landing->stack && landing->stack->caller &&
	       frame_is_in_memory(landing->cpu, landing->stack, NULL);
}

static bool awaits_tail_call(const struct context *context, void *data)
{
	struct landing *landing = data;

	landing->stack = context->top;
	return context->top->caller && context->top->slot == landing->sp &&
	       frame_is_in_memory(landing->cpu, context->top, context->base);
}

static bool is_part_from(const struct context *context, void *top)
{
	return context->base && context->top == top;
}

/*
 * Puts the frames of a part, from @top on, over the task's. If the part that it stood on has been
 * suspended too, as when an effect passes by a handler, that comes back with it.
 */
static void graft(struct cpu *cpu, struct task *task, const struct frame *top, struct frame *base)
{
	struct context outer;

	if (context_take(task, base->slot, MAX_STALE_CONTEXTS, is_part_from, base, &outer)) {
		graft(cpu, task, outer.top, outer.base);
		frame_put(outer.top);
	}
	push_copies(cpu, task, top, base, 0);
}

/* Goes over to the suspended context that passes @test, if there is one. */
static bool resume(struct task *task, struct landing *landing, context_test *test)
{
	bool anywhere = test == returns_moved;
	struct context context;

	if (!context_take(task, anywhere ? UINT64_MAX : landing->sp,
			  anywhere ? UINT32_MAX : MAX_STALE_CONTEXTS, test, landing, &context))
		return false;
	if (context.base) {
		graft(landing->cpu, task, landing->stack, context.base);
	} else {
		context_suspend(task, NULL);
		if (anywhere)
			return_to_moved(landing->cpu, task, context.top, landing->sp);
		else
			frame_unwind_to(task, landing->stack);
	}
	frame_put(context.top);
	return true;
}

/* The frame that lies directly on @stack, which is among the callers of @top. */
static const struct frame *frame_on(const struct frame *stack, const struct frame *top)
{
	while (top->caller != stack)
		top = top->caller;
	return top;
}

/*
 * Leaves the frames up to @stack. A tail call out of a borrowed stack, which is how an effect gets
 * to its handler, suspends those that were on it.
 */
static void leave_for(struct cpu *cpu, struct task *task, struct frame *stack, u64 sp)
{
	if (frame_on(stack, task->top)->borrowed && sp == stack->slot)
		context_suspend(task, stack);
	frame_unwind_to(task, stack);
	call_verify(cpu, task);
}

static bool follows_call(struct cpu *cpu, u64 ip)
{
	u8 code[2 * MAX_INSN_SIZE] = { 0 };
	struct insn insn;

	guest_read(cpu, ip - MAX_INSN_SIZE, code, MAX_INSN_SIZE);
	for (int size = 2; size <= 7; size++) {
		insn_decode(code + MAX_INSN_SIZE - size, size, &insn);
		if (insn.size == size &&
		    (insn.branch == BRANCH_CALL || insn.branch == BRANCH_INDIRECT_CALL))
			return true;
	}
	return false;
}

/* The return address that the maker of a new stack has left at @sp for its first function, or 0. */
static u64 planted_caller(struct cpu *cpu, u64 from, u64 sp)
{
	u64 word = guest_read_word(cpu, sp);

	return word - from + MAX_PLANTED_DISTANCE < 2 * MAX_PLANTED_DISTANCE ? word : 0;
}

/* A stack that is entered at a return address has been in use unseen. Any other is new. */
static void start_context(struct cpu *cpu, struct task *task, u64 from, u64 ip, u64 sp)
{
	u64 planted = planted_caller(cpu, from, sp);

	context_suspend(task, NULL);
	frame_restart(task, planted || !follows_call(cpu, ip) ? FRAME_ROOT : FRAME_UNSEEN, sp);
	if (planted)
		frame_push(task, FRAME_CALL, planted, sp);
}

/* A new stack may be an array in the innermost frame of @stack, far from where that makes calls. */
static bool starts_inside(const struct landing *landing, const struct frame *top,
			  const struct frame *stack, u64 from)
{
	const struct frame *callee = frame_on(stack, top);

	return !callee->borrowed && landing->sp != stack->slot &&
	       landing->sp - callee->slot > MAX_PUSHED_BYTES &&
	       planted_caller(landing->cpu, from, landing->sp) &&
	       !follows_call(landing->cpu, landing->ip);
}

bool switch_return(struct cpu *cpu, struct task *task, u64 ip, u64 sp)
{
	struct landing landing = { .cpu = cpu, .ip = ip, .sp = sp };
	struct frame *top = task->top;

	if (resume(task, &landing, returns_in_place))
		return true;
	if (!task->left_sp || top->kind != FRAME_CALL || top->address != ip ||
	    !has_moved(cpu, top, sp - sizeof(u64) - top->slot))
		return false;
	return_to_moved(cpu, task, top, sp);
	return true;
}

void switch_jump(struct cpu *cpu, struct task *task, u64 from, u64 ip, u64 sp)
{
	struct landing landing = { .cpu = cpu, .ip = ip, .sp = sp };
	struct frame *stack;

	/* A trampoline at the bottom of a new stack may push the planted address itself. */
	if (task->top->kind == FRAME_ROOT && sp == frame_root_sp(task->top) - sizeof(u64) &&
	    planted_caller(cpu, from, sp))
		frame_push(task, FRAME_CALL, planted_caller(cpu, from, sp), sp);
	if (stays_in_frame(task, sp) || resume(task, &landing, returns_in_place) ||
	    resume(task, &landing, awaits_tail_call))
		return;
	if (task->top->address != ip && call_follow_return_address(cpu, task, sp))
		return;
	stack = rise_to(task->top, sp, MAX_PUSHED_BYTES);
	/* Above the outermost frame there may be another stack. */
	if ((!stack || !stack->caller) &&
	    (resume(task, &landing, returns_moved) || resume(task, &landing, holds_sp)))
		return;
	stack = stack ?: rise_to(task->top, sp, MAX_ARRAY_BYTES);
	if (stack && (stack->kind != FRAME_ROOT || !task->left_sp) &&
	    !starts_inside(&landing, task->top, stack, from))
		leave_for(cpu, task, stack, sp);
	else
		start_context(cpu, task, from, ip, sp);
}

bool switch_tail_call(struct cpu *cpu, struct task *task, u64 sp)
{
	struct frame *stack = rise_to(task->top, sp, 0);

	if (sp == task->top->slot)
		return true;
	if (!stack || sp != stack->slot || !frame_is_in_memory(cpu, stack, NULL))
		return false;
	leave_for(cpu, task, stack, sp);
	return true;
}
