// SPDX-License-Identifier: GPL-2.0-only
/* Work in signal handlers: on the task's stack, on an alternate one, and one inside the other. */
#include <signal.h>

#include "workload.h"

static volatile unsigned long state = 1;

FUNCTION unsigned long leaf(unsigned long x)
{
	return mix(x);
}

FUNCTION void work(void)
{
	unsigned long x = state;

	for (int i = 0; i < 200; i++)
		x = leaf(x);
	state = x;
}

FUNCTION void on_alternate_stack(int number)
{
	work();
	state += number;
}

FUNCTION void on_own_stack(int number)
{
	work();
	raise(SIGUSR2);
	state += number;
}

static void handle(int number, void (*handler)(int), int flags)
{
	const struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	if (sigaction(number, &action, NULL))
		err(1, "sigaction");
}

int main(int argc, char **argv)
{
	static char memory[1 << 16];
	const stack_t alternate = { .ss_sp = memory, .ss_size = sizeof(memory) };

	if (sigaltstack(&alternate, NULL))
		err(1, "sigaltstack");
	handle(SIGUSR1, on_own_stack, 0);
	handle(SIGUSR2, on_alternate_stack, SA_ONSTACK);
	for (long n = iterations(argc, argv); n; n--) {
		work();
		raise(SIGUSR1);
	}
	return finish(state);
}
