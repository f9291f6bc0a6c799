// SPDX-License-Identifier: GPL-2.0-only
/* PEBS records: format 3 and adaptive ones in the debug store, and architectural ones. */
#include "softpmu.h"

#define SELECT_ADAPTIVE BIT(34)
#define FIXED_ADAPTIVE(fixed) BIT(32 + 4 * (fixed))

#define GROUP_MEMORY BIT(0)
#define GROUP_GPRS BIT(1)
#define GROUP_XMM BIT(2)
#define GROUP_LBR BIT(3)

#define CACHE_LATENCY_SHIFT 32
#define ISSUE_CYCLES 2 /* an assumption: what an instruction takes beyond its load */
#define XMM_WORDS 32
#define MAX_WORDS 256

/* The debug store has a reset value for each general counter that its format allows. */
#define GENERAL_RESETS 8
#define MORE_GENERAL_RESETS 32

/* Bits of a counter's configuration, and of its record's header. */
#define ARCH_RELOAD 0xffffffffULL
#define ARCH_64BIT_MODE BIT(30)
#define ARCH_ENABLE BIT(63)
#define ARCH_BASIC BIT(63)
#define ARCH_BASIC_RESERVED_WORDS 3
#define ARCH_MEMORY_RESERVED_WORDS 4
#define ARCH_GPR_EXTRA_WORDS 2
#define ARCH_LAST_EVENT_WORDS 3

#define BASE_ORDER 0xf
#define BASE_ADDRESS (~0xfffULL)
#define INDEX_UNIT 16
#define INDEX_FIELD (BIT(23) - 1)
#define INDEX_WRITE_SHIFT 4
#define INDEX_FULL BIT(31)
#define INDEX_THRESHOLD_ON BIT(32)
#define INDEX_THRESHOLD_SHIFT 36

struct debug_store {
	u64 bts[4];
	u64 base, index, limit, threshold;
	u64 reset[MORE_GENERAL_RESETS + NR_FIXED];
};

/* What the model lacks stays zero: XMM and TSX fields, and the arithmetic flags. */
struct record {
	u64 word[MAX_WORDS];
	size_t length;
};

/* What a record is of. Counters that trigger on one instruction share theirs. */
struct sampled {
	u32 counters;
	u64 ip;
	const struct data_access *data;
};

bool pebs_is_on(const struct counters *counters, int counter)
{
	if (has_arch_pebs())
		return counters->arch_config[counter] & ARCH_ENABLE;
	return (counter < NR_GENERAL || model.pebs_format >= PEBS_FORMAT_ADAPTIVE) &&
	       (counters->pebs_enable & counter_status_bit(counter));
}

static void put(struct record *record, u64 word)
{
	record->word[record->length++] = word;
}

static size_t size_of(const struct record *record)
{
	return record->length * sizeof(u64);
}

static void put_registers(struct cpu *cpu, struct record *record, const struct boundary *at)
{
	static const enum reg adaptive_order[R8] = { AX, CX, DX, BX, SP, BP, SI, DI };
	bool adaptive = model.pebs_format >= PEBS_FORMAT_ADAPTIVE;

	put(record, guest_reg_at(cpu, at, FLAGS));
	put(record, at->ip);
	for (enum reg i = AX; i < NR_GPRS; i++)
		put(record, guest_reg_at(cpu, at, adaptive && i < R8 ? adaptive_order[i] : i));
}

static void put_lbr(const struct lbr *lbr, struct record *record, u32 entries)
{
	for (u32 age = 0; age < entries; age++) {
		u32 slot = lbr_slot(lbr, age);

		put(record, lbr->from[slot]);
		put(record, lbr->to[slot]);
		put(record, lbr->info[slot]);
	}
}

static void put_counters(struct record *record, u32 counters)
{
	u64 status = 0;

	for (; counters; counters &= counters - 1)
		status |= counter_status_bit(__builtin_ctz(counters));
	put(record, status);
}

static void put_basic(struct record *record, const struct sampled *sampled)
{
	put(record, sampled->ip);
	put_counters(record, sampled->counters);
	put(record, guest_tsc());
}

static void put_source_and_latency(struct record *record, const struct data_access *data)
{
	put(record, data->source);
	if (model.split_latency && data->latency)
		put(record,
		    data->latency << CACHE_LATENCY_SHIFT | (u16)(data->latency + ISSUE_CYCLES));
	else
		put(record, data->latency);
}

static bool wants_groups(const struct counters *counters, u32 sampled)
{
	for (; sampled; sampled &= sampled - 1) {
		int counter = __builtin_ctz(sampled);

		if (counter < NR_GENERAL ?
			    counters->select[counter] & SELECT_ADAPTIVE :
			    counters->fixed_ctrl & FIXED_ADAPTIVE(counter - NR_GENERAL))
			return true;
	}
	return false;
}

static void build_format3(struct cpu *cpu, struct record *record, const struct sampled *sampled,
			  const struct boundary *at)
{
	put_registers(cpu, record, at);
	put_counters(record, sampled->counters);
	put(record, sampled->data->address);
	put_source_and_latency(record, sampled->data);
	put(record, sampled->ip);
	record->length++; /* TSX */
	put(record, guest_tsc());
}

