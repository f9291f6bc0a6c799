// SPDX-License-Identifier: GPL-2.0-only
/* Which entry of a capture's ORC tables holds at an address. */
#include "image/orc.h"

#include <kselftest_harness.h>

#define TEXT 0xffffffff81000000ULL

FIXTURE(orc)
{
	struct binary *kernel;
};

FIXTURE_SETUP(orc)
{
	static const struct orc_entry entries[] = { { TEXT, 8 }, { TEXT + 16, 24 } };

	self->kernel = unskew_binary_new(BINARY_KERNEL, KERNEL_DSO, NULL);
	unskew_orc_add(self->kernel, &(struct orc_record){ TEXT, 64, entries, 2 });
}

FIXTURE_TEARDOWN(orc)
{
	unskew_binary_free(self->kernel);
}

TEST_F(orc, an_entry_holds_up_to_the_next_or_to_the_end_of_its_piece)
{
	EXPECT_EQ(8, unskew_orc_at(self->kernel, TEXT + 15)->sp_offset);
	EXPECT_EQ(24, unskew_orc_at(self->kernel, TEXT + 16)->sp_offset);
	EXPECT_EQ(24, unskew_orc_at(self->kernel, TEXT + 63)->sp_offset);
	EXPECT_EQ(NULL, unskew_orc_at(self->kernel, TEXT + 64));
}

TEST_F(orc, a_piece_that_is_out_of_order_leaves_its_code_without_entries)
{
	static const struct orc_entry entries[] = { { TEXT, 8 },
						    { TEXT + 32, 40 },
						    { TEXT + 16, 24 } };

	unskew_orc_add(self->kernel, &(struct orc_record){ TEXT, 64, entries, 3 });
	for (u64 at = 0; at < 64; at += 16)
		EXPECT_EQ(NULL, unskew_orc_at(self->kernel, TEXT + at));
}

TEST_HARNESS_MAIN
