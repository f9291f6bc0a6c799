// SPDX-License-Identifier: GPL-2.0-only
/*
 * Returns that go elsewhere than to their call.
 *
 * A tracer that wants to see a function return puts a trampoline's address in the slot, and the
 * trampoline later goes on to the real one. Until then the call stays open. But ftrace's return can
 * also be pointed at another function, as a live patch does, and then the call is over. Only the
 * code that is returned to tells the two apart.
 */
#include "frame.h"

#define CODE(text) text, sizeof(text) - 1

struct beginning {
	const char *code;
	size_t size;
	enum diversion diversion;
};

/* A trampoline starts by taking back the slot, or by noting where that is. */
static const struct beginning in_kernel[] = {
	{ CODE("\x68"), DIVERSION_HOOK }, /* push $imm32 */
	{ CODE("\x48\x83\xec"), DIVERSION_HOOK }, /* sub $imm8, %rsp */
	{ CODE("\x48\x81\xec"), DIVERSION_HOOK }, /* sub $imm32, %rsp */
	{ CODE("\x48\x89\xe7"), DIVERSION_HOOK }, /* mov %rsp, %rdi */
	{ CODE("\xf3\x0f\x1e\xfa"), DIVERSION_JUMP }, /* endbr64 */
	{ CODE("\x0f\x1f\x44\x00\x00"), DIVERSION_JUMP }, /* ftrace's place, when off */
	{ CODE("\xe8"), DIVERSION_JUMP }, /* and when on */
	{ CODE("\xc3"), DIVERSION_JUMP }, /* error injection's bare return */
	{}
};

static const struct beginning in_uprobes_page[] = {
	{ CODE("\xcc"), DIVERSION_HOOK }, /* int3 */
	{ CODE("\x50\x51\x41\x53"), DIVERSION_HOOK }, /* push %rax, %rcx and %r11 for a syscall */
	{}
};

enum diversion divert_to(struct cpu *cpu, u64 ip)
{
	const struct beginning *known = is_kernel(ip) ? in_kernel : in_uprobes_page;
	u8 code[8];

	if (!is_kernel(ip) && (!ip || ip % 4096))
		return DIVERSION_UNKNOWN;
	/* The page of uprobes is mapped only once it has been returned to. */
	if (!guest_read(cpu, ip, code, sizeof(code)))
		return is_kernel(ip) ? DIVERSION_UNKNOWN : DIVERSION_HOOK;
	for (; known->code; known++)
		if (!memcmp(code, known->code, known->size))
			return known->diversion;
	return DIVERSION_UNKNOWN;
}

/* Ends the call of a trampoline that has gone on to @ip, if that is the real return address. */
bool divert_finish(struct task *task, u64 ip)
{
	if (task->top->kind != FRAME_HOOKED || task->top->address != ip)
		return false;
	frame_unwind_to(task, task->top->caller);
	return true;
}
