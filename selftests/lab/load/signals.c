// SPDX-License-Identifier: GPL-2.0-only
/* Signals that are sent, and each exception that user code can raise. */
#include <setjmp.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "load.h"

#define TRAP_FLAG 0x100
#define NO_SEGMENT 0x7ffbULL

static sigjmp_buf recovery;

static void ignore(int number)
{
}

static void recover(int number)
{
	siglongjmp(recovery, 1);
}

static void divide_by_zero(void)
{
	asm volatile("xor %%ecx, %%ecx; div %%ecx" : : : "ax", "cx", "dx");
}

static void invalid_opcode(void)
{
	asm volatile("ud2");
}

static void breakpoint(void)
{
	asm volatile("int3");
}

static void privileged(void)
{
	asm volatile("hlt");
}

static void unmapped(void)
{
	asm volatile("movb $0, 0" : : : "memory");
}

static void set_trap_flag(int number, siginfo_t *info, void *context)
{
	((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

/* CS is the low word. The kernel's own IRET then faults, which has a path to itself. */
static void spoil_cs(int number, siginfo_t *info, void *context)
{
	greg_t *segments = &((ucontext_t *)context)->uc_mcontext.gregs[REG_CSGSFS];

	*segments = (*segments & ~0xffffULL) | NO_SEGMENT;
}

static void return_through(void (*handler)(int number, siginfo_t *info, void *context))
{
	sigaction(SIGUSR2, &(struct sigaction){ .sa_sigaction = handler, .sa_flags = SA_SIGINFO },
		  NULL);
	raise(SIGUSR2);
}

static void single_step(void)
{
	return_through(set_trap_flag);
}

static void bad_iret(void)
{
	return_through(spoil_cs);
}

static void survive(void (*exception)(void))
{
	if (!sigsetjmp(recovery, true))
		exception();
}

static void raise_exceptions(void)
{
	static const int numbers[] = { SIGFPE, SIGILL, SIGTRAP, SIGSEGV, SIGBUS };
	static void (*const exceptions[])(void) = { divide_by_zero, invalid_opcode, breakpoint,
						    privileged,	    unmapped,	    single_step,
						    bad_iret };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		signal(numbers[i], recover);
	for (size_t i = 0; i < ARRAY_SIZE(exceptions); i++)
		survive(exceptions[i]);
}

static void stop_and_kill(void)
{
	pid_t child = TRY(fork());

	if (child < 0)
		return;
	if (!child)
		_exit(pause());
	TRY(kill(child, SIGSTOP));
	TRY(waitpid(child, NULL, WUNTRACED));
	TRY(kill(child, SIGCONT));
	TRY(kill(child, SIGKILL));
	TRY(waitpid(child, NULL, 0));
}

void load_signals(void)
{
	static char stack[16 * PAGE];
	sigset_t blocked, none;

	TRY(sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL));
	TRY(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ignore, .sa_flags = SA_ONSTACK },
		      NULL));
	TRY(kill(getpid(), SIGUSR1));
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	TRY(sigprocmask(SIG_BLOCK, &blocked, &none));
	TRY(sigqueue(getpid(), SIGUSR1, (union sigval){ 0 }));
	sigsuspend(&none);
	raise(SIGUSR1);
	TRY(sigwaitinfo(&blocked, NULL));
	raise(SIGUSR1);
	TRY(read(signalfd(-1, &blocked, 0), buffer, PAGE));
	stop_and_kill();
	raise_exceptions();
}
