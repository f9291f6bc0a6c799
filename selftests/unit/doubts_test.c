// SPDX-License-Identifier: GPL-2.0-only
/* Made-up samples in a few lines of assembly: each has one flaw, and has to get just that doubt. */
#include <link.h>

#include "decode/decoder.h"

#include <kselftest_harness.h>

#define PID 7
#define STACK 0x7ffc00001000ULL
#define JIT 0x500000000ULL
#define KERNEL 0xffffffff81000000ULL
#define KERNEL_STACK 0xffffc90000001000ULL

/* clang-format off */
__asm__(".text\n"
	".macro begin name; .type \\name, @function\n\\name:\n.endm\n"
	".macro end name; .size \\name, . - \\name\n.endm\n"
	"begin root; .cfi_startproc; .cfi_undefined %rip\n"
	"call outer; in_root: call *%rax; behind_pointer: hlt; .cfi_endproc; end root\n"
	"begin outer; .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
	"mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
	"calls_inner: call inner; in_outer: call bare; behind_bare: call endless; behind_endless:\n"
	"call bare; bare_again: call vague; behind_vague: call *%rax; calls_any: pop %rbp; .cfi_def_cfa %rsp, 8\n"
	"ret; .cfi_endproc; end outer\n"
	"begin inner; .cfi_startproc; nop; inner_1: nop; inner_2: ret; .cfi_endproc; end inner\n"
	/* Neither has a table, and the second has lost track of its SP. */
	"begin bare; nop; ret; end bare\n"
	"begin endless; and $-64, %rsp; in_endless: jmp in_endless; end endless\n"
	/* Only its table says that it has a frame pointer. */
	"begin vague; .cfi_startproc; sub %rax, %rsp; .cfi_def_cfa %rbp, 16; .cfi_offset %rbp, -16\n"
	"in_vague: jmp in_vague; .cfi_endproc; end vague\n"
	"begin probed; .cfi_startproc; mov $4096, %eax; call bare; sub %rax, %rsp\n"
	".cfi_def_cfa_offset 4104; in_probed: jmp in_probed; .cfi_endproc; end probed\n"
	/* Read backwards, its call is a shorter one, without the prefix. */
	"begin spins; .cfi_startproc; 1: call *%r12; in_spins: jmp 1b; .cfi_endproc; end spins\n"
	"begin switcher; .cfi_startproc; nop; switches: mov (%rdi), %rsp; switched: ret\n"
	".cfi_endproc; end switcher\n");
/* clang-format on */

extern const char in_root[], behind_pointer[], outer[], calls_inner[], in_outer[], behind_bare[],
	behind_endless[], bare_again[], behind_vague[], calls_any[], inner[], inner_1[], inner_2[],
	bare[], in_endless[], in_vague[], in_probed[], in_spins[], switcher[], switches[],
	switched[];

#define AT(label) ((u64)(label))

/* An entry stub at 0 calls a function at 0x10, which calls a leaf at 0x20. */
/* clang-format off */
static const u8 kernel_code[0xb0] = {
	[0x00] = 0xe8, 0x0b, 0, 0, 0, 0xcc,
	[0x10] = 0x53, 0xe8, 0x0a, 0, 0, 0, 0x5b, 0xc3,
	[0x20] = 0x90, 0x90, 0xc3, 0x48, 0xcf, 0xc3,
	[0x30] = 0xc3,
	[0x50] = 0xff, 0xd0, 0xcc,
	/* An entry stub calls a function that leaves through a return thunk and its helper. */
	[0x60] = 0xe8, 0x0b, 0, 0, 0, 0xcc,
	[0x70] = 0xe9, 0x0b, 0, 0, 0,
	[0x80] = 0xe8, 0x0b, 0, 0, 0, 0x0f, 0x0b,
	[0x90] = 0x48, 0x8d, 0x64, 0x24, 0x08, 0xc3,
	/* FRED's entry from kernel code, with its ERETS. */
	[0xa0] = 0x57, 0x5f, 0xf2, 0x0f, 0x01, 0xca,
};

/* clang-format on */

static const char kallsyms[] =
	"ffffffff81000000 T entry_SYSCALL_64\nffffffff81000010 T entry_run\n"
	"ffffffff81000020 T leaf\nffffffff81000030 T __x86_indirect_thunk_rax\n"
	"ffffffff81000050 T entry_SYSENTER_compat\n"
	"ffffffff81000060 T entry_SYSCALL_compat\nffffffff81000070 T thunked\n"
	"ffffffff81000080 T srso_return_thunk\nffffffff81000090 T srso_safe_ret\n"
	"ffffffff810000a0 T asm_fred_entrypoint_kernel\n"
	"ffffffff81000038 T return_to_handler\nffffffff81000040 T arch_rethook_trampoline\n"
	"ffffffff81001000 T entry_INT80_compat\n";

