// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "image/linkage.h"
#include "x86/insn.h"
#include "x86/strays.h"

#define OPCODE_CALL 0xe8
#define OPCODE_JMP 0xe9
/* Each round finds the functions that only those of the last one call. */
#define MAX_ROUNDS 16
/* More than the start-up stubs that every program has. */
#define MAX_STUB_BYTES 4096

static u64 skip_padding(const struct binary *binary, u64 at, u64 end)
{
	while (at < end) {
		struct insn insn = unskew_insn_at(binary, at);
		u8 byte;

		if (insn.padding)
			at += insn.length;
		else if (unskew_binary_read(binary, at, &byte, 1) && !byte)
			at++;
		else
			break;
	}
	return at;
}

static void add_gaps(struct binary *binary, u64 at, u64 end, GArray *gaps)
{
	while (at < end && unskew_binary_read(binary, at, &(u8){ 0 }, 1)) {
		const struct function *function = unskew_function_at(binary, at);
		const struct function *next = unskew_function_after(binary, at);
		u64 stop = function ? function->end : MIN(next ? next->start : end, end);
		struct segment gap = { .vaddr = function ? stop : skip_padding(binary, at, stop) };

		gap.size = stop - gap.vaddr;
		if (gap.vaddr < stop)
			g_array_append_val(gaps, gap);
		at = stop;
	}
}

static GArray *find_gaps(struct binary *binary)
{
	GArray *gaps = g_array_new(FALSE, FALSE, sizeof(struct segment));
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(binary->elf, at)) && gelf_getshdr(at, &header);)
		if (header.sh_flags & SHF_EXECINSTR)
			add_gaps(binary, header.sh_addr, header.sh_addr + header.sh_size, gaps);
	g_array_sort(gaps, sorted_compare_u64);
	return gaps;
}

static const struct segment *gap_at(const GArray *gaps, u64 vaddr)
{
	size_t count =
		sorted_count_up_to(gaps->data, gaps->len, sizeof(struct segment), load_u64, vaddr);
	const struct segment *gap = count ? &g_array_index(gaps, struct segment, count - 1) : NULL;

	return gap && vaddr - gap->vaddr < gap->size ? gap : NULL;
}

/* Looks at the bytes only, which spares decoding nearly every function. */
static bool may_lead_into(const struct function *function, const GArray *gaps)
{
	g_autofree u8 *code = g_try_malloc(function->end - function->start);
	size_t size = code ? unskew_binary_read(function->binary, function->start, code,
						function->end - function->start) :
			     0;

	for (size_t i = 0; i + 5 <= size; i++) {
		s32 distance;

		memcpy(&distance, code + i + 1, sizeof(distance));
		if ((code[i] == OPCODE_CALL || code[i] == OPCODE_JMP) &&
		    gap_at(gaps, function->start + i + 5 + distance))
			return true;
	}
	return false;
}

static void add_targets(const struct function *function, GArray *targets)
{
	struct insn insn;

	for (u64 at = function->start; at < function->end; at += insn.length) {
		insn = unskew_insn_at(function->binary, at);
		if (insn.kind == INSN_UNKNOWN)
			break;
		if (insn.kind == INSN_CALL || insn.kind == INSN_JUMP)
			g_array_append_val(targets, insn.operand);
	}
}

/* A function ends with a way out that none of its branches leads past. */
static u64 find_end(const struct binary *binary, u64 start, u64 limit)
{
	u64 reach = start, at = start;

	while (at < limit) {
		struct insn insn = unskew_insn_at(binary, at);

		if (insn.kind == INSN_UNKNOWN)
			break;
		if (insn.kind == INSN_BRANCH && insn.operand < limit)
			reach = MAX(reach, insn.operand);
		at += insn.length;
		if (at > reach && (insn.kind == INSN_RETURN || insn.kind == INSN_JUMP ||
				   insn.kind == INSN_INDIRECT_JUMP || insn.kind == INSN_TRAP))
			break;
	}
	return MIN(at, limit);
}

/* Makes a function of each of @targets that is in a gap, and returns the targets of those. */
static GArray *adopt(struct binary *binary, GArray *targets, const GArray *gaps)
{
	GArray *further = g_array_new(FALSE, FALSE, sizeof(u64));
	u64 end = 0;

	g_array_sort(targets, sorted_compare_u64);
	for (guint i = 0; i < targets->len; i++) {
		u64 start = g_array_index(targets, u64, i);
		const struct segment *gap = start < end ? NULL : gap_at(gaps, start);

		if (!gap)
			continue;
		end = find_end(binary, start, gap->vaddr + gap->size);
		if (end > start)
			add_targets(unskew_functions_add(binary, start, end - start, NULL),
				    further);
	}
	unskew_functions_sort(binary);
	g_array_unref(targets);
	return further;
}

