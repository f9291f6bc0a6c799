// SPDX-License-Identifier: GPL-2.0-or-later
/* Threads and mappings are written when a sample first needs them, with that sample's time. */
#include <sys/mman.h>

#include "capture/perf/format.h"
#include "output/perf_data.h"

#define SAMPLE_FIELDS                                                                   \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN)
#define ATTR_SIZE PERF_ATTR_SIZE_VER5
#define NAME_ALIGNMENT 64
#define MAX_NAME 4095
#define SAMPLES_PER_ROUND 4096
/* Room ahead of the data, for events that a pipe or a trace adds on the way. */
#define LATE_EVENTS 64
/* A [skew] frame has no address, so it gets one in a made-up mapping where no code can be. */
#define SKEW_ADDRESS 0x800
#define SKEW_SIZE 0x100

struct writer {
	FILE *file;
	struct decoder *decoder;
	GString *out;
	struct record origin; /* the task and time of the last sample */
	GHashTable *comms; /* the last one written, by tid */
	GHashTable *versions; /* of the last space written, by pid */
	u64 data_size;
	u64 stacks_cut;
};

#define put(out, value) g_string_append_len(out, (const char *)&(value), sizeof(value))

static void put_u32(GString *out, u32 value)
{
	put(out, value);
}

static void put_u64(GString *out, u64 value)
{
	put(out, value);
}

static u32 padded_size(const char *text, u32 alignment)
{
	return strnlen(text, MAX_NAME) / alignment * alignment + alignment;
}

static void put_padded(GString *out, const char *text, u32 alignment)
{
	gsize end = out->len + padded_size(text, alignment);

	g_string_append_len(out, text, strnlen(text, MAX_NAME));
	while (out->len < end)
		g_string_append_c(out, 0);
}

static void put_string(GString *out, const char *text)
{
	put_u32(out, padded_size(text, NAME_ALIGNMENT));
	put_padded(out, text, NAME_ALIGNMENT);
}

static gsize begin_record(GString *out, u32 type, u16 misc)
{
	struct perf_event_header header = { type, misc, 0 };

	put(out, header);
	return out->len - sizeof(header);
}

