// SPDX-License-Identifier: GPL-2.0-only
/* What people type to 'unskew record', against made-up sysfs trees. */
#include "base/parse.h"
#include "base/regs.h"
#include "recorder/vet.h"

#include <kselftest_harness.h>

#define REFUSED UINT64_MAX

static u64 size_of(const char *text)
{
	u64 bytes;

	return unskew_parse_size("-x", text, 1, 1U << 30, &bytes, NULL) ? bytes : REFUSED;
}

TEST(a_size_has_many_spellings_and_a_bad_one_is_refused)
{
	static const char *const same[] = { "65536", "64k",	"64K",	  " 64 KiB\r\n",
					    "64kB",  "0x10000", "65536B", "0.0625M" };
	static const char *const bad[] = { "",	    "k",  "-1",	  "64q", "64kk", "1.000",
					   "1,000", "2G", "0.3k", "inf", "1e99", "64 k b" };

	for (size_t i = 0; i < ARRAY_SIZE(same); i++)
		EXPECT_EQ(65536, size_of(same[i]));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(REFUSED, size_of(bad[i]));
	EXPECT_EQ(0, size_of("0"));
	EXPECT_EQ(3U << 19, size_of("1.5m"));
}

TEST(a_number_is_whole_and_in_range)
{
	static const char *const bad[] = { "",
					   "0",
					   "-5",
					   "1001",
					   "1k",
					   "1,000",
					   "1.0",
					   "0x",
					   "1e2",
					   "5 5",
					   "18446744073709551621" };
	u64 value;

	EXPECT_TRUE(unskew_parse_number("-c", " 010\r\n", 1, 1000, &value, NULL) && value == 10);
	EXPECT_TRUE(unskew_parse_number("-c", "0X1f", 1, 1000, &value, NULL) && value == 31);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_FALSE(unskew_parse_number("-c", bad[i], 1, 1000, &value, NULL));
}

static u64 cpus_of(const char *text)
{
	g_autoptr(GArray) list = unskew_parse_set(text, 9);
	u64 digits = 0;

	for (unsigned int i = 0; list && i < list->len; i++)
		digits = 10 * digits + list_item(list, i);
	return list ? digits : REFUSED;
}

TEST(a_list_has_ranges_and_any_separator)
{
	static const char *const same[] = { "1,3-5", " 1, 3  -  5\r\n", "5 4\n3\t1", "3-5,1,4," };
	static const char *const bad[] = { "",	 ",",	       "5-3", "1-",   "-1",   "1-2-3",
					   "10", "1;2",	       "a",   "1 -3", "1,,2", ",1",
					   " ",	 "4294967297", "1x",  "1.5" };

	for (size_t i = 0; i < ARRAY_SIZE(same); i++)
		EXPECT_EQ(1345, cpus_of(same[i]));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(REFUSED, cpus_of(bad[i]));
}

TEST(levels_keep_their_order_and_repeats)
{
	g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(u32));
	static const u32 expected[] = { 2, 2, 0, 1 };

	ASSERT_TRUE(unskew_parse_numbers("--levels", "2 2, 0-1", 0, 3, list, NULL));
	ASSERT_EQ(ARRAY_SIZE(expected), list->len);
	EXPECT_EQ(0, memcmp(expected, list->data, sizeof(expected)));
}

TEST(a_percentage_is_from_0_to_100)
{
	static const char *const same[] = { "0.5", ".5", " 0.50 %\r\n", "5E-1" };
	static const char *const bad[] = {
		"", "%", "-1", "101", "nan", "0,5", "0x1", "1%%", "1 1"
	};
	double value;

	for (size_t i = 0; i < ARRAY_SIZE(same); i++)
		EXPECT_TRUE(unskew_parse_percent("-x", same[i], &value, NULL) && value == 0.5);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_FALSE(unskew_parse_percent("-x", bad[i], &value, NULL));
}

TEST(registers_and_choices_are_taken_in_any_case)
{
	static const char *const modes[] = { "any", "call-stack" };
	static const char *const bad[] = { "", "xmm0", "r16", "rr8", "r", "cs" };
	unsigned int index;
	u32 mask;

	ASSERT_TRUE(unskew_parse_regs("AX, %rbx  R15,eflags\r\n$rip", &mask, NULL));
	EXPECT_EQ(BIT(REG_AX) | BIT(REG_BX) | BIT(REG_15) | BIT(REG_FLAGS) | BIT(REG_IP), mask);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_FALSE(unskew_parse_regs(bad[i], &mask, NULL));
	EXPECT_TRUE(unskew_parse_choice("--lbr", " Call_Stack\n", modes, 2, &index, NULL) &&
		    index == 1);
	EXPECT_FALSE(unskew_parse_choice("--lbr", "call", modes, 2, &index, NULL));
}

