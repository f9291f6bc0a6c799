/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Follows the kernel's modules. perf has no records for them, so they are looked at from time to
 * time. A change is then known to have happened since the last look, but not when.
 */
#ifndef UNSKEW_RECORDER_MODULES_H
#define UNSKEW_RECORDER_MODULES_H

#include "recorder/kallsyms.h"

struct modules;

/* Stores those that are loaded. @symbols is from unskew_kallsyms_others(). */
struct modules *unskew_modules_new(struct output *output, const GArray *symbols);
/* Whether the kernel has announced anything, of modules or of devices, since the last call. */
bool unskew_modules_have_news(struct modules *modules);
/* Returns whether any has come or gone, and then widens [@start, @end) to hold their code. */
bool unskew_modules_look(struct modules *modules, u64 *start, u64 *end);
/* The capture has reached the time of the last look. @freed gets each range whose code is void. */
void unskew_modules_settle(struct modules *modules, void (*freed)(void *data, u64 start, u64 end),
			   void *data);
/* Sets @gone if the function's memory can no longer be read. */
const struct kernel_function *unskew_modules_find(const struct modules *modules, u64 address,
						  bool *gone);
/* Visits each unbroken range of the functions that the capture has names for. */
void unskew_modules_each_text(const struct modules *modules,
			      void (*visit)(void *data, u64 start, u64 end), void *data);
void unskew_modules_free(struct modules *modules);
/*
 * A module's last function has no known end, and may reach into a module that loads later. This ends
 * each of @older at the next of @newer. Both hold struct kernel_function, sorted.
 */
void unskew_functions_yield(GArray *older, const GArray *newer);

#endif
