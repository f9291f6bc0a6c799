// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/perf/order.h"

#define PREFETCHED_BYTES 768

static struct timed_record *at(const struct perf_order *order, guint index)
{
	return &g_array_index(order->queue, struct timed_record, index);
}

static size_t cost(const struct timed_record *record)
{
	return sizeof(*record) + (record->raw.place == RAW_ON_HEAP ? record->raw.size : 0);
}

void unskew_perf_order_init(struct perf_order *order)
{
	*order = (struct perf_order){ .queue = g_array_new(FALSE, FALSE,
							   sizeof(struct timed_record)) };
}

void unskew_perf_order_clear(struct perf_order *order)
{
	order->ready = order->queue->len;
	while (unskew_perf_order_pop(order))
		;
	g_array_unref(order->queue);
}

static int compare_times(const void *a, const void *b)
{
	const struct timed_record *first = a, *second = b;

	return COMPARE(first->time, second->time);
}

static void sort(struct perf_order *order)
{
	g_array_remove_range(order->queue, 0, order->head);
	order->head = 0;
	order->ready = 0;
	if (order->is_shuffled)
		g_array_sort(order->queue, compare_times); /* stable */
	order->is_shuffled = false;
}

static void give_half_early(struct perf_order *order)
{
	size_t left = order->held_bytes;

	sort(order);
	while (left > PERF_MAX_HELD / 2)
		left -= cost(at(order, order->ready++));
	order->given_early = MAX(order->given_early, at(order, order->ready - 1)->time);
}

bool unskew_perf_order_push(struct perf_order *order, struct timed_record record)
{
	bool in_time = record.time >= order->given_early;

	raw_record_keep(&record.raw);
	g_array_append_val(order->queue, record);
	order->is_shuffled |= record.time < order->newest;
	order->newest = MAX(order->newest, record.time);
	order->held_bytes += cost(&record);
	if (order->held_bytes > PERF_MAX_HELD)
		give_half_early(order);
	return in_time;
}

void unskew_perf_order_end_round(struct perf_order *order)
{
	sort(order);
	while (order->ready < order->queue->len &&
	       at(order, order->ready)->time <= order->newest_of_last_round)
		order->ready++;
	order->newest_of_last_round = order->newest;
}

void unskew_perf_order_end(struct perf_order *order)
{
	sort(order);
	order->ready = order->queue->len;
}

/* A sample's registers and innermost frames are at its start, and the size of its stack at its end. */
static void prefetch_record(const struct raw_record *raw)
{
	const u8 *bytes = (const u8 *)raw->header;

	for (size_t offset = 0; offset < MIN(raw->size, PREFETCHED_BYTES); offset += CACHE_LINE)
		prefetch(bytes + offset);
	prefetch(bytes + raw->size - 2 * sizeof(u64));
}

const struct timed_record *unskew_perf_order_pop(struct perf_order *order)
{
	struct timed_record *record;

	raw_record_drop(&order->lent);
	if (order->head == order->ready)
		return NULL;
	record = at(order, order->head++);
	order->held_bytes -= cost(record);
	if (order->head < order->ready)
		prefetch_record(&at(order, order->head)->raw);
	order->lent = record->raw;
	return record;
}
