// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "image/orc.h"

/* Pieces do not overlap, and are their own keys in the binary's tree. */
struct piece {
	u64 start;
	u64 end;
	u32 nr;
	struct orc_entry entries[];
};

static int compare_pieces(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
	return sorted_compare_u64(a, b);
}

static int locate_range(const void *piece, const void *range)
{
	const struct piece *a = range, *b = piece;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct piece *any_piece_in(const struct binary *binary, u64 start, u64 end)
{
	struct piece range = { .start = start, .end = end };

	return binary->orc ? g_tree_search(binary->orc, locate_range, &range) : NULL;
}

const struct orc_entry *unskew_orc_at(struct binary *binary, u64 vaddr)
{
	const struct piece *piece = any_piece_in(binary, vaddr, vaddr + 1);
	size_t count = piece ? sorted_count_up_to(piece->entries, piece->nr,
						  sizeof(*piece->entries), load_u64, vaddr) :
			       0;

	return count ? &piece->entries[count - 1] : NULL;
}

static void insert(struct binary *binary, struct piece *piece)
{
	if (!binary->orc)
		binary->orc = unskew_binary_own(
			binary, g_tree_new_full(compare_pieces, NULL, g_free, NULL), g_tree_unref);
	g_tree_insert(binary->orc, piece, piece);
}

void unskew_orc_remove(struct binary *binary, u64 start, u64 end, struct binary *heir)
{
	struct piece *piece;

	while (start < end && (piece = any_piece_in(binary, start, end))) {
		g_tree_steal(binary->orc, piece);
		if (heir)
			insert(heir, piece);
		else
			g_free(piece);
	}
}

/* Among entries that are out of order, a search could find another than the kernel's did. */
static bool is_in_order(const struct orc_record *record)
{
	for (u32 i = 1; i < record->nr; i++)
		if (record->entries[i].start < record->entries[i - 1].start)
			return false;
	return true;
}

void unskew_orc_add(struct binary *binary, const struct orc_record *record)
{
	u64 end = record->address + MIN(record->size, ~record->address);
	size_t size = record->nr * sizeof(*record->entries);
	struct piece *piece;

	unskew_orc_remove(binary, record->address, end, NULL);
	if (!size || end == record->address || !is_in_order(record))
		return;
	piece = g_malloc(sizeof(*piece) + size);
	*piece = (struct piece){ record->address, end, record->nr };
	memcpy(piece->entries, record->entries, size);
	insert(binary, piece);
}

static void format_place(enum orc_base base, int offset, GString *out)
{
	static const char *const names[] = {
		[ORC_BASE_PREV_SP] = "prevsp", [ORC_BASE_AX] = "ax",   [ORC_BASE_DX] = "dx",
		[ORC_BASE_DI] = "di",	       [ORC_BASE_BP] = "bp",   [ORC_BASE_SP] = "sp",
		[ORC_BASE_R10] = "r10",	       [ORC_BASE_R13] = "r13",
	};

	if (base == ORC_BASE_UNDEFINED)
		g_string_append(out, "(und)");
	else if (base == ORC_BASE_BP_INDIRECT)
		g_string_append_printf(out, "(bp%+d)", offset);
	else if (base == ORC_BASE_SP_INDIRECT)
		g_string_append_printf(out, "(sp)%+d", offset);
	else
		g_string_append_printf(out, "%s%+d", names[base], offset);
}

void unskew_orc_format(const struct orc_entry *entry, GString *out)
{
	static const char *const types[] = {
		[ORC_UNDEFINED] = "(und)",
		[ORC_END_OF_STACK] = "end",
		[ORC_CALL] = "call",
		[ORC_REGS] = "regs",
		[ORC_REGS_PARTIAL] = "regs (partial)",
	};

	g_string_append_printf(out, "type:%s sp:", types[entry->type]);
	format_place(entry->sp_base, entry->sp_offset, out);
	g_string_append(out, " bp:");
	format_place(entry->bp_base, entry->bp_offset, out);
	g_string_append_printf(out, " signal:%d", entry->signal);
}
