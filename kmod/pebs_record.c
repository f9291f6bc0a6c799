// SPDX-License-Identifier: GPL-2.0-only
/*
 * The driver empties the PEBS buffer by resetting its index, so a record stays intact until the
 * overflow handler returns. Each read_*() returns the record's size, or 0 if there is no record.
 */
#include <linux/bitfield.h>
#include <linux/uaccess.h>
#include <asm/cpu_entry_area.h>
#include <asm/intel_ds.h>
#include <uapi/unskew.h>

#include "compat.h"
#include "pebs_record.h"
#include "regs.h"

#define FORMAT_EVENTING_IP 2
/* In older formats, @counters also has those that had merely overflowed. */
#define FORMAT_TSC_AND_COUNTERS 3
#define ADAPTIVE_SIZE GENMASK_ULL(63, 48)

#define ARCH_BASE_ORDER GENMASK_ULL(3, 0)
#define ARCH_SIZE GENMASK_ULL(15, 0)
#define ARCH_CONTINUED BIT_ULL(31)
#define ARCH_WITH_GPRS BIT_ULL(61)
#define ARCH_WITH_MEMORY BIT_ULL(62)
#define ARCH_WITH_BASIC BIT_ULL(63)
#define ARCH_MEMORY_SIZE 64
#define ARCH_MAX_FRAGMENTS 8

/* Other events share the buffer, but while one of ours is active each record raises a PMI. */
#define MAX_RECORDS 32

/* Formats 0 to 3, each of which is a longer part of this. */
struct fixed_record {
	u64 flags, ip, ax, bx, cx, dx, si, di, bp, sp;
	u64 r8, r9, r10, r11, r12, r13, r14, r15;
	u64 counters, data_address, data_source, latency;
	u64 eventing_ip, tsx_tuning;
	u64 tsc;
};

struct adaptive_header {
	u64 groups_and_size, eventing_ip, counters, tsc;
};

/* An architectural record is one or more fragments: this, and then the groups that it names. */
struct arch_header {
	u64 groups_and_size, reserved;
};

struct arch_basic {
	u64 eventing_ip, counters, tsc, latency, reserved[2];
};

struct buffer {
	const void *start;
	const void *end;
};

/* Only a few words of a record are wanted, and copy_from_kernel_nofault() is a long way round. */
static __always_inline bool read_word(u64 *to, const u64 *from)
{
	__get_kernel_nofault(to, from, u64, fault);
	return true;
fault:
	return false;
}

/* Reads a member of the CPU's record @from into its namesake in @record. */
#define read_member(record, from, member) read_word(&(record)->member, &(from)->member)
#define read_regs(record, from)                                               \
	(read_member(record, from, flags) && read_member(record, from, ip) && \
	 read_member(record, from, ax) && read_member(record, from, bp) &&    \
	 read_member(record, from, sp))
#define read_basics(record, from)                                                    \
	(read_member(record, from, eventing_ip) && read_member(record, from, tsc) && \
	 read_member(record, from, counters))

static size_t read_fixed(struct unskew_pebs_record *record, const struct fixed_record *fixed,
			 unsigned int format)
{
	static const u8 sizes[UNSKEW_PEBS_FORMAT_ADAPTIVE] = {
		offsetof(struct fixed_record, counters),
		offsetof(struct fixed_record, eventing_ip),
		offsetof(struct fixed_record, tsc),
		sizeof(struct fixed_record),
	};

	if (!read_regs(record, fixed) ||
	    (format == FORMAT_EVENTING_IP && !read_member(record, fixed, eventing_ip)) ||
	    (format == FORMAT_TSC_AND_COUNTERS && !read_basics(record, fixed)))
		return 0;
	return sizes[format];
}

static size_t read_adaptive(struct unskew_pebs_record *record, const struct adaptive_header *header)
{
	const struct pebs_meminfo *memory = (const void *)(header + 1);
	const struct pebs_gprs *gprs = (const void *)memory;
	u64 groups_and_size;

	if (!read_word(&groups_and_size, &header->groups_and_size) ||
	    !(groups_and_size & PEBS_DATACFG_GP))
		return 0;
	if (groups_and_size & PEBS_DATACFG_MEMINFO) {
		if (!read_word(&record->data_source, &memory->aux))
			return 0;
		gprs = (const void *)(memory + 1);
	}
	if (!read_basics(record, header) || !read_regs(record, gprs))
		return 0;
	return FIELD_GET(ADAPTIVE_SIZE, groups_and_size);
}

