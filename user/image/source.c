// SPDX-License-Identifier: GPL-2.0-or-later
#include <dwarf.h>

#include "base/sorted.h"
#include "image/dwarf_file.h"
#include "image/go_table.h"
#include "image/jitdump.h"
#include "image/kernel_file.h"
#include "image/source.h"

#define MAX_NESTING 256

struct code_range {
	u64 start;
	u64 end;
	u64 reach; /* the highest end among it and those that are sorted before it */
	u32 number; /* in the order of the DWARF */
	Dwarf_Die die;
};

struct source {
	Dwarf *dwarf;
	bool has_names;
	/* Both of struct code_range. Our own tables, because clang writes no .debug_aranges. */
	GArray *units;
	GHashTable *functions_by_unit;
	GHashTable *frames; /* the answers so far, by address */
	GStringChunk *names;
};

static void free_source(struct source *source)
{
	g_clear_pointer(&source->units, g_array_unref);
	g_hash_table_unref(source->functions_by_unit);
	g_hash_table_unref(source->frames);
	g_string_chunk_free(source->names);
	g_free(source);
}

static void add_ranges(GArray *ranges, Dwarf_Die *die)
{
	struct code_range range = { .die = *die };
	ptrdiff_t offset = 0;
	Dwarf_Addr base;

	/* The linker leaves the ranges of code that it dropped at address 0. */
	while ((offset = dwarf_ranges(die, offset, &base, &range.start, &range.end)) > 0) {
		range.number = ranges->len;
		if (range.start)
			g_array_append_val(ranges, range);
	}
}

static void sort_ranges(GArray *ranges)
{
	u64 reach = 0;

	g_array_sort(ranges, sorted_compare_u64);
	for (guint i = 0; i < ranges->len; i++) {
		struct code_range *range = &g_array_index(ranges, struct code_range, i);

		reach = MAX(reach, range->end);
		range->reach = reach;
	}
}

/* A function that several units have compiled may be claimed by them all. The first holds. */
static Dwarf_Die *find_range(GArray *ranges, u64 vaddr)
{
	struct code_range *list = (struct code_range *)ranges->data, *first = NULL;
	size_t count = sorted_count_up_to(list, ranges->len, sizeof(*list), load_u64, vaddr);

	while (count-- && vaddr < list[count].reach)
		if (vaddr < list[count].end && (!first || list[count].number < first->number))
			first = &list[count];
	return first ? &first->die : NULL;
}

static struct source *source_of(struct binary *binary)
{
	struct source *source = binary->source;

	if (source)
		return source;
	source = g_new0(struct source, 1);
	source->functions_by_unit =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	source->frames = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	source->names = g_string_chunk_new(4096);
	binary->source = unskew_binary_own(binary, source, free_source);
	return source;
}

/* Opening DWARF unpacks all of its sections, so it waits for a function that needs them. */
static GArray *units_of(struct binary *binary)
{
	struct source *source = source_of(binary);
	Dwarf_CU *unit = NULL;
	GElf_Shdr header;
	Dwarf_Die die;

	if (source->units)
		return source->units;
	source->units = g_array_new(FALSE, FALSE, sizeof(struct code_range));
	source->has_names = true;
	if (binary->kind == BINARY_KERNEL)
		source->dwarf = unskew_kernel_file_dwarf(binary);
	else if (binary->elf)
		source->dwarf = unskew_dwarf_open(binary, &source->has_names);
	while (source->dwarf &&
	       !dwarf_get_units(source->dwarf, unit, &unit, NULL, NULL, &die, NULL))
		add_ranges(source->units, &die);
	sort_ranges(source->units);
	if (!unit && binary->elf &&
	    unskew_elf_section(binary->debug ?: binary->elf, ".debug_info", &header))
		unskew_dwarf_note_problem(
			binary,
			"its DWARF is damaged, or packed in a way that is not known; build it again");
	return source->units;
}

static int add_function(Dwarf_Die *die, void *ranges)
{
	add_ranges(ranges, die);
	return DWARF_CB_OK;
}

static Dwarf_Die *find_function(struct source *source, Dwarf_Die *unit, u64 vaddr)
{
	GArray *ranges = g_hash_table_lookup(source->functions_by_unit, unit->addr);

	if (!ranges) {
		ranges = g_array_new(FALSE, FALSE, sizeof(struct code_range));
		dwarf_getfuncs(unit, add_function, ranges, 0);
		sort_ranges(ranges);
		g_hash_table_insert(source->functions_by_unit, unit->addr, ranges);
	}
	return find_range(ranges, vaddr);
}