static void end_record(GString *out, gsize start)
{
	u16 size = out->len - start;

	memcpy(out->str + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

static void put_origin(GString *out, const struct record *record)
{
	put_u32(out, record->pid);
	put_u32(out, record->tid);
	put_u64(out, record->time);
	put_u64(out, record->cpu == NO_CPU ? 0 : record->cpu);
}

static void end_sideband(struct writer *writer, gsize start)
{
	put_origin(writer->out, &writer->origin);
	put_u64(writer->out, 1);
	end_record(writer->out, start);
}

static void put_mapping(struct writer *writer, u32 pid, const struct mapping *mapping,
			const char *name)
{
	GString *out = writer->out;
	gsize start =
		begin_record(out, PERF_RECORD_MMAP2,
			     pid == KERNEL_PID ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
	const u64 no_inode[3] = { 0 };

	put_u32(out, pid);
	put_u32(out, pid);
	put_u64(out, mapping->start);
	put_u64(out, mapping->end - mapping->start);
	put_u64(out, mapping->offset);
	put(out, no_inode);
	put_u32(out, PROT_READ | PROT_EXEC);
	put_u32(out, MAP_PRIVATE);
	put_padded(out, name, sizeof(u64));
	end_sideband(writer, start);
}

static bool is_news(struct writer *writer, u32 pid, const struct space *space)
{
	void *version = GSIZE_TO_POINTER(space->version + 1);

	if (g_hash_table_lookup(writer->versions, GUINT_TO_POINTER(pid)) == version)
		return false;
	g_hash_table_insert(writer->versions, GUINT_TO_POINTER(pid), version);
	return true;
}

/* perf places the kernel by the address of a symbol, which it finds in the mapping's offset. */
static void put_kernel(struct writer *writer)
{
	const struct machine *machine = writer->decoder->machine;
	const struct space *space = machine->kernel_space;
	bool anchored = machine->kernel_anchor && *machine->kernel_anchor;

	for (guint i = 0; i < space->mappings->len; i++) {
		struct mapping mapping = *space_mapping_at(space, i);
		const struct function *first =
			unskew_function_after(mapping.binary, mapping.start - 1);
		g_autofree char *name = NULL;

		if (mapping.binary != machine->kernel) {
			name = g_strdup(mapping.binary->path);
		} else if (first && first->module) {
			name = g_strdup(first->module);
		} else {
			name = g_strconcat(KERNEL_DSO, anchored ? machine->kernel_anchor : "_text",
					   NULL);
			mapping.offset = anchored ? machine->kernel_anchor_address : mapping.start;
		}
		put_mapping(writer, KERNEL_PID, &mapping, name);
	}
}

static void put_context(struct writer *writer)
{
	const struct decoder *decoder = writer->decoder;
	const struct record *record = decoder->record;
	const struct space *space = decoder->thread->space;
	const char *comm = decoder->thread->comm;

	if (comm &&
	    g_strcmp0(comm, g_hash_table_lookup(writer->comms, GUINT_TO_POINTER(record->tid)))) {
		gsize start = begin_record(writer->out, PERF_RECORD_COMM, 0);

		put_u32(writer->out, record->pid);
		put_u32(writer->out, record->tid);
		put_padded(writer->out, comm, sizeof(u64));
		end_sideband(writer, start);
		g_hash_table_insert(writer->comms, GUINT_TO_POINTER(record->tid), g_strdup(comm));
	}
	if (is_news(writer, KERNEL_PID, decoder->machine->kernel_space))
		put_kernel(writer);
	if (!is_news(writer, record->pid, space))
		return;
	for (guint i = 0; i < space->mappings->len; i++) {
		const struct mapping *mapping = space_mapping_at(space, i);

		put_mapping(writer, record->pid, mapping,
			    mapping->binary->kind == BINARY_ANONYMOUS ? "//anon" :
									mapping->binary->path);
	}
	put_mapping(writer, record->pid,
		    &(struct mapping){ .start = SKEW_ADDRESS, .end = SKEW_ADDRESS + SKEW_SIZE },
		    "[skew]");
}

static void put_callchain(GString *out, const struct stack *stack)
{
	gsize start = out->len;
	u64 context = 0, count;

	put_u64(out, 0);
	for (u32 i = 0; i < MIN(stack->nr, MAX_EXPORTED_FRAMES); i++) {
		u64 ip = stack->frames[i].source == SOURCE_SKEW ? SKEW_ADDRESS :
								  stack->frames[i].ip;
		u64 mode = is_kernel_address(ip) ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;

		if (mode != context)
			put_u64(out, context = mode);
		put_u64(out, ip);
	}
	count = (out->len - start) / sizeof(u64) - 1;
	memcpy(out->str + start, &count, sizeof(count));
}

static void put_sample(struct writer *writer)
{
	const struct decoder *decoder = writer->decoder;
	const struct sample *sample = &decoder->record->sample;
	GString *out = writer->out;
	gsize start = begin_record(out, PERF_RECORD_SAMPLE,
				   is_kernel_address(sample->ip) ? PERF_RECORD_MISC_KERNEL :
								   PERF_RECORD_MISC_USER);

	put_u64(out, sample->event + 1);
	put_u64(out, sample->ip);
	put_origin(out, decoder->record);
	put_u64(out, sample->period);
	put_callchain(out, &decoder->stack);
	end_record(out, start);
	writer->stacks_cut += decoder->stack.nr > MAX_EXPORTED_FRAMES;
}

static void put_losses(struct writer *writer, u64 count)
{
	gsize start = begin_record(writer->out, PERF_RECORD_LOST_SAMPLES, 0);

	put_u64(writer->out, count);
	end_sideband(writer, start);
}

static u64 flush(struct writer *writer)
{
	u64 size = fwrite(writer->out->str, 1, writer->out->len, writer->file);

	g_string_truncate(writer->out, 0);
	return size;
}

static void write_data(struct writer *writer, GError **error)
{
	const struct totals *totals = &writer->decoder->totals;
	bool ordered = true;
	u64 lost = 0;

	while (!ferror(writer->file) && unskew_decoder_next(writer->decoder, error)) {
		ordered &= writer->decoder->record->time >= writer->origin.time;
		writer->origin = *writer->decoder->record;
		put_context(writer);
		if (totals->losses[LOSS_SAMPLES] > lost)
			put_losses(writer, totals->losses[LOSS_SAMPLES] - lost);
		lost = totals->losses[LOSS_SAMPLES];
		put_sample(writer);
		if (ordered && !(totals->samples % SAMPLES_PER_ROUND))
			end_record(writer->out,
				   begin_record(writer->out, TOOL_RECORD_FINISHED_ROUND, 0));
		writer->data_size += flush(writer);
	}
	if (totals->losses[LOSS_SAMPLES] > lost)
		put_losses(writer, totals->losses[LOSS_SAMPLES] - lost);
	/* perf takes a file without data for one that was never finished. */
	end_record(writer->out, begin_record(writer->out, TOOL_RECORD_FINISHED_ROUND, 0));
	writer->data_size += flush(writer);
}

/* Not precise, whatever its name: IP and callchain are now from one instant. */
static void put_attr(GString *out, const struct event_info *event)
{
	struct perf_event_attr attr = {
		.type = event->type,
		.size = ATTR_SIZE,
		.config = event->config,
		.sample_period = event->frequency ?: event->period,
		.freq = !!event->frequency,
		.sample_type = SAMPLE_FIELDS,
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

static void write_features(struct writer *writer, struct perf_file_header *header)
{
	static const u8 features[] = { FEATURE_BUILD_ID, FEATURE_OS_RELEASE, FEATURE_ARCH,
				       FEATURE_CPU_NAME, FEATURE_COMMAND,    FEATURE_EVENTS };
	struct perf_section table[ARRAY_SIZE(features)];
	u64 base = header->data.offset + header->data.size + sizeof(table);
	GString *out = writer->out;

	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		table[i].offset = base + out->len;
		put_feature(out, features[i], writer->decoder);
		table[i].size = base + out->len - table[i].offset;
		header->features[0] |= BIT(features[i]);
	}
	fwrite(table, sizeof(table), 1, writer->file);
	flush(writer);
}

static void write_head(struct writer *writer, struct perf_file_header *header)
{
	const struct capture_info *info = &writer->decoder->reader->info;
	u32 count = info->events->len;
	GString *out = writer->out;

	header->attrs = (struct perf_section){ sizeof(*header) + count * sizeof(u64),
					       count * header->attr_size };
	put(out, *header);
	for (u32 i = 0; i < count; i++)
		put_u64(out, i + 1);
	for (u32 i = 0; i < count; i++) {
		put_attr(out, info_event(info, i));
		put_u64(out, sizeof(*header) + i * sizeof(u64));
		put_u64(out, sizeof(u64));
	}
	fseek(writer->file, 0, SEEK_SET);
	flush(writer);
}

u64 unskew_perf_data_write(FILE *file, struct decoder *decoder, GError **error)
{
	g_autoptr(GHashTable) comms = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) versions = g_hash_table_new(NULL, NULL);
	g_autoptr(GString) out = g_string_new(NULL);
	struct writer writer = { file, decoder, out, .comms = comms, .versions = versions };
	u32 max_events = decoder->reader->info.events->len + LATE_EVENTS;
	struct perf_file_header header = {
		.size = sizeof(header),
		.attr_size = ATTR_SIZE + sizeof(struct perf_section),
	};

	memcpy(header.magic, PERF_MAGIC, sizeof(header.magic));
	header.data.offset = sizeof(header) + max_events * (header.attr_size + sizeof(u64));
	fseek(file, (long)header.data.offset, SEEK_SET);
	write_data(&writer, error);
	header.data.size = writer.data_size;
	write_features(&writer, &header);
	if (decoder->reader->info.events->len <= max_events)
		write_head(&writer, &header);
	else if (!*error)
		unskew_fail(
			error,
			"the pipe names too many events late; save it with 'perf inject -o FILE' first");
	return writer.stacks_cut;
}
