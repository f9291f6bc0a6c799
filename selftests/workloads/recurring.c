// SPDX-License-Identifier: GPL-2.0-only
/* Breaks the assumption behind `exact`: one function runs several times with the same registers. */
#include "workload.h"

/* A sample on the call or the return itself says which call it is. */
FUNCTION void nothing(void)
{
	__asm__ volatile("nop; nop");
}

int main(int argc, char **argv)
{
	for (long n = iterations(argc, argv); n; n--) {
		nothing();
		nothing();
		nothing();
		nothing();
		nothing();
		nothing();
		nothing();
		nothing();
	}
	return 0;
}