FIXTURE(doubts)
{
	GArray *records;
	struct event_info event;
	enum method method;
	struct sample sample;
	u64 words[64];
};

static void add(GArray *records, struct record record)
{
	g_array_append_val(records, record);
}

static int map_this_program(struct dl_phdr_info *info, size_t size, void *records)
{
	g_autofree char *path = g_file_read_link("/proc/self/exe", NULL);

	for (const ElfW(Phdr) *code = info->dlpi_phdr; code < info->dlpi_phdr + info->dlpi_phnum;
	     code++)
		if (code->p_type == PT_LOAD && (code->p_flags & PF_X))
			add(records,
			    (struct record){ RECORD_MAPPING, PID, PID,
					     .mapping = { info->dlpi_addr + code->p_vaddr,
							  (code->p_filesz + 4095) / 4096 * 4096,
							  code->p_offset,
							  .path = g_intern_string(path) } });
	return 1;
}

static void set_regs(struct regs *regs, u64 ip, u64 sp, u64 bp)
{
	*regs = (struct regs){ .valid = GENERAL_REGS };
	regs_set(regs, REG_IP, ip);
	regs_set(regs, REG_SP, sp);
	regs_set(regs, REG_BP, bp);
}

/* A precise sample on @ip with an empty window, in a function that outer() has just called. */
static void place(FIXTURE_DATA(doubts) * self, const char *ip, const char *next, const char *caller)
{
	self->sample.ip = AT(ip);
	set_regs(&self->sample.pebs, AT(next), STACK, STACK + 8);
	self->sample.pmi = self->sample.pebs;
	self->words[0] = AT(caller);
	self->words[2] = AT(in_root);
}

FIXTURE_SETUP(doubts)
{
	self->records = g_array_new(FALSE, FALSE, sizeof(struct record));
	dl_iterate_phdr(map_this_program, self->records);
	add(self->records, (struct record){ RECORD_MAPPING, PID, PID,
					    .mapping = { JIT, 4096, .path = "//anon" } });
	add(self->records,
	    (struct record){ RECORD_SYMBOLS, .symbols = { kallsyms, sizeof(kallsyms) - 1 } });
	add(self->records,
	    (struct record){ RECORD_CODE, .code = { KERNEL, kernel_code, sizeof(kernel_code) } });
	self->event = (struct event_info){
		.name = "event", .config = PERF_COUNT_HW_INSTRUCTIONS, .precise = 2, .user = true
	};
	self->sample.flags = SAMPLE_EVENTING_IP | SAMPLE_WINDOW_EMPTY;
	self->sample.user_stack =
		(struct stack_copy){ STACK, sizeof(self->words), .data = (u8 *)self->words };
	place(self, inner, inner_1, in_outer);
}

FIXTURE_TEARDOWN(doubts)
{
	g_array_unref(self->records);
}

struct script {
	struct reader reader;
	const struct record *next, *end;
};

static const struct record *next_record(struct reader *reader, GError **error)
{
	struct script *script = (struct script *)reader;

	return script->next < script->end ? script->next++ : NULL;
}

static void release_nothing(struct reader *reader)
{
}

/* "verdict proof doubt... proved/frames end". It lasts until the test's process ends. */
static const char *decode(FIXTURE_DATA(doubts) * self)
{
	struct script *script = unskew_reader_new(sizeof(*script), -1);
	const struct decoder_options options = { .method = self->method };
	struct event_info event = self->event;
	struct judgement judgement;
	GString *text = g_string_new(NULL);
	GError *error = NULL;
	struct decoder *decoder;

	add(self->records, (struct record){ RECORD_SAMPLE, PID, PID, .sample = self->sample });
	script->next = (struct record *)self->records->data;
	script->end = script->next + self->records->len;
	script->reader.next = next_record;
	script->reader.release = release_nothing;
	event.name = g_strdup(event.name);
	g_array_append_val(script->reader.info.events, event);
	decoder = unskew_decoder_new(&script->reader, &options, &error);
	g_assert_true(unskew_decoder_next(decoder, &error));
	judgement = unskew_judge(&decoder->stack);
	g_string_printf(text, "%s %s", unskew_verdict_names[judgement.verdict],
			unskew_proofs[judgement.proof].name ?: "-");
	for (int i = 0; i < NR_DOUBTS; i++)
		if (judgement.doubts & BIT(i))
			g_string_append_printf(text, " %s", unskew_doubts[i].name);
	g_string_append_printf(text, " %u/%u %s", judgement.proved, decoder->stack.nr,
			       unskew_end_names[decoder->stack.end]);
	unskew_decoder_close(decoder);
	g_array_set_size(self->records, self->records->len - 1);
	return g_string_free(text, FALSE);
}

