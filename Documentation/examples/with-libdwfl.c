// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs elfutils' unwinder on raw samples. */
#include <elfutils/libdwfl.h>

#include "raw-samples.h"

/* The threads of every process take turns as this one. */
#define THREAD 1

static struct sample *current;
static Dwfl *dwfl;

static pid_t next_thread(Dwfl *unused, void *data, void **thread)
{
	if (*thread)
		return 0;
	*thread = current;
	return THREAD;
}

static bool read_memory(Dwfl *unused, Dwarf_Addr address, Dwarf_Word *word, void *data)
{
	return read_stack(current, address, word);
}

static bool set_registers(Dwfl_Thread *thread, void *data)
{
	return dwfl_thread_state_registers(thread, 0, NR_REGS, current->regs);
}

void load_modules(const struct module *modules, size_t count)
{
	static const Dwfl_Callbacks files = { .find_debuginfo = dwfl_standard_find_debuginfo };
	static const Dwfl_Thread_Callbacks threads = { .next_thread = next_thread,
						       .memory_read = read_memory,
						       .set_initial_registers = set_registers };

	dwfl_end(dwfl);
	dwfl = dwfl_begin(&files);
	for (const struct module *module = modules; module < modules + count; module++)
		dwfl_report_elf(dwfl, module->path, module->path, -1, module->bias, true);
	dwfl_report_end(dwfl, NULL, NULL);
	dwfl_attach_state(dwfl, NULL, THREAD, &threads, NULL);
}

static int take_frame(Dwfl_Frame *frame, void *data)
{
	Dwarf_Addr ip;

	return dwfl_frame_pc(frame, &ip, NULL) && add_frame(current, ip) ? DWARF_CB_OK :
									   DWARF_CB_ABORT;
}

bool unwind(struct sample *sample)
{
	current = sample;
	return !dwfl_getthread_frames(dwfl, THREAD, take_frame, NULL);
}
