// SPDX-License-Identifier: GPL-2.0-or-later
/* The coding of a capture's info, and of every record but the sample. */
#include "capture/usk/usk.h"
#include "capture/usk/usk_codec.h"

#define MAX_TEXT (8U << 20) /* more than a command line can be */
#define MAX_EVENTS 4096U
#define MAX_ORC_ENTRIES 65536U

void unskew_usk_buffer_grow(struct usk_buffer *buffer, size_t size)
{
	buffer->capacity = buffer->size + buffer->size / 2 + size + CAPTURE_PAGE_SIZE;
	buffer->data = g_realloc(buffer->data, buffer->capacity);
}

static void free_thread(void *data)
{
	struct usk_thread *thread = data;

	g_free(thread->user_stack.bytes);
	g_free(thread->kernel_stack.bytes);
	g_free(thread);
}

void unskew_usk_codec_init(struct usk_codec *codec, bool writing)
{
	*codec = (struct usk_codec){
		.writing = writing,
		.history.threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
		.dictionary = g_new0(struct usk_dictionary, 1),
	};
}

void unskew_usk_codec_restart(struct usk_codec *codec)
{
	g_hash_table_remove_all(codec->history.threads);
	codec->history = (struct usk_history){ .threads = codec->history.threads };
}

void unskew_usk_codec_forget_code(struct usk_codec *codec)
{
	g_clear_pointer(&codec->known_lines, g_free);
}

void unskew_usk_codec_clear(struct usk_codec *codec)
{
	g_free(codec->known_lines);
	g_hash_table_unref(codec->history.threads);
	g_free(codec->dictionary);
	g_free(codec->out.data);
	for (int side = 0; side < NR_SIDES; side++)
		g_free(codec->side_out[side].data);
	g_free(codec->branches.data);
	g_free(codec->orc_entries.data);
	g_free(codec->hooks.data);
	g_free(codec->callchain.data);
	for (int kind = 0; kind < NR_CHAINS; kind++)
		g_free(codec->links[kind].data);
}

/* The size counts the terminating zero, so that 0 can stand for no string. */
static const char *code_optional_text(struct usk_codec *codec, const char *text)
{
	u64 size = code_limited(codec, codec->writing && text ? strlen(text) + 1 : 0, MAX_TEXT,
				"bytes in a text");

	if (!size)
		return NULL;
	text = code_bytes(codec, text, size);
	return code_require(codec, text && !text[size - 1]) ? text : NULL;
}

static const char *code_text(struct usk_codec *codec, const char *text)
{
	return code_optional_text(codec, text) ?: "";
}

static void code_owned_text(struct usk_codec *codec, char **field)
{
	const char *text = code_optional_text(codec, *field);

	if (!codec->writing)
		*field = g_strdup(text);
}

static void code_event(struct usk_codec *codec, struct event_info *event)
{
	code_owned_text(codec, &event->name);
	code_require(codec, event->name);
	code_owned_text(codec, &event->programmed);
	event->type = code_number(codec, event->type);
	event->config = code_number(codec, event->config);
	event->precise = code_bounded(codec, event->precise, 3);
	event->period = code_number(codec, event->period);
	event->frequency = code_number(codec, event->frequency);
	event->user = code_bounded(codec, event->user, 1);
	event->kernel = code_bounded(codec, event->kernel, 1);
	event->lbr = code_bounded(codec, event->lbr, LBR_FILTERED);
}

static void code_trace_info(struct usk_codec *codec, struct trace_info *trace)
{
	trace->present = code_bounded(codec, trace->present, 1);
	trace->snapshot = code_bounded(codec, trace->snapshot, 1);
	trace->config = code_number(codec, trace->config);
	trace->tsc_ctc_numerator = code_number(codec, trace->tsc_ctc_numerator);
	trace->tsc_ctc_denominator = code_number(codec, trace->tsc_ctc_denominator);
	trace->max_nonturbo_ratio = code_number(codec, trace->max_nonturbo_ratio);
	trace->time_shift = code_bounded(codec, trace->time_shift, 63);
	trace->time_mult = code_number(codec, trace->time_mult);
	trace->time_zero = code_number(codec, trace->time_zero);
}