static void make_imprecise(FIXTURE_DATA(doubts) * self)
{
	self->event.precise = 0;
	self->sample.flags = 0;
	self->sample.pebs.valid = 0;
	regs_set(&self->sample.pmi, REG_IP, self->sample.ip);
}

static void open_window(FIXTURE_DATA(doubts) * self, const char *pmi_ip)
{
	self->sample.flags &= ~SAMPLE_WINDOW_EMPTY;
	regs_set(&self->sample.pmi, REG_IP, AT(pmi_ip));
}

TEST_F(doubts, a_flawless_sample_is_proved)
{
	EXPECT_STREQ("exact empty-window 3/3 root", decode(self));
	make_imprecise(self);
	EXPECT_STREQ("exact one-instant 3/3 root", decode(self));
}

TEST_F(doubts, a_window_needs_a_witness)
{
	open_window(self, inner_2);
	EXPECT_STREQ("checked - window 1/3 root", decode(self));
}

TEST_F(doubts, branches_prove_a_stack_only_back_to_a_switch)
{
	struct branch branches[] = { { AT(calls_inner), AT(inner) },
				     { AT(switched), AT(calls_inner) } };

	open_window(self, inner_2);
	self->event.lbr = LBR_ANY;
	self->sample.lbr = (struct lbr){ branches, 2 };
	self->sample.run_on = 1;
	EXPECT_STREQ("exact lbr 3/3 root", decode(self));
	self->sample.run_on = 50;
	EXPECT_STREQ("checked - window stack-switch 1/3 root", decode(self));
}

TEST_F(doubts, a_place_is_found_by_its_depth_so_that_needs_a_confirmed_rule)
{
	const struct branch branches[] = { { AT(bare) + 1, AT(behind_bare) },
					   { AT(in_outer), AT(bare) } };

	place(self, bare, bare + 1, behind_bare);
	open_window(self, behind_bare);
	self->sample.pmi.value[REG_SP] += 8;
	self->event.lbr = LBR_ANY;
	self->sample.lbr = (struct lbr){ branches, 2 };
	self->sample.run_on = 1;
	EXPECT_STREQ("checked - window unconfirmed-rule 1/3 root", decode(self));
}

TEST_F(doubts, the_run_on_contradicts_an_empty_window_in_its_own_unit)
{
	self->sample.run_on = 2;
	EXPECT_STREQ("checked - hidden-window 1/3 root", decode(self));
	self->event.config = PERF_COUNT_HW_CPU_CYCLES;
	EXPECT_STREQ("exact empty-window 3/3 root", decode(self));
	self->sample.run_on = 1000000;
	EXPECT_STREQ("checked - hidden-window 1/3 root", decode(self));
}

TEST_F(doubts, a_raw_event_has_the_unit_of_its_encoding_and_not_of_its_name)
{
	struct event_info event = { .name = "cycles_like",
				    .type = PERF_TYPE_RAW,
				    .config = 0x01c0 };

	EXPECT_EQ(UNIT_INSTRUCTIONS, unskew_event_unit(&event));
	event.config = 0x003c;
	EXPECT_EQ(UNIT_CYCLES, unskew_event_unit(&event));
	event.config = 0x100003c;
	EXPECT_EQ(UNIT_UNKNOWN, unskew_event_unit(&event));
	event = (struct event_info){ .name = "ref-cycles", .config = PERF_COUNT_HW_REF_CPU_CYCLES };
	EXPECT_EQ(UNIT_UNKNOWN, unskew_event_unit(&event));
}

TEST_F(doubts, the_tsc_contradicts_an_empty_window)
{
	self->sample.pebs_tsc = BIT(40);
	self->sample.pmi_tsc = BIT(40) + 5000;
	EXPECT_STREQ("exact empty-window 3/3 root", decode(self));
	self->sample.pmi_tsc += BIT(30);
	EXPECT_STREQ("checked - hidden-window 1/3 root", decode(self));
}

