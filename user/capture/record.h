/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The records of a capture, whichever file or device they come from. What a record points to
 * belongs to its producer, and lasts until that produces the next one.
 */
#ifndef UNSKEW_CAPTURE_RECORD_H
#define UNSKEW_CAPTURE_RECORD_H

#include "base/regs.h"
#include "capture/pmu_time.h"

#define CAPTURE_PAGE_SIZE 4096U
#define MAX_STACK_COPY (1U << 20)
#define MAX_STACK_PAGES (MAX_STACK_COPY / CAPTURE_PAGE_SIZE + 1)
#define MAX_BUILD_ID 20
#define CODE_LINE_SIZE 16U
#define MAX_CODE_LINES 64U
#define MAX_OUTER_STACKS 3U
#define MAX_HOOKS 1024U
#define NO_CPU UINT32_MAX
#define KERNEL_PID UINT32_MAX
#define KERNEL_DSO "[kernel.kallsyms]"
#define VDSO_NAME "[vdso]"

struct build_id {
	u8 size; /* 0 if unknown */
	u8 bytes[MAX_BUILD_ID];
};

struct stack_copy {
	u64 base;
	u32 size;
	bool reaches_top; /* else the size limit cut it */
	const u8 *data;
	/* Bit n is set if the nth page, counting from the one that holds @base, was unreadable. */
	u64 holes[(MAX_STACK_PAGES + 63) / 64];
	/* Where to read on. Only the decoder's own copies have it. */
	const struct stack_copy *outer;
};

static inline bool stack_copy_covers(const struct stack_copy *copy, u64 address)
{
	u64 at = address - copy->base;

	return at < copy->size && copy->size - at >= sizeof(u64);
}

enum chain_stop {
	CHAIN_ABSENT, /* no such walk was made */
	CHAIN_ROOT, /* a null frame pointer, or the kernel unwinder's clean end */
	CHAIN_FULL,
	CHAIN_UNALIGNED,
	CHAIN_NOT_RISING,
	CHAIN_OFF_STACK,
	CHAIN_FRAME_TOO_LARGE,
	CHAIN_UNREADABLE,
	CHAIN_NOT_CODE,
	CHAIN_UNWINDER_ERROR,
	CHAIN_UNRECORDED, /* perf does not say why its callchains end */
	NR_CHAIN_STOPS,
};

#define LINK_INTERRUPTED 1U /* @ip is where an interrupt or exception struck: no return address */
#define LINK_SWITCHED 2U /* its frame is on another stack than the one before it, or is no frame */
#define LINK_GUESSED 2U /* the kernel's unwinder had already met an error */

struct chain_link {
	u64 ip;
	/* SP once control is back at @ip (the frame pointer plus 16 in an FP walk); 0 if unknown. */
	u64 sp;
	u32 flags;
};

/* The callers that a walk found at capture time, innermost first, without its starting IP. */
struct chain {
	const struct chain_link *links;
	u32 nr;
	enum chain_stop stop;
};

enum chain_kind {
	CHAIN_USER_FP, /* from the user registers at the PMI */
	CHAIN_KERNEL_FP, /* from the PMI's registers */
	CHAIN_KERNEL_PMI, /* the kernel's unwinder, from the PMI's registers; kernel frames only */
	CHAIN_KERNEL_PEBS, /* the same from the PEBS registers, where they differ */
	CHAIN_KERNEL_RESUMED, /* where that of the PMI got nowhere: from a guessed first link */
	NR_CHAINS,
};

struct branch {
	u64 from;
	u64 to;
	u64 info; /* the flag word of struct perf_branch_entry */
};

enum lbr_mode {
	LBR_OFF,
	LBR_ANY, /* every taken branch at the event's privilege levels */
	LBR_CALL_STACK,
	LBR_FILTERED, /* some other selection of branches, which proves nothing */
};

struct lbr {
	const struct branch *branches; /* newest first; a withheld kernel address is 0 */
	u32 nr;
	bool at_pebs; /* it describes the PEBS instant, not the PMI */
};

/* Code as it was in memory at the PMI. */
struct code_line {
	u64 address; /* a multiple of the line's size */
	u8 bytes[CODE_LINE_SIZE];
};

/* The lines around a sample's IPs. A perf.data has none, nor has a module without UNSKEW_INFO_CODE. */
struct code_copy {
	const struct code_line *lines;
	u32 nr;
};

enum hook_kind {
	HOOK_GRAPH,
	HOOK_RETHOOK,
	HOOK_URETPROBE,
	NR_HOOK_KINDS,
};

/* If the word at @slot is this kind's trampoline, a tracer has put that in place of @address. */
struct hook {
	u64 slot;
	u64 address;
	u32 kind;
};

struct hooks {
	const struct hook *list;
	u32 nr;
};

/* The load or store that a sample was taken on. Each member is 0 if unknown. */
struct data_access {
	u64 address;
	u64 latency; /* in core cycles */
	u64 source; /* a union perf_mem_data_src */
};

