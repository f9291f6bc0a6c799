// SPDX-License-Identifier: GPL-2.0-only
/* Frames that are left without a return: by longjmp(), siglongjmp(), throw and swapcontext(). */
#include <csetjmp>
#include <csignal>
#include <ucontext.h>

#include "workload.h"

static volatile unsigned long state = 1;
static ucontext_t main_context, coroutine_context;
static sigjmp_buf target;

extern "C" {
FUNCTION void work(void)
{
	unsigned long x = state;

	for (int i = 0; i < 300; i++)
		x = keep(mix(x));
	state = x;
}

FUNCTION void jump(int number)
{
	work();
	if (number)
		siglongjmp(target, number);
}

FUNCTION void fail(int number)
{
	work();
	if (number)
		throw number;
}

FUNCTION void send(int number)
{
	raise(number);
}

FUNCTION void descend(int depth, void (*leave)(int))
{
	if (depth > 1)
		descend(depth - 1, leave);
	else
		leave(SIGUSR1);
	state = state + 1;
}

FUNCTION void after_jump(void (*leave)(int))
{
	if (!sigsetjmp(target, 1))
		descend(3, leave);
	work();
	state = state + 1;
}

FUNCTION void after_throw(void)
{
	try {
		descend(3, fail);
	} catch (int) {
		work();
	}
	state = state + 1;
}

FUNCTION void coroutine(void)
{
	do
		work();
	while (!swapcontext(&coroutine_context, &main_context));
}

FUNCTION void after_swap(void)
{
	swapcontext(&main_context, &coroutine_context);
	work();
	state = state + 1;
}
}

/* perf's copy of a stack ends at the first page that was never used. */
static void touch(volatile char *memory, size_t size)
{
	for (size_t at = 0; at < size; at += 2048)
		memory[at] = 0;
}

int main(int argc, char **argv)
{
	/* Inside the main stack, where no comparison of addresses can tell the three apart. */
	char coroutine_stack[1 << 14], signal_stack[1 << 15];
	const stack_t alternate = { signal_stack, 0, sizeof(signal_stack) };
	struct sigaction action = {};

	touch(coroutine_stack, sizeof(coroutine_stack));
	touch(signal_stack, sizeof(signal_stack));
	action.sa_handler = jump;
	action.sa_flags = SA_ONSTACK;
	if (sigaltstack(&alternate, NULL) || sigaction(SIGUSR1, &action, NULL) ||
	    getcontext(&coroutine_context))
		err(1, "cannot set up the stacks");
	coroutine_context.uc_stack = { coroutine_stack, 0, sizeof(coroutine_stack) };
	makecontext(&coroutine_context, coroutine, 0);

	for (long n = iterations(argc, argv); n; n--) {
		after_jump(jump);
		after_jump(send);
		after_throw();
		after_swap();
	}
	return finish(state);
}