TEST_F(doubts, the_lbr_contradicts_an_empty_window)
{
	struct branch branch = { AT(calls_inner), AT(inner) };

	self->event.lbr = LBR_ANY;
	self->sample.lbr = (struct lbr){ &branch, 1 };
	EXPECT_STREQ("exact empty-window 3/3 root", decode(self));
	branch = (struct branch){ AT(in_endless), AT(inner_1) };
	EXPECT_STREQ("checked - hidden-window 1/3 root", decode(self));
}

TEST_F(doubts, so_does_an_lbr_from_the_pebs_record_with_another_call)
{
	const struct branch call = { AT(bare_again) - 5, AT(bare) };

	place(self, bare, bare + 1, behind_bare);
	self->event.lbr = LBR_CALL_STACK;
	self->sample.lbr = (struct lbr){ &call, 1, .at_pebs = true };
	EXPECT_STREQ("checked - hidden-window no-table 1/3 root", decode(self));
}

TEST_F(doubts, the_stack_contradicts_an_empty_window)
{
	place(self, calls_inner, inner, in_outer);
	EXPECT_STREQ("exact empty-window 2/2 root", decode(self));
	self->words[0] = AT(calls_any);
	EXPECT_STREQ("checked - hidden-window 1/2 root", decode(self));
}

TEST_F(doubts, the_next_ip_has_to_follow)
{
	place(self, inner, inner_2, in_outer);
	EXPECT_STREQ("spliced - next-ip spliced 1/3 root", decode(self));
}

TEST_F(doubts, one_register_set_proves_nothing)
{
	self->sample.flags = SAMPLE_EVENTING_IP | SAMPLE_FROM_PERF;
	EXPECT_STREQ("checked - one-register-set 1/3 root", decode(self));
}

TEST_F(doubts, ibs_is_never_one_instant)
{
	make_imprecise(self);
	self->event.name = "ibs_op//";
	self->event.type = PERF_TYPE_MAX + 5;
	self->sample.flags = SAMPLE_FROM_PERF;
	EXPECT_STREQ("checked - ibs 1/3 root", decode(self));
}

TEST_F(doubts, every_edge_is_checked_under_a_confirmed_rule_too)
{
	self->words[0] = AT(behind_bare);
	EXPECT_STREQ("exact empty-window 1/1 bad-frame", decode(self));
}

TEST_F(doubts, a_caller_without_code_is_not_proved)
{
	self->words[0] = JIT + 16;
	EXPECT_STREQ("checked empty-window unseen-call code-changed 1/2 no-cfi", decode(self));
}

TEST_F(doubts, an_overwritten_return_address_is_inferred)
{
	open_window(self, inner_2);
	self->words[0] = 0;
	EXPECT_STREQ("checked - window inferred-caller 1/3 root", decode(self));
}

TEST_F(doubts, a_rule_from_one_source)
{
	place(self, bare, bare + 1, behind_bare);
	EXPECT_STREQ("checked empty-window no-table 1/3 root", decode(self));
	place(self, in_vague, in_vague, behind_vague);
	regs_set(&self->sample.pebs, REG_BP, STACK + 32);
	self->words[4] = STACK + 48;
	self->words[5] = AT(behind_vague);
	self->words[7] = AT(in_root);
	EXPECT_STREQ("checked empty-window unconfirmed-rule 1/3 root", decode(self));
}

TEST_F(doubts, a_frame_size_that_goes_through_a_stack_probe_is_confirmed)
{
	place(self, in_probed, in_probed, calls_any);
	self->sample.pebs.value[REG_SP] -= 4096;
	self->sample.pmi = self->sample.pebs;
	EXPECT_STREQ("exact empty-window 3/3 root", decode(self));
}

TEST_F(doubts, a_call_with_a_prefix_is_found_from_the_entry)
{
	self->words[0] = AT(in_spins);
	self->words[1] = AT(behind_pointer);
	EXPECT_STREQ("exact empty-window 3/3 root", decode(self));
}

TEST_F(doubts, a_bare_frame_pointer_may_skip_a_caller)
{
	place(self, in_endless, in_endless, NULL);
	self->sample.chains[CHAIN_USER_FP].stop = CHAIN_ROOT;
	self->words[2] = AT(behind_pointer);
	EXPECT_STREQ("spliced empty-window frame-pointer skipped-caller 1/2 root", decode(self));
}

TEST_F(doubts, the_lbr_alone_carries_a_stack_on)
{
	const struct branch calls[] = { { AT(calls_inner), AT(inner) },
					{ AT(in_root) - 5, AT(outer) } };

	self->event.lbr = LBR_CALL_STACK;
	self->sample.lbr = (struct lbr){ calls, 2 };
	self->sample.user_stack.size = 8;
	EXPECT_STREQ("checked empty-window one-witness 2/3 root", decode(self));
}

