// SPDX-License-Identifier: GPL-2.0-only
/* The kept capture has no kernel samples, so this makes a kernel of its program. */
#include "lift.h"

#define PROGRAM 0x400000
#define KERNEL (LIFTED_PROGRAM - PROGRAM)
#define MAX_WORDS 8192
#define MAX_LINKS 8

/* The program's functions, under names that the decoder treats specially. */
static const char symbols[] = "ffffffff80400400 T ret_from_fork_asm\n"
			      "ffffffff80400500 T asm_exc_page_fault\n"
			      "ffffffff80400534 t variable\n"
			      "ffffffff80400600 T __x86_indirect_thunk_rax\n"
			      "ffffffff80400613 t large\n"
			      "ffffffff80400700 t error_entry\n"
			      "ffffffff80400714 T _etext\n";

static u64 lifted(u64 word)
{
	return word - PROGRAM < CAPTURE_PAGE_SIZE ? word + KERNEL : word;
}

static void lift_sample(struct sample *sample)
{
	static struct chain_link links[MAX_LINKS];
	static struct branch branches[MAX_LINKS];
	static u64 words[MAX_WORDS];
	struct stack_copy *copy = &sample->kernel_stack;
	u32 nr = 0;

	sample->flags |= SAMPLE_PMI_IN_KERNEL;
	sample->user = sample->pmi;
	sample->ip = lifted(sample->ip);
	sample->pebs.value[REG_IP] = lifted(sample->pebs.value[REG_IP]);
	sample->pmi.value[REG_IP] = lifted(sample->pmi.value[REG_IP]);

	*copy = sample->user_stack;
	g_assert_true(copy->size <= sizeof(words));
	for (u32 at = 0; at + sizeof(u64) <= copy->size; at += sizeof(u64)) {
		u64 word = lifted(load_u64(copy->data + at)), above = copy->base + at + sizeof(u64);

		words[at / sizeof(u64)] = word;
		if (word >= KERNEL && above > sample->pmi.value[REG_SP] && nr < MAX_LINKS)
			links[nr++] = (struct chain_link){ word, above };
	}
	copy->data = (u8 *)words;
	sample->chains[CHAIN_KERNEL_PMI] = (struct chain){ links, nr, CHAIN_ROOT };

	sample->lbr.nr = MIN(sample->lbr.nr, MAX_LINKS);
	for (u32 i = 0; i < sample->lbr.nr; i++)
		branches[i] = (struct branch){ lifted(sample->lbr.branches[i].from),
					       lifted(sample->lbr.branches[i].to) };
	sample->lbr.branches = branches;
}

void lift_into_kernel(struct record *record)
{
	const struct record old = *record;

	if (old.type == RECORD_SAMPLE) {
		lift_sample(&record->sample);
	} else if (old.type == RECORD_MAPPING && old.mapping.start == PROGRAM) {
		record->pid = KERNEL_PID;
		record->mapping = (struct mapping_record){ lifted(PROGRAM), CAPTURE_PAGE_SIZE,
							   .path = KERNEL_DSO };
	} else if (old.type == RECORD_BINARY && *old.binary.path == '/') {
		record->type = RECORD_CODE;
		record->code =
			(struct code_record){ lifted(PROGRAM), old.binary.data, old.binary.size };
	} else if (old.type == RECORD_BINARY) {
		record->type = RECORD_SYMBOLS;
		record->symbols = (struct symbols_record){ symbols, strlen(symbols) };
	}
}
