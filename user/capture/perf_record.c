// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "capture/perf_record.h"

#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static u64 size_of_fields(const struct perf_event_attr *attr, u64 fields)
{
	return sizeof(u64) * __builtin_popcountll(attr->sample_type & fields);
}

static u64 trailer_size(const struct perf_event_attr *attr)
{
	return attr->sample_id_all ? size_of_fields(attr, TRAILER_FIELDS) : 0;
}

void unskew_perf_parse_origin(const struct perf_event_attr *attr,
			      const struct perf_event_header *header, struct record *record)
{
	struct cursor in = perf_record_body(header);
	u64 skipped = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID;

	record->pid = 0;
	record->tid = 0;
	record->time = 0;
	record->cpu = NO_CPU;
	if (header->type == PERF_RECORD_SAMPLE) {
		cursor_take(&in, 1, size_of_fields(attr, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP));
		skipped |= PERF_SAMPLE_ADDR;
	} else if (!attr->sample_id_all || !cursor_take(&in, 1, in.left - trailer_size(attr))) {
		return;
	}
	if (attr->sample_type & PERF_SAMPLE_TID) {
		record->pid = cursor_u32(&in);
		record->tid = cursor_u32(&in);
	}
	if (attr->sample_type & PERF_SAMPLE_TIME)
		record->time = cursor_u64(&in);
	cursor_take(&in, 1, size_of_fields(attr, skipped));
	if (attr->sample_type & PERF_SAMPLE_CPU)
		record->cpu = cursor_u32(&in);
}

bool unskew_perf_parse_id(const struct perf_event_attr *attr,
			  const struct perf_event_header *header, u64 *id)
{
	bool fixed_place = attr->sample_type & PERF_SAMPLE_IDENTIFIER;
	struct cursor in = perf_record_body(header);
	u64 before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	u64 after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;

	if (!fixed_place && !(attr->sample_type & PERF_SAMPLE_ID))
		return false;
	if (header->type == PERF_RECORD_SAMPLE)
		cursor_take(&in, 1, fixed_place ? 0 : size_of_fields(attr, before));
	else if (attr->sample_id_all)
		cursor_take(&in, 1, in.left - 8 - (fixed_place ? 0 : size_of_fields(attr, after)));
	else
		return false;
	*id = cursor_u64(&in);
	return !in.overrun;
}

static void parse_task(struct cursor *in, struct record *record)
{
	record->pid = cursor_u32(in);
	record->tid = cursor_u32(in);
}

static void parse_file_identity(struct cursor *in, u16 misc, struct mapping_record *mapping)
{
	const u8 *identity = cursor_take(in, 3, sizeof(u64));

	if (!identity)
		return;
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		mapping->build_id.size = MIN(identity[0], MAX_BUILD_ID);
		memcpy(mapping->build_id.bytes, identity + 4, mapping->build_id.size);
	} else {
		u64 major_minor = load_u64(identity);

		mapping->device = makedev((u32)major_minor, major_minor >> 32);
		mapping->inode = load_u64(identity + 8);
		mapping->generation = load_u64(identity + 16);
	}
}

static bool parse_mapping(struct cursor *in, const struct perf_event_header *header,
			  struct record *record)
{
	struct mapping_record *mapping = &record->mapping;

	record->type = RECORD_MAPPING;
	parse_task(in, record);
	*mapping = (struct mapping_record){ .start = cursor_u64(in) };
	mapping->size = cursor_u64(in);
	mapping->offset = cursor_u64(in);
	if (header->type == PERF_RECORD_MMAP2) {
		parse_file_identity(in, header->misc, mapping);
		if (!(cursor_u32(in) & PROT_EXEC) && (header->misc & PERF_RECORD_MISC_MMAP_DATA))
			return false;
		cursor_u32(in);
	} else if (header->misc & PERF_RECORD_MISC_MMAP_DATA) {
		return false;
	}
	if ((header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
		record->pid = KERNEL_PID;
	mapping->path = cursor_string(in, in->left);
	return true;
}

static bool parse_symbol(struct cursor *in, struct record *record)
{
	struct change_record *change = &record->change;
	u16 type, flags;

	record->type = RECORD_CHANGE;
	record->pid = KERNEL_PID;
	change->address = cursor_u64(in);
	change->size = cursor_u32(in);
	type = cursor_number(in, sizeof(u16));
	flags = cursor_number(in, sizeof(u16));
	change->name = cursor_string(in, in->left);
	change->kind = flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? CHANGE_REMOVED : CHANGE_ADDED;
	change->owner = g_str_has_prefix(change->name, "kprobe") ? KPROBES_OWNER : FTRACE_OWNER;
	if (type == PERF_RECORD_KSYMBOL_TYPE_BPF)
		change->owner = BPF_OWNER;
	if (change->kind == CHANGE_REMOVED)
		change->name = change->owner = "";
	return change_is_sound(change);
}

static bool set_loss(struct record *record, enum loss_kind kind, u64 count)
{
	record->type = RECORD_LOSS;
	record->loss = (struct loss_record){ .kind = kind, .count = count };
	return true;
}

static bool is_sampling(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_SOFTWARE || attr->config != PERF_COUNT_SW_DUMMY;
}

static bool parse_body(const struct perf_event_attr *attr, const struct perf_event_header *header,
		       struct cursor *in, struct record *record)
{
	switch (header->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return parse_mapping(in, header, record);
	case PERF_RECORD_COMM:
		record->type = RECORD_COMM;
		parse_task(in, record);
		record->comm.name = cursor_string(in, in->left);
		record->comm.exec = header->misc & PERF_RECORD_MISC_COMM_EXEC;
		return true;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		record->type = header->type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
		record->pid = cursor_u32(in);
		record->task.parent_pid = cursor_u32(in);
		record->tid = cursor_u32(in);
		record->task.parent_tid = cursor_u32(in);
		return true;
	case PERF_RECORD_KSYMBOL:
		return parse_symbol(in, record);
	case PERF_RECORD_LOST:
		cursor_u64(in);
		return set_loss(record, is_sampling(attr) ? LOSS_SAMPLES : LOSS_SIDEBAND,
				cursor_u64(in));
	case PERF_RECORD_LOST_SAMPLES:
		return set_loss(record, LOSS_SAMPLES, cursor_u64(in));
	case PERF_RECORD_THROTTLE:
		return set_loss(record, LOSS_THROTTLES, 1);
	case PERF_RECORD_AUX:
		cursor_take(in, 2, sizeof(u64));
		return (cursor_u64(in) & PERF_AUX_FLAG_TRUNCATED) &&
		       set_loss(record, LOSS_TRACE, 1);
	case PERF_RECORD_ITRACE_START:
		parse_task(in, record);
		record->type = RECORD_SWITCH;
		record->context_switch.out = false;
		return true;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		record->type = RECORD_SWITCH;
		record->context_switch.out = header->misc & PERF_RECORD_MISC_SWITCH_OUT;
		return true;
	default:
		return false;
	}
}

bool unskew_perf_parse_sideband(const struct perf_event_attr *attr,
				const struct perf_event_header *header, struct record *record)
{
	struct cursor in = perf_record_body(header);

	unskew_perf_parse_origin(attr, header, record);
	return parse_body(attr, header, &in, record) && !in.overrun;
}
