// SPDX-License-Identifier: GPL-2.0-only
/* Breaks the assumption behind `exact`: one function runs several times with the same registers. */
#include "workload.h"

FUNCTION void nothing(void)
{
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
