// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/perf_event.h>

#include "base/append.h"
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

void unskew_data_source_append(GString *out, u64 bits)
{
	union perf_mem_data_src source = { .val = bits };
	const char *level = level_name(source);

	if (level && source.mem_remote && !g_str_has_prefix(level, "remote"))
		append_literal(out, "remote ");
	append_text(out, level ?: "unknown");
	if (level && source.mem_lvl & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS))
		append_text(out, source.mem_lvl & PERF_MEM_LVL_MISS ? " miss" : " hit");
	if (source.mem_snoop & PERF_MEM_SNOOP_HITM)
		append_literal(out, ", HITM");
	if (source.mem_dtlb & PERF_MEM_TLB_MISS)
		append_literal(out, ", TLB miss");
	if (source.mem_lock & PERF_MEM_LOCK_LOCKED)
		append_literal(out, ", locked");
}

bool unskew_data_source_is_known(u64 bits)
{
	union perf_mem_data_src source = { .val = bits };

	return level_name(source) || (source.mem_snoop & PERF_MEM_SNOOP_HITM) ||
	       (source.mem_dtlb & PERF_MEM_TLB_MISS) || (source.mem_lock & PERF_MEM_LOCK_LOCKED);
}
