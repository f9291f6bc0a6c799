// SPDX-License-Identifier: GPL-2.0-only
/* Pins the layout that programs were compiled against. */
#include <linux/build_bug.h>
#include <linux/stddef.h>
#include <asm/page.h>
#include <uapi/unskew.h>

#define PIN_SIZE(type, size) static_assert(sizeof(struct unskew_##type) == (size))
#define PIN(type, field, offset) static_assert(offsetof(struct unskew_##type, field) == (offset))

static_assert(UNSKEW_PAGE_SIZE == PAGE_SIZE);
static_assert(UNSKEW_HOLE_WORDS * 64 > UNSKEW_MAX_STACK_SIZE / UNSKEW_PAGE_SIZE);

PIN_SIZE(info, 16);
PIN(info, flags, 4);
PIN(info, pebs_format, 8);
PIN(info, nr_cpus, 12);

PIN_SIZE(config, 32);
PIN(config, flags, 8);
PIN(config, precise, 12);
PIN(config, lbr, 16);
PIN(config, user_regs, 20);
PIN(config, stack_size, 24);
PIN(config, fp_max_frame, 28);

PIN_SIZE(ring_request, 16);
PIN(ring_request, size, 4);
PIN(ring_request, wakeup, 8);

PIN_SIZE(counter_request, 56);
PIN(counter_request, flags, 4);
PIN(counter_request, tid, 8);
PIN(counter_request, cpu, 12);
PIN(counter_request, config, 16);
PIN(counter_request, config1, 24);
PIN(counter_request, config2, 32);
PIN(counter_request, programmed, 40);
PIN(counter_request, helper, 48);

PIN_SIZE(stats, 48);
PIN(stats, arrivals, 4);
PIN(stats, time, 8);
PIN(stats, delivered, 16);
PIN(stats, lost, 24);
PIN(stats, throttles, 32);
PIN(stats, dead_counters, 40);

PIN_SIZE(times, 16);
PIN(times, running, 8);

PIN(ring_control, head, 0);
PIN(ring_control, tail, 64);

PIN_SIZE(record_header, 8);
PIN(record_header, size, 4);
PIN_SIZE(span, 8);
PIN(span, nr, 4);
PIN_SIZE(regs, 152);
PIN(regs, valid, 144);
PIN_SIZE(stack, 64);
PIN(stack, bytes, 8);
PIN(stack, flags, 16);
PIN(stack, holes, 24);
PIN_SIZE(link, 24);
PIN(link, sp, 8);
PIN(link, flags, 16);
PIN_SIZE(chain, 16);
PIN(chain, stop, 8);
PIN_SIZE(branch, 24);
PIN(branch, to, 8);
PIN(branch, info, 16);

PIN_SIZE(sample, 744);
PIN(sample, fixed_size, 8);
PIN(sample, flags, 12);
PIN(sample, pid, 16);
PIN(sample, tid, 20);
PIN(sample, time, 24);
PIN(sample, ip, 32);
PIN(sample, period, 40);
PIN(sample, pebs_tsc, 48);
PIN(sample, pmi_tsc, 56);
PIN(sample, run_on, 64);
PIN(sample, pebs, 72);
PIN(sample, pmi, 224);
PIN(sample, user, 376);
PIN(sample, user_stack, 528);
PIN(sample, kernel_stack, 592);
PIN(sample, chains, 656);
PIN(sample, branches, 736);

PIN_SIZE(code_line, 24);
PIN(code_line, bytes, 8);
PIN_SIZE(code_sample, 752);
PIN(code_sample, lines, 744);

PIN_SIZE(hook, 24);
PIN(hook, address, 8);
PIN(hook, kind, 16);
PIN_SIZE(full_sample, 968);
PIN(full_sample, outer_stacks, 752);
PIN(full_sample, hooks, 944);
PIN(full_sample, callchain, 952);

PIN_SIZE(data_access, 24);
PIN(data_access, latency, 8);
PIN(data_access, source, 16);
PIN_SIZE(data_sample, 992);
PIN(data_sample, data, 968);
