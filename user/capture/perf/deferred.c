// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/perf/deferred.h"

/* Newer than the oldest headers that this builds with. */
#define RECORD_CALLCHAIN_DEFERRED 22
#define MAX_NOTED (256U << 20)
#define ENTRY_COST 64

struct deferred_chain {
	u64 cookie;
	u64 time;
	u32 tid;
	u32 nr;
	u64 entries[];
};

static size_t size_of(u64 nr)
{
	return sizeof(struct deferred_chain) + nr * sizeof(u64);
}

void unskew_perf_deferred_init(struct perf_deferred *deferred)
{
	*deferred = (struct perf_deferred){
		.chains = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
		.execs = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
	};
}

void unskew_perf_deferred_clear(struct perf_deferred *deferred)
{
	g_hash_table_unref(deferred->chains);
	g_hash_table_unref(deferred->execs);
}

static void note_exec(struct perf_deferred *deferred, const struct record *origin)
{
	GArray *times = g_hash_table_lookup(deferred->execs, GUINT_TO_POINTER(origin->tid));

	if (!times) {
		times = g_array_new(FALSE, FALSE, sizeof(u64));
		g_hash_table_insert(deferred->execs, GUINT_TO_POINTER(origin->tid), times);
	}
	g_array_append_val(times, origin->time);
	deferred->bytes += 2 * ENTRY_COST;
}

static void note_chain(struct perf_deferred *deferred, const struct record *origin,
		       struct cursor in)
{
	u64 cookie = cursor_u64(&in), nr = cursor_u64(&in);
	const void *entries = cursor_take(&in, nr, sizeof(u64));
	struct deferred_chain *chain;

	if (in.overrun || g_hash_table_contains(deferred->chains, &cookie))
		return;
	chain = g_malloc(size_of(nr));
	*chain = (struct deferred_chain){ cookie, origin->time, origin->tid, nr };
	memcpy(chain->entries, entries, nr * sizeof(u64));
	g_hash_table_add(deferred->chains, chain);
	deferred->bytes += size_of(nr) + ENTRY_COST;
}

void unskew_perf_deferred_note(struct perf_deferred *deferred, const struct perf_event_attr *attr,
			       const struct perf_event_header *header)
{
	bool exec = header->type == PERF_RECORD_COMM && (header->misc & PERF_RECORD_MISC_COMM_EXEC);
	struct record origin;

	if ((!exec && header->type != RECORD_CALLCHAIN_DEFERRED) || deferred->bytes > MAX_NOTED)
		return;
	unskew_perf_parse_origin(attr, header, &origin);
	if (exec)
		note_exec(deferred, &origin);
	else
		note_chain(deferred, &origin, perf_record_body(header));
}

void unskew_perf_deferred_forget(struct perf_deferred *deferred,
				 const struct perf_event_header *header)
{
	struct cursor in = perf_record_body(header);
	const struct deferred_chain *chain;
	u64 cookie;

	if (header->type != RECORD_CALLCHAIN_DEFERRED)
		return;
	cookie = cursor_u64(&in);
	chain = g_hash_table_lookup(deferred->chains, &cookie);
	if (!chain)
		return;
	deferred->bytes -= size_of(chain->nr) + ENTRY_COST;
	g_hash_table_remove(deferred->chains, &cookie);
}

/* Then the chain is that of the new program, and the sample's is gone. */
static bool exec_intervenes(const struct perf_deferred *deferred,
			    const struct deferred_chain *chain, u64 since)
{
	const GArray *times = g_hash_table_lookup(deferred->execs, GUINT_TO_POINTER(chain->tid));

	for (guint i = 0; times && i < times->len; i++)
		if (g_array_index(times, u64, i) > since &&
		    g_array_index(times, u64, i) <= chain->time)
			return true;
	return false;
}

struct cursor unskew_perf_deferred_find(struct perf_deferred *deferred, u64 cookie,
					const struct record *origin)
{
	const struct deferred_chain *chain = g_hash_table_lookup(deferred->chains, &cookie);

	if (chain && chain->tid == origin->tid && !exec_intervenes(deferred, chain, origin->time))
		return (struct cursor){ (const u8 *)chain->entries, chain->nr * sizeof(u64),
					false };
	deferred->unjoined++;
	return (struct cursor){};
}