TEST_F(doubts, a_switch_of_stacks)
{
	place(self, switcher, switches, calls_any);
	EXPECT_STREQ("checked empty-window stack-switch 1/3 root", decode(self));
	place(self, switches, switched, calls_any);
	EXPECT_STREQ("exact empty-window 1/1 stack-switch", decode(self));
}

TEST_F(doubts, a_finished_stack_is_not_stepped_back_into_a_switch_undoubted)
{
	const struct branch call = { AT(in_root) - 5, AT(outer) };

	place(self, switched, calls_any, NULL);
	self->method = METHOD_LBR;
	self->event.lbr = LBR_CALL_STACK;
	self->sample.lbr = (struct lbr){ &call, 1 };
	EXPECT_STREQ("checked - window stack-switch one-witness 1/3 root", decode(self));
}

TEST_F(doubts, an_instruction_that_cannot_be_undone)
{
	const struct chain_link link = { AT(behind_pointer), STACK + 24 };

	place(self, (const char *)JIT, (const char *)JIT + 1, NULL);
	self->sample.chains[CHAIN_USER_FP] = (struct chain){ &link, 1, CHAIN_ROOT };
	EXPECT_STREQ(
		"spliced empty-window no-code frame-pointer skipped-caller code-changed 0/2 root",
		decode(self));
}

static const char *decode_recorded(FIXTURE_DATA(doubts) * self, u64 ip, u64 caller)
{
	const struct chain_link link = { caller };

	self->sample.ip = ip;
	make_imprecise(self);
	self->sample.flags = SAMPLE_FROM_PERF;
	self->sample.user_stack.size = 0;
	self->sample.chains[CHAIN_USER_FP] = (struct chain){ &link, 1, CHAIN_UNRECORDED };
	return decode(self);
}

TEST_F(doubts, perfs_callchains)
{
	EXPECT_STREQ("exact one-instant 2/2 root",
		     decode_recorded(self, AT(calls_inner), AT(in_root)));
	EXPECT_STREQ("checked one-instant inferred-caller 1/3 root",
		     decode_recorded(self, AT(inner), AT(in_root)));
	EXPECT_STREQ("checked one-instant frame-pointer 1/2 fp-end",
		     decode_recorded(self, AT(in_vague), AT(behind_vague)));
	EXPECT_STREQ("spliced one-instant skipped-caller 1/2 root",
		     decode_recorded(self, AT(in_endless), AT(behind_pointer)));
	EXPECT_STREQ("spliced one-instant no-code code-changed 0/2 root",
		     decode_recorded(self, JIT, AT(behind_pointer)));
}

/* outer() is the only caller of inner(), but the next link cannot have called outer(). */
TEST_F(doubts, a_guess_that_the_next_step_contradicts_is_dropped)
{
	EXPECT_STREQ("spliced one-instant skipped-caller 1/3 fp-end",
		     decode_recorded(self, AT(inner), AT(behind_bare)));
}

TEST_F(doubts, a_32_bit_chain_is_only_passed_on)
{
	const struct chain_link link = { AT(in_outer) };

	self->sample.flags = SAMPLE_FROM_PERF | SAMPLE_32BIT;
	self->sample.chains[CHAIN_USER_FP] = (struct chain){ &link, 1, CHAIN_UNRECORDED };
	EXPECT_STREQ("spliced - window no-code 1/2 not-x86-64", decode(self));
}

static const char *decode_kernel(FIXTURE_DATA(doubts) * self, u32 offset, enum chain_kind kind,
				 const struct chain_link *links, u32 nr)
{
	struct sample *sample = &self->sample;

	sample->ip = KERNEL + offset;
	sample->flags |= SAMPLE_KERNEL_THREAD | SAMPLE_PMI_IN_KERNEL;
	set_regs(&sample->pmi, sample->ip, KERNEL_STACK, 0);
	sample->chains[kind] = (struct chain){ links, nr, CHAIN_ROOT };
	return decode(self);
}

static const struct chain_link true_chain[] = {
	{ KERNEL + 0x16, KERNEL_STACK + 8 },
	{ KERNEL + 0x05, KERNEL_STACK + 24 },
};

