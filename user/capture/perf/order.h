/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Puts raw records in time order. perf drains its rings one after another, a round at a time, so
 * nothing still to come is older than the newest record of the round before the last.
 */
#ifndef UNSKEW_CAPTURE_PERF_ORDER_H
#define UNSKEW_CAPTURE_PERF_ORDER_H

#include "capture/perf/perf_input.h"

/* For files with huge rounds, or none: above this many bytes, the older half goes early. */
#define PERF_MAX_HELD (96U << 20)

struct timed_record {
	u64 time;
	u32 event;
	struct raw_record raw;
};

struct perf_order {
	GArray *queue; /* of struct timed_record */
	guint head;
	guint ready; /* the records from @head up to here are sorted, and may go */
	u64 newest;
	u64 newest_of_last_round;
	u64 given_early; /* the newest record that had to go before its round was over */
	size_t held_bytes;
	bool is_shuffled; /* since the last sort */
	struct raw_record lent;
};

void unskew_perf_order_init(struct perf_order *order);
void unskew_perf_order_clear(struct perf_order *order);
/*
 * These three are for when unskew_perf_order_pop() has nothing to give. The first returns false
 * for a record that comes too late: a newer one has had to go already. It takes over the record.
 */
bool unskew_perf_order_push(struct perf_order *order, struct timed_record record);
void unskew_perf_order_end_round(struct perf_order *order);
void unskew_perf_order_end(struct perf_order *order);
/* The record lasts until the next call of any of these. */
const struct timed_record *unskew_perf_order_pop(struct perf_order *order);

#endif
