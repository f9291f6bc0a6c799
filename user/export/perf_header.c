// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/perf_header.h"
#include "export/perf_put.h"

#define ATTR_SIZE PERF_ATTR_SIZE_VER5
#define ATTR_ENTRY_SIZE (ATTR_SIZE + sizeof(struct perf_section))
#define NAME_ALIGNMENT 64

static void put_string(GString *out, const char *text)
{
	put_u32(out, padded_size(text, NAME_ALIGNMENT));
	put_padded(out, text, NAME_ALIGNMENT);
}

/*
 * The event is written as not precise, whatever its name says, since its IP and its callchain are
 * now from one instant.
 */
static void put_attr(GString *out, const struct event_info *event)
{
	struct perf_event_attr attr = {
		.type = event->type,
		.size = ATTR_SIZE,
		.config = event->config,
		.sample_period = event->frequency ?: event->period,
		.freq = !!event->frequency,
		.sample_type = SAMPLE_FIELDS | (event->data ? DATA_FIELDS : 0),
		.exclude_user = !event->user,
		.exclude_kernel = !event->kernel,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.sample_id_all = 1,
	};

	g_string_append_len(out, (const char *)&attr, ATTR_SIZE);
}

static void put_build_id(GString *out, const struct binary *binary)
{
	bool kernel = binary->kind == BINARY_KERNEL || g_str_has_suffix(binary->path, ".ko");
	u8 field[PERF_BUILD_ID_FIELD] = { 0 };
	gsize start;

	if (!binary->build_id.size)
		return;
	start = begin_record(out, 0,
			     PERF_MISC_BUILD_ID_SIZE |
				     (kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER));
	memcpy(field, binary->build_id.bytes, binary->build_id.size);
	field[MAX_BUILD_ID] = binary->build_id.size;
	put_u32(out, KERNEL_PID);
	put(out, field);
	put_padded(out, binary->path, NAME_ALIGNMENT);
	end_record(out, start);
}

static void put_events(GString *out, const struct capture_info *info)
{
	put_u32(out, info->events->len);
	put_u32(out, ATTR_SIZE);
	for (u32 i = 0; i < info->events->len; i++) {
		put_attr(out, info_event(info, i));
		put_u32(out, 1);
		put_string(out, info_event(info, i)->name);
		put_u64(out, i + 1);
	}
}

static void put_feature(GString *out, enum perf_feature feature, const struct decoder *decoder)
{
	const struct capture_info *info = &decoder->reader->info;
	const struct machine *machine = decoder->machine;

	switch (feature) {
	case FEATURE_BUILD_ID:
		if (!g_ptr_array_find(machine->binaries, machine->kernel, NULL))
			put_build_id(out, machine->kernel);
		for (guint i = 0; i < machine->binaries->len; i++)
			put_build_id(out, machine->binaries->pdata[i]);
		break;
	case FEATURE_OS_RELEASE:
		put_string(out, info->kernel_release ?: "unknown");
		break;
	case FEATURE_ARCH:
		put_string(out, info->arch ?: "x86_64");
		break;
	case FEATURE_CPU_NAME:
		put_string(out, info->cpu_name ?: "unknown");
		break;
	case FEATURE_COMMAND:
		put_u32(out, 1 + !!info->label);
		put_string(out, info->command ?: "unskew");
		if (info->label)
			put_string(out, info->label);
		break;
	default:
		put_events(out, info);
		break;
	}
}

static void write_features(FILE *file, const struct decoder *decoder,
			   struct perf_file_header *header)
{
	static const u8 features[] = { FEATURE_BUILD_ID, FEATURE_OS_RELEASE, FEATURE_ARCH,
				       FEATURE_CPU_NAME, FEATURE_COMMAND,    FEATURE_EVENTS };
	struct perf_section table[ARRAY_SIZE(features)];
	u64 base = header->data.offset + header->data.size + sizeof(table);
	g_autoptr(GString) out = g_string_new(NULL);

	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		table[i].offset = base + out->len;
		put_feature(out, features[i], decoder);
		table[i].size = base + out->len - table[i].offset;
		header->features[0] |= BIT(features[i]);
	}
	fwrite(table, sizeof(table), 1, file);
	fwrite(out->str, 1, out->len, file);
}

u64 unskew_perf_header_size(u32 nr_events)
{
	return sizeof(struct perf_file_header) + nr_events * (sizeof(u64) + ATTR_ENTRY_SIZE);
}

void unskew_perf_header_write(FILE *file, u64 offset, const struct decoder *decoder)
{
	const struct capture_info *info = &decoder->reader->info;
	g_autoptr(GString) out = g_string_new(NULL);
	u32 count = info->events->len;
	struct perf_file_header header = {
		.size = sizeof(header),
		.attr_size = ATTR_ENTRY_SIZE,
		.attrs = { sizeof(header) + count * sizeof(u64), count * ATTR_ENTRY_SIZE },
		.data = { offset, ftello(file) - offset },
	};

	memcpy(header.magic, PERF_MAGIC, sizeof(header.magic));
	write_features(file, decoder, &header);
	put(out, header);
	for (u32 i = 0; i < count; i++)
		put_u64(out, i + 1);
	for (u32 i = 0; i < count; i++) {
		put_attr(out, info_event(info, i));
		put_u64(out, sizeof(header) + i * sizeof(u64));
		put_u64(out, sizeof(u64));
	}
	fseeko(file, 0, SEEK_SET);
	fwrite(out->str, 1, out->len, file);
}
