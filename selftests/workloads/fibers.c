// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pairs of coroutines that wait in one function, so that only the stack tells them apart. They
 * switch by a jump, by adding to SP and a return, in inline assembly, and by swapcontext().
 */
#include <ucontext.h>

#include "workload.h"

#define STACK_WORDS 8192

void switch_by_jump(void **from, void *to);
void switch_by_return(void **from, void *to);
void start_fiber(void);

/* clang-format off */
#define SWITCH(name, move, leave)							\
	__asm__(".text; .type " #name ", @function\n"				\
		#name ": .cfi_startproc\n"					\
		".irp reg, rbx, rbp, r12, r13, r14, r15\n"			\
		"push %\\reg; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %\\reg, 0\n" \
		".endr\n"							\
		"mov %rsp, (%rdi)\n"						\
		move						\
		".irp reg, r15, r14, r13, r12, rbp, rbx\n"			\
		"pop %\\reg; .cfi_adjust_cfa_offset -8; .cfi_restore %\\reg\n"	\
		".endr\n"							\
		leave								\
		".cfi_endproc; .size " #name ", . - " #name "\n")

SWITCH(switch_by_jump, "mov %rsi, %rsp\n",
       "pop %rcx; .cfi_def_cfa_offset 0; .cfi_register %rip, %rcx; jmp *%rcx\n");
SWITCH(switch_by_return, "sub %rsp, %rsi; add %rsi, %rsp\n", "ret\n");

__asm__(".type start_fiber, @function\n"
	"start_fiber: .cfi_startproc; .cfi_undefined %rip\n"
	"call *%rbx\n"
	"hlt\n"
	".cfi_endproc; .size start_fiber, . - start_fiber\n");
/* clang-format on */

static void *stacks[2][STACK_WORDS] __attribute__((aligned(16)));
static volatile unsigned long state = 1;
static ucontext_t contexts[2];
static void *waiting[2];
static int running, way;

/* It lays out the stack as the two functions above do, so that any may resume what another left. */
FUNCTION void switch_inline(void **from, void *to)
{
	__asm__ volatile("lea -128(%%rsp), %%rsp; lea 1f(%%rip), %%rax; push %%rax\n"
			 "push %%rbx; push %%rbp; push %%r12; push %%r13; push %%r14; push %%r15\n"
			 "mov %%rsp, (%0); mov %1, %%rsp\n"
			 "pop %%r15; pop %%r14; pop %%r13; pop %%r12; pop %%rbp; pop %%rbx\n"
			 "pop %%rax; jmp *%%rax\n"
			 "1: lea 128(%%rsp), %%rsp"
			 : "+D"(from), "+S"(to)
			 :
			 : "rax", "rcx", "rdx", "r8", "r9", "r10", "r11", "memory");
	state = mix(state);
}

FUNCTION void pass_on(void)
{
	int me = running;

	state = mix(state);
	running = !me;
	if (way == 0)
		switch_by_jump(&waiting[me], waiting[!me]);
	else if (way == 1)
		switch_by_return(&waiting[me], waiting[!me]);
	else if (way == 2)
		switch_inline(&waiting[me], waiting[!me]);
	else
		swapcontext(&contexts[me], &contexts[!me]);
	state = mix(state);
}

FUNCTION void consume(void)
{
	for (;;)
		pass_on();
}

FUNCTION void produce(int how)
{
	way = how;
	pass_on();
	state = mix(state);
}

int main(int argc, char **argv)
{
	void **top = &stacks[0][STACK_WORDS - 2];

	top[-1] = start_fiber;
	top[-2] = consume;
	waiting[1] = top - 7;
	if (getcontext(&contexts[1]))
		err(1, "getcontext");
	contexts[1].uc_stack = (stack_t){ .ss_sp = stacks[1], .ss_size = sizeof(stacks[1]) };
	makecontext(&contexts[1], consume, 0);
	for (long n = 4 * iterations(argc, argv); n; n--)
		produce(n % 4);
	return finish(state);
}
