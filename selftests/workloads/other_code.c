// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs reload-second.so where the mapping records have put reload-first.so. $HOW says how it gets
 * there: "moved" by mremap(), or "unseen" while the recorder, its parent, is stopped.
 */
#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

#define PAGE 4096UL
/* More records than the recorder's buffer holds. */
#define FLOOD 5000

typedef unsigned long run_t(unsigned long x, long count);

static run_t *load(const char *name, void **library)
{
	*library = dlopen(name, RTLD_NOW);
	if (!*library)
		errx(1, "%s", dlerror());
	return dlsym(*library, "plugin_run");
}

static char *page_of(run_t *function)
{
	return (char *)((unsigned long)function & ~(PAGE - 1));
}

static run_t *move_over(run_t *first)
{
	void *library;
	run_t *second = load("$ORIGIN/reload-second.so", &library);

	if (mremap(page_of(second), PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page_of(first)) ==
	    MAP_FAILED)
		err(1, "mremap");
	return (run_t *)(page_of(first) + ((char *)second - page_of(second)));
}

static run_t *swap_unseen(void *library, long count)
{
	run_t *second;

	kill(getppid(), SIGSTOP);
	for (int i = 0; i < FLOOD; i++)
		munmap(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		       PAGE);
	dlclose(library);
	second = load("$ORIGIN/reload-second.so", &library);
	second(1, count);
	kill(getppid(), SIGCONT);
	sleep(3);
	return second;
}

int main(int argc, char **argv)
{
	long count = iterations(argc, argv);
	const char *how = getenv("HOW") ?: "moved";
	void *library;
	run_t *run = load("$ORIGIN/reload-first.so", &library);

	run = strcmp(how, "moved") ? swap_unseen(library, count) : move_over(run);
	finish(run(1, count));
	fflush(stdout);
	/* The libraries' destructors may be gone. */
	_exit(0);
}
