// SPDX-License-Identifier: GPL-2.0-only
/*
 * Against SRSO, Linux returns through a thunk on AMD's CPUs. That calls a helper, which drops its
 * own return address and then returns. If an interrupt strikes in the helper, newer kernels finish
 * the return in their entry code, so that no handler ever sees that place.
 */
#include "frame.h"

#define MAX_COMPARED 8

static const u8 lea_8_sp_sp[] = { 0x48, 0x8d, 0x64, 0x24, 0x08 };
/* The addresses that entry code has compared an interrupted IP with. */
static _Atomic u64 compared[MAX_COMPARED];
/* The places in a page at which a helper may begin. Reading every call's target is slow. */
static _Atomic bool may_be_helper[4096];

bool srso_is_helper(struct cpu *cpu, u64 address)
{
	u8 code[sizeof(lea_8_sp_sp)];

	return may_be_helper[address % 4096] && is_kernel(address) &&
	       guest_read(cpu, address, code, sizeof(code)) &&
	       !memcmp(code, lea_8_sp_sp, sizeof(code));
}

void srso_note_instruction(u64 ip, const u8 *code)
{
	static const u8 cmp_imm32_saved_ip[] = { 0x48, 0x81, 0xbc, 0x24, 0x88, 0, 0, 0 };
	int32_t address;

	if (!memcmp(code, lea_8_sp_sp, sizeof(lea_8_sp_sp)))
		may_be_helper[ip % 4096] = true;
	if (memcmp(code, cmp_imm32_saved_ip, sizeof(cmp_imm32_saved_ip)) != 0)
		return;
	memcpy(&address, code + sizeof(cmp_imm32_saved_ip), sizeof(address));
	for (int i = 0; i < MAX_COMPARED && is_kernel(address); i++) {
		u64 known = 0;

		if (atomic_compare_exchange_strong(&compared[i], &known, address) ||
		    known == (u64)address)
			return;
	}
}

static bool is_finished_at_entry(struct cpu *cpu, u64 helper)
{
	for (int i = 0; i < MAX_COMPARED; i++)
		if (compared[i] == helper)
			return srso_is_helper(cpu, helper);
	return false;
}

bool srso_finish_return(struct cpu *cpu, struct boundary *at)
{
	if (is_finished_at_entry(cpu, at->ip))
		at->sp += sizeof(u64);
	else if (!is_finished_at_entry(cpu, at->ip - sizeof(lea_8_sp_sp)))
		return false;
	at->ip = guest_read_word(cpu, at->sp);
	at->sp += sizeof(u64);
	if (settings.following && cpu->task.top)
		call_return(cpu, 0, at->ip, at->sp);
	return true;
}