static bool enter_scope(Dwarf_Die *die, u64 vaddr)
{
	Dwarf_Die child;

	for (int end = dwarf_child(die, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if (dwarf_haspc(&child, vaddr) > 0) {
			*die = child;
			return true;
		}
	}
	return false;
}

static const char *name_of(struct source *source, Dwarf_Die *die)
{
	g_autofree char *demangled = NULL;
	Dwarf_Attribute attribute;
	const char *symbol =
		dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));

	demangled = symbol ? unskew_demangle(symbol) : NULL;
	return demangled ? g_string_chunk_insert_const(source->names, demangled) :
			   dwarf_diename(die);
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

/* With split DWARF, a unit has only its lines. Its functions are in a file of their own. */
static Dwarf_Die whole_unit(struct binary *binary, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Die split = {};
	u8 type = 0;

	dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
	if (type != DW_UT_skeleton)
		return *unit;
	if (split.cu)
		return split;
	unskew_dwarf_note_problem(
		binary,
		"its split DWARF %s is missing, of another build, or in a form that this libdw cannot read; put the plain .dwo files where the compiler wrote them, or beside it",
		dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &attribute) ?: dwarf_attr(unit, DW_AT_GNU_dwo_name, &attribute)) ?:
			"");
	return *unit;
}

/* Each inlined call gives the line of the frame around it, and the name of the next. */
static void add_inlined(struct binary *binary, Dwarf_Die *unit, u64 vaddr, GArray *frames)
{
	struct source *source = binary->source;
	Dwarf_Die whole = whole_unit(binary, unit);
	const Dwarf_Die *function = find_function(source, &whole, vaddr);
	Dwarf_Files *files;
	Dwarf_Die scope;

	if (!function || dwarf_getsrcfiles(unit, &files, NULL))
		return;
	scope = *function;
	for (int depth = 0; depth < MAX_NESTING && enter_scope(&scope, vaddr); depth++) {
		struct source_frame *outer = &g_array_index(frames, struct source_frame, 0);
		struct source_frame inner = { 0 };

		if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
			continue;
		outer->file = dwarf_filesrc(files, number_of(&scope, DW_AT_call_file), NULL, NULL);
		outer->line = number_of(&scope, DW_AT_call_line);
		inner.name = name_of(source, &scope);
		if (!inner.name)
			unskew_dwarf_note_problem(
				binary,
				"the names of its inlined functions are in a supplementary file that cannot be read; run dwz without --dwarf-5");
		g_array_prepend_val(frames, inner);
	}
}

static const GArray *frames_at(struct binary *binary, u64 vaddr, struct function *function)
{
	struct source *source = source_of(binary);
	GArray *frames = g_hash_table_lookup(source->frames, GSIZE_TO_POINTER(vaddr));
	struct source_frame outermost = { 0 };
	struct source_frame *innermost;
	Dwarf_Attribute attribute;
	Dwarf_Line *line;
	Dwarf_Die *unit;
	int number;

	/* A JIT may have put another function at the address since it was last asked about. */
	if (frames && !binary->jit)
		return frames;
	if (!frames) {
		frames = g_array_new(FALSE, FALSE, sizeof(struct source_frame));
		g_hash_table_insert(source->frames, GSIZE_TO_POINTER(vaddr), frames);
	}
	g_array_set_size(frames, 0);
	outermost.name = unskew_function_name(function);
	if (function && function->load)
		unskew_jitdump_line(function->load, vaddr, &outermost);
	g_array_append_val(frames, outermost);
	if (function && function->go_flags) {
		unskew_go_add_lines(binary, vaddr, frames);
		return frames;
	}
	unit = find_range(units_of(binary), vaddr);
	if (!unit)
		return frames;
	if (source->has_names)
		add_inlined(binary, unit, vaddr, frames);
	innermost = &g_array_index(frames, struct source_frame, 0);
	line = dwarf_getsrc_die(unit, vaddr);
	if (line && !dwarf_lineno(line, &number)) {
		innermost->file = dwarf_linesrc(line, NULL, NULL);
		innermost->directory =
			dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
		innermost->line = number;
	}
	return frames;
}

static const GArray *find_frames(struct binary *binary, u64 vaddr)
{
	struct function *function = unskew_function_at(binary, vaddr);
	struct binary *file;
	u64 start;

	if (binary->kind != BINARY_KERNEL)
		return frames_at(binary, vaddr, function);
	file = function && function->module ? function->origin : binary;
	if (!function || !function->symbol || !file ||
	    !unskew_kernel_file_place(file, function, &start))
		return NULL;
	return frames_at(file, start + (vaddr - function->start), function);
}

const GArray *unskew_source_frames(struct binary *binary, u64 vaddr)
{
	const GArray *frames = find_frames(binary, vaddr);

	binary->lines_sought = true;
	binary->lines_found |= frames && g_array_index(frames, struct source_frame, 0).file;
	return frames;
}
