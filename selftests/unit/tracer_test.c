// SPDX-License-Identifier: GPL-2.0-only
/* What is concluded from traced code, where no run in the lab is sure to meet the case. */
#include <link.h>
#include <linux/perf_event.h>

#include "image/machine.h"
#include "reconcile/window_kernel.h"
#include "trace/graph.h"
#include "trace/kernel_history.h"

#include <kselftest_harness.h>

#define PID 7
#define TEXT 0xffffffff81000000ULL
#define ON_TASK_STACK 0xffffc90000013f00ULL
#define ON_NMI_STACK 0xfffffe000000df00ULL
#define RUN_ON 3

/* Three blocks of two instructions each, and two return addresses. */
static const u8 kernel_code[] = { 0x90, 0xc3, 0x90, 0xc3, 0x0f, 0x30, 0xc3 };
#define SAMPLED TEXT
#define PLAIN (TEXT + 2)
#define WRMSR (TEXT + 4)
#define EARLIER_CALLER (TEXT + 0x100)
#define LATER_CALLER (TEXT + 0x200)

FIXTURE(kernel_window)
{
	struct search_paths paths;
	struct machine *machine;
	struct link *earlier, *later, *pmi;
	struct kernel_history history;
	struct kernel_trace trace;
	struct stack stack;
};

static struct link *link_to(u64 ip, struct link *caller)
{
	struct link *link = unskew_link_new(caller ?: unskew_link_new(NULL, LINK_ROOT), LINK_KNOWN);

	link->ip = ip;
	return link;
}

FIXTURE_SETUP(kernel_window)
{
	struct record record = { .type = RECORD_MAPPING, .pid = KERNEL_PID };

	self->machine = unskew_machine_new(&self->paths);
	record.mapping = (struct mapping_record){ TEXT, 4096, .path = KERNEL_DSO };
	unskew_machine_apply(self->machine, &record);
	record.type = RECORD_CODE;
	record.code = (struct code_record){ TEXT, kernel_code, sizeof(kernel_code) };
	unskew_machine_apply(self->machine, &record);

	self->earlier = link_to(EARLIER_CALLER, NULL);
	self->later = link_to(LATER_CALLER, NULL);
	self->pmi = link_to(PLAIN, link_get(self->later));
	self->trace = (struct kernel_trace){ .pmi = self->pmi, .history = &self->history };
	stack_push(&self->trace.joined, PLAIN, NULL, SOURCE_SAMPLE);
	stack_push(&self->trace.joined, LATER_CALLER, NULL, SOURCE_PT);
	self->trace.joined.end = END_ROOT;
}

FIXTURE_TEARDOWN(kernel_window)
{
	unskew_stack_clear(&self->stack);
	unskew_stack_clear(&self->trace.joined);
	unskew_kernel_history_clear(&self->history);
	unskew_link_put(self->pmi);
	unskew_link_put(self->later);
	unskew_link_put(self->earlier);
	unskew_machine_free(self->machine);
}

static void run(FIXTURE_DATA(kernel_window) * self, u64 ip, struct link *callers)
{
	const struct block *block = site_block(space_site(self->machine->kernel_space, ip, false));
	const struct pt_step step = { .ip = ip, .block = block, .count = block->count };

	unskew_kernel_history_add_step(&self->history, &step, callers);
}

/*
 * The sampled instruction runs twice, under different callers: long before the PMI, followed by the
 * block at @next, and then within the run-on. @sp is that of the PEBS record.
 */
static void cross_window(FIXTURE_DATA(kernel_window) * self, u64 next, u64 sp)
{
	const struct event_info event = { .name = "instructions:kpp",
					  .type = PERF_TYPE_HARDWARE,
					  .config = PERF_COUNT_HW_INSTRUCTIONS,
					  .precise = 2,
					  .kernel = true };
	struct sample sample = { .ip = SAMPLED,
				 .flags = SAMPLE_EVENTING_IP | SAMPLE_KERNEL_THREAD,
				 .run_on = RUN_ON };
	const struct evidence evidence = { .sample = &sample,
					   .event = &event,
					   .space = self->machine->kernel_space };
	struct reconciler reconciler = { .evidence = &evidence, .kernel_trace = &self->trace };

	run(self, SAMPLED, self->earlier);
	run(self, next, self->earlier);
	for (int i = 0; i < 10 * RUN_ON; i++)
		run(self, PLAIN, self->later);
	run(self, SAMPLED, self->later);
	unskew_kernel_history_add_interrupt(&self->history, self->pmi);

	regs_set(&sample.pebs, REG_SP, sp);
	stack_push(&self->stack, SAMPLED, NULL, SOURCE_SAMPLE);
	unskew_best_by_kernel_trace(&reconciler, &self->stack);
	unskew_reconciler_clear(&reconciler);
}

