// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The code at the bottom of the stacks that C libraries make for fibers and threads. It has no
 * symbols, or no table that marks it as a root, so it is known by its bytes.
 */
#include "x86/runtime.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
/* boost.context: "push %rbp; jmp *%rbx" makes "xor %rdi,%rdi; call _exit" the return address. */
#define BOOST_START "\x55\xff\xe3"
#define BOOST_FINISH "\x48\x31\xff"
/* musl's clone(): "xor %ebp,%ebp; pop %rdi; call *%r9; mov %eax,%edi" and the exit. */
#define MUSL_THREAD "\x31\xed\x5f\x41\xff\xd1\x89\xc7"
#define MUSL_THREAD_SIZE 14

static bool is_boost_start(const struct binary *binary, u64 vaddr)
{
	return code_is(binary, vaddr, BOOST_START BOOST_FINISH) ||
	       code_is(binary, vaddr, BOOST_START ENDBR64 BOOST_FINISH);
}

/* makecontext() plants a function that starts with "mov %rbx,%rsp". */
static bool is_context_end(const struct site *site)
{
	return code_is(site->binary, site->vaddr, "\x48\x89\xdc") && site_starts_function(site);
}

static enum runtime_role role(const struct site *site)
{
	struct binary *binary = site->binary;

	if (is_boost_start(binary, site->vaddr - strlen(BOOST_START)) || is_context_end(site))
		return RUNTIME_PLANTED;
	if (!site->is_return &&
	    (is_boost_start(binary, site->vaddr) || is_boost_start(binary, site->vaddr - 1) ||
	     (code_is(binary, site->vaddr, ENDBR64) &&
	      is_boost_start(binary, site->vaddr + strlen(ENDBR64)))))
		return RUNTIME_ROOT;
	for (u64 back = 0; !site->function && back < MUSL_THREAD_SIZE; back++)
		if (code_is(binary, site->vaddr - back, MUSL_THREAD))
			return RUNTIME_ROOT;
	return RUNTIME_NONE;
}

static u64 planted_caller(const struct site *from)
{
	return is_boost_start(from->binary, from->vaddr - 1) ?
		       from->vaddr - 1 + strlen(BOOST_START) :
		       0;
}

const struct runtime unskew_runtime_fibers = { .role = role, .planted_caller = planted_caller };
