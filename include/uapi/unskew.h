/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * The interface of /dev/unskew; Documentation/abi.md describes it.
 *
 * An ioctl's struct may grow at its end: the size in the command number says which one the caller
 * has. The module takes missing fields as zero, and refuses unknown ones that are not.
 */
#ifndef _UAPI_UNSKEW_H
#define _UAPI_UNSKEW_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define UNSKEW_DEVICE "/dev/unskew"
#define UNSKEW_ABI_VERSION 1

#define UNSKEW_PAGE_SIZE 4096U
#define UNSKEW_RED_ZONE 128U
#define UNSKEW_MAX_STACK_SIZE (1U << 20)
#define UNSKEW_MAX_RING_SIZE (1U << 28)
#define UNSKEW_MAX_FREQUENCY 100000U
#define UNSKEW_MAX_COUNTERS 65536U
#define UNSKEW_MAX_LINKS 8192U
#define UNSKEW_MAX_BRANCHES 64U
#define UNSKEW_CODE_LINE_SIZE 16U
#define UNSKEW_MAX_CODE_LINES 12U
#define UNSKEW_MAX_OUTER_STACKS 3U
#define UNSKEW_MAX_HOOKS 256U
#define UNSKEW_MAX_CALLCHAIN 127U /* with the IP that it starts from */

/* DWARF's numbers, then the flags. */
enum unskew_reg {
	UNSKEW_REG_AX,
	UNSKEW_REG_DX,
	UNSKEW_REG_CX,
	UNSKEW_REG_BX,
	UNSKEW_REG_SI,
	UNSKEW_REG_DI,
	UNSKEW_REG_BP,
	UNSKEW_REG_SP,
	UNSKEW_REG_R8,
	UNSKEW_REG_R9,
	UNSKEW_REG_R10,
	UNSKEW_REG_R11,
	UNSKEW_REG_R12,
	UNSKEW_REG_R13,
	UNSKEW_REG_R14,
	UNSKEW_REG_R15,
	UNSKEW_REG_IP,
	UNSKEW_REG_FLAGS,
	UNSKEW_NR_REGS,
};

#define UNSKEW_ALL_REGS ((1U << UNSKEW_NR_REGS) - 1)

#define UNSKEW_INFO_PEBS (1U << 0)
#define UNSKEW_INFO_PEBS_REGS (1U << 1) /* PEBS records hold the general registers */
#define UNSKEW_INFO_LBR_AT_PEBS (1U << 2) /* and the LBR */
#define UNSKEW_INFO_ORC (1U << 3) /* else the kernel unwinds by frame pointers */
#define UNSKEW_INFO_CODE (1U << 4) /* the module knows UNSKEW_CONFIG_CODE */
#define UNSKEW_INFO_FULL (1U << 5) /* and UNSKEW_CONFIG_FULL and UNSKEW_CONFIG_CALLCHAIN */
#define UNSKEW_INFO_FP_SWITCHES (1U << 6) /* and UNSKEW_CONFIG_FP_SWITCHES */
#define UNSKEW_INFO_DATA (1U << 7) /* and UNSKEW_CONFIG_DATA, and a counter's @helper */

#define UNSKEW_PEBS_FORMAT_ADAPTIVE 4U /* the first of them */
#define UNSKEW_PEBS_FORMAT_ARCHITECTURAL 15U

struct unskew_info {
	__u32 abi_version;
	__u32 flags;
	__u32 pebs_format;
	__u32 nr_cpus; /* one more than the highest possible CPU number */
};

#define UNSKEW_CONFIG_USER (1U << 0)
#define UNSKEW_CONFIG_KERNEL (1U << 1)
#define UNSKEW_CONFIG_FREQUENCY (1U << 2) /* @period is in samples a second */
#define UNSKEW_CONFIG_FP (1U << 3)
#define UNSKEW_CONFIG_CODE (1U << 4) /* each sample is a struct unskew_code_sample */
#define UNSKEW_CONFIG_FULL (1U << 5) /* or a struct unskew_full_sample, which starts with one */
#define UNSKEW_CONFIG_CALLCHAIN (1U << 6) /* with UNSKEW_CONFIG_FULL: fill in its @callchain */
#define UNSKEW_CONFIG_FP_SWITCHES (1U << 7) /* a user frame pointer may lead to another stack */
#define UNSKEW_CONFIG_DATA (1U << 8) /* with UNSKEW_CONFIG_FULL: a struct unskew_data_sample */

enum unskew_lbr {
	UNSKEW_LBR_OFF,
	UNSKEW_LBR_ANY,
	UNSKEW_LBR_CALL_STACK,
};

struct unskew_config {
	__u64 period;
	__u32 flags;
	__u32 precise;
	__u32 lbr;
	__u32 user_regs; /* a bit for each register to keep of a user-mode set */
	__u32 stack_size; /* 0 copies no stack */
	__u32 fp_max_frame;
};

struct unskew_ring_request {
	__u32 cpu;
	__u32 size; /* a power of two, a page or more */
	__u32 wakeup; /* poll() reports the ring once it holds more bytes than this */
	__u32 reserved;
};

