// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/job.h"
#include "image/linkage.h"
#include "x86/references.h"

#define OPCODE_CALL 0xe8
#define OPCODE_JMP 0xe9
#define OPCODE_ESCAPE 0x0f
#define OPCODE_JCC 0x80 /* and the condition, behind the escape */
#define OPCODE_INDIRECT 0xff
#define MODRM_CALL 0x15
#define MODRM_JMP 0x25
#define MODRM_REGISTER_BITS 0x38
#define MODRM_IP_RELATIVE 0x05
/* Each of these bytes is followed by a 32-bit distance from the end of the instruction. */
#define REFERENCE_LENGTH 5
#define BUCKET_BITS 8
#define MAX_SPAN BIT(30)
#define FIRST_READ BIT(20)
/* With less code, a second thread would take as long to start as it saves. */
#define MIN_SHARED_CODE BIT(20)

typedef u8 bytes16 __attribute__((vector_size(16)));

/* Addresses are counted from the index's base. */
struct entry {
	u32 target;
	u32 source : 30;
	u32 kind : 2;
	u32 next; /* in its bucket, plus one */
};

struct range {
	u64 start;
	u64 size;
};

/* Half of a binary's functions, which one core can scan by itself, and what they refer to. */
struct half {
	/* The two are written at once, and so must not share a cache line. */
	u8 apart[CACHE_LINE];
	const struct reference_index *index;
	struct function *const *functions;
	guint nr_functions;
	u32 *buckets; /* by target: the last entry, plus one */
	struct entry *entries;
	u32 nr_entries;
	u32 capacity;
};

struct reference_index {
	struct range code; /* from the first function to the last */
	struct range slots;
	u64 base;
	u64 span;
	bool of_jumps;
	struct half halves[2];
};

static bool holds(struct range range, u64 vaddr)
{
	return vaddr - range.start < range.size;
}

static inline void add(struct half *half, u64 target, u64 source, enum reference_kind kind)
{
	const struct reference_index *index = half->index;
	u32 *bucket;

	if ((!holds(index->code, target) && !holds(index->slots, target)) ||
	    target - index->base >= index->span || source - index->base >= index->span)
		return;
	if (G_UNLIKELY(half->nr_entries == half->capacity)) {
		half->capacity = MAX(2 * half->capacity, 16);
		half->entries = g_renew(struct entry, half->entries, half->capacity);
	}
	bucket = &half->buckets[(target - index->base) >> BUCKET_BITS];
	half->entries[half->nr_entries++] =
		(struct entry){ target - index->base, source - index->base, kind, *bucket };
	*bucket = half->nr_entries;
}

/* @code has a byte before it, and a distance behind it. */
static void add_candidate(struct half *half, const struct function *function, const u8 *code,
			  u64 vaddr)
{
	u64 source = vaddr + REFERENCE_LENGTH, target;
	enum reference_kind kind = REFERENCE_ADDRESS;
	bool indirect = code[-1] == OPCODE_INDIRECT;
	s32 distance;

	memcpy(&distance, code + 1, sizeof(distance));
	target = source + distance;
	if (*code == OPCODE_CALL || (indirect && *code == MODRM_CALL))
		kind = REFERENCE_CALL;
	else if (*code == OPCODE_JMP || (indirect && *code == MODRM_JMP) ||
		 (code[-1] == OPCODE_ESCAPE && (*code & 0xf0) == OPCODE_JCC))
		kind = REFERENCE_JUMP;
	if ((kind == REFERENCE_JUMP) != half->index->of_jumps)
		return;
	if (target < function->start + (kind != REFERENCE_JUMP) || target >= function->end)
		add(half, target, source, kind);
}

