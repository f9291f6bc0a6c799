// SPDX-License-Identifier: GPL-2.0-only
/* How an event steps down, and loses kinds of core, before a made-up kernel. */
#include <errno.h>

#include "recorder/fit.h"

#include <kselftest_harness.h>

struct machine {
	const char *levels[2]; /* the digits of those that each kind of core accepts */
	int refusal;
	bool no_regs;
};

static void try_event(const struct event *event, int codes[MAX_EVENT_COUNTERS], void *data)
{
	const struct machine *machine = data;

	for (unsigned int i = 0; i < event->nr_counters; i++)
		codes[i] = strchr(machine->levels[i], '0' + event->precise) ? 0 : machine->refusal;
}

/* The name, the PMUs that are left, the reason and the warnings. */
static const char *fitted(struct machine machine, struct event event)
{
	struct fitting fitting = { !machine.no_regs, try_event, &machine };
	g_autoptr(GString) out = g_string_new(NULL);

	event.stem = g_strdup("e");
	event.user = true;
	event.warnings = g_ptr_array_new_with_free_func(g_free);
	event.counters[event.nr_counters++].pmu = "big";
	if (machine.levels[1])
		event.counters[event.nr_counters++].pmu = "small";
	unskew_event_set_level(&event, event.precise);
	unskew_event_fit(&event, &fitting);

	g_string_append(out, event.name);
	for (unsigned int i = 0; i < event.nr_counters; i++)
		g_string_append_printf(out, " %s", event.counters[i].pmu);
	if (event.level_reason)
		g_string_append(out, strstr(event.level_reason, "registers") ? ", no registers" :
									       ", refused");
	for (unsigned int i = 0; i < event.warnings->len; i++)
		g_string_append_printf(out, "; %.18s", (char *)event.warnings->pdata[i]);
	unskew_event_clear(&event);
	return g_intern_string(out->str);
}

TEST(an_open_level_steps_down_and_a_core_that_refuses_is_dropped)
{
	const struct event open = { .precise = 3, .level_is_open = true }, fixed = { .precise = 2 };
	const struct event loads = { .precise = 3, .level_is_open = true, .needs_pebs = true };
	const struct {
		const char *expected;
		struct machine machine;
		struct event event;
	} cases[] = {
		{ "e:uppp big", { { "0123" }, EINVAL }, open },
		{ "e:upp big, refused", { { "012" }, EINVAL }, open },
		{ "e:u big, refused", { { "0" }, EOPNOTSUPP }, open },
		{ "e:u big, no registers", { { "0123" }, EINVAL, true }, open },
		{ "e:upp big", { { "0123" }, EINVAL, true }, fixed },
		{ "e:upp big", { { "0" }, EINVAL }, fixed },
		{ "e:uppp big", { { "0" }, EBUSY }, open },
		{ "e:upp big, refused", { { "012" }, EINVAL, true }, loads },
		{ "e:up big, refused", { { "0" }, EINVAL }, loads },
		{ "e:upp big small, refused", { { "012", "0123" }, EINVAL }, open },
		{ "e:uppp big; the cores of small", { { "0123", "" }, ENOENT }, open },
		{ "e:upp small; the cores of big c", { { "0", "012" }, EINVAL }, fixed },
		{ "e:upp big small", { { "", "" }, ENOENT }, fixed },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT_STREQ(cases[i].expected, fitted(cases[i].machine, cases[i].event));
}

TEST_HARNESS_MAIN
