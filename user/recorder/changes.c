// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>

#include "base/sparse.h"
#include "capture/perf_record.h"
#include "recorder/changes.h"

#define BUFFER_SIZE (256U << 10)
#define MAX_BRANCH_SIZE 6

struct change {
	u64 time;
	struct change_record record; /* its texts are interned */
	u16 old_size;
	u8 *old_bytes;
	u8 *bytes; /* the new code, if that is known */
	u64 read_by; /* if it was read from memory, the time after that */
};

struct changes {
	struct session *session;
	struct output *output;
	const struct kcore *kcore;
	struct perf_event_attr attr;
	GQueue ahead; /* of struct change, in order */
	struct change *current;
	struct sparse past; /* the bytes that may not be the same in memory any more */
	GHashTable *announced; /* a set of addresses */
	bool lost;
};

static void free_change(void *data)
{
	struct change *change = data;

	if (!change)
		return;
	g_free(change->old_bytes);
	g_free(change->bytes);
	g_free(change);
}

struct changes *unskew_changes_new(struct session *session, struct output *output,
				   const struct kcore *kcore)
{
	struct changes *changes = g_new(struct changes, 1);

	*changes = (struct changes){
		.session = session,
		.output = output,
		.kcore = kcore,
		.attr = {
			.size = sizeof(struct perf_event_attr),
			.type = PERF_TYPE_SOFTWARE,
			.config = PERF_COUNT_SW_DUMMY,
			.sample_type = PERF_SAMPLE_TIME,
			.sample_id_all = 1,
			.disabled = 1,
			.ksymbol = 1,
			.text_poke = !!kcore,
			/* A BPF program has to be read while it is there. */
			.watermark = 1,
			.wakeup_watermark = 1,
		},
		.announced = g_hash_table_new(NULL, NULL),
	};
	return changes;
}

int unskew_changes_listen(struct changes *changes)
{
	for (unsigned int i = 0; i < changes->session->nr_cpus; i++) {
		struct session_cpu *cpu = &changes->session->cpus[i];
		int code;

		/* An event does not survive its CPU's going offline. */
		changes->lost |= stream_nr_events(&cpu->changes);
		unskew_stream_truncate(&cpu->changes, 0);
		cpu->changes = (struct stream){ .attr = &changes->attr,
						.cpu = cpu->sideband.cpu,
						.size = BUFFER_SIZE };
		code = unskew_stream_add(&cpu->changes, -1, false);
		if (code && code != ENODEV)
			return code;
	}
	return 0;
}

static bool parse_poke(const struct perf_event_header *header, struct change *change)
{
	struct cursor in = perf_record_body(header);
	const u8 *old_bytes, *bytes;

	change->record = (struct change_record){ CHANGE_PATCHED, .address = cursor_u64(&in) };
	change->old_size = cursor_number(&in, sizeof(u16));
	change->record.size = cursor_number(&in, sizeof(u16));
	old_bytes = cursor_take(&in, change->old_size, 1);
	bytes = cursor_take(&in, change->record.size, 1);
	if (in.overrun)
		return false;
	change->old_bytes = g_memdup2(old_bytes, change->old_size);
	change->bytes = g_memdup2(bytes, change->record.size);
	return true;
}

static void take(struct changes *changes, const struct perf_event_header *header, GPtrArray *news)
{
	struct change change = {};
	struct record record;
	bool parsed = unskew_perf_parse_sideband(&changes->attr, header, &record);

	change.time = record.time;
	changes->lost |= header->type == PERF_RECORD_LOST;
	if (parsed && record.type == RECORD_CHANGE) {
		change.record = record.change;
		change.record.name = g_intern_string(record.change.name);
	} else if (header->type != PERF_RECORD_TEXT_POKE || !parse_poke(header, &change)) {
		return;
	}
	g_ptr_array_add(news, g_memdup2(&change, sizeof(change)));
}

static int by_time(const void *a, const void *b)
{
	return COMPARE((*(struct change *const *)a)->time, (*(struct change *const *)b)->time);
}

static GPtrArray *gather(struct changes *changes)
{
	GPtrArray *news = NULL;

	for (unsigned int i = 0; i < changes->session->nr_cpus; i++) {
		struct stream *stream = &changes->session->cpus[i].changes;
		const struct perf_event_header *header;

		unskew_stream_refresh(stream);
		while ((header = unskew_stream_peek(stream))) {
			news = news ?: g_ptr_array_new();
			take(changes, header, news);
			changes->lost |= unskew_stream_consume(stream);
		}
	}
	if (news)
		g_ptr_array_sort(news, by_time);
	return news;
}

