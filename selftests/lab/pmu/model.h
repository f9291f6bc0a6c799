/* SPDX-License-Identifier: GPL-2.0-only */
/* What tells one CPU's PMU from another's. The values are in lab/models.py. */
#ifndef SOFTPMU_MODEL_H
#define SOFTPMU_MODEL_H

#include "cpu.h"

#define PEBS_FORMAT_ADAPTIVE 4
#define PEBS_FORMAT_MORE_COUNTERS 5
#define PEBS_FORMAT_ARCHITECTURAL 0xf

enum lbr_kind {
	LBR_RING, /* with a top-of-stack register */
	LBR_ARCHITECTURAL,
	LBR_AMD, /* LbrExtV2 */
};

struct model {
	u64 perfmon; /* the version of Intel's architectural performance monitoring */
	u64 general, fixed; /* the counters that CPUID announces */
	u64 pebs_format;
	u64 baseline; /* PEBS works on every counter and event, and its records adapt */
	u64 no_arming; /* status bits of the counters whose PEBS is precisely distributed */
	u64 lbr; /* an enum lbr_kind */
	u64 split_latency; /* a record has the cache's latency apart from the instruction's */
	u64 load_helper; /* on P-cores, the load-latency event needs a helper event beside it */
	u64 pt;
	u64 hybrid; /* the odd CPUs are E-cores */
	u64 amd; /* AMD's registers and events, and IBS */
};

extern struct model model;

static inline bool is_e_core(const struct cpu *cpu)
{
	return model.hybrid ? cpu->index % 2 : model.pebs_format == PEBS_FORMAT_ARCHITECTURAL;
}

static inline bool has_arch_pebs(void)
{
	return model.pebs_format == PEBS_FORMAT_ARCHITECTURAL;
}

#endif
