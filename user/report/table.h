/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Sums samples by the keys of --sort. Keys of the whole sample, such as its thread, make the name
 * of a group in the profile. Keys of a frame are applied when the rows are drawn from that.
 */
#ifndef UNSKEW_REPORT_TABLE_H
#define UNSKEW_REPORT_TABLE_H

#include "report/profile.h"

enum sort_key {
	KEY_COMM,
	KEY_PID,
	KEY_TID,
	KEY_DSO,
	KEY_SYMBOL,
	KEY_SRCLINE,
	KEY_VERDICT,
	KEY_END,
	KEY_CPU,
	KEY_MEM,
	KEY_ADDRESS,
	NR_KEYS,
};

struct sort_keys {
	u8 list[NR_KEYS];
	u32 nr;
};

struct table {
	struct sort_keys keys;
	u32 mask; /* a bit for each of them */
	bool has_stacks;
	GString *group; /* scratch */
	struct profile profile;
};

/* All are interned. The last three are NULL unless they are among the keys. */
struct row_key {
	const char *group;
	const char *dso;
	const char *name;
	const char *line;
};

struct row {
	struct row_key key;
	char **cells; /* one for each key, escaped for a terminal */
	u64 self;
	u64 inclusive; /* a stack counts once, however often the row recurs in it */
	u64 samples; /* these two go with @self */
	u64 latency;
	const struct profile_stack *last_stack;
};

struct event_rows {
	GPtrArray *rows; /* the caller frees it */
	u64 samples;
	u64 weight;
	u64 weight_by_verdict[NR_VERDICTS];
	bool has_latency;
};

static inline bool sort_keys_have(const struct sort_keys *keys, enum sort_key key)
{
	return memchr(keys->list, key, keys->nr);
}

/*
 * Adds the keys in @text, an argument of --sort, to @keys. One that is there already is left out.
 */
bool unskew_sort_keys_parse(struct sort_keys *keys, const char *text, GError **error);
/* Unless it @needs_stacks, a table keeps them only if a key is a frame's. */
void unskew_table_init(struct table *table, struct sort_keys keys, bool needs_stacks);
void unskew_table_clear(struct table *table);
void unskew_table_add(struct table *table, const struct decoder *decoder);
/* For one of the profile's events, the costliest first. */
struct event_rows unskew_table_rows(const struct table *table, const struct profile_event *event,
				    bool by_inclusive);
/* Whether the label at @depth of a stack's @path is one of the row's frames. */
bool unskew_row_has(const struct table *table, const struct row *row, const u32 *path, u32 depth);

#endif