static void note_poke(struct changes *changes, const struct change *poke)
{
	u64 address = poke->record.address;

	/* Keeps the old bytes as the past, except where an earlier patch has already given that. */
	unskew_sparse_overlay(&changes->past, address, poke->old_bytes, poke->old_size);
	unskew_sparse_write(&changes->past, address, poke->old_bytes, poke->old_size);
	if (poke->old_size && poke->record.size && poke->record.size <= MAX_BRANCH_SIZE &&
	    g_hash_table_add(changes->announced, GSIZE_TO_POINTER(address)))
		unskew_output_add_change(changes->output, CHANGE_PATCHED, address, 0);
}

/* Drops the code of a program that was read only after its @removal: it may be anything. */
static void note_removal(struct changes *changes, const struct change *removal)
{
	for (GList *link = changes->ahead.tail; link; link = link->prev) {
		struct change *change = link->data;

		if (change->record.address == removal->record.address &&
		    change->read_by >= removal->time)
			g_clear_pointer(&change->bytes, g_free);
	}
}

/*
 * Reads the code of a BPF program that was @added, and returns whether it was one. Other code is
 * not read now: a trampoline of BPF has its record before its code, and those of ftrace come with a
 * poke.
 */
static bool read_program(struct changes *changes, struct change *added)
{
	if (!changes->kcore || !g_str_has_prefix(added->record.name, "bpf_prog_"))
		return false;
	added->bytes = g_malloc(added->record.size);
	if (!unskew_kcore_read(changes->kcore, added->record.address, added->bytes,
			       added->record.size))
		g_clear_pointer(&added->bytes, g_free);
	added->read_by = unskew_session_stats(changes->session, -1).time;
	return true;
}

void unskew_changes_pull(struct changes *changes)
{
	for (bool again = true; again;) {
		g_autoptr(GPtrArray) news = gather(changes);

		again = false;
		for (guint i = 0; news && i < news->len; i++) {
			struct change *change = news->pdata[i];

			if (change->record.kind == CHANGE_PATCHED)
				note_poke(changes, change);
			else if (change->record.kind == CHANGE_REMOVED)
				note_removal(changes, change);
			else
				again |= read_program(changes, change);
			g_queue_push_tail(&changes->ahead, change);
		}
	}
}

bool unskew_changes_restart_if_lost(struct changes *changes)
{
	if (!changes->lost)
		return false;
	unskew_changes_pull(changes);
	g_queue_clear_full(&changes->ahead, free_change);
	unskew_sparse_clear(&changes->past);
	changes->lost = false;
	return true;
}

void unskew_changes_forget(struct changes *changes, u64 start, u64 end)
{
	unskew_sparse_move(&changes->past, start, end - start, NULL);
}

const struct change_record *unskew_changes_next(struct changes *changes, u64 time, const u8 **bytes,
						u64 *made)
{
	struct change *change = g_queue_peek_head(&changes->ahead);
	const struct change_record *record;

	if (!change || change->time > time)
		return NULL;
	free_change(changes->current);
	changes->current = g_queue_pop_head(&changes->ahead);
	record = &change->record;
	if (change_frees(record))
		unskew_changes_forget(changes, record->address, record->address + record->size);
	if (change->bytes)
		unskew_sparse_write(&changes->past, record->address, change->bytes, record->size);
	*bytes = change->bytes;
	*made = change->time;
	return record;
}

/* Whether a change that is still ahead frees any of the range, so that memory no longer has it. */
static bool is_replaced(const struct changes *changes, u64 address, size_t size)
{
	for (const GList *link = changes->ahead.head; link; link = link->next) {
		const struct change_record *record = &((const struct change *)link->data)->record;

		if (change_frees(record) && record->address < address + size &&
		    address < record->address + record->size)
			return true;
	}
	return false;
}

size_t unskew_changes_read(struct changes *changes, u64 address, u8 *buffer, size_t size)
{
	bool readable = unskew_kcore_read(changes->kcore, address, buffer, size);

	unskew_changes_pull(changes);
	if (!readable || is_replaced(changes, address, size))
		return unskew_sparse_read(&changes->past, address, buffer, size);
	unskew_sparse_overlay(&changes->past, address, buffer, size);
	return size;
}

void unskew_changes_free(struct changes *changes)
{
	g_queue_clear_full(&changes->ahead, free_change);
	free_change(changes->current);
	unskew_sparse_clear(&changes->past);
	g_hash_table_unref(changes->announced);
	g_free(changes);
}
