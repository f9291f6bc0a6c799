// SPDX-License-Identifier: GPL-2.0-only
/* The input is the .sframe of a small program, which is then checked as by check --binary. */
#include "check/findings_formats.h"
#include "decode.h"
#include "image/locate.h"
#include "image/sframe.h"

/* The section ends the buffer, so that ASan sees any read past it. */
static char *program_with(const u8 *table, size_t size, gsize *length)
{
	Elf64_Shdr *section;
	GElf_Shdr header;
	size_t index;
	char *image;
	Elf *elf;

	g_assert_true(g_file_get_contents(SFRAME_PROGRAMS "2.46", &image, length, NULL));
	elf = elf_memory(image, *length);
	index = elf_ndxscn(unskew_elf_section(elf, ".sframe", &header));
	g_assert_true(index != SHN_UNDEF);
	elf_end(elf);
	image = g_realloc(image, *length + size);
	section = (Elf64_Shdr *)(image + ((Elf64_Ehdr *)image)->e_shoff) + index;
	section->sh_offset = *length;
	section->sh_size = size;
	memcpy(image + *length, table, size);
	*length += size;
	return image;
}

static void check(struct binary *binary)
{
	g_autoptr(GString) out = g_string_new(NULL);
	struct findings findings;
	struct scan scan;
	const struct check_result result = { .scan = &scan,
					     .findings = &findings,
					     .verbose = true };

	unskew_findings_init(&findings);
	unskew_scan_init(&scan, &findings);
	g_assert_true(unskew_scan_binary(&scan, binary, NULL));
	unskew_findings_finish(&findings);
	unskew_findings_text(out, &result);
	unskew_findings_json(out, &result);
	unskew_scan_clear(&scan);
	unskew_findings_clear(&findings);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const struct search_paths paths = { .symfs = "/dev/null" };
	struct locator *locator = unskew_locator_new(&paths);
	struct binary *binary = unskew_binary_new(BINARY_FILE, "/frames", locator);
	gsize length;
	g_autofree char *image = program_with(data, size, &length);

	unskew_binary_take(binary, elf_memory(image, length));
	/* A table with a fault is not to be used in part. */
	g_assert_false(unskew_sframe_problem(binary) && unskew_sframe_is_present(binary));
	check(binary);
	unskew_binary_free(binary);
	unskew_locator_free(locator);
	return 0;
}