TEST_F(kernel_window, the_run_on_rules_out_an_earlier_place)
{
	cross_window(self, PLAIN, ON_TASK_STACK);
	EXPECT_EQ(PROOF_TRACE, self->stack.proof);
	EXPECT_EQ(0, self->stack.doubts);
	ASSERT_EQ(2, self->stack.nr);
	EXPECT_EQ(LATER_CALLER, self->stack.frames[1].ip);
}

TEST_F(kernel_window, the_run_on_rules_out_no_place_just_before_a_wrmsr)
{
	cross_window(self, WRMSR, ON_TASK_STACK);
	EXPECT_EQ(PROOF_NONE, self->stack.proof);
	EXPECT_EQ(DOUBT_SEVERAL_PLACES, self->stack.doubts);
}

TEST_F(kernel_window, a_record_from_an_nmis_stack_is_not_sought_before_the_pmi)
{
	cross_window(self, PLAIN, ON_NMI_STACK);
	EXPECT_EQ(PROOF_NONE, self->stack.proof);
	EXPECT_EQ(1, self->stack.nr);
}

#define BLOCK(name, code) ".globl " #name "\n" #name ": " code "\n"

/* clang-format off */
asm(".pushsection .text\n"
    BLOCK(adjusts_sp, "push %rbx; sub %rax, %rsp; and $-16, %rsp; lea 8(%rsp), %rsp")
    "	add $8, %rsp; pop %rbx; mov %rsp, %rax; ret\n"
    BLOCK(moves_to_sp, "mov (%rdi), %rsp; ret")
    BLOCK(adds_to_sp, "add %rdi, %rsp; ret")
    BLOCK(computes_sp, "lea 8(%rdi), %rsp; ret")
    BLOCK(pops_sp, "pop %rsp; ret")
    BLOCK(swaps_sp, "xchg %rsp, %rax; jmp adjusts_sp")
    BLOCK(leaves, "leave; ret")
    BLOCK(branches, "nop; jz adjusts_sp; ret")
    ".popsection\n");
/* clang-format on */

extern const char adjusts_sp[], moves_to_sp[], adds_to_sp[], computes_sp[], pops_sp[], swaps_sp[],
	leaves[], branches[];

FIXTURE(graph)
{
	struct search_paths paths;
	struct machine *machine;
	struct graph graph;
};

static int map_this_program(struct dl_phdr_info *info, size_t size, void *machine)
{
	g_autofree char *path = g_file_read_link("/proc/self/exe", NULL);
	struct record record = { .type = RECORD_MAPPING, .pid = PID, .tid = PID };

	for (const Elf64_Phdr *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
	     each++) {
		record.mapping = (struct mapping_record){ info->dlpi_addr + each->p_vaddr,
							  (each->p_filesz + 4095) / 4096 * 4096,
							  each->p_offset, .path = path };
		if (each->p_type == PT_LOAD && (each->p_flags & PF_X))
			unskew_machine_apply(machine, &record);
	}
	return 1;
}

FIXTURE_SETUP(graph)
{
	self->machine = unskew_machine_new(&self->paths);
	dl_iterate_phdr(map_this_program, self->machine);
}

FIXTURE_TEARDOWN(graph)
{
	unskew_graph_clear(&self->graph);
	unskew_machine_free(self->machine);
}

static struct node *follow(FIXTURE_DATA(graph) * self, struct node *before, const char *code)
{
	return graph_follow(&self->graph, before,
			    unskew_machine_thread(self->machine, PID, PID)->space, (uintptr_t)code);
}

TEST_F(graph, no_block_that_may_load_sp_is_ordinary)
{
	const char *const loads[] = { moves_to_sp, adds_to_sp, computes_sp,
				      pops_sp,	   swaps_sp,   leaves };

	EXPECT_TRUE(!!follow(self, NULL, adjusts_sp)->is_ordinary);
	for (size_t i = 0; i < ARRAY_SIZE(loads); i++)
		EXPECT_TRUE(!follow(self, NULL, loads[i])->is_ordinary);
}

TEST_F(graph, an_interrupt_does_not_redirect_a_direct_branch)
{
	struct node *branch = follow(self, NULL, branches);
	struct node *target = follow(self, branch, adjusts_sp);

	EXPECT_EQ((uintptr_t)branches + 1, follow(self, branch, branches + 1)->ip);
	EXPECT_EQ(target, branch->next[true]);
}

TEST_F(graph, code_that_is_mapped_over_is_not_followed)
{
	struct record record = { .type = RECORD_MAPPING, .pid = PID, .tid = PID };
	struct node *branch = follow(self, NULL, branches);

	ASSERT_NE(NULL, follow(self, branch, adjusts_sp));
	record.mapping =
		(struct mapping_record){ (uintptr_t)adjusts_sp & -4096, 4096, .path = "/absent" };
	unskew_machine_apply(self->machine, &record);
	EXPECT_EQ(NULL, follow(self, branch, adjusts_sp));
}

TEST_HARNESS_MAIN
