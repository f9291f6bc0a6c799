// SPDX-License-Identifier: GPL-2.0-only
/*
 * A sweep takes the place of the period: each instruction is sampled the first few times it runs.
 *
 * With PEBS the counter overflows as the instruction retires. Without, it does so just early enough
 * for the PMI to land on it, since a skid would pass over code that runs only once.
 */
#include "softpmu.h"

#define KEY_FACTOR 0x9e3779b97f4a7c15ULL

/* The counts of one instruction. They are stored in the hash table's pointer itself. */
union tally {
	struct {
		u32 runs, samples;
	};
	void *stored;
};

static GHashTable *tallies;
static u64 counts[NR_SWEEP_COUNTS];
static _Atomic u64 sweep_number;
static GMutex lock;

void sweep_restart(void)
{
	g_mutex_lock(&lock);
	if (tallies)
		g_hash_table_unref(tallies);
	tallies = g_hash_table_new(NULL, NULL);
	memset(counts, 0, sizeof(counts));
	sweep_number++;
	g_mutex_unlock(&lock);
}

u64 sweep_read(enum sweep_count which)
{
	return counts[which];
}

/* Two programs can have other code at one address, so its bytes and its page count as well. */
u32 sweep_digest(const void *host, const u8 *code, size_t size)
{
	u64 digest = (uintptr_t)host;

	for (size_t i = 0; i < size; i++)
		digest = (digest + code[i]) * KEY_FACTOR;
	return digest >> 32;
}

static void *key_of(const struct block *block, u64 ip, u32 index)
{
	return GSIZE_TO_POINTER(ip + block->before[index].offset +
				block->before[index].digest * KEY_FACTOR);
}

/* The index of the block's last instruction that can be sampled: a fused branch cannot. */
static u32 last_of(const struct block *block)
{
	return block->length - 1 - block->fused;
}

/* The index of the block's first instruction that one of @counters counts. */
static u32 first_of(const struct cpu *cpu, const struct block *block, u32 counters)
{
	if (counters & ~cpu->counters.of_branches)
		return 0;
	return block->branch ? last_of(block) : block->length;
}

static u32 sweeping_counters(const struct cpu *cpu, const struct block *block, u64 ip)
{
	return cpu->pmi.handling || !block->length ? 0 : cpu->counters.running[is_kernel(ip)];
}

/* Those of @counters that wait for an overflow. From one to its PMI, a counter runs on from zero. */
static u32 armed(const struct cpu *cpu, u32 counters)
{
	for (int i = 0; i < NR_COUNTERS; i++)
		if (cpu->counters.value[i] < COUNTER_WRAP / 2)
			counters &= ~BIT(i);
	return cpu->pmi.countdown == NEVER ? counters : 0;
}

/* What a block is marked with, once these counters have nothing left to sample in it. */
static u64 stamp_of(const struct cpu *cpu, u64 ip, u32 counters)
{
	return ip + (2 * sweep_number + !(counters & ~cpu->counters.of_branches)) * KEY_FACTOR;
}

static void count_sample(void *key, union tally *tally)
{
	counts[SWEEP_SAMPLED] += !tally->samples++;
	g_hash_table_insert(tallies, key, tally->stored);
}

/*
 * The number of the block's instructions that may run before a sample is due. If that is none,
 * the counters have overflowed, and the PMI is due now.
 */
u32 sweep_begin(struct cpu *cpu, struct block *block, u64 ip)
{
	u32 counters = sweeping_counters(cpu, block, ip), length = block->length;
	bool finished = true, due = false, precise;

	if (!counters || block->swept == stamp_of(cpu, ip, counters))
		return length;
	counters = armed(cpu, counters);
	if (!counters)
		return length;
	precise = counters & cpu->counters.precise;
	g_mutex_lock(&lock);
	for (u32 i = first_of(cpu, block, counters); i <= last_of(block); i++) {
		void *key = key_of(block, ip, i);
		union tally tally = { .stored = g_hash_table_lookup(tallies, key) };

		finished &= tally.samples >= settings.sweep && tally.runs;
		if (tally.samples >= settings.sweep || tally.samples > tally.runs)
			continue;
		due = true;
		length = i + precise;
		if (!length)
			count_sample(key, &tally);
		break;
	}
	g_mutex_unlock(&lock);
	if (finished)
		block->swept = stamp_of(cpu, ip, counters);
	pmi_hold_others(cpu, due && precise && !block->halts);
	if (!length) {
		counters_overflow(cpu, counters);
		cpu->pmi.countdown = 0;
	}
	return length;
}

/* The block's first @length instructions have run. Returns the counters that overflow there. */
u32 sweep_retire(struct cpu *cpu, const struct block *block, u32 length)
{
	u32 counters = sweeping_counters(cpu, block, cpu->block_ip), overflowing = 0;
	u32 last = MIN(length - 1, last_of(block));

	if (!counters || block->swept == stamp_of(cpu, cpu->block_ip, counters))
		return 0;
	g_mutex_lock(&lock);
	for (u32 i = first_of(cpu, block, counters); i <= last; i++) {
		void *key = key_of(block, cpu->block_ip, i);
		union tally tally = { .stored = g_hash_table_lookup(tallies, key) };

		counts[SWEEP_RAN] += !tally.runs;
		tally.runs += tally.runs < settings.sweep;
		g_hash_table_insert(tallies, key, tally.stored);
		if (i < last || tally.samples >= settings.sweep)
			continue;
		overflowing = armed(cpu, counters);
		if (i < last_of(block) || !block->branch)
			overflowing &= ~cpu->counters.of_branches;
		if (overflowing & cpu->counters.precise)
			count_sample(key, &tally);
		else
			overflowing = 0;
	}
	g_mutex_unlock(&lock);
	return overflowing;
}
