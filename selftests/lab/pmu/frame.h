/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * True stacks, made from executed calls and returns.
 *
 * A stack is a pointer to its innermost frame. Frames are shared and counted, so that a fork or
 * a suspended context costs one reference.
 */
#ifndef SOFTPMU_FRAME_H
#define SOFTPMU_FRAME_H

#include "softpmu.h"

enum frame_kind {
	FRAME_CALL,
	FRAME_THUNK, /* a call that only steers speculation or reads IP: nobody's caller */
	FRAME_HOOKED, /* a call that has returned to a trampoline, and not yet to its address */
	FRAME_SIGNAL, /* the context that a signal interrupted */
	FRAME_INTERRUPT, /* kernel code that was interrupted */
	FRAME_ENTRY, /* user code that entered the kernel */
	FRAME_ROOT,
	FRAME_UNSEEN, /* in place of the root, for frames older than the following */
};

#define NO_SYSCALL UINT64_MAX
#define MAX_INSN_SIZE 15
#define MAX_PUSHED_BYTES 1024

struct entry {
	struct regs regs;
	u64 syscall;
	u64 pt_regs; /* where the kernel keeps the registers, once it has saved them all */
	/* A copy of @pt_regs from when C code last returned, since the exit code unmaps it. */
	struct regs leaving;
	bool is_leaving;
};

struct frame {
	struct frame *caller;
	atomic_uint references;
	enum frame_kind kind;
	bool loaded_sp; /* its function has loaded SP, and may have exchanged the frames above */
	bool borrowed; /* its call was made on another stack than the caller's own */
	u32 own_size; /* if its function has borrowed a stack: the most that it has on its own */
	u64 address; /* where execution resumes */
	u64 slot; /* one word below the stack pointer with which it does */
	u64 floor; /* the low end of the signal stack, for a frame on one; else 0 */
	u64 iret_frame; /* for FRAME_INTERRUPT: where the kernel keeps it, once that is known */
	u64 left_sp; /* for FRAME_SIGNAL: the task's, in case a switch was under way */
	struct entry entry[]; /* for FRAME_ENTRY */
};

/* frame.c */
struct frame *frame_get(struct frame *frame);
void frame_put(void *frame);
struct frame *frame_push(struct task *task, enum frame_kind kind, u64 address, u64 slot);
void frame_unwind_to(struct task *task, struct frame *frame);
void frame_restart(struct task *task, enum frame_kind root, u64 sp);
u64 frame_root_sp(const struct frame *root);
bool frame_is_in_memory(struct cpu *cpu, const struct frame *frame, const struct frame *base);
void task_copy(struct task *to, const struct task *from);
void task_release(struct task *task);

/* call.c: calls and returns within one privilege level */
void call_enter(struct cpu *cpu, const struct transfer *transfer, u64 sp);
void call_return(struct cpu *cpu, u64 from, u64 ip, u64 sp);
void call_return_from(struct cpu *cpu, struct task *task, struct frame *frame, u64 ip);
bool call_follow_return_address(struct cpu *cpu, struct task *task, u64 sp);
void call_verify(struct cpu *cpu, struct task *task);
void call_drop_abandoned(struct task *task, u64 sp);

/* switch.c: user code that has loaded SP */
enum footing {
	FOOTING_OWN,
	FOOTING_BORROWED, /* the caller will take its own stack back, so its callers stay */
	FOOTING_NEW, /* it will not, so it is a root */
};

/* Says on which stack a call is made, with SP at @sp before it. */
enum footing switch_call(struct cpu *cpu, struct task *task, u64 return_ip, u64 sp);
/* Returns false unless it is the return of a suspended context, or of a stack that has moved. */
bool switch_return(struct cpu *cpu, struct task *task, u64 ip, u64 sp);
/* An indirect jump, or a return that serves as one. */
void switch_jump(struct cpu *cpu, struct task *task, u64 from, u64 ip, u64 sp);
/* A direct jump. Returns false if the switch is still under way behind it. */
bool switch_tail_call(struct cpu *cpu, struct task *task, u64 sp);

/* handmade.c: returns false unless the task is one that handles its return addresses itself */
bool handmade_transfer(struct cpu *cpu, const struct transfer *transfer, const struct boundary *at,
		       u64 sp);

/* divert.c: returns that go elsewhere than to their call */
enum diversion {
	DIVERSION_UNKNOWN,
	DIVERSION_HOOK,
	DIVERSION_JUMP,
};

enum diversion divert_to(struct cpu *cpu, u64 ip);
bool divert_finish(struct task *task, u64 ip);

/* trap.c: handlers that change the place they return to */
void trap_note_pt_regs(struct cpu *cpu, struct frame *frame, u64 sp);
bool trap_is_redirected(struct cpu *cpu, const struct frame *frame, u64 *ip, u64 *sp);
bool trap_follow_call(struct cpu *cpu, struct task *task, u64 from, u64 from_sp, u64 ip, u64 sp);
void trap_return(struct cpu *cpu, struct task *task, u64 ip, u64 sp);

/* context.c: user contexts that wait to be resumed */
struct context {
	struct frame *top;
	struct frame *base; /* NULL for a whole stack; for a part, the frame that it stood on */
};

typedef bool context_test(const struct context *context, void *data);

GTree *contexts_new(void);
GTree *contexts_copy(GTree *contexts);
void context_suspend(struct task *task, struct frame *base);
/*
 * Removes the first that passes @test, of the @tries that wait next below @sp. The caller gets a
 * reference to its top.
 */
bool context_take(struct task *task, u64 sp, u32 tries, context_test *test, void *data,
		  struct context *taken);

/* resume.c: what the kernel did to a task's user stack */
struct frame *resume_find_entry(const struct task *task);
bool resume_read_pt_regs(struct cpu *cpu, u64 address, struct regs *regs);
bool resume_user_regs(struct cpu *cpu, const struct entry *entry, struct regs *regs);
void resume_user(struct cpu *cpu, struct task *task, const struct regs *regs);

/* fork.c */
void fork_note(struct cpu *cpu, const struct entry *entry);
void fork_adopt(struct cpu *cpu, const struct regs *child);

#endif
