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
/* makecontext() plants a function that starts with "mov %rbx,%rsp". */
#define CONTEXT_END "\x48\x89\xdc"
/* musl's clone(): "xor %ebp,%ebp; pop %rdi; call *%r9; mov %eax,%edi", and then the exit. */
#define MUSL_THREAD "\x31\xed\x5f\x41\xff\xd1\x89\xc7"
#define MUSL_THREAD_SIZE 14
#define REACH 16

#define starts_with(code, literal) (!memcmp(code, literal, sizeof(literal) - 1))

/* Every new site comes by here, so its code is read just once. Returns the site's own byte. */
static const u8 *read_around(const struct site *site, u8 code[2 * REACH])
{
	memset(code, 0, 2 * REACH);
	unskew_binary_read(site->binary, site->vaddr - REACH, code, 2 * REACH);
	return code + REACH;
}

static bool is_boost_start(const u8 *code)
{
	return starts_with(code, BOOST_START BOOST_FINISH) ||
	       starts_with(code, BOOST_START ENDBR64 BOOST_FINISH);
}

static enum runtime_role role(const struct site *site)
{
	u8 around[2 * REACH];
	const u8 *code = read_around(site, around);

	if (is_boost_start(code - strlen(BOOST_START)) ||
	    (starts_with(code, CONTEXT_END) && site_starts_function(site)))
		return RUNTIME_PLANTED;
	if (!site->is_return &&
	    (is_boost_start(code) || is_boost_start(code - 1) ||
	     (starts_with(code, ENDBR64) && is_boost_start(code + strlen(ENDBR64)))))
		return RUNTIME_ROOT;
	for (int back = 0; back < MUSL_THREAD_SIZE; back++)
		if (starts_with(code - back, MUSL_THREAD))
			return RUNTIME_ROOT;
	return RUNTIME_NONE;
}

static u64 planted_caller(const struct site *from)
{
	u8 around[2 * REACH];

	return is_boost_start(read_around(from, around) - 1) ?
		       from->vaddr - 1 + strlen(BOOST_START) :
		       0;
}

const struct runtime unskew_runtime_fibers = { .role = role, .planted_caller = planted_caller };