enum sample_flag {
	/* @ip is from before its instruction, and @pebs, if any, from after it. */
	SAMPLE_EVENTING_IP = 1 << 0,
	/* The module found the IP and all 16 general registers equal in both sets. */
	SAMPLE_WINDOW_EMPTY = 1 << 1,
	SAMPLE_PMI_IN_KERNEL = 1 << 2,
	SAMPLE_THROTTLED = 1 << 3, /* the kernel stopped the event after this sample */
	SAMPLE_32BIT = 1 << 4,
	SAMPLE_KERNEL_THREAD = 1 << 5,
	/* The PMI struck entry code, where the user-entry registers are not all saved yet. */
	SAMPLE_USER_REGS_UNSURE = 1 << 6,
	/* perf.data: the stack copy and the registers may be from different instants. */
	SAMPLE_FROM_PERF = 1 << 7,
	/* The kernel's unwinder follows frame pointers, and so may have skipped a caller. */
	SAMPLE_KERNEL_BY_FP = 1 << 8,
	SAMPLE_SYNTHESIZED = 1 << 9, /* made from a trace */
	/* The outer calls in the LBR may be from before a stay on another kind of core. */
	SAMPLE_LBR_MAY_BE_STALE = 1 << 10,
	/* In a context switch: the kernel stack is the next task's, and all else the last one's. */
	SAMPLE_NEXT_STACK = 1 << 12,
};

/*
 * The caller that a walk by frame pointers skips is in one of so many words at SP. A prologue that
 * has pushed BP, and a retpoline, have it in the second.
 */
#define SKIPPED_CALLER_WORDS 2

struct sample {
	u32 event; /* an index into capture_info.events */
	u32 flags;
	u64 ip;
	u64 period;
	u64 pebs_tsc; /* both are 0 if unknown */
	u64 pmi_tsc;
	u64 run_on; /* events counted from the overflow to the handler; 0 if unknown */
	/* Its IP is the next IP, which goes with its registers. No set at precise 0 or for IBS. */
	struct regs pebs;
	/* In a user-only session with SAMPLE_PMI_IN_KERNEL, the user-entry registers. */
	struct regs pmi;
	/* The user-entry registers, where @pmi holds kernel ones. */
	struct regs user;
	struct stack_copy user_stack;
	struct stack_copy kernel_stack;
	struct chain chains[NR_CHAINS];
	struct lbr lbr;
	struct code_copy code;
	/* The kernel stacks that were left for @kernel_stack; those that are not empty come first. */
	struct stack_copy outer_stacks[MAX_OUTER_STACKS];
	struct hooks hooks;
	/* The kernel's own, of user code, from the PMI. In a perf.data it is CHAIN_USER_FP as well. */
	struct chain callchain;
	struct data_access data; /* if the event has it */
};

/* Executable mappings only. The kernel's and its modules' have the pid KERNEL_PID. */
struct mapping_record {
	u64 start;
	u64 size;
	u64 offset;
	struct build_id build_id;
	u64 inode; /* 0 if unknown, as are the next three */
	const char *path;
	u64 device; /* as in struct stat */
	u32 generation; /* tells the files apart that have had one inode number */
	u32 code_sum; /* for a file without a build-id; see file_id.h */
	/* Wall-clock nanoseconds, or 0: the latest that it can have been made, and the capture's life. */
	u64 made_by;
	u64 capture_created;
	u64 capture_written;
	bool id_by_path; /* @build_id is that of whichever file had the path when the recording ended */
	bool superseded; /* another file took the path during the recording */
	bool shared_path; /* a file on another device has the path too, as in a container */
};

struct comm_record {
	const char *name;
	bool exec;
};

struct task_record {
	u32 parent_pid;
	u32 parent_tid;
};

enum loss_kind {
	LOSS_SAMPLES, /* the ring was full */
	LOSS_THROTTLES, /* times that the kernel stopped the event */
	LOSS_SIDEBAND, /* mapping, task and switch records */
	LOSS_TRACE, /* times that the trace buffer was full */
	LOSS_CHUNKS, /* damaged parts of the file */
	NR_LOSS_KINDS,
};

struct loss_record {
	enum loss_kind kind;
	u64 count; /* 0 marks the place where a loss may have begun */
	bool shared_ring; /* perf.data: mapping records go through the ring that lost these */
};

static inline bool loss_hides_mappings(const struct loss_record *loss)
{
	return loss->kind == LOSS_SIDEBAND || loss->kind == LOSS_CHUNKS || loss->shared_ring;
}

/* A whole ELF file, ahead of the first sample that needs it: the vDSO, or record --embed. */
struct binary_record {
	const char *path;
	struct build_id build_id;
	const u8 *data;
	u64 size;
};

/* Lines of /proc/kallsyms, text symbols only, ahead of the first sample that needs them. */
struct symbols_record {
	const char *text;
	u64 size;
};