TEST_F(doubts, a_kernel_chain_needs_the_code_and_a_known_root)
{
	struct chain_link links[] = { true_chain[0], true_chain[1] };

	make_imprecise(self);
	EXPECT_STREQ("exact one-instant 3/3 root",
		     decode_kernel(self, 0x20, CHAIN_KERNEL_PMI, links, 2));
	EXPECT_STREQ("checked one-instant kernel-root 1/2 kernel-error",
		     decode_kernel(self, 0x20, CHAIN_KERNEL_PMI, links, 1));
	links[1].sp += 8;
	EXPECT_STREQ("checked one-instant unconfirmed-rule 2/3 root",
		     decode_kernel(self, 0x20, CHAIN_KERNEL_PMI, links, 2));
	links[1] = (struct chain_link){ KERNEL + 0x1005, true_chain[1].sp };
	EXPECT_STREQ("checked one-instant unseen-call 2/3 root",
		     decode_kernel(self, 0x20, CHAIN_KERNEL_PMI, links, 2));
}

static void change(FIXTURE_DATA(doubts) * self, enum change_kind kind, u32 offset, u32 size)
{
	add(self->records, (struct record){ RECORD_CHANGE, .change = { kind, KERNEL + offset, size,
								       "new", "bpf" } });
}

static void poke(FIXTURE_DATA(doubts) * self, u32 offset, const char *code, u32 size)
{
	add(self->records,
	    (struct record){ RECORD_CODE, .code = { KERNEL + offset, (const u8 *)code, size } });
}

static const char *decode_changed(FIXTURE_DATA(doubts) * self)
{
	return decode_kernel(self, 0x20, CHAIN_KERNEL_PMI, true_chain, 2);
}

TEST_F(doubts, kernel_code_is_in_doubt_only_while_it_is_unsure)
{
	make_imprecise(self);
	change(self, CHANGE_UNSURE, 0x10, 0x10);
	EXPECT_STREQ("checked one-instant code-changed 1/3 root", decode_changed(self));
	change(self, CHANGE_UNSURE, 0, 0);
	EXPECT_STREQ("exact one-instant 3/3 root", decode_changed(self));
}

TEST_F(doubts, kernel_code_without_a_name_is_never_sure)
{
	make_imprecise(self);
	change(self, CHANGE_REMOVED, 0x20, 0x10);
	poke(self, 0x20, "\x90\x90\xc3", 3);
	EXPECT_STREQ("checked one-instant code-changed 0/3 root", decode_changed(self));
	change(self, CHANGE_ADDED, 0x20, 0x10);
	poke(self, 0x20, "\x90\x90\xc3", 3);
	EXPECT_STREQ("exact one-instant 3/3 root", decode_changed(self));
}

TEST_F(doubts, a_frame_outlives_a_patch_of_its_call)
{
	make_imprecise(self);
	change(self, CHANGE_ADDED, 0x40, 1);
	poke(self, 0x40, "\xc3", 1);
	poke(self, 0x11, "\xe8\x2a\0\0\0", 5);
	EXPECT_STREQ("exact one-instant 1/1 bad-frame", decode_changed(self));
	change(self, CHANGE_PATCHED, 0x11, 0);
	EXPECT_STREQ("exact one-instant 3/3 root", decode_changed(self));
	poke(self, 0x11, "\x0f\x1f\x44\0\0", 5);
	EXPECT_STREQ("checked one-instant unconfirmed-rule unseen-call 1/3 root",
		     decode_changed(self));
}

TEST_F(doubts, kernel_code_that_is_missing_cannot_vouch_across_a_window)
{
	const struct chain_link link = { KERNEL + 0x1005, KERNEL_STACK + 8 };

	self->sample.flags = 0;
	set_regs(&self->sample.pebs, KERNEL + 0x20, KERNEL_STACK, 1);
	EXPECT_STREQ("spliced - window no-code 1/2 root",
		     decode_kernel(self, 0x20, CHAIN_KERNEL_PEBS, &link, 1));
}

/* A precise sample on @offset, whose PMI struck at @next with @links. */
static const char *decode_kernel_step(FIXTURE_DATA(doubts) * self, u32 offset, u32 next,
				      const struct chain_link *links, u32 nr)
{
	self->sample.ip = KERNEL + offset;
	self->sample.flags |= SAMPLE_KERNEL_THREAD | SAMPLE_PMI_IN_KERNEL;
	set_regs(&self->sample.pmi, KERNEL + next, KERNEL_STACK, 0);
	self->sample.pebs = self->sample.pmi;
	self->sample.chains[CHAIN_KERNEL_PMI] = (struct chain){ links, nr, CHAIN_ROOT };
	return decode(self);
}

TEST_F(doubts, that_a_return_was_a_jump_is_inferred)
{
	EXPECT_STREQ("checked empty-window inferred-caller 1/3 root",
		     decode_kernel_step(self, 0x30, 0x20, true_chain, 2));
}

