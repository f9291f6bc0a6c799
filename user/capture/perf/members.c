// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/perf/members.h"

#define MAX_COUNTERS (1U << 20)

struct counter {
	u64 id;
	u64 tid; /* each thread has its own copy of an inherited counter; else 0 */
	u64 value;
};

static guint hash_counter(const void *key)
{
	const struct counter *counter = key;

	return counter->id * 0x9e3779b1 + counter->tid;
}

static gboolean same_counter(const void *a, const void *b)
{
	return !memcmp(a, b, offsetof(struct counter, value));
}

GHashTable *unskew_perf_counters_new(void)
{
	return g_hash_table_new_full(hash_counter, same_counter, g_free, NULL);
}

static u64 growth(GHashTable *counters, struct reader *reader, const struct counter *now)
{
	struct counter *last = g_hash_table_lookup(counters, now);
	/* A count that falls is that of a new thread with an old ID. */
	u64 since = last && last->value <= now->value ? last->value : 0;

	if (last) {
		last->value = now->value;
	} else if (g_hash_table_size(counters) < MAX_COUNTERS) {
		g_hash_table_add(counters, g_memdup2(now, sizeof(*now)));
	} else {
		unskew_reader_warn(
			reader,
			"the file is past the limit of %u counters, so some weights are too large; record fewer threads, or without :S",
			MAX_COUNTERS);
	}
	return now->value - since;
}

void unskew_perf_members_find(GHashTable *counters, const struct perf_header *file,
			      const struct perf_event_header *header, const struct record *record)
{
	const struct perf_event_attr *attr = header_attr(file, record->sample.event);
	u64 format = attr->read_format, count = 1;
	struct cursor in = perf_record_body(header);
	struct reader *reader = file->reader;
	u64 nr_times = __builtin_popcountll(format & PERF_FORMAT_TIMES);

	if (!(attr->sample_type & PERF_SAMPLE_READ) || !(format & PERF_FORMAT_ID))
		return;
	cursor_take(&in, __builtin_popcountll(attr->sample_type & FIELDS_BEFORE_COUNTS),
		    sizeof(u64));
	/* A group has its times ahead of the values, and a single event behind its own. */
	if (format & PERF_FORMAT_GROUP) {
		count = cursor_u64(&in);
		cursor_take(&in, nr_times, sizeof(u64));
		nr_times = 0;
	}
	for (; count && !in.overrun; count--) {
		struct counter now = { .tid = attr->inherit ? record->tid : 0,
				       .value = cursor_u64(&in) };
		struct member member;
		int event;

		cursor_take(&in, nr_times, sizeof(u64));
		now.id = cursor_u64(&in);
		cursor_take(&in, !!(format & PERF_FORMAT_LOST), sizeof(u64));
		event = unskew_perf_header_event_with_id(file, now.id);
		if (event < 0)
			continue;
		member = (struct member){ event, growth(counters, reader, &now) };
		if (member.period)
			g_array_append_val(reader->members, member);
	}
}
