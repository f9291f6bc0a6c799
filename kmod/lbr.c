// SPDX-License-Identifier: GPL-2.0-only
#include "compat.h"
#include "ibs.h"
#include "lbr.h"
#include "nmi.h"
#include "pebs.h"
#include "regs.h"

static_assert(sizeof(struct unskew_branch) == sizeof(struct perf_branch_entry));

/* The TSC of the last NMI in which the driver has loaded the LBR of a PEBS record. */
static DEFINE_PER_CPU(u64, overwritten_in);

void unskew_lbr_request(struct perf_event_attr *attr, const struct unskew_config *config)
{
	if (config->lbr == UNSKEW_LBR_OFF)
		return;
	attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
	/* Newer kernels cut the branch stack to this, and only the system call gives a default. */
	attr->sample_max_stack = UNSKEW_MAX_BRANCHES;

	/* A call stack is not frozen at the PMI, so the handler's own calls must stay out of it. */
	if (config->lbr == UNSKEW_LBR_CALL_STACK) {
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_USER;
		return;
	}
	attr->branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
	if (config->flags & UNSKEW_CONFIG_USER)
		attr->branch_sample_type |= PERF_SAMPLE_BRANCH_USER;
	if (config->flags & UNSKEW_CONFIG_KERNEL)
		attr->branch_sample_type |= PERF_SAMPLE_BRANCH_KERNEL;
}

/* A user-mode filter still lets through the branches that leave the kernel. */
static u64 permitted(u64 address, const struct unskew_config *config)
{
	if (unskew_is_kernel_address(address) && !(config->flags & UNSKEW_CONFIG_KERNEL))
		return 0;
	return address;
}

/*
 * Between related tasks, perf swaps their events instead of switching them. Since the call stack is
 * saved in the task, the driver then counts its users for the wrong one, and a task loses its calls
 * or gets another's. perf does not swap a context with an event whose samples hold its count.
 */
void unskew_lbr_keep_with_task(struct perf_event_attr *attr, const struct unskew_config *config)
{
	if (__is_defined(UNSKEW_HAS_PERF_CTX_DATA) && config->lbr == UNSKEW_LBR_CALL_STACK)
		attr->sample_type |= PERF_SAMPLE_READ | PERF_SAMPLE_TID;
}

/*
 * Whether each kind of core saves the LBR call stack separately. A task that comes back to one kind
 * then gets the call stack with which it left that kind, which is stale.
 */
static bool is_saved_for_each_pmu(void)
{
	return !__is_defined(UNSKEW_HAS_PERF_CTX_DATA) && boot_cpu_has(X86_FEATURE_HYBRID_CPU);
}

/*
 * The driver has one buffer for the branches. It reads the PMI's into it, then each PEBS record's,
 * and only then serves the plain counters, which would take an earlier instant's for their own.
 */
void unskew_lbr_note_overflow(const struct unskew_config *config)
{
	const struct unskew_interrupt *nmi = unskew_nmi_current();

	if (nmi && config->precise && config->lbr != UNSKEW_LBR_OFF && unskew_pebs_holds_lbr())
		__this_cpu_write(overwritten_in, nmi->tsc);
}

static bool is_overwritten(const struct unskew_config *config)
{
	const struct unskew_interrupt *nmi = unskew_nmi_current();

	return nmi && !config->precise && __this_cpu_read(overwritten_in) == nmi->tsc;
}

void unskew_lbr_copy(struct unskew_output *out, struct unskew_sample *sample,
		     const struct perf_sample_data *data, const struct unskew_config *config)
{
	struct unskew_branch *branches;
	u32 nr;

	if (config->lbr == UNSKEW_LBR_OFF)
		return;
	if (unskew_uses_ibs(config)) {
		if (config->flags & UNSKEW_CONFIG_USER)
			unskew_ibs_copy_lbr(out, &sample->branches);
		return;
	}
	if (!(data->sample_flags & PERF_SAMPLE_BRANCH_STACK) || !data->br_stack ||
	    is_overwritten(config))
		return;
	nr = min_t(u64, data->br_stack->nr, UNSKEW_MAX_BRANCHES);
	branches = unskew_output_extend(out, &sample->branches, nr, sizeof(*branches));
	if (!branches)
		return;

	for (u32 i = 0; i < nr; i++) {
		struct unskew_branch branch;

		memcpy(&branch, &data->br_stack->entries[i], sizeof(branch));
		branch.from = permitted(branch.from, config);
		branch.to = permitted(branch.to, config);
		branches[i] = branch;
	}
	if (config->precise && unskew_pebs_holds_lbr())
		sample->flags |= UNSKEW_SAMPLE_LBR_AT_PEBS;
	if (config->lbr == UNSKEW_LBR_CALL_STACK && is_saved_for_each_pmu())
		sample->flags |= UNSKEW_SAMPLE_LBR_MAY_BE_STALE;
}