TEST_F(doubts, a_return_thunk_that_calls_keeps_the_callers_and_makes_no_frame)
{
	const struct chain_link at_drop[] = { { KERNEL + 0x85, KERNEL_STACK + 8 },
					      { KERNEL + 0x65, KERNEL_STACK + 16 } };
	const struct chain_link at_return = { KERNEL + 0x65, KERNEL_STACK + 8 };

	EXPECT_STREQ("exact empty-window 2/2 root",
		     decode_kernel_step(self, 0x80, 0x90, at_drop, 2));
	EXPECT_STREQ("exact empty-window 2/2 root",
		     decode_kernel_step(self, 0x90, 0x95, &at_return, 1));
	EXPECT_STREQ("exact empty-window 2/2 root", decode_kernel_step(self, 0x95, 0x65, NULL, 0));
}

TEST_F(doubts, freds_entry_from_kernel_code_is_no_root)
{
	make_imprecise(self);
	EXPECT_STREQ("checked one-instant kernel-root 0/1 kernel-error",
		     decode_kernel(self, 0xa0, CHAIN_KERNEL_PMI, NULL, 0));
}

TEST_F(doubts, freds_return_is_stepped_back_over)
{
	EXPECT_STREQ("exact empty-window 4/4 root",
		     decode_kernel_step(self, 0xa2, 0x21, true_chain, 2));
}

TEST_F(doubts, an_iret_to_the_next_instruction_is_no_return)
{
	EXPECT_STREQ("exact empty-window 3/3 root",
		     decode_kernel_step(self, 0x23, 0x25, true_chain, 2));
}

TEST_F(doubts, kernel_callers_that_are_put_back_are_doubted)
{
	const struct chain_link past_target[] = { { KERNEL + 0x20, KERNEL_STACK },
						  { KERNEL + 0x52, KERNEL_STACK + 8 } };

	make_imprecise(self);
	EXPECT_STREQ("checked one-instant inferred-caller 1/2 root",
		     decode_kernel(self, 0x30, CHAIN_KERNEL_PMI, past_target, 2));
	self->sample.kernel_stack =
		(struct stack_copy){ KERNEL_STACK, 8, .data = (u8 *)self->words };
	self->words[0] = KERNEL + 0x52;
	EXPECT_STREQ("checked one-instant inferred-caller 1/2 root",
		     decode_kernel(self, 0x30, CHAIN_KERNEL_RESUMED, past_target + 1, 1));
	/* The module also tries that where the caller is merely close by. */
	self->words[0] = KERNEL + 0x16;
	EXPECT_STREQ("exact one-instant 3/3 root",
		     decode_kernel(self, 0x20, CHAIN_KERNEL_PMI, true_chain, 2));
	self->sample.chains[CHAIN_KERNEL_RESUMED].nr = 0;
	self->sample.flags |= SAMPLE_KERNEL_BY_FP;
	EXPECT_STREQ("checked one-instant wrong-table 1/3 root",
		     decode_kernel(self, 0x20, CHAIN_KERNEL_PMI, true_chain + 1, 1));
}

/* The stub at 0xa0 has interrupted the leaf. */
static const struct chain_link interrupted_chain[] = {
	{ KERNEL + 0x20, KERNEL_STACK + 48, LINK_INTERRUPTED },
	{ KERNEL + 0x16, KERNEL_STACK + 56 },
	{ KERNEL + 0x05, KERNEL_STACK + 72 },
};

static void interrupt_leaf(FIXTURE_DATA(doubts) * self)
{
	const u64 words[] = { KERNEL + 0x20, 0x10, 0x202,	 KERNEL_STACK + 48, 0x18, 0,
			      KERNEL + 0x16, 0,	   KERNEL + 0x05 };

	make_imprecise(self);
	memcpy(self->words, words, sizeof(words));
	self->sample.kernel_stack = (struct stack_copy){ KERNEL_STACK, sizeof(self->words), true,
							 .data = (u8 *)self->words };
}

TEST_F(doubts, an_interrupt_of_the_kernel_is_read_from_the_stack)
{
	interrupt_leaf(self);
	EXPECT_STREQ("exact one-instant 4/4 root",
		     decode_kernel(self, 0xa0, CHAIN_KERNEL_PMI, interrupted_chain, 3));
	EXPECT_STREQ("checked one-instant no-table wrong-table 1/4 root",
		     decode_kernel(self, 0xa0, CHAIN_KERNEL_PMI, NULL, 0));
	self->sample.kernel_stack.size = 0;
	EXPECT_STREQ("checked one-instant unconfirmed-rule 1/4 root",
		     decode_kernel(self, 0xa0, CHAIN_KERNEL_PMI, interrupted_chain, 3));
}

