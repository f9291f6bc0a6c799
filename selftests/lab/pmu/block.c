// SPDX-License-Identifier: GPL-2.0-only
/* Describes each block as QEMU translates it, and plants the callbacks. */
#include "softpmu.h"

#define RESET_VECTOR 0xfffffff0

static GSList *blocks;
static GMutex blocks_lock;

static size_t size_of(struct qemu_plugin_tb *tb, size_t length)
{
	struct qemu_plugin_insn *last = qemu_plugin_tb_get_insn(tb, length - 1);

	return qemu_plugin_insn_vaddr(last) + qemu_plugin_insn_size(last) -
	       qemu_plugin_tb_vaddr(tb);
}

static void append(struct block *block, const struct insn *insn, const struct insn *previous,
		   size_t size)
{
	u32 index = block->length++;

	block->branch = insn->branch;
	block->halts = insn->halts;
	block->fused = previous->fuses_with & insn->condition;
	block->before[index + 1].offset = block->before[index].offset + size;
	block->before[index + 1].cycles =
		block->before[index].cycles + (block->fused ? 0 : insn->cycles);
	block->before[index + 1].loads = block->before[index].loads + insn->loads;
	if (insn->hook == HOOK_TASK_SWITCH)
		block->task_switch = index;
}

static bool is_wanted(enum hook hook, u64 address)
{
	if (hook == HOOK_TASK_SWITCH && !settings.truth)
		return false;
	return hook == HOOK_CPUID || is_kernel(address);
}

static void describe(struct block *block, struct qemu_plugin_tb *tb, size_t length)
{
	struct insn previous = { 0 };
	u64 history = 0;

	for (size_t i = 0; i < length; i++) {
		struct qemu_plugin_insn *handle = qemu_plugin_tb_get_insn(tb, i);
		u64 address = qemu_plugin_insn_vaddr(handle);
		u8 code[15] = { 0 };
		size_t size = qemu_plugin_insn_data(handle, code, sizeof(code));
		enum handiwork handiwork;
		struct insn insn;

		if (previous.hook)
			qemu_plugin_register_vcpu_insn_exec_cb(handle, hook_after,
							       QEMU_PLUGIN_CB_RW_REGS, NULL);
		if (cut_is_at(address))
			break;

		insn_decode(code, size, &insn);
		if (!is_wanted(insn.hook, address))
			insn.hook = HOOK_NONE;
		if (insn.hook)
			hook_register(handle, &insn);
		if (insn.loads && block->shows_loads)
			load_register(handle, i);
		if (model.amd && is_kernel(address))
			srso_note_instruction(address, code);
		if (insn.sp_source && settings.truth && !is_kernel(address)) {
			block->loads_sp = true;
			qemu_plugin_register_vcpu_insn_exec_cb(handle, task_loads_sp,
							       QEMU_PLUGIN_CB_R_REGS,
							       GINT_TO_POINTER(insn.sp_source));
		}
		handiwork = handiwork_of(&history, code, size);
		if (handiwork && settings.truth && !is_kernel(address))
			qemu_plugin_register_vcpu_insn_exec_cb(handle, handmade_note,
							       QEMU_PLUGIN_CB_R_REGS,
							       GINT_TO_POINTER(handiwork));
		block->before[i].digest = sweep_digest(qemu_plugin_insn_haddr(handle), code, size);
		append(block, &insn, &previous, size);
		previous = insn;
	}
}

static enum watch watch_of(const struct block *block)
{
	if (block->branch > BRANCH_RETURN)
		return WATCH_FAR_BRANCHES;
	if (block->branch > BRANCH_JUMP || block->loads_sp || block->task_switch != UINT32_MAX)
		return WATCH_STACK_CHANGES;
	return WATCH_ALL;
}

void block_translate(struct qemu_plugin_tb *tb, void *unused)
{
	size_t length = qemu_plugin_tb_n_insns(tb);
	u8 *host = qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(tb, 0));
	struct block *block;

	/* A torn block must never run. */
	if (cut_tears(host, size_of(tb, length))) {
		qemu_plugin_register_vcpu_tb_exec_cb(tb, cut_drop_block, QEMU_PLUGIN_CB_RW_REGS_PC,
						     NULL);
		return;
	}

	if (qemu_plugin_tb_vaddr(tb) == RESET_VECTOR)
		qemu_plugin_register_vcpu_tb_exec_cb(tb, guest_find_sp_and_ip,
						     QEMU_PLUGIN_CB_RW_REGS, NULL);

	block = g_malloc0(sizeof(*block) + (length + 1) * sizeof(block->before[0]));
	block->host = host;
	block->task_switch = UINT32_MAX;
	block->shows_loads = settings.showing_loads;
	describe(block, tb, length);
	block->watch = watch_of(block);

	qemu_plugin_register_vcpu_tb_exec_cond_cb(tb, execute_block, QEMU_PLUGIN_CB_RW_REGS_PC,
						  QEMU_PLUGIN_COND_GE, SWITCH(watch), block->watch,
						  block);
	if (block->length)
		qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(
			qemu_plugin_tb_get_insn(tb, block->length - 1),
			QEMU_PLUGIN_INLINE_STORE_U64, SWITCH(reached_last), 1);

	g_mutex_lock(&blocks_lock);
	blocks = g_slist_prepend(blocks, block);
	g_mutex_unlock(&blocks_lock);
}

static bool is_in_use(const struct block *block)
{
	for (int i = 0; i < MAX_CPUS; i++)
		if (cpus[i].block == block)
			return true;
	return false;
}

/* Every CPU is stopped, but may have its last block still to account for. */
void block_flush(void *unused)
{
	GSList *kept = NULL;

	for (GSList *link = blocks; link; link = link->next) {
		if (is_in_use(link->data))
			kept = g_slist_prepend(kept, link->data);
		else
			g_free(link->data);
	}
	g_slist_free(blocks);
	blocks = kept;
}
