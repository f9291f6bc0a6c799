// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include "recorder/kcore.h"

#define MAX_PIECE (16U << 10) /* a longer function is stored in pieces */
#define MARGIN 32
#define CALL_OPCODE 0xe8
#define CALL_SIZE 5
/* The kernel's own text, modules and BPF programs. Below this there may be device memory. */
#define FIRST_CODE_ADDRESS 0xffffffff80000000ULL

struct kcore {
	struct output *output;
	struct kallsyms *kallsyms;
	int fd;
	GArray *segments; /* of GElf_Phdr */
	/* Sets of addresses: those seen, those seen as return addresses, and the pieces stored. */
	GHashTable *addresses;
	GHashTable *returns;
	GHashTable *pieces;
};

static GArray *read_segments(int fd)
{
	GArray *segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
	GElf_Phdr segment;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_vaddr >= FIRST_CODE_ADDRESS)
			g_array_append_val(segments, segment);
	}
	elf_end(elf);
	return segments;
}

struct kcore *unskew_kcore_new(struct output *output, struct kallsyms *kallsyms)
{
	int fd = open(KCORE_PATH, O_RDONLY | O_CLOEXEC);
	struct kcore *kcore;

	if (fd < 0) {
		unskew_output_warn(
			output,
			"cannot read " KCORE_PATH
			", so kernel stacks cannot be checked against the code; run as root, on a kernel with CONFIG_PROC_KCORE");
		return NULL;
	}
	kcore = g_new(struct kcore, 1);
	*kcore = (struct kcore){
		.output = output,
		.kallsyms = kallsyms,
		.fd = fd,
		.segments = read_segments(fd),
		.addresses = g_hash_table_new(NULL, NULL),
		.returns = g_hash_table_new(NULL, NULL),
		.pieces = g_hash_table_new(NULL, NULL),
	};
	return kcore;
}

/* Narrows [@start, @end) to the segment that holds @inside, and reads that. */
static bool read_code(struct kcore *kcore, u64 inside, u64 *start, u64 *end, u8 *bytes)
{
	for (unsigned int i = 0; i < kcore->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(kcore->segments, GElf_Phdr, i);

		if (inside - segment->p_vaddr >= segment->p_filesz)
			continue;
		*start = MAX(*start, segment->p_vaddr);
		*end = MIN(*end, segment->p_vaddr + segment->p_filesz);
		return pread(kcore->fd, bytes, *end - *start,
			     (off_t)(segment->p_offset + *start - segment->p_vaddr)) ==
		       (ssize_t)(*end - *start);
	}
	return false;
}

/* Returns whether @address is new to @set. */
static bool note(GHashTable *set, u64 address)
{
	return address >= FIRST_CODE_ADDRESS && g_hash_table_add(set, GSIZE_TO_POINTER(address));
}

static void store_function(struct kcore *kcore, u64 address)
{
	struct record record = { .type = RECORD_CODE, .pid = KERNEL_PID, .cpu = NO_CPU };
	u64 start = 0, end = UINT64_MAX;
	u8 bytes[MAX_PIECE + 2 * MARGIN];

	if (!note(kcore->addresses, address))
		return;
	if (kcore->kallsyms)
		unskew_kallsyms_find(kcore->kallsyms, address, &start, &end);
	start += (address - start) / MAX_PIECE * MAX_PIECE;
	end = start + MIN(end - start, MAX_PIECE) + MARGIN;
	if (!note(kcore->pieces, start))
		return;
	start -= MARGIN;
	if (!read_code(kcore, address, &start, &end, bytes))
		return;
	record.code = (struct code_record){ start, bytes, end - start };
	unskew_output_add(kcore->output, &record);
}

static void store_call_site(struct kcore *kcore, u64 return_address)
{
	u64 start = return_address - CALL_SIZE, end = return_address;
	u8 call[CALL_SIZE] = {};
	s32 displacement;

	if (!note(kcore->returns, return_address))
		return;
	/* A call that does not return can be the last thing in its function. */
	store_function(kcore, return_address - 1);
	store_function(kcore, return_address);
	if (!read_code(kcore, start, &start, &end, call) || call[0] != CALL_OPCODE)
		return;
	memcpy(&displacement, call + 1, sizeof(displacement));
	store_function(kcore, return_address + displacement);
}

static void store_skipped_callers(struct kcore *kcore, const struct sample *sample)
{
	const struct stack_copy *copy = &sample->kernel_stack;
	u64 slot = sample->pmi.value[REG_SP];

	if (!(sample->flags & SAMPLE_KERNEL_BY_FP))
		return;
	for (int i = 0; i < SKIPPED_CALLER_WORDS && stack_copy_covers(copy, slot); i++, slot += 8)
		store_call_site(kcore, load_u64(copy->data + (slot - copy->base)));
}

void unskew_kcore_store_for(struct kcore *kcore, const struct sample *sample)
{
	store_function(kcore, sample->ip);
	/* After a sampled return, these are return addresses too. */
	store_call_site(kcore, sample->pebs.value[REG_IP]);
	store_call_site(kcore, sample->pmi.value[REG_IP]);
	store_skipped_callers(kcore, sample);
	for (int kind = CHAIN_KERNEL_FP; kind < NR_CHAINS; kind++) {
		for (u32 i = 0; i < sample->chains[kind].nr; i++)
			store_call_site(kcore, sample->chains[kind].links[i].ip);
	}
	for (u32 i = 0; i < sample->lbr.nr; i++) {
		store_function(kcore, sample->lbr.branches[i].from);
		store_call_site(kcore, sample->lbr.branches[i].to);
	}
}

void unskew_kcore_free(struct kcore *kcore)
{
	if (!kcore)
		return;
	close(kcore->fd);
	g_array_unref(kcore->segments);
	g_hash_table_unref(kcore->addresses);
	g_hash_table_unref(kcore->returns);
	g_hash_table_unref(kcore->pieces);
	g_free(kcore);
}
