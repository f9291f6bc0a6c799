// SPDX-License-Identifier: GPL-2.0-only
/* Each way into and out of a system call, and the calls that belong to no other part. */
#include <asm/prctl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/sysinfo.h>
#include <sys/times.h>
#include <sys/utsname.h>

#include "load.h"

#define IA32_GETPID 20

/* A kernel without 32-bit emulation answers with a signal. */
static void enter_by_int80(void)
{
	long number = IA32_GETPID;

	asm volatile("int $0x80" : "+a"(number) : : "r8", "r9", "r10", "r11", "memory");
}

static void ask_about_self(void)
{
	unsigned long base;
	cpu_set_t cpus;

	TRY(uname((void *)buffer));
	TRY(sysinfo((void *)buffer));
	TRY(times((void *)buffer));
	TRY(getrusage(RUSAGE_SELF, (void *)buffer));
	TRY(getrlimit(RLIMIT_NOFILE, (void *)buffer));
	TRY(setrlimit(RLIMIT_NOFILE, (void *)buffer));
	TRY(getrandom(buffer, 64, GRND_INSECURE));
	TRY(prctl(PR_SET_NAME, "syscalls"));
	TRY(syscall(SYS_arch_prctl, ARCH_GET_FS, &base));
	TRY(syscall(SYS_arch_prctl, ARCH_SET_GS, base));
	TRY(sched_getaffinity(0, sizeof(cpus), &cpus));
	TRY(sched_setaffinity(0, sizeof(cpus), &cpus));
	TRY(sched_setscheduler(0, SCHED_RR, &(struct sched_param){ 1 }));
	TRY(sched_yield());
	TRY(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 }));
	TRY(setsid());
}

static void wait_for_events(void)
{
	int event = TRY(eventfd(0, 0)), poller = TRY(epoll_create1(0)), word = 0;
	struct epoll_event wanted = { .events = EPOLLIN };
	fd_set set;

	TRY(epoll_ctl(poller, EPOLL_CTL_ADD, event, &wanted));
	TRY(epoll_wait(poller, &wanted, 1, 1));
	TRY(eventfd_write(event, 1));
	TRY(epoll_wait(poller, &wanted, 1, 1));
	TRY(poll(&(struct pollfd){ .fd = event, .events = POLLIN }, 1, 1));
	FD_ZERO(&set);
	FD_SET(poller, &set);
	TRY(select(poller + 1, &set, NULL, NULL, &(struct timeval){ .tv_usec = 1000 }));
	syscall(SYS_futex, &word, FUTEX_WAIT, 0, &(struct timespec){ .tv_nsec = 1000000 });
	TRY(syscall(SYS_futex, &word, FUTEX_WAKE, 1));
	TRY(syscall(SYS_futex, &word, FUTEX_LOCK_PI, 0, NULL));
	TRY(syscall(SYS_futex, &word, FUTEX_UNLOCK_PI));
}

static void use_ipc(void)
{
	int queue = TRY(msgget(IPC_PRIVATE, 0600)), semaphore, memory;
	long message[2] = { 1 };

	if (queue < 0)
		return;
	TRY(msgsnd(queue, message, sizeof(long), 0));
	TRY(msgrcv(queue, message, sizeof(long), 0, 0));
	TRY(msgctl(queue, IPC_RMID, NULL));
	semaphore = TRY(semget(IPC_PRIVATE, 1, 0600));
	TRY(semop(semaphore, &(struct sembuf){ .sem_op = 1, .sem_flg = SEM_UNDO }, 1));
	TRY(semctl(semaphore, 0, IPC_RMID));
	memory = TRY(shmget(IPC_PRIVATE, PAGE, 0600));
	TRY(shmdt(shmat(memory, NULL, 0)));
	TRY(shmctl(memory, IPC_RMID, NULL));
}

void load_syscalls(void)
{
	syscall(-1);
	in_child(enter_by_int80);
	ask_about_self();
	wait_for_events();
	use_ipc();
	TRY(setresgid(1, 1, 1));
	TRY(setresuid(1, 1, 1));
}