#define UNSKEW_COUNTER_INHERIT (1U << 0)
#define UNSKEW_COUNTER_ON_EXEC (1U << 1)

struct unskew_counter_request {
	__u32 type; /* this and the three configs as in struct perf_event_attr */
	__u32 flags;
	__s32 tid; /* in the caller's pid namespace; exactly one of @tid and @cpu is -1 */
	__s32 cpu;
	__u64 config;
	__u64 config1;
	__u64 config2;
	__u64 programmed; /* out: the event-select value that the driver chose */
	__u64 helper; /* the config of an event of this @type that has to count beside it, or 0 */
};

struct unskew_stats {
	__s32 cpu; /* in: -1 for the sum over all */
	__u32 arrivals; /* times that the CPU came online */
	__u64 time; /* now, on the clock of the samples */
	__u64 delivered;
	__u64 lost;
	__u64 throttles;
	__u64 dead_counters; /* those that could not be restored when their CPU came online */
};

/* Nanoseconds between START and STOP, summed over the threads and CPUs that have a counter. */
struct unskew_times {
	__u64 enabled; /* that they ran */
	__u64 running; /* that their counters were on the PMU */
};

#define UNSKEW_IOC_TYPE 0xb9
#define UNSKEW_IOC_INFO _IOR(UNSKEW_IOC_TYPE, 0x40, struct unskew_info)
#define UNSKEW_IOC_CONFIGURE _IOW(UNSKEW_IOC_TYPE, 0x41, struct unskew_config)
#define UNSKEW_IOC_ADD_RING _IOW(UNSKEW_IOC_TYPE, 0x42, struct unskew_ring_request)
#define UNSKEW_IOC_ADD_COUNTER _IOWR(UNSKEW_IOC_TYPE, 0x43, struct unskew_counter_request)
#define UNSKEW_IOC_START _IO(UNSKEW_IOC_TYPE, 0x44)
#define UNSKEW_IOC_STOP _IO(UNSKEW_IOC_TYPE, 0x45)
#define UNSKEW_IOC_STATS _IOWR(UNSKEW_IOC_TYPE, 0x46, struct unskew_stats)
#define UNSKEW_IOC_TIMES _IOR(UNSKEW_IOC_TYPE, 0x47, struct unskew_times)

/*
 * mmap() offsets. The data is read-only, and is mapped at twice the ring's size: it appears twice
 * in a row, so that no record wraps.
 */
#define UNSKEW_MMAP_CONTROL(cpu) ((__u64)(cpu)*2 * UNSKEW_PAGE_SIZE)
#define UNSKEW_MMAP_DATA(cpu) (UNSKEW_MMAP_CONTROL(cpu) + UNSKEW_PAGE_SIZE)

/* Both count bytes and never wrap. Each has a cache line to itself. */
struct unskew_ring_control {
	__u64 head; /* load it with acquire, then read the records */
	__u64 reserved[7];
	__u64 tail; /* store it with release, after reading them */
};

enum unskew_record_type {
	UNSKEW_RECORD_SAMPLE = 1,
};

/* Skip a record of an unknown type. */
struct unskew_record_header {
	__u32 type;
	__u32 size; /* of the whole record; a multiple of 8 */
};

struct unskew_regs {
	__u64 value[UNSKEW_NR_REGS]; /* 0 where not valid */
	__u32 valid;
	__u32 reserved;
};

/* An array within the record. */
struct unskew_span {
	__u32 offset; /* from the record's start; a multiple of 8 */
	__u32 nr;
};

#define UNSKEW_STACK_REACHES_TOP (1U << 0)
#define UNSKEW_HOLE_WORDS 5

struct unskew_stack {
	__u64 base;
	struct unskew_span bytes;
	__u32 flags;
	__u32 reserved;
	/*
	 * Bit n is set if page n, counting from the one with @base, was unreadable and reads as 0.
	 */
	__u64 holes[UNSKEW_HOLE_WORDS];
};

enum unskew_stop {
	UNSKEW_STOP_ABSENT, /* no such walk was made */
	UNSKEW_STOP_ROOT,
	UNSKEW_STOP_FULL,
	UNSKEW_STOP_UNALIGNED,
	UNSKEW_STOP_NOT_RISING,
	UNSKEW_STOP_OFF_STACK,
	UNSKEW_STOP_FRAME_TOO_LARGE,
	UNSKEW_STOP_UNREADABLE,
	UNSKEW_STOP_NOT_CODE,
	UNSKEW_STOP_UNWINDER_ERROR,
	UNSKEW_STOP_UNRECORDED, /* perf does not say why its callchains end */
};

#define UNSKEW_LINK_INTERRUPTED (1U << 0) /* @ip is where an interrupt struck */
#define UNSKEW_LINK_SWITCHED (1U << 1) /* its frame is not on the stack of the one before it */
#define UNSKEW_LINK_GUESSED (1U << 1) /* the kernel's unwinder had already met an error */