/* A bit for each of the 16 bytes at @code that may be followed by a distance. */
static u32 find_candidates(const u8 *code, bool of_jumps)
{
	bytes16 now, before, found;
	u64 halves[2];

	memcpy(&now, code, sizeof(now));
	memcpy(&before, code - 1, sizeof(before));
	if (of_jumps)
		found = (now == OPCODE_JMP) | ((before == OPCODE_INDIRECT) & (now == MODRM_JMP)) |
			((before == OPCODE_ESCAPE) & ((now & 0xf0) == OPCODE_JCC));
	else
		found = (now == OPCODE_CALL) |
			((now & (u8)~MODRM_REGISTER_BITS) == MODRM_IP_RELATIVE);
	memcpy(halves, &found, sizeof(halves));
	/* The product gathers one bit of each byte in its top byte. */
	for (int i = 0; i < 2; i++)
		halves[i] = (halves[i] & 0x8040201008040201) * 0x0101010101010101 >> 56;
	return halves[0] | halves[1] << 8;
}

/* A program that is linked for one address has functions' addresses as constants. */
static void scan_constants(struct half *half, const u8 *code, u64 size, u64 vaddr)
{
	struct range wanted = half->index->code;

	for (u64 at = 1; at + sizeof(u32) <= size; at++) {
		u32 constant;

		memcpy(&constant, code + at, sizeof(constant));
		if (G_UNLIKELY(holds(wanted, constant)))
			add(half, constant, vaddr + at + sizeof(constant), REFERENCE_ADDRESS);
	}
}

/* An FDE may claim any size, so @room grows only while there is code to fill it. */
static u64 read_function(const struct function *function, GByteArray *room)
{
	u64 claimed = MIN(function->end - function->start, MAX_SPAN);

	for (u64 wanted = MIN(claimed, FIRST_READ);; wanted = MIN(claimed, 2 * wanted)) {
		u64 size;

		if (room->len < wanted + 2 * sizeof(bytes16))
			g_byte_array_set_size(room, wanted + 2 * sizeof(bytes16));
		size = unskew_binary_read(function->binary, function->start, room->data + 1,
					  wanted);
		if (size < wanted || wanted == claimed)
			return size;
	}
}

static void scan_function(struct half *half, const struct function *function, GByteArray *room)
{
	bool of_jumps = half->index->of_jumps;
	u64 size = read_function(function, room);
	u8 *code = room->data + 1;

	room->data[0] = 0;
	memset(code + size, 0, sizeof(bytes16));
	for (u64 block = 0; block < size; block += sizeof(bytes16)) {
		for (u32 found = find_candidates(code + block, of_jumps); found;
		     found &= found - 1) {
			u64 at = block + __builtin_ctz(found);

			if (at + REFERENCE_LENGTH <= size)
				add_candidate(half, function, code + at, function->start + at);
		}
	}
	if (function->binary->is_fixed && !of_jumps)
		scan_constants(half, code, size, function->start);
}

static void scan_half(void *data)
{
	g_autoptr(GByteArray) room = g_byte_array_new();
	struct half *half = data;

	half->buckets = g_new0(u32, (half->index->span >> BUCKET_BITS) + 1);
	for (guint i = 0; i < half->nr_functions; i++)
		scan_function(half, half->functions[i], room);
}

/* Pointers in a fixed-address program's data have no relocations, nor have RELR's an addend. */
static void scan_data(struct half *half, struct binary *binary)
{
	const struct reference_index *index = half->index;
	const GArray *pointers = unskew_linkage_of(binary)->pointers;
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	for (guint i = 0; i < pointers->len; i++)
		add(half, g_array_index(pointers, u64, i), index->base, REFERENCE_ADDRESS);
	while ((section = elf_nextscn(binary->elf, section)) && gelf_getshdr(section, &header)) {
		const Elf_Data *data;

		/* What can be moved has no pointers that the loader may not write. */
		if ((header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) != SHF_ALLOC ||
		    (!binary->is_fixed && !(header.sh_flags & SHF_WRITE)) ||
		    (header.sh_type != SHT_PROGBITS && header.sh_type != SHT_INIT_ARRAY &&
		     header.sh_type != SHT_FINI_ARRAY && header.sh_type != SHT_DYNAMIC))
			continue;
		data = elf_rawdata(section, NULL);
		for (u64 at = -header.sh_addr % 8; data && at + 8 <= data->d_size; at += 8) {
			u64 word = load_u64((const u8 *)data->d_buf + at);

			if (holds(index->code, word))
				add(half, word, index->base, REFERENCE_ADDRESS);
		}
	}
}

