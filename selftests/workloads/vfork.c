// SPDX-License-Identifier: GPL-2.0-only
/* glibc's vfork keeps its return address in a register. Its caller's CFA is based on BP. */
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

FUNCTION unsigned long spawn(unsigned long x)
{
	volatile unsigned long variable[1 + (x >> 9 & 15)];
	pid_t child;

	variable[0] = x;
	child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
	if (!child)
		_exit(0);
	if (waitpid(child, NULL, 0) < 0)
		err(1, "vfork");
	return mix(variable[0]);
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (long n = iterations(argc, argv); n; n--)
		x = spawn(x);
	return finish(x);
}
