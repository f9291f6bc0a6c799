// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/perf/header.h"

#define MAX_EVENTS 65536
#define EVENT_UPDATE_NAME 2
#define AUXTRACE_INTEL_PT 1

/* The words of an Intel PT AUXTRACE_INFO record. */
enum {
	PT_PMU_TYPE,
	PT_TIME_SHIFT,
	PT_TIME_MULT,
	PT_TIME_ZERO,
	PT_HAS_TIME_ZERO,
	PT_SNAPSHOT = 8,
	PT_TSC_CTC_NUMERATOR = 12,
	PT_TSC_CTC_DENOMINATOR,
	PT_MAX_NONTURBO_RATIO = 15,
	NR_PT_WORDS,
};

void unskew_perf_header_init(struct perf_header *header, struct reader *reader)
{
	*header = (struct perf_header){
		.reader = reader,
		.attrs = g_array_new(FALSE, FALSE, sizeof(struct perf_event_attr)),
		.event_by_id = g_hash_table_new(NULL, NULL),
		.build_id_by_path = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
	};
}

void unskew_perf_header_clear(struct perf_header *header)
{
	g_array_unref(header->attrs);
	g_hash_table_unref(header->event_by_id);
	g_hash_table_unref(header->build_id_by_path);
}

static enum lbr_mode lbr_mode(const struct perf_event_attr *attr)
{
	if (!(attr->sample_type & PERF_SAMPLE_BRANCH_STACK))
		return LBR_OFF;
	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		return LBR_CALL_STACK;
	return attr->branch_sample_type & PERF_SAMPLE_BRANCH_ANY ? LBR_ANY : LBR_FILTERED;
}

/* For a file without event names, such as one that perf never finished. */
static char *guess_name(const struct perf_event_attr *attr)
{
	static const char *const known[][2] = {
		[PERF_TYPE_HARDWARE] = { "cycles", "instructions" },
		[PERF_TYPE_SOFTWARE] = { "cpu-clock", "task-clock" },
	};
	GString *name = g_string_new(NULL);

	if (attr->type < ARRAY_SIZE(known) && (u32)attr->config < ARRAY_SIZE(known[0]))
		g_string_append(name, known[attr->type][(u32)attr->config]);
	else
		g_string_printf(name, "type%u/config=%#llx/", attr->type, attr->config);
	if (attr->exclude_kernel || attr->exclude_user || attr->precise_ip)
		g_string_append_printf(name, ":%s%s%.*s", attr->exclude_kernel ? "u" : "",
				       attr->exclude_user ? "k" : "", attr->precise_ip, "ppp");
	return g_string_free(name, FALSE);
}

/* AMD's driver hands every precise event to IBS. The events and the CPU come in either order. */
static void mark_ibs(struct perf_header *header, u32 first)
{
	const struct capture_info *info = &header->reader->info;

	if (!info->cpu_id || (!g_str_has_prefix(info->cpu_id, "AuthenticAMD") &&
			      !g_str_has_prefix(info->cpu_id, "HygonGenuine")))
		return;
	for (u32 i = first; i < info->events->len; i++) {
		struct event_info *event = info_event(info, i);

		if (event->precise && event->type != PERF_TYPE_SOFTWARE && !event->programmed)
			event->programmed = g_strdup("ibs_op");
	}
}

void unskew_perf_header_add_event(struct perf_header *header, const void *bytes, u64 size,
				  struct cursor ids)
{
	struct perf_event_attr attr = { 0 };
	struct event_info event;