static void free_index(struct reference_index *index)
{
	for (size_t i = 0; i < ARRAY_SIZE(index->halves); i++) {
		g_free(index->halves[i].entries);
		g_free(index->halves[i].buckets);
	}
	g_free(index);
}

static void find_ranges(struct reference_index *index, struct binary *binary)
{
	const GPtrArray *functions = unskew_functions_of(binary)->sorted;
	const struct linkage *linkage = unskew_linkage_of(binary);
	u64 end;

	index->code.start = ((struct function *)functions->pdata[0])->start;
	end = ((struct function *)functions->pdata[functions->len - 1])->end;
	index->code.size = end - index->code.start;
	index->base = index->code.start;
	if (linkage->got_end) {
		index->slots =
			(struct range){ linkage->got_start, linkage->got_end - linkage->got_start };
		index->base = MIN(index->base, linkage->got_start);
	}
	index->span = MIN(MAX(end, linkage->got_end) - index->base + 1, MAX_SPAN);
}

static const struct reference_index *index_of(struct binary *binary, bool of_jumps)
{
	const GPtrArray *functions = unskew_functions_of(binary)->sorted;
	struct reference_index *index = binary->references[of_jumps];
	struct function *const *list = (struct function *const *)functions->pdata;
	guint middle = functions->len / 2;
	struct job job = {};

	if (index || !binary->elf || !binary->native || !functions->len)
		return index;
	index = g_new0(struct reference_index, 1);
	index->of_jumps = of_jumps;
	find_ranges(index, binary);
	index->halves[0] =
		(struct half){ .index = index, .functions = list, .nr_functions = middle };
	index->halves[1] = (struct half){ .index = index,
					  .functions = list + middle,
					  .nr_functions = functions->len - middle };
	if (index->code.size < MIN_SHARED_CODE)
		scan_half(&index->halves[1]);
	else
		unskew_job_start(&job, scan_half, &index->halves[1]);
	scan_half(&index->halves[0]);
	if (!of_jumps)
		scan_data(&index->halves[0], binary);
	unskew_job_wait(&job);
	binary->references[of_jumps] = unskew_binary_own(binary, index, free_index);
	return index;
}

static int compare_references(const void *left, const void *right)
{
	const struct reference *a = left, *b = right;

	return COMPARE(a->target, b->target) ?: COMPARE(a->source, b->source);
}

/* @wanted counts from the index's base, and lies within its span. */
static void collect(const struct half *half, struct range wanted, GArray *found)
{
	u64 base = half->index->base, last = (wanted.start + wanted.size - 1) >> BUCKET_BITS;

	for (u64 bucket = wanted.start >> BUCKET_BITS; bucket <= last; bucket++) {
		for (u32 next = half->buckets[bucket]; next; next = half->entries[next - 1].next) {
			const struct entry *entry = &half->entries[next - 1];
			struct reference reference = { base + entry->target,
						       entry->source ? base + entry->source : 0,
						       entry->kind };

			if (holds(wanted, entry->target))
				g_array_append_val(found, reference);
		}
	}
}

GArray *unskew_references_to(struct binary *binary, u64 start, u64 end, bool jumps)
{
	const struct reference_index *index = index_of(binary, jumps);
	GArray *found = g_array_new(FALSE, FALSE, sizeof(struct reference));
	struct range wanted = { index ? start - index->base : 0, end - start };

	if (!index || wanted.start >= index->span || start >= end)
		return found;
	wanted.size = MIN(wanted.size, index->span - wanted.start);
	for (size_t i = 0; i < ARRAY_SIZE(index->halves); i++)
		collect(&index->halves[i], wanted, found);
	g_array_sort(found, compare_references);
	return found;
}
