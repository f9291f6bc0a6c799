// SPDX-License-Identifier: GPL-2.0-or-later
/* The layout is from perf's jitdump-specification.txt. Where perf inject reads it otherwise, that holds. */
#include "image/jitdump.h"

#define JITDUMP_MAGIC 0x4a695444
#define MAX_VERSION 2
#define MAX_PADDING 7
#define FLAG_TSC BIT(0)
/* V8 signs the header's padding. It adds an ELF header's size to the addresses of its lines. */
#define V8_PADDING 0xdeadbeef
#define V8_LINE_SHIFT 0x40

enum {
	CODE_LOAD,
	CODE_MOVE,
	DEBUG_INFO,
	CODE_CLOSE,
	UNWINDING_INFO,
};

struct file_header {
	u32 magic;
	u32 version;
	u32 size;
	u32 machine;
	u32 padding;
	u32 pid;
	u64 time;
	u64 flags;
};

struct record_header {
	u32 type;
	u32 size;
	u64 time;
};

struct parser {
	GArray *loads;
	GHashTable *by_index; /* of a load's own number, its place in @loads plus one */
	struct jit_load next; /* lines and a table come ahead of their load */
	u32 line_shift;
};

static const char *take_string(struct cursor *in)
{
	const u8 *end = in->left ? memchr(in->at, 0, in->left) : NULL;

	return cursor_string(in, end ? (u64)(end - in->at) + 1 : in->left);
}

static void add_load(struct parser *parser, struct jit_load load, u64 index, u64 start, u64 size)
{
	load.start = start;
	load.end = start + size;
	/* The table is laid out as if it followed the code. */
	load.table.vaddr = start + (size + 7) / 8 * 8;
	if (load.end <= start || !is_user_address(start) || !is_user_address(load.end))
		return;
	g_array_append_val(parser->loads, load);
	g_hash_table_insert(parser->by_index, GSIZE_TO_POINTER(index),
			    GUINT_TO_POINTER(parser->loads->len));
}

static void read_load(struct parser *parser, struct cursor *in, u64 time)
{
	struct jit_load load = parser->next;
	u64 start, size, index;

	parser->next = (struct jit_load){};
	cursor_take(in, 2, sizeof(u64));
	start = cursor_u64(in);
	size = cursor_u64(in);
	index = cursor_u64(in);
	load.time = time;
	load.name = take_string(in);
	/* Any padding follows the name, and the code ends the record. */
	cursor_take(in, in->left - size, 1);
	load.code = in->at;
	if (load.lines_start != start)
		load.lines = (struct cursor){};
	load.lines_start += parser->line_shift;
	if (!in->overrun)
		add_load(parser, load, index, start, size);
}

static void read_move(struct parser *parser, struct cursor *in, u64 time)
{
	struct jit_load load;
	u64 start, index;
	guint place;

	cursor_take(in, 3, sizeof(u64));
	start = cursor_u64(in);
	cursor_u64(in);
	index = cursor_u64(in);
	place = GPOINTER_TO_UINT(g_hash_table_lookup(parser->by_index, GSIZE_TO_POINTER(index)));
	if (!place || in->overrun)
		return;
	load = g_array_index(parser->loads, struct jit_load, place - 1);
	load.time = time;
	load.moved = true;
	add_load(parser, load, index, start, load.end - load.start);
}

/* Node 24 writes stray bytes for the names of some files. That must not cost the other records. */
static void read_lines(struct parser *parser, struct cursor in)
{
	u64 count;

	parser->next.lines_start = cursor_u64(&in);
	count = cursor_u64(&in);
	parser->next.lines = in;
	for (; count && !in.overrun; count--) {
		cursor_take(&in, 2, sizeof(u64));
		take_string(&in);
	}
	parser->next.lines.left -= in.left;
	if (in.overrun || in.left > MAX_PADDING)
		parser->next.lines = (struct cursor){};
}

/* The specification puts the table's header first. perf and the JITs have it last. */
static void read_table(struct parser *parser, struct cursor *in)
{
	u64 size = cursor_u64(in), header_size = cursor_u64(in);
	struct eh_table *table = &parser->next.table;

	cursor_u64(in);
	table->bytes = cursor_take(in, size, 1);
	in->overrun |= header_size > size;
	table->size = size - header_size;
}

static const char *read_records(struct parser *parser, struct cursor file, u32 max_loads)
{
	struct record_header header;

	while (file.left >= sizeof(header)) {
		struct cursor in;

		memcpy(&header, cursor_take(&file, 1, sizeof(header)), sizeof(header));
		/* Some JITs make the file long at once, and fill it later. */
		if (!header.size && !header.time)
			break;
		if (header.size < sizeof(header))
			return "is damaged";
		in = (struct cursor){ .left = header.size - sizeof(header) };
		in.at = cursor_take(&file, in.left, 1);
		if (file.overrun)
			break;
		if (parser->loads->len >= max_loads)
			return "has too many functions";
		if (header.type == CODE_LOAD)
			read_load(parser, &in, header.time);
		else if (header.type == CODE_MOVE)
			read_move(parser, &in, header.time);
		else if (header.type == DEBUG_INFO)
			read_lines(parser, in);
		else if (header.type == UNWINDING_INFO)
			read_table(parser, &in);
		if (in.overrun)
			return "is damaged";
	}
	return NULL;
}

struct jitdump unskew_jitdump_read(struct cursor file, u32 max_loads)
{
	g_autoptr(GHashTable) by_index = g_hash_table_new(NULL, NULL);
	struct jitdump dump = { .loads = g_array_new(FALSE, FALSE, sizeof(struct jit_load)) };
	struct parser parser = { .loads = dump.loads, .by_index = by_index };
	struct file_header header = {};

	if (file.left >= sizeof(header))
		memcpy(&header, file.at, sizeof(header));
	parser.line_shift = header.padding == V8_PADDING ? V8_LINE_SHIFT : 0;
	dump.by_tsc = header.flags & FLAG_TSC;
	if (file.left < sizeof(header))
		dump.problem = "has not been written out";
	else if (header.magic != JITDUMP_MAGIC || header.size < sizeof(header))
		dump.problem = "is no jitdump file";
	else if (header.version > MAX_VERSION)
		dump.problem = "is of a later version";
	else if (header.machine != EM_X86_64)
		dump.problem = "is not of x86-64 code";
	else
		dump.problem = read_records(&parser, cursor_from(file, header.size), max_loads);
	return dump;
}

void unskew_jitdump_line(const struct jit_load *load, u64 address, struct source_frame *frame)
{
	const char *file = NULL;
	u64 best = 0;

	address += load->lines_start - load->start;
	for (struct cursor in = load->lines; in.left;) {
		u64 start = cursor_u64(&in);
		u32 line = cursor_u64(&in);
		const char *name = take_string(&in);

		/* This byte alone stands for the last entry's file. */
		file = strcmp(name, "\xff") ? name : file;
		if (start > address || start < best)
			continue;
		best = start;
		frame->file = file && g_utf8_validate(file, -1, NULL) ? file : NULL;
		frame->line = line;
	}
}
