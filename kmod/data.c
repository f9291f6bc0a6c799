// SPDX-License-Identifier: GPL-2.0-only
/*
 * The drivers translate a record's data source for each CPU model. But for Golden Cove's loads they
 * do so only in a group with the helper event, and a kernel counter cannot join a group. There the
 * helper counts on its own, and the source is translated here.
 */
#include <linux/bitfield.h>

#include "data.h"
#include "pebs.h"
#include "regs.h"

#define RAW_LEVEL GENMASK_ULL(3, 0)
#define RAW_STLB_MISS BIT_ULL(4)
#define RAW_LOCKED BIT_ULL(5)
#define RAW_DATA_BLOCKED BIT_ULL(6)
#define RAW_ADDRESS_BLOCKED BIT_ULL(7)

#define LEVEL_HIT PERF_MEM_S(LVL, HIT)
#define HIT_IN(level) (LEVEL_HIT | PERF_MEM_S(LVL, level) | PERF_MEM_S(LVLNUM, level))
#define FROM_REMOTE(level) (LEVEL_HIT | PERF_MEM_S(REMOTE, REMOTE) | PERF_MEM_S(LVLNUM, level))
#define SNOOPED(result) PERF_MEM_S(SNOOP, result)

/* Codes 8 and 9 mean one thing on a client and another on a server, and so stay unknown. */
static const u64 golden_cove_levels[RAW_LEVEL + 1] = {
	[0x0] = PERF_MEM_S(LVL, MISS) | PERF_MEM_S(LVLNUM, L3) | SNOOPED(NA),
	[0x1] = HIT_IN(L1) | SNOOPED(NONE),
	[0x2] = HIT_IN(LFB) | SNOOPED(NONE),
	[0x3] = HIT_IN(L2) | SNOOPED(NONE),
	[0x4] = HIT_IN(L3) | SNOOPED(NONE),
	[0x5] = HIT_IN(L3) | SNOOPED(MISS),
	[0x6] = HIT_IN(L3) | SNOOPED(HIT),
	[0x7] = HIT_IN(L3) | SNOOPED(HITM),
	[0x8] = PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA) | SNOOPED(HIT),
	[0x9] = PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA) | SNOOPED(HIT),
	[0xa] = LEVEL_HIT | PERF_MEM_S(LVL, LOC_RAM) | PERF_MEM_S(LVLNUM, RAM) | SNOOPED(HIT),
	[0xb] = FROM_REMOTE(RAM) | SNOOPED(NONE),
	[0xc] = FROM_REMOTE(ANY_CACHE) | PERF_MEM_S(SNOOPX, FWD),
	[0xd] = FROM_REMOTE(ANY_CACHE) | SNOOPED(HITM),
	[0xe] = LEVEL_HIT | PERF_MEM_S(LVL, IO) | PERF_MEM_S(LVLNUM, NA) | SNOOPED(NONE),
	[0xf] = LEVEL_HIT | PERF_MEM_S(LVL, UNC) | PERF_MEM_S(LVLNUM, NA) | SNOOPED(NONE),
};

void unskew_data_request(struct perf_event_attr *attr, const struct unskew_config *config)
{
	if (config->flags & UNSKEW_CONFIG_DATA)
		attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
}

static u64 translate_golden_cove(u64 raw)
{
	u64 source = PERF_MEM_S(OP, LOAD) | golden_cove_levels[FIELD_GET(RAW_LEVEL, raw)];

	source |= PERF_MEM_S(TLB, L2);
	source |= raw & RAW_STLB_MISS ? PERF_MEM_S(TLB, MISS) :
					PERF_MEM_S(TLB, HIT) | PERF_MEM_S(TLB, L1);
	source |= raw & RAW_LOCKED ? PERF_MEM_S(LOCK, LOCKED) : 0;
	source |= raw & RAW_DATA_BLOCKED ? PERF_MEM_S(BLK, DATA) : 0;
	source |= raw & RAW_ADDRESS_BLOCKED ? PERF_MEM_S(BLK, ADDR) : 0;
	source |= raw & (RAW_DATA_BLOCKED | RAW_ADDRESS_BLOCKED) ? 0 : PERF_MEM_S(BLK, NA);
	return source;
}

static u64 read_source(struct perf_event *event, const struct perf_sample_data *data,
		       const struct pt_regs *regs)
{
	u64 raw;

	if (!(event->attr.sample_type & PERF_SAMPLE_DATA_SRC))
		return unskew_pebs_read_source(&raw, event, regs) ? translate_golden_cove(raw) : 0;
	if (!(data->sample_flags & PERF_SAMPLE_DATA_SRC) || data->data_src.val == PERF_MEM_NA)
		return 0;
	return data->data_src.val;
}

/*
 * Whether the sample's weight is a latency. Only the events that time an access report on the TLB;
 * for the others, the weight is the length of a TSX transaction.
 */
static bool weight_is_latency(u64 source)
{
	return source && !(source & PERF_MEM_S(TLB, NA));
}

struct unskew_data_access unskew_data_read(struct perf_event *event,
					   const struct perf_sample_data *data,
					   const struct pt_regs *regs,
					   const struct unskew_config *config)
{
	struct unskew_data_access access = {};

	if (data->sample_flags & PERF_SAMPLE_ADDR)
		access.address = data->addr;
	/* A user-mode event can skid into the kernel, and the CPU itself reads kernel tables. */
	if (!(config->flags & UNSKEW_CONFIG_KERNEL) &&
	    (unskew_is_kernel_address(regs->ip) || unskew_is_kernel_address(access.address)))
		return (struct unskew_data_access){};
	access.source = read_source(event, data, regs);
	if (data->sample_flags & PERF_SAMPLE_WEIGHT_TYPE && weight_is_latency(access.source))
		access.latency = data->weight.full;
	return access;
}