GArray *unskew_strays_adopt(struct binary *binary)
{
	static const char *const sections[] = { ".init", ".fini" };
	const GPtrArray *functions = unskew_functions_of(binary)->sorted;
	g_autoptr(GArray) targets = g_array_copy(unskew_linkage_of(binary)->hooks);
	GArray *gaps = find_gaps(binary);
	GElf_Shdr header;

	g_array_append_val(targets, binary->entry);
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (unskew_elf_section(binary->elf, sections[i], &header))
			g_array_append_val(targets, header.sh_addr);
	for (guint i = 0; gaps->len && i < functions->len; i++)
		if (may_lead_into(functions->pdata[i], gaps))
			add_targets(functions->pdata[i], targets);
	for (int round = 0; round < MAX_ROUNDS && gaps->len && targets->len; round++) {
		targets = adopt(binary, targets, gaps);
		g_array_unref(gaps);
		gaps = find_gaps(binary);
	}
	return gaps;
}

static bool is_mostly_unnamed(struct binary *binary)
{
	const GPtrArray *functions = unskew_functions_of(binary)->sorted;
	u64 covered = 0, size = 0;
	GElf_Shdr header;

	for (guint i = 0; i < functions->len; i++) {
		const struct function *function = functions->pdata[i];

		covered += function->end - function->start;
	}
	for (Elf_Scn *at = NULL; (at = elf_nextscn(binary->elf, at)) && gelf_getshdr(at, &header);)
		size += header.sh_flags & SHF_EXECINSTR ? header.sh_size : 0;
	return size > covered + MAX_STUB_BYTES && size - covered > size / 4;
}

/* What one pass over all code shows. Each is an array of vaddrs. */
struct survey {
	GArray *openings; /* rising: the places in gaps that no instruction runs on into */
	GArray *targets; /* what is called, or has its address taken */
	GArray *jumps; /* pairs of source and target */
};

static void survey_range(struct survey *survey, struct binary *binary, u64 at, u64 end, bool is_gap)
{
	struct insn insn = { .kind = INSN_RETURN };

	for (; at < end && unskew_binary_read(binary, at, &(u8){ 0 }, 1);
	     at += MAX(insn.length, 1)) {
		if (is_gap &&
		    (insn.padding || (insn.kind != INSN_PLAIN && insn.kind != INSN_BRANCH)))
			g_array_append_val(survey->openings, at);
		insn = unskew_insn_at(binary, at);
		if (insn.kind == INSN_JUMP)
			g_array_append_vals(survey->jumps, ((u64[]){ at, insn.operand }), 2);
		else if (insn.operand && (insn.kind == INSN_CALL || insn.kind == INSN_PLAIN))
			g_array_append_val(survey->targets, insn.operand);
	}
}

/* Leaves those targets that are openings, in order and each once. */
static void keep_openings(struct survey *survey)
{
	g_autoptr(GArray) all = g_array_copy(survey->targets);

	g_array_sort(all, sorted_compare_u64);
	g_array_set_size(survey->targets, 0);
	for (guint i = 0; i < survey->openings->len; i++) {
		u64 *opening = &g_array_index(survey->openings, u64, i);

		if (g_array_binary_search(all, opening, sorted_compare_u64, NULL))
			g_array_append_vals(survey->targets, opening, 1);
	}
}

/* A jump over the start of a function is a tail call. */
static void add_tail_calls(struct survey *survey)
{
	guint count = survey->targets->len;

	for (guint i = 0; i < survey->jumps->len; i += 2) {
		const u64 *jump = &g_array_index(survey->jumps, u64, i);
		const void *starts = survey->targets->data;

		if (sorted_count_up_to(starts, count, sizeof(u64), load_u64, jump[0]) !=
		    sorted_count_up_to(starts, count, sizeof(u64), load_u64, jump[1]))
			g_array_append_val(survey->targets, jump[1]);
	}
}

static void divide(struct binary *binary)
{
	const GPtrArray *functions = unskew_functions_of(binary)->sorted;
	g_autoptr(GArray) targets = g_array_copy(unskew_linkage_of(binary)->pointers);
	g_autoptr(GArray) openings = g_array_new(FALSE, FALSE, sizeof(u64));
	g_autoptr(GArray) jumps = g_array_new(FALSE, FALSE, sizeof(u64));
	g_autoptr(GArray) gaps = find_gaps(binary);
	struct survey survey = { openings, targets, jumps };

	g_array_append_val(targets, binary->entry);
	for (guint i = 0; i < functions->len; i++) {
		const struct function *function = functions->pdata[i];

		survey_range(&survey, binary, function->start, function->end, false);
	}
	for (guint i = 0; i < gaps->len; i++) {
		const struct segment *gap = &g_array_index(gaps, struct segment, i);

		g_array_append_val(targets, gap->vaddr);
		survey_range(&survey, binary, gap->vaddr, gap->vaddr + gap->size, true);
	}
	keep_openings(&survey);
	add_tail_calls(&survey);
	keep_openings(&survey);
	for (guint i = 0; i < targets->len; i++) {
		const u64 *start = &g_array_index(targets, u64, i);
		const struct segment *gap = gap_at(gaps, *start);
		u64 next = i + 1 < targets->len ? start[1] : UINT64_MAX;

		if (gap && next > *start)
			unskew_functions_add(binary, *start,
					     MIN(gap->vaddr + gap->size, next) - *start, NULL);
	}
	unskew_functions_sort(binary);
}

void unskew_strays_divide(struct binary *binary)
{
	if (binary->divided || binary->kind != BINARY_FILE || !unskew_binary_load(binary))
		return;
	binary->divided = true;
	if (binary->native && is_mostly_unnamed(binary))
		divide(binary);
}