static void code_event_additions(struct usk_codec *codec, struct capture_info *info)
{
	bool any_data = false;

	for (u32 i = 0; i < info->events->len; i++)
		any_data |= info_event(info, i)->data;
	if (!code_has_more(codec, any_data))
		return;
	for (u32 i = 0; i < info->events->len; i++)
		info_event(info, i)->data = code_bounded(codec, info_event(info, i)->data, 1);
}

void unskew_usk_code_info(struct usk_codec *codec, struct capture_info *info)
{
	char **texts[] = { &info->arch,	     &info->cpu_name,	    &info->cpu_id,
			   &info->microcode, &info->kernel_release, &info->pebs_format,
			   &info->label,     &info->command };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		code_owned_text(codec, texts[i]);
	code_trace_info(codec, &info->trace);
	g_array_set_size(info->events,
			 code_limited(codec, info->events->len, MAX_EVENTS, "events"));
	for (u32 i = 0; i < info->events->len; i++) {
		code_event(codec, info_event(info, i));
		info_event(info, i)->shares_pmis = info->events->len > 1;
	}
	code_event_additions(codec, info);
}

static void code_build_id(struct usk_codec *codec, struct build_id *id)
{
	const u8 *bytes;

	id->size = code_bounded(codec, id->size, MAX_BUILD_ID);
	bytes = code_bytes(codec, id->bytes, id->size);
	if (!codec->writing && !codec->in.overrun)
		memcpy(id->bytes, bytes, id->size);
}

static const void *code_blob(struct usk_codec *codec, const void *data, u64 *size)
{
	*size = code_limited(codec, *size, USK_MAX_BLOB, "bytes in a binary or a piece of trace");
	return code_bytes(codec, data, *size);
}

static void code_mapping(struct usk_codec *codec, struct mapping_record *mapping)
{
	mapping->start = code_number(codec, mapping->start);
	mapping->size = code_number(codec, mapping->size);
	mapping->offset = code_number(codec, mapping->offset);
	mapping->inode = code_number(codec, mapping->inode);
	code_build_id(codec, &mapping->build_id);
	mapping->path = code_text(codec, mapping->path);
	if (!code_has_more(codec, mapping->inode))
		return;
	mapping->device = code_number(codec, mapping->device);
	mapping->generation = code_number(codec, mapping->generation);
	mapping->code_sum = code_number(codec, mapping->code_sum);
	mapping->superseded = code_bounded(codec, mapping->superseded, 1);
}

static void code_binary(struct usk_codec *codec, struct binary_record *binary)
{
	binary->path = code_text(codec, binary->path);
	code_build_id(codec, &binary->build_id);
	binary->data = code_blob(codec, binary->data, &binary->size);
}

static void code_kernel_code(struct usk_codec *codec, struct code_record *code)
{
	u64 size = code->size;

	code->address = code_number(codec, code->address);
	code->data = code_blob(codec, code->data, &size);
	code->size = size;
}

static struct orc_entry code_orc_entry(struct usk_codec *codec, struct orc_entry entry, u64 last)
{
	entry.start = code_delta(codec, entry.start, last);
	entry.type = code_bounded(codec, entry.type, ORC_REGS_PARTIAL);
	entry.signal = code_bounded(codec, entry.signal, 1);
	entry.sp_base = code_bounded(codec, entry.sp_base, ORC_BASE_SP_INDIRECT);
	entry.sp_offset = (s16)code_delta(codec, entry.sp_offset, 0);
	entry.bp_base = code_bounded(codec, entry.bp_base, ORC_BASE_SP_INDIRECT);
	entry.bp_offset = (s16)code_delta(codec, entry.bp_offset, 0);
	return entry;
}

static void code_orc(struct usk_codec *codec, struct orc_record *orc)
{
	struct orc_entry *coded;

	orc->address = code_number(codec, orc->address);
	orc->size = code_bounded(codec, orc->size, UINT32_MAX);
	orc->nr = code_limited(codec, orc->nr, MAX_ORC_ENTRIES, "ORC entries in a record");
	coded = usk_buffer_reserve(&codec->orc_entries, orc->nr * sizeof(*coded));
	for (u32 i = 0; i < orc->nr && !codec->in.overrun; i++)
		coded[i] = code_orc_entry(codec,
					  codec->writing ? orc->entries[i] : (struct orc_entry){},
					  i ? coded[i - 1].start : orc->address);
	if (!codec->writing)
		orc->entries = coded;
}

