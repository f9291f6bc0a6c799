// SPDX-License-Identifier: GPL-2.0-only
/* Time in the kernel: pipes, path look-ups, mappings and page faults. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload.h"

FUNCTION unsigned long through_pipe(const int ends[2], unsigned long x)
{
	if (write(ends[1], &x, sizeof(x)) != sizeof(x) || read(ends[0], &x, sizeof(x)) != sizeof(x))
		err(1, "pipe");
	return mix(x);
}

FUNCTION unsigned long look_up(unsigned long x)
{
	struct stat status;

	if (stat("/dev/null", &status))
		err(1, "/dev/null");
	return mix(x + status.st_rdev);
}

FUNCTION unsigned long touch_new_page(unsigned long x)
{
	unsigned long *page =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		err(1, "mmap");
	*page = x;
	munmap(page, 4096);
	return mix(x);
}

int main(int argc, char **argv)
{
	unsigned long x = 1;
	int ends[2];

	if (pipe(ends))
		err(1, "pipe");
	for (long n = iterations(argc, argv); n; n--)
		x = touch_new_page(look_up(through_pipe(ends, x)));
	return finish(x);
}
