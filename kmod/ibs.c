// SPDX-License-Identifier: GPL-2.0-only
/*
 * The IBS driver takes no branch stack, and its interrupt does not freeze the LBR. But an LBR that
 * records only user code stands still in any handler. So a second event keeps it running, and the
 * registers of LbrExtV2 are read here.
 */
#include <linux/bitfield.h>

#include "compat.h"
#include "ibs.h"
#include "regs.h"

#define DEPTH_LEAF 0x80000022
#define DEPTH_MASK GENMASK(9, 4)
/* Each bit of the select register hides some branches. This one hides those into the kernel. */
#define SELECT_ONLY_USER BIT_ULL(0)
#define FROM_MISPREDICTED BIT_ULL(63)
#define TO_VALID BIT_ULL(63)
#define TO_SPECULATIVE BIT_ULL(62)
#define TO_ERRONEOUS BIT_ULL(61) /* erratum 1452 */
#define ADDRESS_SIGN_BIT 57

static unsigned int depth;

int unskew_ibs_lbr_attr(struct perf_event_attr *attr, const struct unskew_config *config)
{
	if (config->lbr != UNSKEW_LBR_ANY || !boot_cpu_has(X86_FEATURE_AMD_LBR_V2))
		return -EOPNOTSUPP;
	WRITE_ONCE(depth, FIELD_GET(DEPTH_MASK, cpuid_ebx(DEPTH_LEAF)));
	*attr = (struct perf_event_attr){
		.size = sizeof(*attr),
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		/* Older kernels give the LBR only to an event that samples. This one never will. */
		.sample_period = S64_MAX,
		.sample_type = PERF_SAMPLE_BRANCH_STACK,
		.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER,
		.exclude_kernel = 1,
		.exclude_guest = 1,
		.inherit = attr->inherit,
		.disabled = attr->disabled,
		.enable_on_exec = attr->enable_on_exec,
	};
	return 0;
}

static u64 read_msr(u32 msr)
{
	u64 value;

	return unskew_msr_read(msr, &value) ? 0 : value;
}

/* Our event may be off the PMU, or another may have set other filters, or frozen the LBR. */
static bool lbr_is_ours(void)
{
	return (read_msr(MSR_AMD_DBG_EXTN_CFG) & DBG_EXTN_CFG_LBRV2EN) &&
	       read_msr(MSR_AMD64_LBR_SELECT) == SELECT_ONLY_USER &&
	       !(read_msr(MSR_AMD64_PERF_CNTR_GLOBAL_STATUS) & GLOBAL_STATUS_LBRS_FROZEN);
}

/*
 * A return from the kernel ends in user code, so it is recorded, with a kernel address as source.
 */
static u64 user_address(u64 value)
{
	u64 address = sign_extend64(value, ADDRESS_SIGN_BIT);

	return unskew_is_kernel_address(address) ? 0 : address;
}

static unsigned int speculation_of(u64 to)
{
	if (!(to & TO_VALID))
		return PERF_BR_SPEC_WRONG_PATH;
	return to & TO_SPECULATIVE ? PERF_BR_SPEC_CORRECT_PATH : PERF_BR_NON_SPEC_CORRECT_PATH;
}

void unskew_ibs_copy_lbr(struct unskew_output *out, struct unskew_span *branches)
{
	unsigned int nr = lbr_is_ours() ? READ_ONCE(depth) : 0;

	for (unsigned int i = 0; i < nr; i++) {
		u64 from = read_msr(MSR_AMD_SAMP_BR_FROM + 2 * i);
		u64 to = read_msr(MSR_AMD_SAMP_BR_FROM + 2 * i + 1);
		struct perf_branch_entry entry = {
			.from = user_address(from),
			.to = user_address(to),
			.mispred = !!(from & FROM_MISPREDICTED),
			.predicted = !(from & FROM_MISPREDICTED),
			.spec = speculation_of(to),
		};
		void *slot;

		if (!(to & (TO_VALID | TO_SPECULATIVE)) || (to & TO_ERRONEOUS))
			continue;
		slot = unskew_output_extend(out, branches, 1, sizeof(entry));
		if (!slot)
			return;
		memcpy(slot, &entry, sizeof(entry));
	}
}