static void code_change(struct usk_codec *codec, struct change_record *change)
{
	change->kind = code_bounded(codec, change->kind, CHANGE_UNSURE);
	change->address = code_number(codec, change->address);
	change->size = code_number(codec, change->size);
	change->name = code_text(codec, change->name);
	change->owner = code_text(codec, change->owner);
	if (!codec->writing)
		code_require(codec, change_is_sound(change));
}

static void code_jit(struct usk_codec *codec, struct jit_record *jit)
{
	jit->kind = code_bounded(codec, jit->kind, JIT_CLOCK);
	jit->since = code_number(codec, jit->since);
	jit->address = code_number(codec, jit->address);
	jit->path = code_text(codec, jit->path);
	jit->data = code_blob(codec, jit->data, &jit->size);
	if (jit->kind == JIT_CODE)
		code_require(codec,
			     jit->size <= CAPTURE_PAGE_SIZE && is_user_address(jit->address));
}

static void code_body(struct usk_codec *codec, struct record *record)
{
	switch (record->type) {
	case RECORD_SAMPLE:
		unskew_usk_code_sample(codec, record->tid, record->time, &record->sample);
		break;
	case RECORD_MAPPING:
		code_mapping(codec, &record->mapping);
		break;
	case RECORD_COMM:
		record->comm.name = code_text(codec, record->comm.name);
		record->comm.exec = code_bounded(codec, record->comm.exec, 1);
		break;
	case RECORD_FORK:
	case RECORD_EXIT:
		record->task.parent_pid = code_number(codec, record->task.parent_pid);
		record->task.parent_tid = code_number(codec, record->task.parent_tid);
		break;
	case RECORD_LOSS:
		record->loss.kind = code_bounded(codec, record->loss.kind, NR_LOSS_KINDS - 1);
		record->loss.count = code_number(codec, record->loss.count);
		break;
	case RECORD_BINARY:
		code_binary(codec, &record->binary);
		break;
	case RECORD_SYMBOLS:
		record->symbols.text =
			code_blob(codec, record->symbols.text, &record->symbols.size);
		break;
	case RECORD_CODE:
		code_kernel_code(codec, &record->code);
		break;
	case RECORD_TRACE:
		record->trace.offset = code_number(codec, record->trace.offset);
		record->trace.data = code_blob(codec, record->trace.data, &record->trace.size);
		break;
	case RECORD_SWITCH:
		record->context_switch.out = code_bounded(codec, record->context_switch.out, 1);
		break;
	case RECORD_PMU_TIME:
		record->pmu_time.enabled = code_number(codec, record->pmu_time.enabled);
		record->pmu_time.running = code_number(codec, record->pmu_time.running);
		if (code_has_more(codec, record->pmu_time.event))
			record->pmu_time.event =
				code_bounded(codec, record->pmu_time.event, MAX_EVENTS - 1);
		break;
	case RECORD_ORC:
		code_orc(codec, &record->orc);
		break;
	case RECORD_CHANGE:
		code_change(codec, &record->change);
		break;
	case RECORD_JIT:
		code_jit(codec, &record->jit);
		break;
	case NR_RECORD_TYPES: /* any type from a later writer */
		break;
	}
}

void unskew_usk_code_record(struct usk_codec *codec, struct record *record)
{
	struct usk_history *last = &codec->history;

	record->time = last->time + code_side_number(codec, SIDE_CLOCKS, record->time - last->time);
	code_require(codec, record->time >= last->time);
	record->pid = code_delta(codec, record->pid, last->pid);
	record->tid = code_delta(codec, record->tid, last->tid);
	record->cpu = code_number(codec, record->cpu + 1) - 1;
	last->time = record->time;
	last->pid = record->pid;
	last->tid = record->tid;
	code_body(codec, record);
}
