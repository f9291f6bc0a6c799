// SPDX-License-Identifier: GPL-2.0-only
/*
 * Instructions that QEMU executes without a PMU in mind.
 *
 * They cannot be skipped in mid-block. But TCG reads unknown MSRs as zero and ignores writes
 * to them, so let each one run and amend its result before the next instruction or interrupt.
 */
#include <x86intrin.h>

#include "softpmu.h"

#define TSC_READS_TO_LEARN 2000
#define APIC_ERROR_STATUS 0x280
#define APIC_ERROR_ILLEGAL_REGISTER BIT(7)
#define APIC_FIRST_EXTENDED_LVT 0x500
#define OPCODE_RDPMC 0x330f
#define RDPMC_FIXED BIT(30)
/* QEMU keeps the arithmetic flags and DF elsewhere, and RF is set only in the frame. */
#define FLAGS_NOT_RESTORED 0x10cd5ULL

/* No API reads the guest's TSC, so its distance from the host's is learnt during boot. */
static _Atomic int64_t tsc_offset = INT64_MIN;

static const struct msrs *msrs(void)
{
	return model.amd ? &amd_msrs : &intel_msrs;
}

u64 guest_tsc(void)
{
	return __rdtsc() + tsc_offset;
}

static void learn_tsc(struct cpu *cpu)
{
	u64 guest = guest_reg(cpu, DX) << 32 | (u32)guest_reg(cpu, AX);
	int64_t offset = (int64_t)(guest - __rdtsc());

	/* The host's reading is the later one, so the largest offset is the best. */
	if (offset > tsc_offset)
		tsc_offset = offset;
	cpu->switches->learning_tsc = ++cpu->tsc_reads < TSC_READS_TO_LEARN;
}

static void before(unsigned int index, void *data)
{
	enum hook hook = GPOINTER_TO_UINT(data);
	struct cpu *cpu = &cpus[index];

	cpu->hook_cx = guest_reg(cpu, CX);
	if (hook == HOOK_WRMSR && !msrs()->keeps(cpu, cpu->hook_cx))
		return;
	cpu->hook_ax = guest_reg(cpu, AX);
	cpu->hook_bx = guest_reg(cpu, BX);
	cpu->hook_dx = guest_reg(cpu, DX);
	if (hook == HOOK_RDPMC)
		cpu->in_rdpmc = true;
	else
		cpu->hook = hook;
	cpu->switches->watch = WATCH_ALL;
}

static void before_apic_access(unsigned int index, void *data)
{
	enum hook hook = GPOINTER_TO_UINT(data);
	struct cpu *cpu = &cpus[index];
	u32 offset = guest_reg(cpu, DI);

	if (offset != APIC_FIRST_EXTENDED_LVT &&
	    (offset != APIC_ERROR_STATUS || hook == HOOK_APIC_WRITE))
		return;
	if (hook == HOOK_APIC_WRITE) {
		cpu->ibs.lvt = guest_reg(cpu, SI);
	} else {
		cpu->hook = hook;
		cpu->hook_cx = offset;
	}
	cpu->switches->watch = WATCH_ALL;
}

/* QEMU flags the extended LVT as an illegal register for good, which would fail a CPU's start. */
static void finish_apic_read(struct cpu *cpu, u32 offset)
{
	u64 value = offset == APIC_ERROR_STATUS ?
			    guest_reg(cpu, AX) & ~APIC_ERROR_ILLEGAL_REGISTER :
			    cpu->ibs.lvt;

	guest_set_reg(cpu, AX, value);
}

static void before_task_switch(unsigned int index, void *displacement)
{
	struct cpu *cpu = &cpus[index];

	cpu->switch_from_sp = guest_reg(cpu, SP);
	cpu->switch_to_sp =
		guest_read_word(cpu, guest_reg(cpu, SI) + GPOINTER_TO_INT(displacement));
}

void hook_register(struct qemu_plugin_insn *handle, const struct insn *insn)
{
	enum qemu_plugin_cond when = insn->hook == HOOK_RDTSC ? QEMU_PLUGIN_COND_NE :
								QEMU_PLUGIN_COND_ALWAYS;

	if (insn->hook == HOOK_TASK_SWITCH)
		qemu_plugin_register_vcpu_insn_exec_cb(handle, before_task_switch,
						       QEMU_PLUGIN_CB_R_REGS,
						       GINT_TO_POINTER(insn->displacement));
	else if (insn->hook == HOOK_APIC_READ || insn->hook == HOOK_APIC_WRITE)
		qemu_plugin_register_vcpu_insn_exec_cb(handle, before_apic_access,
						       QEMU_PLUGIN_CB_R_REGS,
						       GUINT_TO_POINTER(insn->hook));
	else
		qemu_plugin_register_vcpu_insn_exec_cond_cb(handle, before, QEMU_PLUGIN_CB_R_REGS,
							    when, SWITCH(learning_tsc), 0,
							    GUINT_TO_POINTER(insn->hook));
}

void hook_after(unsigned int index, void *unused)
{
	struct cpu *cpu = &cpus[index];

	/* A write takes effect only once its own block has been counted. */
	if (cpu->hook == HOOK_WRMSR)
		return;
	if (cpu->hook == HOOK_CPUID)
		cpuid_finish(cpu);
	else if (cpu->hook == HOOK_RDMSR)
		msrs()->finish_read(cpu, cpu->hook_cx);
	else if (cpu->hook == HOOK_RDTSC)
		learn_tsc(cpu);
	else if (cpu->hook == HOOK_APIC_READ)
		finish_apic_read(cpu, cpu->hook_cx);
	cpu->hook = HOOK_NONE;
}

void hook_finish_wrmsr(struct cpu *cpu, u64 ip)
{
	cpu->hook = HOOK_NONE;
	msrs()->write(cpu, cpu->hook_cx, (u64)cpu->hook_dx << 32 | cpu->hook_ax, ip);
	execute_update(cpu);
}

/* TCG raises #UD for RDPMC. At the handler's first instruction, take the exception back. */
void hook_undo_rdpmc_fault(struct cpu *cpu)
{
	struct {
		u64 ip, cs, flags, sp;
	} pushed;
	u32 counter = guest_reg(cpu, CX);
	u16 opcode;

	if (!guest_read(cpu, guest_reg(cpu, SP), &pushed, sizeof(pushed)) || !is_kernel(pushed.ip))
		return;
	if (!guest_read(cpu, pushed.ip, &opcode, sizeof(opcode)) || opcode != OPCODE_RDPMC)
		return;

	if (counter & RDPMC_FIXED)
		counter = NR_GENERAL + (u8)counter;
	guest_set_dx_ax(cpu,
			counter < IBS_COUNTER ? cpu->counters.value[counter] % COUNTER_WRAP : 0);
	guest_set_reg(cpu, SP, pushed.sp);
	guest_set_reg(cpu, FLAGS, pushed.flags & ~FLAGS_NOT_RESTORED);
	qemu_plugin_set_pc(pushed.ip + sizeof(opcode));
}