/* The running kernel's code, ahead of the first sample that needs it. */
struct code_record {
	u64 address;
	const u8 *data;
	u32 size;
};

enum orc_type {
	ORC_UNDEFINED,
	ORC_END_OF_STACK,
	ORC_CALL,
	ORC_REGS,
	ORC_REGS_PARTIAL,
};

enum orc_base {
	ORC_BASE_UNDEFINED,
	ORC_BASE_PREV_SP,
	ORC_BASE_AX,
	ORC_BASE_DX,
	ORC_BASE_DI,
	ORC_BASE_BP,
	ORC_BASE_SP,
	ORC_BASE_R10,
	ORC_BASE_R13,
	ORC_BASE_BP_INDIRECT,
	ORC_BASE_SP_INDIRECT,
};

/* An entry of the kernel's ORC tables, in one form for all kernels. It holds up to the next. */
struct orc_entry {
	u64 start;
	s16 sp_offset;
	s16 bp_offset;
	u8 sp_base; /* these two are an enum orc_base */
	u8 bp_base;
	u8 type;
	bool signal; /* the caller's IP is no return address; older kernels imply it by the type */
};

/* The entries for a piece of kernel code, in order. The first may start before the piece. */
struct orc_record {
	u64 address;
	u32 size;
	const struct orc_entry *entries;
	u32 nr;
};

enum change_kind {
	CHANGE_ADDED, /* a function has taken the place of whatever was there */
	CHANGE_REMOVED, /* code has been freed. With no size, the function before it ends here */
	CHANGE_PATCHED, /* the instruction here is patched at some time. Code records tell to what */
	CHANGE_UNSURE, /* this range, and no other, may have other code than the capture says */
};

#define MAX_KERNEL_FUNCTION (256U << 10)
#define MAX_FREED_CODE (256U << 20)
/* What kallsyms has for a module, for code that the kernel has made. */
#define BPF_OWNER "bpf"
#define FTRACE_OWNER "__builtin__ftrace"
#define KPROBES_OWNER "__builtin__kprobes"

static inline bool owner_is_generator(const char *owner)
{
	return !strcmp(owner, BPF_OWNER) || g_str_has_prefix(owner, "__builtin__");
}

/* A change of the kernel's code. */
struct change_record {
	enum change_kind kind;
	u64 address;
	u64 size;
	const char *name; /* these two are empty but for CHANGE_ADDED */
	const char *owner;
};

static inline bool change_frees(const struct change_record *change)
{
	return change->kind <= CHANGE_REMOVED;
}

static inline bool change_is_sound(const struct change_record *change)
{
	return change->size <= ~change->address &&
	       (!change_frees(change) ||
		(is_kernel_address(change->address) && change->size <= MAX_FREED_CODE));
}

/* A piece of one CPU's (or with NO_CPU, one thread's) Intel PT stream. */
struct trace_record {
	u64 offset; /* in that stream: bytes are missing if it is not where the last piece ended */
	const u8 *data;
	u64 size;
};

enum jit_kind {
	JIT_FILE, /* a piece of a perf map or of a jitdump file, from the offset @address on */
	JIT_CODE, /* the process's code at @address, as it was shortly after the next sample */
	JIT_CLOCK, /* CLOCK_MONOTONIC was at @address, just after the records' clock was at @since */
	JIT_LOAD, /* never stored: a jitdump file has a function for this time */
};

struct jit_record {
	enum jit_kind kind;
	u64 since; /* for a file: the process had JIT code from then, until the record's time */
	u64 address;
	const char *path; /* a jitdump file's, as it was mapped; else empty */
	const u8 *data;
	u64 size;
};

struct switch_record {
	bool out; /* else the record's thread has just started to run, or to be traced */
};

enum record_type {
	RECORD_SAMPLE,
	RECORD_MAPPING,
	RECORD_COMM,
	RECORD_FORK,
	RECORD_EXIT,
	RECORD_LOSS,
	RECORD_BINARY,
	RECORD_SYMBOLS,
	RECORD_CODE,
	RECORD_TRACE,
	RECORD_SWITCH,
	RECORD_PMU_TIME, /* each replaces the one before, of its event */
	RECORD_ORC,
	RECORD_CHANGE,
	RECORD_JIT,
	NR_RECORD_TYPES,
};

struct record {
	enum record_type type;
	u32 pid;
	u32 tid;
	u32 cpu;
	u64 time; /* perf-clock nanoseconds; 0 for what held before the recording began */
	union {
		struct sample sample;
		struct mapping_record mapping;
		struct comm_record comm;
		struct task_record task;
		struct loss_record loss;
		struct binary_record binary;
		struct symbols_record symbols;
		struct code_record code;
		struct orc_record orc;
		struct change_record change;
		struct jit_record jit;
		struct trace_record trace;
		struct switch_record context_switch;
		struct pmu_time pmu_time;
	};
};

#endif
