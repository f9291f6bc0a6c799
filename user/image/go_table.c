// SPDX-License-Identifier: GPL-2.0-or-later
/* The layouts are those of Go's runtime/symtab.go, runtime/symtabinl.go and runtime/runtime2.go. */
#include "base/sorted.h"
#include "capture/cursor.h"
#include "image/go_table.h"

#define MAX_INLINED 256
#define RANK_OVER_SYMBOLS 3
#define TABLE_FLAGS (GO_TOP_FRAME | GO_WRITES_SP | GO_ASSEMBLY)
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

/* Words of the runtime's moduledata. Each of the table's parts is an address and a length. */
enum {
	MODULE_HEADER = 0,
	MODULE_NAMES = 1,
	MODULE_UNITS = 4,
	MODULE_FILES = 7,
	MODULE_VALUES = 10,
	MODULE_FUNCTIONS = 13,
	MODULE_TEXT = 22,
	MODULE_WORDS = 41, /* as many as are read */
};

/* What differs between the versions. */
static const struct version {
	u64 magic; /* with the sizes of the shortest instruction and of a pointer */
	u8 funcdata_word; /* of the moduledata: the address to which funcdata is relative */
	u8 before_flags; /* bytes between struct description and the flags */
	u8 call_size; /* of an inlined call */
	u8 call_name; /* where its name is; the place of the call follows */
} versions[] = {
	{ 0x08010000fffffff0, 38, 1, 20, 12 }, /* Go 1.18 and 1.19 */
	{ 0x08010000fffffff1, 40, 5, 16, 4 },
};

struct go_table {
	const struct version *version; /* NULL if the binary has no table */
	u64 text;
	u64 funcdata;
	u64 nr_functions;
	struct cursor names;
	struct cursor units; /* for each compilation unit, the offsets of its files' names */
	struct cursor files;
	struct cursor values;
	struct cursor functions; /* sorted pairs of a start and a description's offset */
};

/* How the runtime's _func begins. The three tables are offsets into the values. */
struct description {
	u32 start;
	u32 name;
	u32 arguments;
	u32 defer_return;
	u32 frame_sizes;
	u32 files;
	u32 lines;
	u32 nr_pcdata;
	u32 unit;
};

struct go_function {
	struct description is;
	u64 start;
	u8 flags;
	u32 inline_indices; /* a table like the others, or 0 */
	u64 inline_tree;
};

static struct cursor bytes_at(const struct binary *binary, u64 vaddr, u64 count, u64 size)
{
	for (guint i = 0; i < binary->segments->len; i++) {
		const struct segment *segment = &g_array_index(binary->segments, struct segment, i);
		struct cursor in = { binary->bytes + segment->offset, segment->size, false };
		const u8 *bytes;

		cursor_take(&in, vaddr - segment->vaddr, 1);
		bytes = cursor_take(&in, count, size);
		if (!in.overrun)
			return (struct cursor){ bytes, count * size, false };
	}
	return (struct cursor){ binary->bytes, 0, true };
}

/* Takes @module for the moduledata if it points to a table's header, and agrees with that. */
static bool read_module(const struct binary *binary, const u64 *module, struct go_table *table)
{
	struct cursor header = bytes_at(binary, module[MODULE_HEADER], 5, sizeof(u64));
	u64 magic = cursor_u64(&header), nr_functions = cursor_u64(&header);
	const struct version *version = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (magic == versions[i].magic)
			version = &versions[i];
	cursor_take(&header, 2, sizeof(u64));
	if (!version || module[MODULE_HEADER] + cursor_u64(&header) != module[MODULE_NAMES])
		return false;
#define PART(word, size) bytes_at(binary, module[word], module[(word) + 1], size)
	*table = (struct go_table){
		.version = version,
		.text = module[MODULE_TEXT],
		.funcdata = module[version->funcdata_word],
		.names = PART(MODULE_NAMES, 1),
		.units = PART(MODULE_UNITS, sizeof(u32)),
		.files = PART(MODULE_FILES, 1),
		.values = PART(MODULE_VALUES, 1),
		.functions = PART(MODULE_FUNCTIONS, 1),
	};
#undef PART
	table->nr_functions = MIN(nr_functions, table->functions.left / sizeof(u64));
	return true;
}