struct unskew_link {
	__u64 ip;
	__u64 sp; /* once control is back at @ip */
	__u32 flags;
	__u32 reserved;
};

/* Callers, innermost first. */
struct unskew_chain {
	struct unskew_span links;
	__u32 stop;
	__u32 reserved;
};

enum unskew_chain_kind {
	UNSKEW_CHAIN_USER_FP,
	UNSKEW_CHAIN_KERNEL_FP,
	UNSKEW_CHAIN_KERNEL_PMI,
	UNSKEW_CHAIN_KERNEL_PEBS,
	UNSKEW_CHAIN_KERNEL_RESUMED, /* from a return address near SP, which is its first link */
	UNSKEW_NR_CHAINS,
};

struct unskew_branch {
	__u64 from; /* a withheld kernel address is 0 */
	__u64 to;
	__u64 info; /* the flag word of struct perf_branch_entry */
};

#define UNSKEW_SAMPLE_EVENTING_IP (1U << 0) /* @ip is from before its instruction, @pebs after */
#define UNSKEW_SAMPLE_WINDOW_EMPTY (1U << 1) /* @pebs and @pmi agreed in all but the flags */
#define UNSKEW_SAMPLE_PMI_IN_KERNEL (1U << 2)
#define UNSKEW_SAMPLE_THROTTLED (1U << 3)
#define UNSKEW_SAMPLE_32BIT (1U << 4)
#define UNSKEW_SAMPLE_KERNEL_THREAD (1U << 5)
#define UNSKEW_SAMPLE_USER_REGS_UNSURE (1U << 6)
#define UNSKEW_SAMPLE_LBR_AT_PEBS (1U << 7)
#define UNSKEW_SAMPLE_KERNEL_BY_FP (1U << 8) /* the kernel's unwinder follows frame pointers */
#define UNSKEW_SAMPLE_CODE (1U << 9) /* it starts a struct unskew_code_sample */
#define UNSKEW_SAMPLE_LBR_MAY_BE_STALE (1U << 10) /* its outer calls may have returned unseen */
#define UNSKEW_SAMPLE_FULL (1U << 11) /* it starts a struct unskew_full_sample */
#define UNSKEW_SAMPLE_NEXT_STACK (1U << 12) /* @kernel_stack is that of the task that runs next */
#define UNSKEW_SAMPLE_DATA (1U << 13) /* it starts a struct unskew_data_sample */

struct unskew_sample {
	struct unskew_record_header header;
	__u32 fixed_size; /* of this struct, which may grow */
	__u32 flags;
	__u32 pid; /* in the pid namespace of the task that opened the device; 0 outside it */
	__u32 tid;
	__u64 time; /* of the PMI, on perf's default clock */
	__u64 ip;
	__u64 period;
	__u64 pebs_tsc; /* 0 if unknown */
	__u64 pmi_tsc;
	__u64 run_on; /* events counted since the PEBS record; 0 if unknown */
	struct unskew_regs pebs; /* with the next IP */
	struct unskew_regs pmi; /* without UNSKEW_CONFIG_KERNEL, always user-mode registers */
	struct unskew_regs user; /* those of the kernel entry, if @pmi holds kernel ones */
	struct unskew_stack user_stack;
	struct unskew_stack kernel_stack;
	struct unskew_chain chains[UNSKEW_NR_CHAINS];
	struct unskew_span branches; /* newest first */
};

struct unskew_code_line {
	__u64 address; /* a multiple of the line's size */
	__u8 bytes[UNSKEW_CODE_LINE_SIZE];
};

struct unskew_code_sample {
	struct unskew_sample sample;
	/* The code around each of the sample's IPs, as it was at the PMI. */
	struct unskew_span lines;
};

enum unskew_hook_kind {
	UNSKEW_HOOK_GRAPH, /* function_graph, and fprobe since Linux 6.14 */
	UNSKEW_HOOK_RETHOOK, /* kretprobes */
	UNSKEW_HOOK_URETPROBE,
	UNSKEW_NR_HOOK_KINDS,
};

/* If the word at @slot is the trampoline of this kind, it stands for the return address @address. */
struct unskew_hook {
	__u64 slot;
	__u64 address;
	__u32 kind;
	__u32 reserved;
};

struct unskew_full_sample {
	struct unskew_code_sample code;
	/* The kernel stacks that were left for the PMI's, as for an interrupt; the task's is last. */
	struct unskew_stack outer_stacks[UNSKEW_MAX_OUTER_STACKS];
	struct unskew_span hooks; /* of those for one slot, the first that is no trampoline holds */
	/* perf's own, of user code, from the PMI. Its links have no SP. */
	struct unskew_chain callchain;
};

/* The load or store that was sampled. A member is 0 if it is unknown, or withheld. */
struct unskew_data_access {
	__u64 address;
	__u64 latency; /* in core cycles */
	__u64 source; /* a union perf_mem_data_src */
};

struct unskew_data_sample {
	struct unskew_full_sample full;
	struct unskew_data_access data;
};

#endif