	if (!bytes || header->attrs->len == MAX_EVENTS)
		return;
	memcpy(&attr, bytes, MIN(size, sizeof(attr)));
	while (ids.left >= sizeof(u64))
		g_hash_table_insert(header->event_by_id, GSIZE_TO_POINTER(cursor_u64(&ids)),
				    GUINT_TO_POINTER(header->attrs->len + 1));
	event = (struct event_info){
		.name = guess_name(&attr),
		.type = attr.type,
		.config = attr.config,
		.precise = attr.precise_ip,
		.period = attr.freq ? 0 : attr.sample_period,
		.frequency = attr.freq ? attr.sample_freq : 0,
		.user = !attr.exclude_user,
		.kernel = !attr.exclude_kernel,
		.lbr = lbr_mode(&attr),
		.data = attr.sample_type &
			(PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC),
	};
	header->reader->info.is_monotonic |= attr.use_clockid && attr.clockid == CLOCK_MONOTONIC;
	g_array_append_val(header->attrs, attr);
	g_array_append_val(header->reader->info.events, event);
	mark_ibs(header, header->attrs->len - 1);
}

int unskew_perf_header_event_with_id(const struct perf_header *header, u64 id)
{
	return GPOINTER_TO_INT(g_hash_table_lookup(header->event_by_id, GSIZE_TO_POINTER(id))) - 1;
}

int unskew_perf_header_event_of(const struct perf_header *header,
				const struct perf_event_header *record)
{
	u64 id;

	if (header->attrs->len < 2)
		return (int)header->attrs->len - 1;
	/* perf leaves the ID zero in the records that it makes up itself. */
	if (!unskew_perf_parse_id(header_attr(header, 0), record, &id) || !id)
		return 0;
	return record->type == PERF_RECORD_SAMPLE ?
		       unskew_perf_header_event_with_id(header, id) :
		       MAX(unskew_perf_header_event_with_id(header, id), 0);
}

static void replace(char **field, const char *text)
{
	g_free(*field);
	*field = g_strdup(text);
}

static void name_event(struct perf_header *header, int event, const char *name)
{
	if (event >= 0 && (u32)event < header->attrs->len && *name)
		replace(&info_event(&header->reader->info, event)->name, name);
}

static const char *feature_string(struct cursor *in)
{
	return cursor_string(in, cursor_u32(in));
}

static void parse_event_names(struct perf_header *header, struct cursor *in)
{
	u32 count = cursor_u32(in), attr_size = cursor_u32(in);

	for (int event = 0; (u32)event < count && !in->overrun; event++) {
		u32 nr_ids;

		cursor_take(in, 1, attr_size);
		nr_ids = cursor_u32(in);
		name_event(header, event, feature_string(in));
		cursor_take(in, nr_ids, sizeof(u64));
	}
}

static void parse_command(struct capture_info *info, struct cursor *in)
{
	g_autoptr(GString) command = g_string_new(NULL);

	for (u32 words = cursor_u32(in); words && !in->overrun; words--)
		g_string_append_printf(command, "%s%s", command->len ? " " : "",
				       feature_string(in));
	replace(&info->command, command->str);
}

static void parse_build_id(struct perf_header *header, struct cursor *in)
{
	struct build_id id = { .size = MAX_BUILD_ID };
	const char *path;
	const u8 *field;
	u16 misc, size;

	cursor_u32(in);
	misc = cursor_number(in, sizeof(misc));
	size = cursor_number(in, sizeof(size));
	cursor_u32(in);
	field = cursor_take(in, 1, PERF_BUILD_ID_FIELD);
	path = cursor_string(in, size - sizeof(struct perf_event_header) - 4 - PERF_BUILD_ID_FIELD);
	if (in->overrun)
		return;
	memcpy(id.bytes, field, MAX_BUILD_ID);
	if (misc & PERF_MISC_BUILD_ID_SIZE)
		id.size = MIN(field[MAX_BUILD_ID], MAX_BUILD_ID);
	g_hash_table_insert(header->build_id_by_path, g_strdup(path), g_memdup2(&id, sizeof(id)));
}

/* From Ice Lake and Tremont on. These few later model numbers are older designs. */
static bool has_adaptive_pebs(const char *cpu_id)
{
	static const char older[] = { 0x75, 0x7a, '\x85', '\x8e', '\x9e', '\xa5', '\xa6' };
	g_auto(GStrv) fields = g_strsplit_set(cpu_id, ",-", 4);
	u64 family, model;

	if (g_strv_length(fields) < 3 || strcmp(fields[0], "GenuineIntel") != 0)
		return false;
	family = g_ascii_strtoull(fields[1], NULL, 10);
	model = g_ascii_strtoull(fields[2], NULL, strchr(cpu_id, '-') ? 16 : 10);
	if (family != 6)
		return family > 15;
	return model >= 0x6a && !memchr(older, (int)model, sizeof(older));
}

