// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/cover.h"
#include "base/text.h"
#include "image/jit_code.h"

/* A JIT patches calls and constants. Another function has more of its bytes different. */
#define MAX_PATCHED_OF_LINE 14

/* A load or a line of a map, of which the parts that nothing later covers become functions. */
struct claim {
	struct binary *binary;
	const char *name;
	const struct jit_load *load;
};

static void give_code(struct function *function, const struct jit_load *load)
{
	function->load = load;
	function->rewritten = load->moved || function->start != load->start ||
			      function->end != load->end;
}

size_t unskew_jit_code_read(struct binary *binary, u64 address, u8 *buffer, size_t size)
{
	const struct function *function = unskew_function_at(binary, address);

	if (!function || !function->load)
		return unskew_sparse_read(&binary->code, address, buffer, size);
	size = MIN(size, function->end - address);
	memcpy(buffer, function->load->code + (address - function->load->start), size);
	if (function->rewritten)
		unskew_sparse_overlay(&binary->code, address, buffer, size);
	return size;
}

static void add_part(u64 start, u64 end, void *data)
{
	const struct claim *claim = data;
	struct function *function =
		unskew_functions_add(claim->binary, start, end - start, claim->name);

	if (claim->load)
		give_code(function, claim->load);
}

void unskew_jit_code_add_load(struct binary *binary, GTree *cover, const struct jit_load *load)
{
	unskew_cover_add(cover, load->start, load->end, add_part,
			 &(struct claim){ binary, load->name, load });
}

/* Takes the last line off @text, and returns a copy of it. */
static char *take_last_line(struct cursor *text, GString *line)
{
	u64 end = text->left;

	while (text->left && text->at[text->left - 1] != '\n' && text->at[text->left - 1] != '\r')
		text->left--;
	g_string_truncate(line, 0);
	g_string_append_len(line, (const char *)text->at + text->left, (gssize)(end - text->left));
	text->left -= !!text->left;
	return line->str + byte_order_mark_size(line->str);
}

bool unskew_jit_code_add_map(struct binary *binary, GTree *cover, struct cursor map, u32 *room)
{
	g_autoptr(GHashTable) name_by_start = g_hash_table_new(NULL, NULL);
	g_autoptr(GTree) own_cover = unskew_cover_new();
	g_autoptr(GString) line = g_string_new(NULL);
	struct claim claim = { .binary = binary };
	bool overlaps = false;

	while (map.left && *room) {
		char *name = take_last_line(&map, line);
		u64 start = g_ascii_strtoull(name, &name, 16);
		u64 end = start + g_ascii_strtoull(name, &name, 16);

		if (end <= start || !g_ascii_isspace(*name) || !*g_strstrip(name))
			continue;
		--*room;
		claim.name = g_string_chunk_insert(unskew_functions_of(binary)->strings, name);
		unskew_cover_add(cover, start, end, add_part, &claim);
		if (overlaps || unskew_cover_add(own_cover, start, end, NULL, NULL))
			g_hash_table_insert(name_by_start, GSIZE_TO_POINTER(start),
					    (char *)claim.name);
		else
			overlaps = g_strcmp0(
				g_hash_table_lookup(name_by_start, GSIZE_TO_POINTER(start)), name);
	}
	return overlaps;
}

static void note_change(GArray *changes, struct jit_change change)
{
	g_array_append_val(changes, change);
}

/* What sticks out of the range keeps its name: a JIT may list a stub within a larger blob. */
static void clear_range(struct binary *binary, u64 start, u64 end, GArray *changes)
{
	struct function *first = unskew_function_at(binary, start);
	const struct function *last = unskew_function_at(binary, end - 1);
	u64 last_end = last ? last->end : end;

	note_change(changes, (struct jit_change){ binary, first ? first->start : start, last_end,
						  JIT_REPLACED });
	unskew_functions_remove(binary, start, end, NULL);
	if (first)
		first->rewritten = true;
	if (last_end > end) {
		struct function *rest =
			unskew_functions_insert(binary, end, last_end - end, last->symbol);

		rest->load = last->load;
		rest->rewritten = true;
	}
}

void unskew_jit_code_replace(struct binary *binary, const struct jit_load *load, GArray *changes)
{
	const struct function *present = unskew_function_at(binary, load->start);

	if (present && present->load == load)
		return;
	clear_range(binary, load->start, load->end, changes);
	unskew_sparse_move(&binary->code, load->start, load->end - load->start, NULL);
	give_code(unskew_functions_insert(binary, load->start, load->end - load->start, load->name),
		  load);
}

static bool ran_in(const struct sample *sample, const struct function *function)
{
	const u64 ips[] = { sample->ip, sample->pmi.value[REG_IP], sample->user.value[REG_IP] };

	for (size_t i = 0; i < ARRAY_SIZE(ips); i++)
		if (function->start <= ips[i] && ips[i] < function->end)
			return true;
	return false;
}

/* @part is no longer than a line, and lies within @function, which may be NULL. */
static void take_part(struct binary *binary, struct function *function,
		      const struct code_record *part, const struct sample *sample, GArray *changes)
{
	u8 known[CODE_LINE_SIZE];
	size_t size = unskew_jit_code_read(binary, part->address, known, part->size);
	bool dumped = function && function->load;
	u32 differing = 0;

	for (size_t i = 0; i < size; i++)
		differing += known[i] != part->data[i];
	if ((size == part->size && !differing) || (dumped && !(sample && ran_in(sample, function))))
		return;
	if (dumped)
		function->rewritten = true;
	if (dumped && differing > MAX_PATCHED_OF_LINE)
		clear_range(binary, function->start, function->end, changes);
	unskew_sparse_write(&binary->code, part->address, part->data, part->size);
	note_change(changes, (struct jit_change){ binary, part->address, part->address + part->size,
						  differing ? JIT_REWRITTEN : JIT_LEARNT });
}

void unskew_jit_code_copy(struct binary *binary, const struct code_record *copy,
			  const struct sample *sample, GArray *changes)
{
	for (u64 done = 0; done < copy->size;) {
		u64 at = copy->address + done, size = MIN(copy->size - done, CODE_LINE_SIZE);
		struct function *function = unskew_function_at(binary, at);
		const struct function *next = function ? NULL : unskew_function_after(binary, at);

		if (function || next)
			size = MIN(size, (function ? function->end : next->start) - at);
		take_part(binary, function, &(struct code_record){ at, copy->data + done, size },
			  sample, changes);
		done += size;
	}
}