/* lld leaves the pointers of a position-independent file at 0, for the loader to fill in. */
static void relocate(Elf *elf, u64 vaddr, u64 *words, size_t count)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(unskew_elf_section(elf, ".rela.dyn", &header), NULL);
	GElf_Rela relocation;

	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++)
		if (GELF_R_TYPE(relocation.r_info) == R_X86_64_RELATIVE &&
		    (relocation.r_offset - vaddr) / sizeof(u64) < count)
			words[(relocation.r_offset - vaddr) / sizeof(u64)] = relocation.r_addend;
}

/*
 * The table is found as the runtime finds it, through the moduledata. An external linker may have
 * merged its section into another, and its header does not always say where the code begins.
 */
static bool search_section(const struct binary *binary, const char *name, struct go_table *table)
{
	GElf_Shdr header;
	Elf_Data *data = elf_rawdata(unskew_elf_section(binary->elf, name, &header), NULL);
	size_t count = data && data->d_buf ? data->d_size / sizeof(u64) : 0;
	g_autofree u64 *words = NULL;

	if (count < MODULE_WORDS)
		return false;
	words = g_memdup2(data->d_buf, count * sizeof(u64));
	relocate(binary->elf, header.sh_addr, words, count);
	for (size_t i = 0; i + MODULE_WORDS <= count; i++)
		if (read_module(binary, words + i, table))
			return true;
	return false;
}

static const struct go_table *table_of(struct binary *binary)
{
	if (binary->go_table)
		return binary->go_table;
	binary->go_table = unskew_binary_own(binary, g_new0(struct go_table, 1), g_free);
	if (binary->elf && binary->native &&
	    !search_section(binary, ".go.module", binary->go_table))
		search_section(binary, ".noptrdata", binary->go_table);
	return binary->go_table;
}

/* NULL unless a string starts at @offset. */
static const char *string_at(struct cursor strings, u64 offset)
{
	if (offset >= strings.left || !strings.at[offset] || (offset && strings.at[offset - 1]) ||
	    !memchr(strings.at + offset, 0, strings.left - offset))
		return NULL;
	return (const char *)strings.at + offset;
}

static u32 u32_at(struct cursor array, u64 index, u32 otherwise)
{
	u32 value;

	cursor_take(&array, index, sizeof(u32));
	value = cursor_u32(&array);
	return array.overrun ? otherwise : value;
}

static bool read_function(const struct go_table *table, u64 index, struct go_function *function)
{
	struct cursor in =
		cursor_from(table->functions, u32_at(table->functions, 2 * index + 1, 0));
	const void *description = cursor_take(&in, 1, sizeof(function->is));
	u32 tree = UINT32_MAX;
	u8 nr_funcdata;

	if (!description)
		return false;
	memcpy(&function->is, description, sizeof(function->is));
	function->start = table->text + function->is.start;
	cursor_take(&in, table->version->before_flags, 1);
	function->flags = cursor_number(&in, 2) & TABLE_FLAGS;
	nr_funcdata = cursor_number(&in, 1);
	if (function->is.nr_pcdata > PCDATA_INLINE_INDEX && nr_funcdata > FUNCDATA_INLINE_TREE)
		tree = u32_at(in, (u64)function->is.nr_pcdata + FUNCDATA_INLINE_TREE, UINT32_MAX);
	function->inline_indices = tree == UINT32_MAX ? 0 : u32_at(in, PCDATA_INLINE_INDEX, 0);
	function->inline_tree = table->funcdata + tree;
	return !in.overrun && function->is.start == u32_at(table->functions, 2 * index, 0);
}

static u64 start_of(const void *pair)
{
	return (u32)load_u64(pair);
}

/* The last that starts at or before @vaddr. Its tables end where it does. */
static bool find_function(const struct go_table *table, u64 vaddr, struct go_function *function)
{
	size_t count = sorted_count_up_to(table->functions.at, table->nr_functions, sizeof(u64),
					  start_of, vaddr - table->text);

	return count && vaddr >= table->text && read_function(table, count - 1, function);
}

