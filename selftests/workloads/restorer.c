// SPDX-License-Identifier: GPL-2.0-only
/* A signal handler that returns to a restorer of its own, which has no CFI. */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define KERNEL_SA_RESTORER 0x04000000

void bare_restorer(void);
__asm__(".text; .type bare_restorer, @function\n"
	"bare_restorer: mov $15, %eax; syscall\n"
	".size bare_restorer, . - bare_restorer");

static volatile unsigned long state = 1;

FUNCTION unsigned long work(unsigned long x)
{
	return mix(x);
}

static void handler(int number)
{
	for (int i = 0; i < number; i++)
		state = work(state);
}

int main(int argc, char **argv)
{
	const struct {
		void (*handler)(int number);
		unsigned long flags;
		void (*restorer)(void);
		unsigned long mask;
	} action = { handler, KERNEL_SA_RESTORER, bare_restorer, 0 };
	pid_t self = getpid();

	if (syscall(SYS_rt_sigaction, SIGUSR1, &action, NULL, sizeof(action.mask)))
		err(1, "rt_sigaction");
	for (long n = iterations(argc, argv); n; n--)
		kill(self, SIGUSR1);
	return finish(state);
}