/* An architectural record's group of registers begins as an adaptive record's does. */
static bool read_arch_groups(struct unskew_pebs_record *record, const void *at, u64 groups)
{
	if (groups & ARCH_WITH_BASIC) {
		if (!read_basics(record, (const struct arch_basic *)at))
			return false;
		at += sizeof(struct arch_basic);
	}
	if (groups & ARCH_WITH_MEMORY)
		at += ARCH_MEMORY_SIZE;
	return !(groups & ARCH_WITH_GPRS) || read_regs(record, (const struct pebs_gprs *)at);
}

/* Each counter has its own layout, so another event's record may lack registers. */
static size_t read_arch(struct unskew_pebs_record *record, const void *start, const void *end)
{
	const void *at = start;
	u64 header;

	for (int i = 0; i < ARCH_MAX_FRAGMENTS && at < end; i++) {
		if (!read_word(&header, at) || !(header & ARCH_SIZE) ||
		    (header & ARCH_SIZE) > end - at ||
		    !read_arch_groups(record, at + sizeof(struct arch_header), header))
			return 0;
		at += header & ARCH_SIZE;
		/* A fragment with nothing but a size is padding. */
		if (!(header & ARCH_CONTINUED) && header & ~ARCH_SIZE)
			return at - start;
	}
	return 0;
}

static struct buffer debug_store_buffer(void)
{
	const struct debug_store *store = &get_cpu_entry_area(smp_processor_id())->cpu_debug_store;
	u64 start, end;

	if (!read_word(&start, &store->pebs_buffer_base) ||
	    !read_word(&end, &store->pebs_absolute_maximum) || !unskew_is_kernel_address(start))
		return (struct buffer){};
	return (struct buffer){ (void *)start, (void *)end };
}

/* The driver allocates it anew whenever the CPU comes online, so it cannot be remembered. */
static struct buffer arch_buffer(void)
{
	const void *start;
	u64 base;

	if (unskew_msr_read(UNSKEW_MSR_PEBS_BASE, &base) || !(base & PAGE_MASK))
		return (struct buffer){};
	start = __va(base & PAGE_MASK);
	return (struct buffer){ start, start + (PAGE_SIZE << (base & ARCH_BASE_ORDER)) };
}

/* Whether perf can have made @regs, for an overflow of @counter, from @record. */
static bool matches(const struct unskew_pebs_record *record, unsigned int counter,
		    const struct pt_regs *regs)
{
	/* In a loop, another counter's record can be of the same instruction, one turn earlier. */
	if (record->counters && !(record->counters & BIT_ULL(counter)))
		return false;
	if (!record->ip || record->sp != regs->sp || record->bp != regs->bp ||
	    record->ax != regs->ax)
		return false;
	if (!(regs->flags & PERF_EFLAGS_EXACT))
		return record->ip == regs->ip;
	return !record->eventing_ip || record->eventing_ip == regs->ip;
}

/* This PMI's records come first in the buffer, so a stale one is never preferred. */
bool unskew_pebs_record_find(struct unskew_pebs_record *record, unsigned int format,
			     unsigned int counter, const struct pt_regs *regs)
{
	bool is_arch = format == UNSKEW_PEBS_FORMAT_ARCHITECTURAL;
	struct buffer buffer = is_arch ? arch_buffer() : debug_store_buffer();
	const void *at = buffer.start;

	for (int i = 0; i < MAX_RECORDS && at < buffer.end; i++) {
		size_t size;

		*record = (struct unskew_pebs_record){};
		if (is_arch)
			size = read_arch(record, at, buffer.end);
		else if (format >= UNSKEW_PEBS_FORMAT_ADAPTIVE)
			size = read_adaptive(record, at);
		else
			size = read_fixed(record, at, format);
		if (!size)
			return false;
		if (matches(record, counter, regs))
			return true;
		at += size;
	}
	return false;
}
