// SPDX-License-Identifier: GPL-2.0-only
/* The input is a list of bytes to flip in a Go program's table, and in the data that leads to it. */
#include "decode.h"
#include "image/go_table.h"
#include "image/locate.h"

/* Functions are asked about in turns, so that one run stays short. */
#define TURNS 8

struct flip {
	u32 offset : 23;
	u32 in_data : 1;
	u32 bits : 8;
};

static void flip_bytes(char *image, size_t size, struct cursor input)
{
	Elf *elf = elf_memory(image, size);
	GElf_Shdr sections[2];
	struct flip flip;

	g_assert_nonnull(unskew_elf_section(elf, ".gopclntab", &sections[0]));
	g_assert_nonnull(unskew_elf_section(elf, ".go.module", &sections[1]) ?:
				 unskew_elf_section(elf, ".noptrdata", &sections[1]));
	elf_end(elf);
	while (input.left >= sizeof(flip)) {
		memcpy(&flip, cursor_take(&input, 1, sizeof(flip)), sizeof(flip));
		image[sections[flip.in_data].sh_offset +
		      flip.offset % sections[flip.in_data].sh_size] ^= flip.bits;
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const struct search_paths paths = { .symfs = "/dev/null" };
	struct locator *locator = unskew_locator_new(&paths);
	struct binary *binary = unskew_binary_new(BINARY_FILE, "/go", locator);
	g_autofree char *image = NULL;
	const GPtrArray *functions;
	gsize length;
	u64 end;

	g_assert_true(g_file_get_contents(GO_PROGRAM, &image, &length, NULL));
	flip_bytes(image, length, (struct cursor){ data, size });
	unskew_binary_take(binary, elf_memory(image, length));
	functions = unskew_functions_of(binary)->sorted;
	g_assert_true(size || functions->len);
	for (guint i = size % TURNS; i < functions->len; i += TURNS) {
		struct function *function = functions->pdata[i];
		u64 middle = function->start + (function->end - function->start) / 2;
		const GArray *frames = unskew_source_frames(binary, middle);

		g_assert_true(!unskew_go_rule(binary, middle, &end) || end > middle);
		for (guint k = 0; k < frames->len; k++) {
			const struct source_frame *frame =
				&g_array_index(frames, struct source_frame, k);

			g_assert_true(strlen(frame->name ?: "") + strlen(frame->file ?: "") <
				      length);
		}
	}
	unskew_binary_free(binary);
	unskew_locator_free(locator);
	return 0;
}