static void build_adaptive(struct cpu *cpu, struct record *record, const struct sampled *sampled,
			   const struct boundary *at)
{
	const struct counters *counters = &cpu->counters;
	u64 groups = wants_groups(counters, sampled->counters) && model.baseline ?
			     counters->pebs_config :
			     0;

	put(record, groups);
	put_basic(record, sampled);
	if (groups & GROUP_MEMORY) {
		put(record, sampled->data->address);
		put_source_and_latency(record, sampled->data);
		record->length++; /* TSX */
	}
	if (groups & GROUP_GPRS)
		put_registers(cpu, record, at);
	if (groups & GROUP_XMM)
		record->length += XMM_WORDS;
	if (groups & GROUP_LBR)
		put_lbr(&cpu->lbr, record, (groups >> 24) % NR_LBR + 1);
	record->word[0] |= size_of(record) << 48;
}

static void build_architectural(struct cpu *cpu, struct record *record,
				const struct sampled *sampled, const struct boundary *at)
{
	u64 groups = cpu->counters.arch_config[__builtin_ctz(sampled->counters)] & ARCH_PEBS_GROUPS;

	put(record, ARCH_BASIC | groups | (cpu->compat ? 0 : ARCH_64BIT_MODE));
	record->length++;
	put_basic(record, sampled);
	record->length += ARCH_BASIC_RESERVED_WORDS;
	if (groups & ARCH_PEBS_MEMORY) {
		put(record, sampled->data->address);
		record->length += ARCH_MEMORY_RESERVED_WORDS;
		put_source_and_latency(record, sampled->data);
		record->length++; /* TSX */
	}
	if (groups & ARCH_PEBS_GPRS) {
		put_registers(cpu, record, at);
		record->length += ARCH_GPR_EXTRA_WORDS;
	}
	/* The driver asks only for the whole depth. */
	if (groups & ARCH_PEBS_LBR) {
		record->length++;
		put(record, cpu->lbr.ctl);
		put(record, NR_LBR);
		record->length += ARCH_LAST_EVENT_WORDS;
		put_lbr(&cpu->lbr, record, NR_LBR);
	}
	record->word[0] |= size_of(record);
}

static void write_architectural(struct cpu *cpu, int counter, const struct record *record)
{
	struct counters *counters = &cpu->counters;
	u64 reload = counters->arch_config[counter] & ARCH_RELOAD;
	u64 offset = (counters->arch_index >> INDEX_WRITE_SHIFT & INDEX_FIELD) * INDEX_UNIT;
	u64 threshold = (counters->arch_index >> INDEX_THRESHOLD_SHIFT & INDEX_FIELD) * INDEX_UNIT;

	/* A reload value is the low half of a negative count. */
	counters->value[counter] = reload ? (reload | ~ARCH_RELOAD) % COUNTER_WRAP : 0;
	if (offset + size_of(record) > 4096ULL << (counters->arch_base & BASE_ORDER)) {
		counters->arch_index |= INDEX_FULL;
		return;
	}
	guest_write_physical(cpu, (counters->arch_base & BASE_ADDRESS) + offset, record->word,
			     size_of(record));
	counters->arch_index += size_of(record) / INDEX_UNIT << INDEX_WRITE_SHIFT;
	if ((counters->arch_index & INDEX_THRESHOLD_ON) && offset + size_of(record) >= threshold)
		pmi_arm(cpu, STATUS_ARCH_PEBS);
}

static u32 reset_slot(int counter)
{
	u32 general = model.pebs_format >= PEBS_FORMAT_MORE_COUNTERS ? MORE_GENERAL_RESETS :
								       GENERAL_RESETS;

	return counter < NR_GENERAL ? (u32)counter : general + counter - NR_GENERAL;
}

static void write_to_debug_store(struct cpu *cpu, u32 counters, const struct record *record)
{
	u64 area = cpu->counters.ds_area;
	struct debug_store store = { 0 };
	bool readable = guest_read(cpu, area, &store, sizeof(store));

	for (; counters; counters &= counters - 1) {
		int counter = __builtin_ctz(counters);

		cpu->counters.value[counter] = store.reset[reset_slot(counter)] % COUNTER_WRAP;
	}
	if (!readable)
		return;
	if (store.index + size_of(record) <= store.limit) {
		guest_write(cpu, store.index, record->word, size_of(record));
		store.index += size_of(record);
		guest_write(cpu, area + offsetof(struct debug_store, index), &store.index,
			    sizeof(store.index));
	}
	if (store.index >= store.threshold)
		pmi_arm(cpu, STATUS_PEBS);
}

void pebs_record(struct cpu *cpu, u32 counters, u64 event_ip, const struct data_access *data,
		 const struct boundary *at)
{
	struct sampled sampled = { counters, event_ip, data };
	struct record record = { 0 };

	if (!has_arch_pebs()) {
		if (model.pebs_format >= PEBS_FORMAT_ADAPTIVE)
			build_adaptive(cpu, &record, &sampled, at);
		else
			build_format3(cpu, &record, &sampled, at);
		write_to_debug_store(cpu, counters, &record);
		return;
	}
	/* Each counter has a layout of its own here, and so a record of its own. */
	for (; counters; counters &= counters - 1) {
		sampled.counters = BIT(__builtin_ctz(counters));
		record = (struct record){ 0 };
		build_architectural(cpu, &record, &sampled, at);
		write_architectural(cpu, __builtin_ctz(counters), &record);
	}
}
