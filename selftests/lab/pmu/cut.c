// SPDX-License-Identifier: GPL-2.0-only
/*
 * Stopping inside a block.
 *
 * Leaving a block in the middle corrupts QEMU's lazy flags. So write "jmp ." where the block
 * should end and restart it: QEMU translates it anew, and the original bytes are back before
 * it runs. The jump is left only in the translation, where it starts a new block.
 *
 * No other CPU may execute meanwhile. It could read the patch, which is in the page cache or
 * the kernel's text, or write bytes that the undo would then overwrite.
 */
#include <sched.h>

#include "softpmu.h"

#define PATIENCE 200

static const u8 jump_to_self[] = { 0xeb, 0xfe };

static struct {
	struct cpu *_Atomic owner;
	u8 *_Atomic host;
	u64 address;
	bool in_first_page; /* of its block, so that @host is where it lies */
	u8 original[sizeof(jump_to_self)];
} patch;

/*
 * A write through the plugin API drops every translation from the start of its page on, which
 * triples the cost of a sample. A guest's own store drops only those that it overlaps, through
 * these two. They are no part of the API, and only a QEMU with modules exports them.
 */
uintptr_t qemu_ram_addr_from_host_nofail(void *host) __attribute__((weak));
void tb_invalidate_phys_range_fast(void *cpu, uintptr_t ram_address, unsigned int size,
				   uintptr_t return_address) __attribute__((weak));

/* The translation callback is not told its CPU. */
static __thread bool patch_is_ours;

static bool claim_patch(struct cpu *cpu)
{
	struct cpu *nobody = NULL;

	return atomic_compare_exchange_strong(&patch.owner, &nobody, cpu);
}

static void write_patch(struct cpu *cpu, const u8 code[sizeof(jump_to_self)])
{
	if (!patch.in_first_page || !qemu_ram_addr_from_host_nofail ||
	    !tb_invalidate_phys_range_fast) {
		guest_write(cpu, patch.address, code, sizeof(jump_to_self));
		return;
	}
	memcpy(patch.host, code, sizeof(jump_to_self));
	tb_invalidate_phys_range_fast(NULL, qemu_ram_addr_from_host_nofail(patch.host),
				      sizeof(jump_to_self), 0);
}

/* Gives up rather than wait long: the other CPU may be waiting for us inside QEMU. */
static bool stop_others(const struct cpu *cpu)
{
	for (struct cpu *other = cpus; other < cpus + qemu_plugin_num_vcpus(); other++) {
		for (int tries = 0; other != cpu; tries++) {
			other->switches->watch = WATCH_ALL;
			if (!other->executing)
				break;
			if (tries == PATIENCE)
				return false;
			sched_yield();
		}
	}
	return true;
}

/* Ends the block after @length instructions. Returns only if it has to run whole. */
void cut_block(struct cpu *cpu, const struct block *block, u64 ip, u32 length)
{
	u32 offset = block->before[length].offset;

	if (!block->host || (ip + offset) % 4096 == 4095)
		return;
	if (!claim_patch(cpu))
		qemu_plugin_set_pc(ip);
	if (!stop_others(cpu)) {
		patch.owner = NULL;
		qemu_plugin_set_pc(ip);
	}

	patch.address = ip + offset;
	if (!guest_read(cpu, patch.address, patch.original, sizeof(patch.original))) {
		patch.owner = NULL;
		return;
	}
	patch.host = block->host + offset;
	patch.in_first_page = ip % 4096 + offset < 4096;
	patch_is_ours = true;
	write_patch(cpu, jump_to_self);
	qemu_plugin_set_pc(ip);
}

/* Returns whether this CPU had a patch in. */
bool cut_undo(struct cpu *cpu)
{
	if (patch.owner != cpu)
		return false;
	write_patch(cpu, patch.original);
	patch_is_ours = false;
	patch.host = NULL;
	patch.owner = NULL;
	return true;
}

/* Waits out another CPU's patch, by way of QEMU's main loop, which serves other threads. */
void cut_wait(struct cpu *cpu, u64 ip)
{
	if (cpu->executing && !patch.owner)
		return;
	/* Store, then load. claim_patch() and stop_others() do the two the other way round. */
	cpu->executing = true;
	if (!patch.owner)
		return;
	cpu->executing = false;
	sched_yield();
	qemu_plugin_set_pc(ip);
}

void cut_idle(unsigned int index, void *unused)
{
	/* So that its next block passes cut_wait(). */
	cpus[index].switches->watch = WATCH_ALL;
	cpus[index].executing = false;
}

bool cut_is_at(u64 address)
{
	return patch_is_ours && address == patch.address;
}

/* Whether code that is being translated holds a patch that was not meant for it. */
bool cut_tears(const u8 *host, size_t size)
{
	const u8 *patched = patch.host;

	if (!patched || !host || patched + sizeof(jump_to_self) <= host || patched >= host + size)
		return false;
	return !patch_is_ours || patched < host;
}

/* Has the block that is about to run translated anew: rewriting a byte makes QEMU drop it. */
void cut_drop_block(unsigned int index, void *unused)
{
	struct cpu *cpu = &cpus[index];
	u64 ip = guest_reg(cpu, IP);
	u8 byte;

	cut_undo(cpu);
	if (claim_patch(cpu)) {
		if (guest_read(cpu, ip, &byte, 1))
			guest_write(cpu, ip, &byte, 1);
		patch.owner = NULL;
	}
	qemu_plugin_set_pc(ip);
}