static void put(const char *root, const char *pmu, const char *name, const char *text)
{
	g_autofree char *path = g_build_filename(root, pmu, name, NULL);
	g_autofree char *folder = g_path_get_dirname(path);

	g_mkdir_with_parents(folder, 0700);
	g_assert_true(
		g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static const char *add_core(const char *root, const char *pmu, const char *type,
			    const char *precise)
{
	put(root, pmu, "type", type);
	put(root, pmu, "caps/max_precise", precise);
	put(root, pmu, "format/event", "config:0-7,32-35\n");
	put(root, pmu, "format/umask", "config:8-15\n");
	put(root, pmu, "format/inv", "config:23\n");
	put(root, pmu, "format/ldlat", "config1:0-15\n");
	return root;
}

static const char *plain_machine(void)
{
	put("plain", "cpu", "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n");
	return add_core("plain", "cpu", "4\n", "2\n");
}

/* The event's name and counters, or the error. */
static const char *parsed(const char *root, const char *text)
{
	g_autoptr(GString) out = g_string_new(NULL);
	g_autoptr(GError) error = NULL;
	struct event event;

	if (!unskew_event_parse(&event, root, text, &error))
		g_string_append(out, error->message);
	else
		g_string_printf(out, "%s %s%s%u", event.name, event.user ? "u" : "",
				event.kernel ? "k" : "", event.precise);
	for (unsigned int i = 0; !error && i < event.nr_counters; i++) {
		const struct event_counter *counter = &event.counters[i];

		g_string_append_printf(out, " %u:%" PRIx64 ":%" PRIx64, counter->type,
				       counter->config[0], counter->config[1]);
		if (counter->cpus)
			g_string_append_printf(out, "@%u", list_item(counter->cpus, 0));
		if (counter->helper)
			g_string_append_printf(out, "+%" PRIx64, counter->helper);
	}
	if (!error && (event.period || event.frequency))
		g_string_append_printf(out, " c%" PRIu64 " F%" PRIu64, event.period,
				       event.frequency);
	for (unsigned int i = 0; !error && i < event.warnings->len; i++)
		g_string_append_printf(out, "; %.24s", (char *)event.warnings->pdata[i]);
	unskew_event_clear(&event);
	return g_intern_string(out->str);
}

TEST(events_are_spelled_as_in_perf)
{
	static const char *const cases[][2] = {
		{ "cycles", "cycles uk0 0:0:0" },
		{ "cycles:upp", "cycles:upp u2 0:0:0" },
		{ " CYCLES : UPP\r\n", "cycles:upp u2 0:0:0" },
		{ "cycles:p:k", "cycles:kp k1 0:0:0" },
		{ "cycles:uP", "cycles:upp u2 0:0:0" },
		{ "branch_instructions:uk", "branch_instructions uk0 0:4:0" },
		{ "L1-dcache-store-misses:u", "l1-dcache-store-misses:u u0 3:10100:0" },
		{ "r01C4:pp", "r01c4:pp uk2 4:1c4:0" },
		{ "mem-loads:up", "mem-loads:up u1 4:1cd:3" },
		{ "mem-loads:u", "mem-loads:upp u2 4:1cd:3" },
		{ "r1cd", "r1cd:pp uk2 4:1cd:0" },
		{ "cpu/mem-loads,ldlat=30/P", "cpu/mem-loads,ldlat=30/pp uk2 4:1cd:1e" },
		{ "CPU/Event=0x1C0, umask = 1,inv/:u",
		  "cpu/event=0x1c0, umask = 1,inv/u u0 4:1008001c0:0" },
		{ "cpu/config=0x3c/", "cpu/config=0x3c/ uk0 4:3c:0" },
		{ "cpu/event=0x3c,period=5/u", "cpu/event=0x3c,period=5/u u0 4:3c:0 c5 F0" },
		{ "cycles/freq=99/pp", "cycles/freq=99/pp uk2 0:0:0 c0 F99" },
		{ "cycles//u", "cycles//u u0 0:0:0" },
		{ "mem-loads/period=7,ldlat=9/p",
		  "mem-loads/period=7,ldlat=9/p uk1 4:1cd:9 c7 F0" },
		{ "task-clock:uP", "task-clock:u u0 1:1:0" },
	};
	const char *root = plain_machine();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT_STREQ(cases[i][1], parsed(root, cases[i][0]));
	EXPECT_STREQ("cycles:upp u2 0:0:0", parsed(root, unskew_event_default(root)));
}

TEST(bad_events_name_the_cause)
{
	static const char *const cases[][2] = {
		{ "cycles:uppp", "needs precise level 3, and this CPU's highest is 2" },
		{ "cycles:pppp", "no precise level 4" },
		{ "CYCLES:UP", "one precise level or the highest" },
		{ "cycles:uPp", "one precise level or the highest" },
		{ "cycles:x", "'x' is not a modifier" },
		{ "cpu-clock:p", "a clock has no precise levels" },
		{ "cycles,instructions", "several events" },
		{ "cpu/event=1/,cycles", "several events" },
		{ "cylces", "'cylces' is not an event" },
		{ "", "has no name" },
		{ "cpu/event=1", "lacks its closing" },
		{ "cpu/umask=0x100/", "does not fit" },
		{ "cpu/period=5/", "has no name" },
		{ "cpu/name=a/", "no event or term 'name'" },
		{ "cycles/period=0/", "from 1" },
		{ "cycles/period=1,freq=1/", "both set the rate" },
		{ "intel_pt/tsc/u", "not a core PMU" },
	};
	const char *root = plain_machine();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *message = parsed(root, cases[i][0]);

		EXPECT_STREQ(cases[i][1], strstr(message, cases[i][1]) ? cases[i][1] : message);
	}
}

/* Each test is a process of its own, in which the library is yet to be loaded. */
TEST(vendor_names_come_from_libpfm)
{
	static const char *const cases[][2] = {
		{ "mem_inst_retired.all_loads:upp", "mem_inst_retired.all_loads:upp u2 4:81d0:0" },
		{ "BR_INST_RETIRED.NEAR_CALL/period=3/", "/ uk0 4:2c4:0 c3 F0" },
		{ "cpu/mem_trans_retired.load_latency,ldlat=30/u", "/upp u2 4:1cd:1e" },
		{ "cycle_activity.stalls_total:k", " k0 4:40004a3:0" },
		{ "frontend_retired.dsb_miss:p", " uk1 4:1c6:11" },
		{ "mem_inst_retired.all_lods",
		  "has mem_inst_retired, but needs another unit mask" },
		{ "mem_inst_retird.all_loads", "table skl lacks it; use cycles" },
	};
	const char *root = plain_machine();

	g_setenv("LIBPFM_FORCE_PMU", "skl", TRUE);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *result = parsed(root, cases[i][0]);

		EXPECT_STREQ(cases[i][1], strstr(result, cases[i][1]) ? cases[i][1] : result);
	}
}

