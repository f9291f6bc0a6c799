// SPDX-License-Identifier: GPL-2.0-only
/*
 * The input is a kernel's ORC tables. The recorder reads them, and what it stores unwinds the kept
 * capture, lifted into the kernel. This file stands in for the recorder's kcore.c and sink.c.
 */
#include "decode.h"
#include "image/orc.h"
#include "lift.h"
#include "orc_input.h"
#include "recorder/orc_tables.h"

#define TABLES (LIFTED_PROGRAM + 0x1000000)

struct kcore {
	GByteArray *memory; /* from TABLES on */
};

static struct orc_record stored;

bool unskew_kcore_read(const struct kcore *kcore, u64 address, void *buffer, size_t size)
{
	u64 at = address - TABLES;

	if (at > kcore->memory->len || size > kcore->memory->len - at)
		return false;
	memcpy(buffer, kcore->memory->data + at, size);
	return true;
}

void unskew_output_add(struct output *output G_GNUC_UNUSED, struct record *record)
{
	stored = record->orc;
	stored.entries = g_memdup2(stored.entries, stored.nr * sizeof(*stored.entries));
}

void unskew_output_warn(struct output *output G_GNUC_UNUSED, const char *format G_GNUC_UNUSED, ...)
{
}

/* .orc_unwind_ip, and behind it .orc_unwind. */
static GByteArray *kernel_memory(const struct orc_input *inputs, size_t nr)
{
	GByteArray *memory = g_byte_array_new();
	u64 code = LIFTED_PROGRAM;

	for (size_t i = 0; i < nr; i++) {
		s32 offset;

		code += inputs[i].distance;
		offset = (s32)(code - (TABLES + memory->len));
		g_byte_array_append(memory, (u8 *)&offset, sizeof(offset));
	}
	for (size_t i = 0; i < nr; i++)
		g_byte_array_append(memory, (u8 *)&inputs[i].entry, sizeof(inputs[i].entry));
	return memory;
}

/* If any entry is found where one starts, it is that one. */
static void look_up_each(void)
{
	struct binary *kernel = unskew_binary_new(BINARY_KERNEL, KERNEL_DSO, NULL);
	g_autoptr(GString) text = g_string_new(NULL);

	unskew_orc_add(kernel, &stored);
	for (u32 i = 0; i < stored.nr; i++) {
		const struct orc_entry *found = unskew_orc_at(kernel, stored.entries[i].start);

		g_assert_true(!found || found->start == stored.entries[i].start);
		unskew_orc_format(&stored.entries[i], text);
	}
	unskew_binary_free(kernel);
}

/* The kernel has no use for the other mappings, so the tables take their place. */
static bool edit(struct record *record, struct cursor input G_GNUC_UNUSED)
{
	lift_into_kernel(record);
	if (record->type == RECORD_MAPPING && record->pid != KERNEL_PID) {
		record->type = RECORD_ORC;
		record->pid = KERNEL_PID;
		record->orc = stored;
	}
	return record->type != RECORD_TRACE;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	size_t nr = size / sizeof(struct orc_input);
	struct kcore kcore = { kernel_memory((const struct orc_input *)data, nr) };
	const struct kallsyms kallsyms = {
		.landmarks = { [MARK_ORC_UNWINDER] = LIFTED_PROGRAM,
			       [MARK_ORC_IPS] = TABLES,
			       [MARK_ORC_IPS_END] = TABLES + nr * sizeof(s32),
			       [MARK_ORC_ENTRIES] = TABLES + nr * sizeof(s32) },
	};
	struct orc_tables *tables = unskew_orc_tables_new(NULL, &kcore, &kallsyms);

	stored = (struct orc_record){ 0 };
	if (tables)
		unskew_orc_tables_store(tables, LIFTED_PROGRAM, LIFTED_PROGRAM + CAPTURE_PAGE_SIZE,
					NULL);
	look_up_each();
	if (stored.nr)
		decode_edited(edit, (struct cursor){ 0 }, (struct tracer_options){ 0 });
	g_free((void *)stored.entries);
	unskew_orc_tables_free(tables);
	g_byte_array_unref(kcore.memory);
	return 0;
}
