// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/jit.h"
#include "image/locate.h"
#include "image/rule.h"

struct part {
	void *data;
	GDestroyNotify release;
};

struct binary *unskew_binary_new(enum binary_kind kind, const char *path, struct locator *locator)
{
	struct binary *binary = g_new0(struct binary, 1);

	binary->kind = kind;
	binary->path = g_strdup(path);
	binary->locator = locator;
	binary->segments = g_array_new(FALSE, FALSE, sizeof(struct segment));
	binary->parts = g_array_new(FALSE, FALSE, sizeof(struct part));
	binary->rules = unskew_binary_own(binary, unskew_rule_table_new(), g_hash_table_unref);
	return binary;
}

void *unskew_binary_own_part(struct binary *binary, void *data, GDestroyNotify release)
{
	g_array_append_vals(binary->parts, (&(struct part){ data, release }), 1);
	return data;
}

void unskew_binary_free(struct binary *binary)
{
	for (guint i = binary->parts->len; i--;) {
		const struct part *part = &g_array_index(binary->parts, struct part, i);

		part->release(part->data);
	}
	g_array_unref(binary->parts);
	unskew_arena_clear(&binary->arena);
	unskew_sparse_clear(&binary->code);
	elf_end(binary->debug);
	elf_end(binary->elf);
	g_array_unref(binary->segments);
	g_free(binary->elf_path);
	g_free(binary->debug_path);
	g_free(binary->path);
	g_free(binary);
}

static void read_layout(struct binary *binary)
{
	size_t file_size = 0;
	GElf_Ehdr header;
	GElf_Phdr program;

	binary->bytes = (const u8 *)elf_rawfile(binary->elf, &file_size);
	if (!binary->bytes || !gelf_getehdr(binary->elf, &header))
		return;
	binary->native = header.e_machine == EM_X86_64 && header.e_ident[EI_CLASS] == ELFCLASS64;
	binary->entry = header.e_entry;
	binary->is_library = header.e_type == ET_DYN;
	binary->is_fixed = header.e_type == ET_EXEC;
	for (int i = 0; gelf_getphdr(binary->elf, i, &program); i++) {
		struct segment segment = { program.p_vaddr, program.p_offset, program.p_filesz,
					   program.p_flags & PF_X };

		if (program.p_type == PT_INTERP && !strstr(binary->path, ".so"))
			binary->is_library = false;
		if (program.p_type == PT_LOAD && segment.offset <= file_size &&
		    segment.size <= file_size - segment.offset)
			g_array_append_val(binary->segments, segment);
	}
	for (guint i = 0; binary->native && binary->kind == BINARY_FILE &&
			  i < binary->segments->len && !binary->text.size;
	     i++)
		if (g_array_index(binary->segments, struct segment, i).executable)
			binary->text = g_array_index(binary->segments, struct segment, i);
}

void unskew_binary_take(struct binary *binary, Elf *elf)
{
	binary->sought = true;
	binary->elf = elf;
	if (elf)
		read_layout(binary);
}

bool unskew_binary_load(struct binary *binary)
{
	if (binary->sought)
		return binary->elf;
	binary->sought = true;
	if (binary->kind == BINARY_FILE)
		unskew_binary_take(binary, unskew_locate_binary(binary));
	else if (binary->jit)
		unskew_jit_fill(binary);
	return binary->elf;
}

Elf *unskew_binary_debug(struct binary *binary)
{
	if (!binary->debug_sought && binary->elf)
		binary->debug = unskew_locate_debug(binary);
	binary->debug_sought = true;
	return binary->debug;
}

size_t unskew_binary_read(const struct binary *binary, u64 vaddr, u8 *buffer, size_t size)
{
	/* Its table of functions is filled on first use, and remembers the last answer. */
	if (binary->jit)
		return unskew_jit_code_read((struct binary *)binary, vaddr, buffer, size);
	if (binary->code.pages)
		return unskew_sparse_read(&binary->code, vaddr, buffer, size);
	for (guint i = 0; binary->native && i < binary->segments->len; i++) {
		const struct segment *segment = &g_array_index(binary->segments, struct segment, i);
		u64 at = vaddr - segment->vaddr;

		if (segment->executable && at < segment->size) {
			size = MIN(size, segment->size - at);
			memcpy(buffer, binary->bytes + segment->offset + at, size);
			return size;
		}
	}
	return 0;
}

void unskew_binary_add_code(struct binary *binary, const struct code_record *code)
{
	binary->native = true;
	binary->code_replaced =
		unskew_sparse_write(&binary->code, code->address, code->data, code->size);
}
