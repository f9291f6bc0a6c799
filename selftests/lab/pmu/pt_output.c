// SPDX-License-Identifier: GPL-2.0-only
/* Moves trace bytes into guest memory: a single range, or a table of physical addresses. */
#include "softpmu.h"

#define TOPA_END BIT(0)
#define TOPA_INTERRUPT BIT(2)
#define TOPA_STOP BIT(4)
#define TOPA_ADDRESS 0x000ffffffffff000ULL
#define TOPA_SIZE(entry) (4096ULL << ((entry) >> 6 & 15))
#define MAX_TABLE_HOPS 64

/* The mask register: an offset in the high half, and in the low a table index or a range's size. */
#define MASK_SHIFT 7
#define MASK_AT(index) ((index) << MASK_SHIFT | (BIT(MASK_SHIFT) - 1))

/* Appends the low @count bytes of @bytes. */
void pt_output(struct pt *pt, u64 bytes, int count)
{
	memcpy(pt->stage + pt->staged, &bytes, sizeof(bytes));
	pt->staged += count;
	pt->written += count;
}

/* Follows END entries to the current region's; a table that has none stops the trace. */
static u64 current_entry(struct cpu *cpu)
{
	struct pt *pt = &cpu->pt;

	for (int hops = 0; hops < MAX_TABLE_HOPS; hops++) {
		u64 index = (u32)pt->output_mask >> MASK_SHIFT;
		u64 entry = guest_read_physical(cpu, pt->output_base + 8 * index, 8);

		if (!(entry & TOPA_END))
			return entry;
		pt->output_base = entry & TOPA_ADDRESS;
		pt->output_mask = MASK_AT(0);
	}
	pt->status |= PT_STATUS_ERROR | PT_STATUS_STOPPED;
	return 0;
}

/* Also learns the room left in the region, so that its interrupt can come on time. */
void pt_output_drain(struct cpu *cpu)
{
	struct pt *pt = &cpu->pt;
	bool topa = pt->ctl & PT_CTL_TOPA;

	for (u32 done = 0;;) {
		u64 entry = topa ? current_entry(cpu) : 0;
		u64 index = (u32)pt->output_mask >> MASK_SHIFT, offset = pt->output_mask >> 32;
		u64 start = topa ? entry & TOPA_ADDRESS : pt->output_base;
		u64 size = topa ? TOPA_SIZE(entry) : (index + 1) << MASK_SHIFT;
		u64 count = MIN(pt->staged - done, size - offset);

		if (pt->status & PT_STATUS_STOPPED)
			break;
		if (count)
			guest_write_physical(cpu, start + offset, pt->stage + done, count);
		done += count;
		pt->output_mask += count << 32;
		pt->room = size - offset - count;
		if (pt->room)
			break;

		if (entry & TOPA_INTERRUPT)
			pmi_arm(cpu, STATUS_TOPA);
		if (entry & TOPA_STOP)
			pt->status |= PT_STATUS_STOPPED;
		else
			pt->output_mask = MASK_AT(index + topa);
	}
	pt->staged = 0;
}
