// SPDX-License-Identifier: GPL-2.0-only
/* PEBS records: format 3 on Skylake, adaptive on Ice Lake. */
#include "softpmu.h"

#define SELECT_ADAPTIVE BIT(34)
#define FIXED_ADAPTIVE(fixed) BIT(32 + 4 * (fixed))

#define GROUP_MEMORY BIT(0)
#define GROUP_GPRS BIT(1)
#define GROUP_XMM BIT(2)
#define GROUP_LBR BIT(3)

#define BASIC_WORDS 4
#define MEMORY_WORDS 4
#define GPR_WORDS (2 + NR_GPRS)
#define XMM_WORDS 32
#define MAX_WORDS (BASIC_WORDS + MEMORY_WORDS + GPR_WORDS + XMM_WORDS + 3 * NR_LBR)

struct debug_store {
	u64 bts[4];
	u64 base, index, limit, threshold;
	u64 reset[NR_COUNTERS];
};

/* What the model lacks stays zero: memory and XMM fields, and the arithmetic flags. */
struct record {
	u64 word[MAX_WORDS];
	size_t length;
};

static void put(struct record *record, u64 word)
{
	record->word[record->length++] = word;
}

static void put_registers(struct cpu *cpu, struct record *record, const struct boundary *at)
{
	static const enum reg adaptive_order[R8] = { AX, CX, DX, BX, SP, BP, SI, DI };

	put(record, guest_reg_at(cpu, at, FLAGS));
	put(record, at->ip);
	for (enum reg i = AX; i < NR_GPRS; i++)
		put(record,
		    guest_reg_at(cpu, at, settings.icelake && i < R8 ? adaptive_order[i] : i));
}

static void put_lbr(const struct lbr *lbr, struct record *record, u32 entries)
{
	for (u32 age = 0; age < entries; age++) {
		u64 i = (lbr->top - age) % NR_LBR;

		put(record, lbr->from[i]);
		put(record, lbr->to[i]);
		put(record, lbr->info[i]);
	}
}

static void build_format3(struct cpu *cpu, struct record *record, int counter, u64 event_ip,
			  const struct boundary *at)
{
	put_registers(cpu, record, at);
	put(record, counter_status_bit(counter));
	record->length += 3; /* data address, source and latency */
	put(record, event_ip);
	record->length++; /* TSX */
	put(record, guest_tsc());
}

static void build_adaptive(struct cpu *cpu, struct record *record, int counter, u64 event_ip,
			   const struct boundary *at)
{
	const struct counters *counters = &cpu->counters;
	bool adaptive = counter < NR_GENERAL ?
				counters->select[counter] & SELECT_ADAPTIVE :
				counters->fixed_ctrl & FIXED_ADAPTIVE(counter - NR_GENERAL);
	u64 groups = adaptive ? counters->pebs_config : 0;

	put(record, groups);
	put(record, event_ip);
	put(record, counter_status_bit(counter));
	put(record, guest_tsc());
	if (groups & GROUP_MEMORY)
		record->length += MEMORY_WORDS;
	if (groups & GROUP_GPRS)
		put_registers(cpu, record, at);
	if (groups & GROUP_XMM)
		record->length += XMM_WORDS;
	if (groups & GROUP_LBR)
		put_lbr(&cpu->lbr, record, (groups >> 24) % NR_LBR + 1);
	record->word[0] |= record->length * sizeof(u64) << 48;
}

void pebs_record(struct cpu *cpu, int counter, u64 event_ip, const struct boundary *at)
{
	u64 area = cpu->counters.ds_area;
	struct record record = { 0 };
	struct debug_store store;
	size_t size;

	if (!guest_read(cpu, area, &store, sizeof(store))) {
		cpu->counters.value[counter] = 0;
		return;
	}
	cpu->counters.value[counter] = store.reset[counter] % COUNTER_WRAP;

	if (settings.icelake)
		build_adaptive(cpu, &record, counter, event_ip, at);
	else
		build_format3(cpu, &record, counter, event_ip, at);
	size = record.length * sizeof(u64);

	if (store.index + size <= store.limit) {
		guest_write(cpu, store.index, record.word, size);
		store.index += size;
		guest_write(cpu, area + offsetof(struct debug_store, index), &store.index,
			    sizeof(store.index));
	}
	if (store.index >= store.threshold)
		pmi_arm(cpu, STATUS_PEBS);
}
