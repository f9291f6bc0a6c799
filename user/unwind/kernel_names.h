/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's code that no ordinary call leads to, known by its symbols. */
#ifndef UNSKEW_UNWIND_KERNEL_NAMES_H
#define UNSKEW_UNWIND_KERNEL_NAMES_H

#include "x86/site.h"

enum kernel_role {
	ROLE_ORDINARY = 1,
	ROLE_ROOT, /* entry code that cannot have interrupted the kernel */
	ROLE_STUB, /* entry code for interrupts of the kernel and of user code alike */
	ROLE_INT3_STUB,
	ROLE_FORK, /* a root until Linux 6.4, and a C function since */
	ROLE_SAVER, /* the stubs call it to push their registers */
	ROLE_THUNK, /* it stands in for an indirect jump or a return, against speculation */
	ROLE_GRAPH_TRAMPOLINE,
	ROLE_RETHOOK_TRAMPOLINE,
	ROLE_SLOTS, /* a page of kprobes, which runs copies of other functions' instructions */
	ROLE_BPF,
};

/* These take NULL, and user code. */
enum kernel_role unskew_kernel_role(struct function *function);
/* Whether the CPU enters, leaves or starts the kernel at @site. */
bool unskew_kernel_is_entry(const struct site *site);
/* Whether the kernel's frames end at @site, whatever the stack holds. */
bool unskew_kernel_is_root(const struct site *site);
/* Whether @site is the return address that a new task's stack is made up with. */
bool unskew_kernel_starts_task(const struct site *site);
/* Whether the root @site is where a CPU or a task starts, and so no way in from user code. */
bool unskew_kernel_is_start(const struct site *site);
/* Whether @site is in the stub of an exception, whose handler may change the interrupted IP. */
bool unskew_kernel_is_exception(const struct site *site);
/* Whether @site is in the stub of an interrupt or the NMI, whose handlers do not. */
bool unskew_kernel_keeps_ip(const struct site *site);
bool unskew_kernel_returns_to_kernel(const struct site *site);
bool unskew_kernel_is_int80(const struct site *site);
/* Whether @site is in the function that every task leaves its CPU by, or only the @idle one. */
bool unskew_kernel_is_scheduler(const struct site *site, bool idle);
/* Whether @site is in the function that calls the scheduler for a task's last switch. */
bool unskew_kernel_ends_task(const struct site *site);
/* Whether @site is in an exec; with @for_good, in the part that ends the old program. */
bool unskew_kernel_is_exec(const struct site *site, bool for_good);
/* Whether @site is in a function that stops the trace, and starts it again before it returns. */
bool unskew_kernel_restarts_trace(const struct site *site);

static inline bool site_has_role(const struct site *site, enum kernel_role role)
{
	return site && unskew_kernel_role(site->function) == role;
}

#endif
