// SPDX-License-Identifier: GPL-2.0-only
/* Runs two libraries in turn at the same address. With -DPLUGIN=name, this is one of them. */
#include <dlfcn.h>

#include "workload.h"

#ifdef PLUGIN

unsigned long plugin_run(unsigned long x, long count);

FUNCTION unsigned long PLUGIN(unsigned long x)
{
	volatile unsigned long pad[FRAME_WORDS];

	pad[0] = x;
	return mix(pad[0]);
}

unsigned long plugin_run(unsigned long x, long count)
{
	while (count--)
		x = PLUGIN(x);
	return x;
}

#else

int main(int argc, char **argv)
{
	static const char *const names[] = { "$ORIGIN/reload-first.so",
					     "$ORIGIN/reload-second.so" };
	unsigned long x = 1;

	for (int i = 0; i < 2; i++) {
		void *library = dlopen(names[i], RTLD_NOW);
		unsigned long (*run)(unsigned long x, long count);

		if (!library)
			errx(1, "%s", dlerror());
		run = dlsym(library, "plugin_run");
		x = run(x, iterations(argc, argv));
		dlclose(library);
	}
	return finish(x);
}

#endif
