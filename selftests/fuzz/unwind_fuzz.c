// SPDX-License-Identifier: GPL-2.0-only
/* The input is a list of bytes to flip in the kept capture's program and in all of its samples. */
#include "decode.h"
#include "lift.h"

#define MAX_PART 65536

enum part {
	PART_PROGRAM, /* its code, CFI and symbols */
	PART_IP,
	PART_FLAGS,
	PART_PEBS,
	PART_PMI,
	PART_STACK,
	PART_CHAIN,
	PART_LBR,
	PART_SHAPE, /* which witnesses the sample has */
	NR_PARTS,
};

struct flip {
	u8 part;
	u8 bits;
	u16 offset;
};

/* Returns an edited copy, which lasts until the next one of that part. */
static void *flipped(enum part part, const void *bytes, size_t size, struct cursor input)
{
	static u64 copies[NR_PARTS][MAX_PART / sizeof(u64)];
	u8 *copy = (u8 *)copies[part];
	struct flip flip;

	g_assert_true(size <= MAX_PART);
	if (size)
		memcpy(copy, bytes, size);
	while (size && input.left >= sizeof(flip)) {
		memcpy(&flip, cursor_take(&input, 1, sizeof(flip)), sizeof(flip));
		/* Half of all flips go to the program, which is the largest part by far. */
		if ((flip.part & 0x80 ? PART_PROGRAM : flip.part % NR_PARTS) == part)
			copy[flip.offset % size] ^= flip.bits;
	}
	return copy;
}

#define FLIP(part, field) \
	memcpy(&(field), flipped(part, &(field), sizeof(field), input), sizeof(field))

/* Lets a sample look like one from perf.data, from the kernel, or with fewer registers. */
static void reshape(struct sample *sample, struct chain *chain, struct cursor input)
{
	struct {
		u32 dropped_pebs, dropped_pmi;
		u8 stop, kernel_chains, switches;
	} shape = { .stop = chain->stop };

	FLIP(PART_SHAPE, shape);
	sample->pebs.valid &= ~shape.dropped_pebs;
	sample->pmi.valid &= ~shape.dropped_pmi;
	chain->stop = shape.stop % NR_CHAIN_STOPS;
	for (int kind = CHAIN_KERNEL_FP; kind < NR_CHAINS; kind++)
		if (shape.kernel_chains & BIT(kind))
			sample->chains[kind] = *chain;
	sample->lbr.at_pebs ^= shape.switches & 1;
	if (shape.switches & 2)
		sample->user = sample->pmi;
	if (shape.switches & 4)
		sample->user_stack.size = 0;
}

static void edit_sample(struct sample *sample, bool in_kernel, struct cursor input)
{
	struct chain *chain = &sample->chains[in_kernel ? CHAIN_KERNEL_PMI : CHAIN_USER_FP];
	struct stack_copy *copy = in_kernel ? &sample->kernel_stack : &sample->user_stack;

	FLIP(PART_IP, sample->ip);
	FLIP(PART_FLAGS, sample->flags);
	FLIP(PART_PEBS, sample->pebs.value);
	FLIP(PART_PMI, sample->pmi.value);
	copy->data = flipped(PART_STACK, copy->data, copy->size, input);
	chain->links = flipped(PART_CHAIN, chain->links, chain->nr * sizeof(*chain->links), input);
	sample->lbr.branches = flipped(PART_LBR, sample->lbr.branches,
				       sample->lbr.nr * sizeof(struct branch), input);
	reshape(sample, chain, input);
}

static bool edit(struct record *record, struct cursor input)
{
	struct binary_record *binary = &record->binary;
	bool in_kernel = input.left % 2;

	if (record->type == RECORD_BINARY && *binary->path == '/')
		binary->data = flipped(PART_PROGRAM, binary->data, binary->size, input);
	if (in_kernel)
		lift_into_kernel(record);
	if (record->type == RECORD_SAMPLE)
		edit_sample(&record->sample, in_kernel, input);
	return record->type != RECORD_TRACE;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	decode_edited(edit, (struct cursor){ data, size, false }, (struct tracer_options){ 0 });
	return 0;
}
