// SPDX-License-Identifier: GPL-2.0-only
/* A handler on an alternate stack, which interrupts this program's own code and not libc's. */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

static volatile unsigned long state = 1;

FUNCTION void on_alternate_stack(int number)
{
	for (int i = 0; i < 500; i++)
		state = mix(state) + number;
}

FUNCTION void interrupted(long pid)
{
	long result = SYS_kill;

	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"(pid), "S"(SIGUSR1)
			 : "rcx", "r11", "memory");
	if (result)
		errx(1, "kill failed");
}

int main(int argc, char **argv)
{
	static char memory[1 << 16];
	const stack_t alternate = { .ss_sp = memory, .ss_size = sizeof(memory) };
	const struct sigaction action = { .sa_handler = on_alternate_stack,
					  .sa_flags = SA_ONSTACK };

	if (sigaltstack(&alternate, NULL) || sigaction(SIGUSR1, &action, NULL))
		err(1, "cannot set up the handler");
	for (long n = iterations(argc, argv); n; n--)
		interrupted(getpid());
	return finish(state);
}
