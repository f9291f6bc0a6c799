// SPDX-License-Identifier: GPL-2.0-only
/* Built for a fixed address, it makes its PLT stub the address of malloc(), for libc's calls too. */
#include <string.h>

#include "workload.h"

int main(int argc, char **argv)
{
	unsigned long x = keep((unsigned long)malloc);

	for (long n = iterations(argc, argv); n; n--) {
		char *copy = strdup(argv[1]);

		x = mix(x + keep((unsigned long)copy));
		free(copy);
	}
	return finish(x);
}
