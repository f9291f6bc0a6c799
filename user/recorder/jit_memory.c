// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/cover.h"
#include "base/sparse.h"
#include "recorder/jit_memory.h"

/* Code is read again for each new block that is sampled, as the JIT may have written it since. */
#define BLOCK_SIZE 64U
#define BYTES_BEFORE 256U
#define BYTES_AFTER 1024U
/* The decoder keeps each page that is touched. Past this, samples have only their own copies. */
#define MAX_PAGES_BYTES (64U << 20)

struct jit_memory {
	GTree *mapped; /* a cover, which a forked child shares: too many addresses do no harm */
	int fd; /* -1 if it cannot be read */
	bool opened;
	GHashTable *blocks; /* a set */
	struct sparse stored;
};

struct jit_memory *unskew_jit_memory_new(const struct jit_memory *parent)
{
	struct jit_memory *memory = g_new0(struct jit_memory, 1);

	memory->mapped = parent ? g_tree_ref(parent->mapped) : unskew_cover_new();
	memory->fd = -1;
	memory->blocks = g_hash_table_new(NULL, NULL);
	return memory;
}

void unskew_jit_memory_free(struct jit_memory *memory)
{
	if (memory->fd >= 0)
		close(memory->fd);
	g_tree_unref(memory->mapped);
	g_hash_table_unref(memory->blocks);
	unskew_sparse_clear(&memory->stored);
	g_free(memory);
}

void unskew_jit_memory_map(struct jit_memory *memory, const struct mapping_record *mapping)
{
	unskew_cover_add(memory->mapped, mapping->start, mapping->start + mapping->size, NULL,
			 NULL);
}

/* Unlike process_vm_readv(), this reads execute-only pages, and never waits for a userfaultfd. */
static size_t read_memory(struct jit_memory *memory, const struct record *sample, u64 address,
			  u8 *bytes, size_t size)
{
	ssize_t got;

	if (!memory->opened) {
		g_autofree char *path = g_strdup_printf("/proc/%u/mem", sample->tid);

		memory->fd = open(path, O_RDONLY | O_CLOEXEC);
		memory->opened = memory->fd >= 0 || errno == EACCES || errno == EPERM;
	}
	got = pread(memory->fd, bytes, size, (off_t)address);
	return MAX(got, 0) / CODE_LINE_SIZE * CODE_LINE_SIZE;
}

static bool is_stored(const struct jit_memory *memory, u64 address, const u8 *line)
{
	u8 known[CODE_LINE_SIZE];

	return unskew_sparse_read(&memory->stored, address, known, sizeof(known)) ==
		       sizeof(known) &&
	       !memcmp(known, line, sizeof(known));
}

static const struct code_line *line_at(const struct sample *sample, u64 address)
{
	for (u32 i = 0; i < sample->code.nr; i++)
		if (address - sample->code.lines[i].address < CODE_LINE_SIZE)
			return &sample->code.lines[i];
	return NULL;
}

static void store_new_lines(struct jit_memory *memory, const struct record *sample,
			    struct code_record code, struct output *output)
{
	for (u32 at = 0; at < code.size; at += CODE_LINE_SIZE) {
		struct record record = {
			RECORD_JIT,
			sample->pid,
			sample->tid,
			NO_CPU,
			sample->time,
			.jit = { JIT_CODE, .address = code.address + at, .path = "", .data = code.data + at }
		};

		for (; at < code.size && !is_stored(memory, code.address + at, code.data + at);
		     at += CODE_LINE_SIZE)
			record.jit.size += CODE_LINE_SIZE;
		if (record.jit.size)
			unskew_output_add(output, &record);
	}
	unskew_sparse_write(&memory->stored, code.address, code.data, code.size);
}

static void store_around(struct jit_memory *memory, const struct record *sample, u64 ip,
			 struct output *output)
{
	u64 block = ip / BLOCK_SIZE * BLOCK_SIZE, start = block, end = block + BLOCK_SIZE;
	const struct code_line *ran;
	u8 bytes[BYTES_BEFORE + BYTES_AFTER];
	size_t size;

	if (!unskew_cover_has(memory->mapped, ip))
		return;
	ran = line_at(&sample->sample, ip);
	if (!g_hash_table_add(memory->blocks, GSIZE_TO_POINTER(block)) &&
	    (!ran || is_stored(memory, ran->address, ran->bytes)))
		return;
	while (block - start < BYTES_BEFORE && unskew_cover_has(memory->mapped, start - 1))
		start -= BLOCK_SIZE;
	while (end - block < BYTES_AFTER && unskew_cover_has(memory->mapped, end))
		end += BLOCK_SIZE;
	size = read_memory(memory, sample, start, bytes, end - start);
	if (size < ip + 1 - start)
		return;
	/* If this is no longer the code that ran, it is still what the next samples will need. */
	store_new_lines(memory, sample, (struct code_record){ start, bytes, size }, output);
}

static u64 size_of_pages(const struct jit_memory *memory)
{
	return memory->stored.pages ?
		       (u64)g_hash_table_size(memory->stored.pages) * SPARSE_PAGE_SIZE :
		       0;
}

void unskew_jit_memory_store_for(struct jit_memory *memory, const struct record *record,
				 struct output *output, u64 *stored)
{
	const struct sample *sample = &record->sample;
	const struct chain *chain = &sample->chains[CHAIN_USER_FP];
	const struct stack_copy *stack = &sample->user_stack;
	const struct regs *regs = regs_has(&sample->user, REG_IP) ? &sample->user : &sample->pmi;
	u64 sp = regs->value[REG_SP], before = size_of_pages(memory);

	if (*stored > MAX_PAGES_BYTES)
		return;
	store_around(memory, record, sample->ip, output);
	store_around(memory, record, regs->value[REG_IP], output);
	for (u64 at = sp; at < sp + SKIPPED_CALLER_WORDS * sizeof(u64); at += sizeof(u64))
		if (stack_copy_covers(stack, at))
			store_around(memory, record, load_u64(stack->data + (at - stack->base)),
				     output);
	for (u32 i = 0; i < chain->nr; i++)
		store_around(memory, record, chain->links[i].ip, output);
	*stored += size_of_pages(memory) - before;
}
