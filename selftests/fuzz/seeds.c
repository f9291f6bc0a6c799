// SPDX-License-Identifier: GPL-2.0-only
/* Writes the first inputs of usk/, pt/, orc/ and sframe/, in the current directory. */
#include <zstd.h>

#include "capture/usk/usk_chunk.h"
#include "image/elf_file.h"
#include "orc_input.h"

static void save(const char *target, size_t number, const void *bytes, size_t size)
{
	g_autofree char *path = g_strdup_printf("%s/seed-%zu", target, number);

	g_assert_true(g_file_set_contents(path, bytes, size, NULL));
}

static void save_chunks(void)
{
	g_autofree char *file = NULL;
	struct usk_chunk header;
	gsize size;

	g_assert_true(g_file_get_contents(KEPT_CAPTURE, &file, &size, NULL));
	save("usk", 0, file, size);
	for (size_t at = CAPTURE_MAGIC_SIZE + sizeof(u32); at < size; at += header.stored_size) {
		g_autofree u8 *contents = NULL;

		memcpy(&header, file + at, sizeof(header));
		at += sizeof(header);
		contents = g_malloc(header.size);
		g_assert_true(ZSTD_decompress(contents, header.size, file + at,
					      header.stored_size) == header.size);
		save("usk", at, contents, header.size);
	}
}

static void save_traces(void)
{
	struct reader *reader = unskew_reader_open(KEPT_CAPTURE, NULL);
	const struct record *record;

	while ((record = reader->next(reader, NULL))) {
		if (record->type == RECORD_TRACE)
			save("pt", record->trace.offset, record->trace.data, record->trace.size);
	}
	unskew_reader_close(reader);
}

/* For each of the kernel's layouts, frames of several sizes all over the program. */
static void save_orc_tables(void)
{
	static const u8 bases_and_flags[][2] = { { 5, 0 }, { 5, ORC_CALL }, { 3, ORC_CALL } };
	struct orc_input inputs[32];

	for (size_t layout = 0; layout < ARRAY_SIZE(bases_and_flags); layout++) {
		const u8 *call = bases_and_flags[layout];

		for (size_t i = 0; i < ARRAY_SIZE(inputs); i++)
			inputs[i] = (struct orc_input){ i ? 32 : 0x400,
							{ 8 + i % 3 * 8, 0, call[0], call[1] } };
		save("orc", layout, inputs, sizeof(inputs));
	}
}

static void save_sframe(size_t number, const char *program)
{
	g_autofree char *image = NULL;
	GElf_Shdr header;
	gsize size;
	Elf *elf;

	g_assert_true(g_file_get_contents(program, &image, &size, NULL));
	elf_version(EV_CURRENT);
	elf = elf_memory(image, size);
	g_assert_nonnull(unskew_elf_section(elf, ".sframe", &header));
	save("sframe", number, image + header.sh_offset, header.sh_size);
	elf_end(elf);
}

int main(void)
{
	save_chunks();
	save_traces();
	save_orc_tables();
	save_sframe(0, SFRAME_PROGRAMS "2.44");
	save_sframe(1, SFRAME_PROGRAMS "2.45");
	save_sframe(2, SFRAME_PROGRAMS "2.46");
	return 0;
}
