// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * perf opens an event for each CPU. One that follows a thread is enabled wherever the thread runs,
 * and running only on its own CPU, so the two times of a single event prove no loss.
 */
#include "capture/perf/times.h"

#define MAX_ENTRIES (1U << 20)

struct reading {
	u64 id;
	struct pmu_time time;
	u32 cpu;
	u32 stay; /* the thread's, when this was read */
};

struct thread_times {
	u32 cpu; /* of its last sample, or of its first final count */
	u32 stay; /* how often that has changed */
	u32 events; /* final counts on that CPU */
	struct pmu_time final; /* the longest enabled time, and the sum of the running ones */
};

void unskew_perf_times_init(struct perf_times *times)
{
	*times = (struct perf_times){
		.cpu_by_id = g_hash_table_new(NULL, NULL),
		.threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.readings = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
}

void unskew_perf_times_clear(struct perf_times *times)
{
	g_hash_table_unref(times->cpu_by_id);
	g_hash_table_unref(times->threads);
	g_hash_table_unref(times->readings);
}

void unskew_perf_times_note_ids(struct perf_times *times, const struct perf_event_header *index)
{
	struct cursor in = perf_record_body(index);

	for (u64 left = cursor_u64(&in); left; left--) {
		const u8 *entry = cursor_take(&in, 4, sizeof(u64)); /* ID, index, CPU and thread */

		if (!entry || g_hash_table_size(times->cpu_by_id) == MAX_ENTRIES)
			return;
		g_hash_table_insert(times->cpu_by_id, GSIZE_TO_POINTER(load_u64(entry)),
				    GUINT_TO_POINTER(load_u64(entry + 16) + 1));
	}
}

/* Returns NULL once the table is full. */
static void *find_or_add(GHashTable *table, u64 key, size_t size)
{
	void *entry = g_hash_table_lookup(table, GSIZE_TO_POINTER(key));

	if (entry || g_hash_table_size(table) == MAX_ENTRIES)
		return entry;
	entry = g_malloc0(size);
	g_hash_table_insert(table, GSIZE_TO_POINTER(key), entry);
	return entry;
}

/* A group's counts begin with their number in the place of a value, and its leader's follows. */
static bool parse_reading(const struct perf_times *times, u64 format, struct cursor *in,
			  struct reading *reading)
{
	cursor_u64(in);
	reading->time.enabled = cursor_u64(in);
	reading->time.running = cursor_u64(in);
	cursor_take(in, !!(format & PERF_FORMAT_GROUP), sizeof(u64));
	reading->id = format & PERF_FORMAT_ID ? cursor_u64(in) : 0;
	reading->cpu = GPOINTER_TO_UINT(
		g_hash_table_lookup(times->cpu_by_id, GSIZE_TO_POINTER(reading->id)));
	return !in->overrun &&
	       g_hash_table_contains(times->cpu_by_id, GSIZE_TO_POINTER(reading->id));
}

/* Only the time between two samples of one stay on a CPU is known to be that CPU's. */
static void add_sample(struct perf_times *times, u32 tid, struct reading *now)
{
	struct thread_times *thread = find_or_add(times->threads, tid, sizeof(*thread));
	struct reading *last = find_or_add(times->readings, now->id << 32 | tid, sizeof(*last));

	if (!thread || !last)
		return;
	thread->stay += !thread->stay || thread->cpu != now->cpu;
	thread->cpu = now->cpu;
	now->stay = thread->stay;
	if (last->stay == now->stay && now->time.enabled >= last->time.enabled &&
	    now->time.running >= last->time.running) {
		times->sampled.enabled += now->time.enabled - last->time.enabled;
		times->sampled.running += now->time.running - last->time.running;
	}
	*last = *now;
}

static void add_final(struct perf_times *times, u32 tid, const struct reading *reading)
{
	struct thread_times *thread = find_or_add(times->threads, tid, sizeof(*thread));

	if (!thread)
		return;
	if (!thread->events)
		thread->cpu = reading->cpu;
	thread->events += thread->cpu == reading->cpu;
	thread->final.enabled = MAX(thread->final.enabled, reading->time.enabled);
	thread->final.running += reading->time.running;
}

void unskew_perf_times_note(struct perf_times *times, const struct perf_event_attr *attr,
			    const struct perf_event_header *header)
{
	struct cursor in = perf_record_body(header);
	struct reading reading;
	struct record origin;

	if ((attr->read_format & PERF_FORMAT_TIMES) != PERF_FORMAT_TIMES ||
	    attr->type == PERF_TYPE_SOFTWARE)
		return;
	if (header->type == PERF_RECORD_SAMPLE && attr->sample_type & PERF_SAMPLE_READ) {
		unskew_perf_parse_origin(attr, header, &origin);
		cursor_take(&in, __builtin_popcountll(attr->sample_type & FIELDS_BEFORE_COUNTS),
			    sizeof(u64));
		if (parse_reading(times, attr->read_format, &in, &reading))
			add_sample(times, origin.tid, &reading);
	} else if (header->type == PERF_RECORD_READ) {
		u32 tid = cursor_u64(&in) >> 32;

		if (parse_reading(times, attr->read_format, &in, &reading))
			add_final(times, tid, &reading);
	}
}

/* The samples' counts cover all threads, and the final ones only children that have exited. */
struct pmu_time unskew_perf_times_sum(const struct perf_times *times)
{
	struct pmu_time sum = {};
	GHashTableIter each;
	void *value;

	if (times->sampled.enabled)
		return times->sampled;
	g_hash_table_iter_init(&each, times->threads);
	while (g_hash_table_iter_next(&each, NULL, &value)) {
		const struct thread_times *thread = value;
		u64 enabled = thread->final.enabled * thread->events;

		sum.enabled += enabled;
		sum.running += MIN(thread->final.running, enabled);
	}
	return sum;
}
