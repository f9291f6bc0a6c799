// SPDX-License-Identifier: GPL-2.0-only
/*
 * Inline assembly that moves SP behind the compiler's back, in code from which no return can be
 * found: behind a computed goto, in a switch, in a cold part, and in a loop without an exit. Deep
 * recursion leaves real return addresses where the CFI then looks.
 */
#include "workload.h"

#define BELOW_RED_ZONE(x)                                                                      \
	__asm__ volatile(                                                                      \
		"sub $128, %%rsp; push %0; rol $9, %0; add (%%rsp), %0; lea 136(%%rsp), %%rsp" \
		: "+r"(x))

static unsigned long (*volatile deepen)(unsigned long x, int depth);

FUNCTION unsigned long recurse(unsigned long x, int depth)
{
	return depth ? keep(deepen(x, depth - 1)) : mix(x);
}

FUNCTION unsigned long threaded(unsigned long x, const unsigned char *code)
{
	static const void *const operations[] = { &&stop, &&call, &&hide };

	goto *operations[*code++];
call:
	x = deepen(x, 11);
	goto *operations[*code++];
hide:
	BELOW_RED_ZONE(x);
	goto *operations[*code++];
stop:
	return x;
}

FUNCTION __attribute__((cold)) unsigned long rarely(unsigned long x)
{
	return deepen(x, 11);
}

FUNCTION unsigned long switched(unsigned long x, const unsigned char *code)
{
	for (;; code++) {
		switch (*code) {
		case 0:
			return x;
		case 1:
			x = deepen(x, 11);
			break;
		case 2:
			BELOW_RED_ZONE(x);
			break;
		case 3:
			x = rarely(x);
			BELOW_RED_ZONE(x);
			break;
		case 4:
			x = keep(x * 3);
			break;
		case 5:
			x = keep(~x);
			break;
		default:
			__builtin_unreachable();
		}
	}
}

static unsigned long (*volatile engines[])(unsigned long, const unsigned char *) = { threaded,
										     switched };

FUNCTION __attribute__((noreturn)) void endless(unsigned long x, long n)
{
	for (;;) {
		x = engines[0](x, (const unsigned char *)"\1\2\2");
		x = engines[1](x, (const unsigned char *)"\1\2\3\4\5");
		BELOW_RED_ZONE(x);
		if (!--n)
			exit(finish(x));
	}
}

int main(int argc, char **argv)
{
	deepen = recurse;
	endless(1, iterations(argc, argv));
}