TEST(a_list_of_events_is_split_outside_slashes)
{
	static const char *const cases[][2] = {
		{ "a:u, b", "a:u b" },
		{ "cpu/x=1,y/u,b/p=1,q/", "cpu/x=1,y/u b/p=1,q/" },
		{ "a,{b:k,cpu/x,y/}:p,{c}", "a b:k:p cpu/x,y/:p c" },
		{ "{cpu/mem-loads-aux/,cpu/mem-loads,ldlat=30/}:P", "cpu/mem-loads,ldlat=30/:P" },
		{ "", NULL },
		{ "a,", NULL },
		{ "a,,b", NULL },
		{ "{}", NULL },
		{ "{a,}", NULL },
		{ "{a,b", NULL },
		{ "{a,{b}}", NULL },
		{ "{a}b", NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		g_auto(GStrv) events = unskew_event_split(cases[i][0], NULL);
		g_autofree char *joined = events ? g_strjoinv(" ", events) : NULL;

		EXPECT_STREQ(cases[i][1] ?: "refused", joined ?: "refused");
	}
}

/* What is said of these events and options, with this module. */
static const char *vetted(const char *text, struct record_options options, u32 flags, u32 format)
{
	struct unskew_info module = { .flags = flags, .pebs_format = format };
	g_autoptr(GError) error = NULL;
	struct event_list list;

	options.pt = PT_OFF;
	if (unskew_event_list_parse(&list, plain_machine(), text, &error) &&
	    unskew_vet_options(&options, &list, &error))
		unskew_vet_module(&options, &list, &module, &error);
	unskew_event_list_clear(&list);
	return error ? g_intern_string(error->message) : "accepted";
}

TEST(options_have_to_suit_the_events)
{
	const u32 basic = UNSKEW_INFO_PEBS | UNSKEW_INFO_DATA, full = basic | UNSKEW_INFO_PEBS_REGS;
	const struct record_options none = {}, data = { .data = true }, lbr = { .lbr = LBR_ANY };
	const char *const cases[][2] = {
		{ "accepted", vetted("cycles:pp,instructions:p", none, full, 3) },
		{ "cannot be counted", vetted("cycles:pp,instructions:p", none, full, 2) },
		{ "accepted", vetted("cycles:pp,instructions", data, full, 2) },
		{ "-d needs a precise event", vetted("cycles,instructions", data, full, 3) },
		{ "no data address", vetted("cycles:pp", data, basic, 4) },
		{ "too old for -d", vetted("cycles:pp", data, full & ~UNSKEW_INFO_DATA, 4) },
		{ "accepted", vetted("cpu-clock,cycles:u", lbr, full, 3) },
		{ "share one LBR", vetted("cycles:u,instructions", lbr, full, 3) },
		{ "up to 16", vetted("a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a", none, full, 3) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT_STREQ(cases[i][0],
			     strstr(cases[i][1], cases[i][0]) ? cases[i][0] : cases[i][1]);
}

TEST(a_hybrid_cpu_gets_a_counter_for_each_pmu)
{
	const char *root = add_core("hybrid", "cpu_core", "4", "3");

	add_core(root, "cpu_atom", "10", "3");
	put(root, "cpu_core", "cpus", "0-7\n");
	put(root, "cpu_atom", "cpus", "8-15\n");
	put(root, "cpu_atom", "events/only-here", "event=0x71\n");
	EXPECT_STREQ("cycles:uppp u3 0:400000000:0@0 0:a00000000:0@8",
		     parsed(root, unskew_event_default(root)));
	EXPECT_STREQ("rc0 uk0 4:c0:0@0 10:c0:0@8; the code rc0 may mean an", parsed(root, "rc0"));
	EXPECT_STREQ("cpu_atom/instructions/u u0 0:a00000001:0@8",
		     parsed(root, "cpu_atom/instructions/u"));
	EXPECT_STREQ("only-here uk0 10:71:0@8; the cores of cpu_core ca",
		     parsed(root, "only-here"));
}

TEST(a_pmu_without_cpus_is_left_out)
{
	const char *root = add_core("p-cores", "cpu_core", "4", "3");

	add_core(root, "cpu_atom", "10", "0");
	put(root, "cpu_core", "cpus", "0-11\n");
	put(root, "cpu_atom", "cpus", "\n");
	EXPECT_STREQ("cycles:uppp u3 0:400000000:0@0", parsed(root, unskew_event_default(root)));
	EXPECT_NE(NULL, strstr(parsed(root, "cpu_atom/cycles/"), "not a core PMU with CPUs"));
}

TEST(mem_loads_needs_pebs_and_perhaps_a_helper)
{
	const char *root = add_core("golden", "cpu", "4", "3");

	put(root, "cpu", "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n");
	put(root, "cpu", "events/mem-loads-aux", "event=0x03,umask=0x82\n");
	EXPECT_STREQ("mem-loads:p uk1 4:1cd:3+8203", parsed(root, "mem-loads:p"));
	put(root, "cpu", "caps/max_precise", "0");
	EXPECT_NE(NULL, strstr(parsed(root, "mem-loads"), "only with PEBS"));
}

TEST(amd_has_the_levels_of_ibs)
{
	const char *root = add_core("amd", "cpu", "4", "0");

	put(root, "ibs_op", "type", "11");
	EXPECT_STREQ("cycles:pp uk2 0:0:0", parsed(root, "cycles:pp"));
}

TEST(without_a_pmu_there_is_the_clock)
{
	EXPECT_STREQ("cpu-clock:u u0 1:0:0", parsed("none", unskew_event_default("none")));
	EXPECT_NE(NULL, strstr(parsed("none", "cycles:upp"), "has none"));
}

TEST_HARNESS_MAIN