static u32 read_varint(struct cursor *in)
{
	u32 value = 0;

	for (int shift = 0; shift < 32; shift += 7) {
		u32 byte = cursor_number(in, 1);

		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return value;
}

/*
 * The value that the table at @offset has for @vaddr, or -1. A table is a list of changes, each
 * with the length of the code for which the new value holds. @end is set to the end of that code,
 * or to the function's if @vaddr is past it.
 */
static s32 value_at(const struct go_table *table, const struct go_function *function, u32 offset,
		    u64 vaddr, u64 *end)
{
	struct cursor in = cursor_from(table->values, offset);
	u32 value = -1;

	for (*end = function->start; offset;) {
		u32 change = read_varint(&in), length = read_varint(&in);

		if (in.overrun || !length || (!change && *end != function->start))
			break;
		value += (change >> 1) ^ -(change & 1);
		*end += length;
		if (vaddr < *end)
			return (s32)value;
	}
	return -1;
}

void unskew_go_add_functions(struct binary *binary)
{
	const struct go_table *table = table_of(binary);
	u32 last_start = 0;

	for (u64 i = 0; i < table->nr_functions; i++) {
		u32 next_start = u32_at(table->functions, 2 * (i + 1), 0);
		struct go_function from;
		struct function *function;
		const char *name;
		u64 end;

		if (!read_function(table, i, &from) || from.is.start < last_start ||
		    next_start <= from.is.start)
			continue;
		last_start = next_start;
		name = string_at(table->names, from.is.name);
		/* Markers, and C code that Go's own linker has placed, have no frame sizes. */
		value_at(table, &from, from.is.frame_sizes, table->text + next_start - 1, &end);
		if (!name || end == from.start)
			continue;
		function = unskew_functions_add(binary, from.start, end - from.start, name);
		function->rank = RANK_OVER_SYMBOLS;
		function->go_flags = GO_FUNCTION | from.flags;
	}
}

const struct rule *unskew_go_rule(struct binary *binary, u64 vaddr, u64 *end)
{
	const struct go_table *table = table_of(binary);
	struct rule rule = {
		.cfa.base = REG_SP,
		.kept = CALLEE_SAVED_REGS,
		.nr_saved = 1,
		.saved[0] = { .offset = -8, .reg = REG_IP, .base = BASE_CFA, .in_memory = 1 },
	};
	struct go_function function;
	s32 size;

	if (!find_function(table, vaddr, &function))
		return NULL;
	size = value_at(table, &function, function.is.frame_sizes, vaddr, end);
	if (size < 0 || __builtin_add_overflow(size, sizeof(u64), &rule.cfa.offset))
		return NULL;
	return unskew_rule_intern(binary, &rule);
}

static void set_line(const struct go_table *table, const struct go_function *function, u64 vaddr,
		     struct source_frame *frame)
{
	u64 end;
	s32 file = value_at(table, function, function->is.files, vaddr, &end);
	s32 line = value_at(table, function, function->is.lines, vaddr, &end);

	if (file < 0 || line < 0)
		return;
	frame->file = string_at(table->files,
				u32_at(table->units, (u64)function->is.unit + file, UINT32_MAX));
	frame->line = line;
}

void unskew_go_add_lines(struct binary *binary, u64 vaddr, GArray *frames)
{
	const struct go_table *table = table_of(binary);
	struct go_function function;
	u64 end;

	if (!find_function(table, vaddr, &function))
		return;
	while (frames->len <= MAX_INLINED) {
		s32 index = value_at(table, &function, function.inline_indices, vaddr, &end);
		u64 call = function.inline_tree + (u64)index * table->version->call_size;
		struct cursor in =
			bytes_at(binary, call + table->version->call_name, 2, sizeof(u32));
		struct source_frame inlined = { .name = string_at(table->names, cursor_u32(&in)) };

		if (index < 0)
			break;
		/* The line is an inlined function's, so it must not be given to the outer one. */
		if (in.overrun || !inlined.name)
			return;
		set_line(table, &function, vaddr, &inlined);
		g_array_insert_val(frames, frames->len - 1, inlined);
		/* An instruction that the compiler has given the line of the call. */
		vaddr = function.start + cursor_u32(&in);
	}
	set_line(table, &function, vaddr,
		 &g_array_index(frames, struct source_frame, frames->len - 1));
}
