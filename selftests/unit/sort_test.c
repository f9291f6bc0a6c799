// SPDX-License-Identifier: GPL-2.0-only
#include "base/sorted.h"

#include <kselftest_harness.h>

static const size_t sizes[] = { 0, 1, 2, 32, 33, 5000 };
/* Few and many digits vary, side by side or apart. */
static const u64 masks[] = { 0, 3, 0xfff0, 0x8000000000000180, 0x00ff0000ff00, UINT64_MAX };

TEST(the_radix_sort_orders_as_a_stable_sort_does)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(1);

	for (size_t each = 0; each < ARRAY_SIZE(sizes) * ARRAY_SIZE(masks); each++) {
		g_autoptr(GArray) expected = g_array_new(FALSE, FALSE, sizeof(struct keyed));
		size_t nr = sizes[each % ARRAY_SIZE(sizes)];
		g_autofree struct keyed *list = g_new(struct keyed, nr + 1);

		for (size_t i = 0; i < nr; i++) {
			u64 bits = (u64)g_rand_int(chance) << 32 | g_rand_int(chance);

			list[i] =
				(struct keyed){ bits & masks[each / ARRAY_SIZE(sizes)], &list[i] };
			g_array_append_val(expected, list[i]);
		}
		g_array_sort(expected, sorted_compare_u64);
		unskew_sort_keyed(list, nr);
		for (size_t i = 0; i < nr; i++)
			ASSERT_EQ(g_array_index(expected, struct keyed, i).item, list[i].item);
	}
}

TEST(the_search_counts_the_keys_up_to_a_limit)
{
	static const u64 keys[] = { 1, 3, 3, 3, 4, 8, 9 };

	for (size_t nr = 0; nr <= ARRAY_SIZE(keys); nr++) {
		for (u64 limit = 0; limit <= 10; limit++) {
			size_t count = 0;

			while (count < nr && keys[count] <= limit)
				count++;
			ASSERT_EQ(count,
				  sorted_count_up_to(keys, nr, sizeof(u64), load_u64, limit));
		}
	}
}

TEST_HARNESS_MAIN