void unskew_perf_header_add_feature(struct perf_header *header, u64 feature, struct cursor *in)
{
	struct capture_info *info = &header->reader->info;

	switch (feature) {
	case FEATURE_BUILD_ID:
		while (in->left)
			parse_build_id(header, in);
		break;
	case FEATURE_OS_RELEASE:
		replace(&info->kernel_release, feature_string(in));
		break;
	case FEATURE_ARCH:
		replace(&info->arch, feature_string(in));
		header->foreign = strcmp(info->arch, "x86_64") != 0;
		if (header->foreign)
			unskew_reader_warn(
				header->reader,
				"this capture is from %s, and only x86-64 is unwound: its samples and recorded callchains are listed, but nothing was unwound",
				info->arch);
		break;
	case FEATURE_CPU_NAME:
		replace(&info->cpu_name, feature_string(in));
		break;
	case FEATURE_CPU_ID:
		replace(&info->cpu_id, feature_string(in));
		header->adaptive_pebs = has_adaptive_pebs(info->cpu_id);
		mark_ibs(header, 0);
		break;
	case FEATURE_COMMAND:
		parse_command(info, in);
		break;
	case FEATURE_EVENTS:
		parse_event_names(header, in);
		break;
	default:
		break;
	}
}

static void parse_trace_info(struct perf_header *header, struct cursor *in)
{
	struct trace_info *trace = &header->reader->info.trace;
	u64 words[NR_PT_WORDS];

	if ((u32)cursor_u64(in) != AUXTRACE_INTEL_PT)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = cursor_u64(in);
	*trace = (struct trace_info){
		.present = true,
		.snapshot = words[PT_SNAPSHOT],
		.tsc_ctc_numerator = words[PT_TSC_CTC_NUMERATOR],
		.tsc_ctc_denominator = words[PT_TSC_CTC_DENOMINATOR],
		.max_nonturbo_ratio = words[PT_MAX_NONTURBO_RATIO],
		.time_shift = words[PT_TIME_SHIFT],
		.time_mult = words[PT_HAS_TIME_ZERO] ? words[PT_TIME_MULT] : 0,
		.time_zero = words[PT_TIME_ZERO],
	};
	for (u32 event = 0; event < header->attrs->len; event++)
		if (header_attr(header, event)->type == words[PT_PMU_TYPE])
			trace->config = header_attr(header, event)->config;
}

static void parse_attr(struct perf_header *header, struct cursor *in)
{
	struct cursor peek = *in;
	u64 size = (cursor_u64(&peek) >> 32) ?: PERF_ATTR_SIZE_VER0;
	const void *attr = cursor_take(in, 1, size);

	unskew_perf_header_add_event(header, attr, size, *in);
}

void unskew_perf_header_note(struct perf_header *header, const struct perf_event_header *record)
{
	struct cursor in = perf_record_body(record);
	int event;

	switch (record->type) {
	case TOOL_RECORD_ATTR:
		parse_attr(header, &in);
		break;
	case TOOL_RECORD_BUILD_ID:
		parse_build_id(header, &(struct cursor){ (const u8 *)record, record->size, false });
		break;
	case TOOL_RECORD_FEATURE:
		unskew_perf_header_add_feature(header, cursor_u64(&in), &in);
		break;
	case TOOL_RECORD_AUXTRACE_INFO:
		parse_trace_info(header, &in);
		break;
	case TOOL_RECORD_EVENT_UPDATE:
		if (cursor_u64(&in) != EVENT_UPDATE_NAME)
			break;
		event = unskew_perf_header_event_with_id(header, cursor_u64(&in));
		name_event(header, event, cursor_string(&in, in.left));
		break;
	default:
		break;
	}
}