TEST_F(doubts, words_that_the_cpu_cannot_have_pushed_are_no_entry_frame)
{
	const u64 spoilt[] = { KERNEL_STACK, 0x8, 0x200, KERNEL_STACK + 40 + 264, 0x10 };

	for (size_t i = 0; i < ARRAY_SIZE(spoilt); i++) {
		interrupt_leaf(self);
		self->words[i] = spoilt[i];
		EXPECT_STREQ("checked one-instant kernel-root 0/1 kernel-error",
			     decode_kernel(self, 0xa0, CHAIN_KERNEL_PMI, NULL, 0));
	}
}

TEST_F(doubts, a_frame_from_user_mode_is_a_root_only_at_the_top_of_a_stack)
{
	interrupt_leaf(self);
	self->words[1] = 0x33;
	self->words[4] = 0x2b;
	EXPECT_STREQ("checked one-instant kernel-root 0/1 kernel-error",
		     decode_kernel(self, 0xa0, CHAIN_KERNEL_PMI, NULL, 0));
	self->sample.kernel_stack.size = 40;
	EXPECT_STREQ("exact one-instant 1/1 root",
		     decode_kernel(self, 0xa0, CHAIN_KERNEL_PMI, NULL, 0));
}

TEST_F(doubts, a_pointer_to_data_does_not_outweigh_the_kernels_caller)
{
	const u64 pointers[] = { KERNEL_STACK + 64, KERNEL - 4096 };

	for (size_t i = 0; i < ARRAY_SIZE(pointers); i++) {
		interrupt_leaf(self);
		self->words[6] = pointers[i];
		EXPECT_STREQ("checked one-instant unconfirmed-rule 2/4 root",
			     decode_kernel(self, 0xa0, CHAIN_KERNEL_PMI, interrupted_chain, 3));
	}
}

TEST_F(doubts, only_a_frame_pointer_may_lead_to_a_copy_of_the_return_address)
{
	struct chain_link links[] = { interrupted_chain[0], interrupted_chain[1],
				      interrupted_chain[2] };

	interrupt_leaf(self);
	links[2].sp -= 8;
	EXPECT_STREQ("checked one-instant wrong-table 3/4 root",
		     decode_kernel(self, 0xa0, CHAIN_KERNEL_PMI, links, 3));
	self->sample.flags |= SAMPLE_KERNEL_BY_FP;
	EXPECT_STREQ("exact one-instant 4/4 root",
		     decode_kernel(self, 0xa0, CHAIN_KERNEL_PMI, links, 3));
}

TEST_F(doubts, a_hook_holds_only_where_its_trampoline_is)
{
	const u64 slot = KERNEL_STACK + 48, graph = KERNEL + 0x38, rethook = KERNEL + 0x40;
	const struct hook both[] = { { slot, graph, HOOK_GRAPH },
				     { slot, rethook, HOOK_GRAPH },
				     { slot, KERNEL + 0x16, HOOK_RETHOOK } };
	const struct hook stale = { slot, KERNEL + 0x52, HOOK_GRAPH };

	interrupt_leaf(self);
	self->sample.hooks = (struct hooks){ &stale, 1 };
	EXPECT_STREQ("exact one-instant 4/4 root",
		     decode_kernel(self, 0xa0, CHAIN_KERNEL_PMI, interrupted_chain, 3));
	self->words[6] = graph;
	self->sample.hooks = (struct hooks){ both, 3 };
	EXPECT_STREQ("exact one-instant 4/4 root",
		     decode_kernel(self, 0xa0, CHAIN_KERNEL_PMI, interrupted_chain, 3));
	self->sample.hooks.nr = 2;
	EXPECT_STREQ("checked one-instant unconfirmed-rule 2/4 root",
		     decode_kernel(self, 0xa0, CHAIN_KERNEL_PMI, interrupted_chain, 3));
}

TEST(a_thread_that_has_lost_its_tid_does_not_rename_the_idle_task)
{
	const struct decoder_options options = { 0 };
	struct machine *machine = unskew_machine_new(&options.paths);

	unskew_machine_apply(machine,
			     &(struct record){ RECORD_COMM, PID, PID, .comm = { "dying" } });
	EXPECT_STREQ("dying", unskew_machine_thread(machine, PID, 0)->comm);
	EXPECT_STREQ("swapper", unskew_machine_thread(machine, 0, 0)->comm);
	unskew_machine_free(machine);
}

TEST_HARNESS_MAIN
