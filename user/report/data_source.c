// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/perf_event.h>

#include "report/data_source.h"

/* Newer than the oldest headers that this builds with. */
#define LEVEL_L2_MHB 5
#define LEVEL_MSC 6
#define LEVEL_L0 7
#define LEVEL_UNCACHED 8
#define LEVEL_CXL 9
#define LEVEL_IO 10

static const char *level_name(union perf_mem_data_src source)
{
	static const char *const by_number[16] = {
		[PERF_MEM_LVLNUM_L1] = "L1",
		[PERF_MEM_LVLNUM_L2] = "L2",
		[PERF_MEM_LVLNUM_L3] = "L3",
		[PERF_MEM_LVLNUM_L4] = "L4",
		[LEVEL_L2_MHB] = "L2 MHB",
		[LEVEL_MSC] = "memory-side cache",
		[LEVEL_L0] = "L0",
		[LEVEL_UNCACHED] = "uncached",
		[LEVEL_CXL] = "CXL",
		[LEVEL_IO] = "I/O",
		[PERF_MEM_LVLNUM_LFB] = "LFB",
		[PERF_MEM_LVLNUM_ANY_CACHE] = "cache",
		[PERF_MEM_LVLNUM_RAM] = "RAM",
		[PERF_MEM_LVLNUM_PMEM] = "PMEM",
	};
	/* Before Linux 4.14, and on some CPUs still, there is only a bit for each level. */
	static const char *const by_bit[] = { "L1",	    "LFB",	    "L2",
					      "L3",	    "RAM",	    "remote RAM",
					      "remote RAM", "remote cache", "remote cache",
					      "I/O",	    "uncached" };
	u32 bits = source.mem_lvl / PERF_MEM_LVL_L1;

	return by_number[source.mem_lvl_num] ?: bits ? by_bit[__builtin_ctz(bits)] : NULL;
}

const char *unskew_data_source_name(u64 bits)
{
	union perf_mem_data_src source = { .val = bits };
	g_autoptr(GString) text = g_string_new(NULL);
	const char *level = level_name(source);

	if (level && source.mem_remote && !g_str_has_prefix(level, "remote"))
		g_string_append(text, "remote ");
	g_string_append(text, level ?: "unknown");
	if (level && source.mem_lvl & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS))
		g_string_append(text, source.mem_lvl & PERF_MEM_LVL_MISS ? " miss" : " hit");
	if (source.mem_snoop & PERF_MEM_SNOOP_HITM)
		g_string_append(text, ", HITM");
	if (source.mem_dtlb & PERF_MEM_TLB_MISS)
		g_string_append(text, ", TLB miss");
	if (source.mem_lock & PERF_MEM_LOCK_LOCKED)
		g_string_append(text, ", locked");
	return g_intern_string(text->str);
}
