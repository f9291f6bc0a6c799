// SPDX-License-Identifier: GPL-2.0-or-later
#include <dwarf.h>
#include <stdlib.h>

#include "base/sorted.h"
#include "image/eh_frame.h"
#include "image/go_table.h"
#include "image/jitdump.h"
#include "image/unwind_table.h"

/* A stretch of a function that has one rule. It may start later than the table's row. */
struct row {
	u64 start;
	u64 end;
	const struct rule *rule;
};

struct cfi {
	GPtrArray *eh_frames; /* of Dwarf_CFI; the first that covers an address holds */
	bool debug_frame_sought;
	Dwarf *dwarf;
	struct row last; /* questions come in runs */
};

static void free_cfi(struct cfi *cfi)
{
	g_ptr_array_unref(cfi->eh_frames);
	dwarf_end(cfi->dwarf);
	g_free(cfi);
}

static void end_eh_frame(void *table)
{
	dwarf_cfi_end(table);
}

static Elf *image_of(struct binary *binary, const struct eh_table *table)
{
	GBytes *image = unskew_binary_own(binary, unskew_eh_table_image(table), g_bytes_unref);

	return unskew_binary_own(
		binary, elf_memory((char *)g_bytes_get_data(image, NULL), g_bytes_get_size(image)),
		unskew_elf_end);
}

static void add_eh_frame(struct binary *binary, Elf *elf)
{
	Dwarf_CFI *table = dwarf_getcfi_elf(elf);

	if (table)
		g_ptr_array_add(binary->cfi->eh_frames, table);
}

/*
 * libdw overlooks a header that lies behind .eh_frame, where gold puts it, and then sorts all FDEs
 * into a tree. If it finds no .eh_frame by name, it goes by the program headers, which have no order.
 */
static void add_eh_frame_by_header(struct binary *binary, bool is_only_table)
{
	GElf_Shdr frames, header, nameless;
	Elf_Scn *section = unskew_elf_section(binary->elf, ".eh_frame", &frames);
	Elf_Scn *index = unskew_elf_section(binary->elf, ".eh_frame_hdr", &header);

	if (is_only_table && section && index && elf_ndxscn(index) > elf_ndxscn(section)) {
		nameless = frames;
		nameless.sh_name = 0;
		gelf_update_shdr(section, &nameless);
		add_eh_frame(binary, binary->elf);
		gelf_update_shdr(section, &frames);
	}
	if (!binary->cfi->eh_frames->len)
		add_eh_frame(binary, binary->elf);
}

static void find_tables(struct binary *binary)
{
	g_autoptr(GArray) tables = unskew_eh_tables_of(binary->elf);
	bool by_header = !unskew_eh_header_is_unsorted(binary->elf);

	binary->cfi = g_new0(struct cfi, 1);
	binary->cfi->eh_frames = g_ptr_array_new_with_free_func(end_eh_frame);
	/* libdw finds the first table by itself, and searches it faster with the header. */
	if (by_header)
		add_eh_frame_by_header(binary,
				       tables->len == 1 && unskew_eh_has_header(binary->elf));
	for (guint i = by_header; i < tables->len; i++)
		add_eh_frame(binary, image_of(binary, &g_array_index(tables, struct eh_table, i)));
	unskew_binary_own(binary, binary->cfi, free_cfi);
}

/* Opening DWARF unpacks all of its sections, so it is done only for one that will be used. */
static Dwarf_CFI *debug_frame(struct binary *binary)
{
	struct cfi *cfi = binary->cfi;
	GElf_Shdr header;

	if (!cfi->debug_frame_sought) {
		Elf *elf = binary->elf;

		if (!unskew_elf_section(elf, ".debug_frame", &header))
			elf = unskew_binary_debug(binary);
		if (unskew_elf_section(elf, ".debug_frame", &header))
			cfi->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
		cfi->debug_frame_sought = true;
	}
	return cfi->dwarf ? dwarf_getcfi(cfi->dwarf) : NULL;
}

/* The caller frees the result, which is NULL if no table covers @vaddr. */
static Dwarf_Frame *frame_at(struct binary *binary, u64 vaddr)
{
	Dwarf_Frame *frame;

	for (guint i = 0; i < binary->cfi->eh_frames->len; i++)
		if (!dwarf_cfi_addrframe(binary->cfi->eh_frames->pdata[i], vaddr, &frame))
			return frame;
	return dwarf_cfi_addrframe(debug_frame(binary), vaddr, &frame) ? NULL : frame;
}

static bool set_base(struct location *location, u64 base, u64 offset)
{
	if (base > BASE_CFA || (s64)offset != (s32)offset)
		return false;
	location->base = base;
	location->offset = (s32)offset;
	return true;
}

/* Reduces the usual forms to a base and an offset. */
static bool simplify(const Dwarf_Op *ops, size_t count, struct location *location)
{
	if (ops[0].atom == DW_OP_call_frame_cfa && count == 1)
		return set_base(location, BASE_CFA, 0);
	if (ops[0].atom == DW_OP_call_frame_cfa && count == 2 && ops[1].atom == DW_OP_plus_uconst)
		return set_base(location, BASE_CFA, ops[1].number);
	/* libdw pushes the CFA before every register's expression, used or not. */
	if (ops[0].atom == DW_OP_call_frame_cfa && count == 2)
		ops++;
	else if (count != 1)
		return false;
	if (ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg16)
		return set_base(location, ops->atom - DW_OP_breg0, ops->number);
	if (ops->atom == DW_OP_bregx && ops->number <= REG_IP)
		return set_base(location, ops->number, ops->number2);
	location->in_memory = location->in_memory && ops->atom != DW_OP_regx;
	return ops->atom == DW_OP_regx && ops->number <= REG_IP &&
	       set_base(location, ops->number, 0);
}

/* libdw keeps a real expression for as long as the CFI, but builds simple ones in @scratch. */
static bool translate(const Dwarf_Op *ops, size_t count, const Dwarf_Op *scratch,
		      struct location *location)
{
	if (ops[count - 1].atom == DW_OP_stack_value) {
		location->in_memory = false;
		count--;
	}
	if (count && simplify(ops, count, location))
		return true;
	location->base = BASE_EXPRESSION;
	location->ops = ops;
	location->offset = (s32)count;
	return ops != scratch;
}

static void add_register(Dwarf_Frame *frame, int column, enum reg reg, struct rule *rule)
{
	struct location location = { .reg = reg, .in_memory = true };
	Dwarf_Op scratch[3], *ops;
	size_t count;

	/* A register that the CFI does not mention follows the ABI, which libdw gets wrong for bx. */
	if (dwarf_frame_register(frame, column, scratch, &ops, &count) || !count)
		return;
	rule->kept &= ~BIT(reg);
	if (translate(ops, count, scratch, &location) &&
	    (reg != REG_SP || location.in_memory || !location_is(&location, BASE_CFA, 0)))
		rule->saved[rule->nr_saved++] = location;
}

static const struct rule *compact(struct binary *binary, Dwarf_Frame *frame)
{
	struct rule rule = { .kept = CALLEE_SAVED_REGS };
	int return_column = dwarf_frame_info(frame, NULL, NULL, &rule.signal);
	Dwarf_Op scratch[3], *ops;
	size_t count;

	if (return_column < 0 || dwarf_frame_register(frame, return_column, scratch, &ops, &count))
		return NULL;
	if (!count) {
		rule.root = true;
		return ops ? unskew_rule_intern(binary, &rule) : NULL;
	}
	add_register(frame, return_column, REG_IP, &rule);
	if (!rule.nr_saved || dwarf_frame_cfa(frame, &ops, &count) || !count)
		return NULL;
	/* The simple form lives in @frame, which is about to be freed. */
	if (!translate(ops, count, count == 1 ? ops : NULL, &rule.cfa) || rule.cfa.base == BASE_CFA)
		return NULL;
	for (int reg = 0; reg < NR_GENERAL_REGS; reg++)
		add_register(frame, reg, reg, &rule);
	/* OCaml calls a frame a signal's so that debuggers let its caller be on another stack. */
	rule.signal &= !location_is(&rule.saved[0], BASE_CFA, -8);
	return unskew_rule_intern(binary, &rule);
}

static const struct rule *jit_rule(struct binary *binary, u64 vaddr)
{
	const struct function *function = unskew_function_at(binary, vaddr);
	const struct jit_load *load = function ? function->load : NULL;
	const struct rule *rule;
	Dwarf_Frame *frame;
	void *table;

	if (!load || !load->table.size)
		return NULL;
	if (!binary->jit_tables)
		binary->jit_tables =
			unskew_binary_own(binary, g_hash_table_new(NULL, NULL), g_hash_table_unref);
	if (!g_hash_table_lookup_extended(binary->jit_tables, load, NULL, &table)) {
		table = unskew_binary_own(binary, dwarf_getcfi_elf(image_of(binary, &load->table)),
					  end_eh_frame);
		g_hash_table_insert(binary->jit_tables, (void *)load, table);
	}
	if (dwarf_cfi_addrframe(table, vaddr, &frame))
		return NULL;
	rule = compact(binary, frame);
	free(frame);
	return rule;
}

/* It starts at @vaddr, as libdw gives too early a start for a row that restores a remembered state. */
static struct row read_row(struct binary *binary, u64 vaddr)
{
	Dwarf_Frame *frame = frame_at(binary, vaddr);
	struct row row = { vaddr, vaddr, NULL };

	if (frame) {
		row.rule = compact(binary, frame);
		dwarf_frame_info(frame, NULL, &row.end, NULL);
	} else {
		row.rule = unskew_go_rule(binary, vaddr, &row.end);
	}
	free(frame);
	return row;
}

/* libdw runs the FDE from its start for each question, so a function keeps the answers. */
static struct row row_of(struct function *function, u64 vaddr)
{
	struct row *rows, row;
	size_t count;

	if (!function->rows)
		function->rows = g_array_new(FALSE, FALSE, sizeof(struct row));
	rows = (struct row *)function->rows->data;
	count = sorted_count_up_to(rows, function->rows->len, sizeof(*rows), load_u64, vaddr);
	if (count && vaddr < rows[count - 1].end)
		return rows[count - 1];
	row = read_row(function->binary, vaddr);
	if (count < function->rows->len && rows[count].end == row.end)
		rows[count] = row;
	else if (row.end > vaddr)
		g_array_insert_val(function->rows, count, row);
	return row;
}

const struct rule *unskew_cfi_rule(struct binary *binary, u64 vaddr)
{
	struct function *function;

	if (binary->jit)
		return jit_rule(binary, vaddr);
	if (!binary->elf || !binary->native)
		return NULL;
	if (!binary->cfi)
		find_tables(binary);
	if (vaddr >= binary->cfi->last.start && vaddr < binary->cfi->last.end)
		return binary->cfi->last.rule;
	function = unskew_function_at(binary, vaddr);
	binary->cfi->last = function ? row_of(function, vaddr) : read_row(binary, vaddr);
	return binary->cfi->last.rule;
}
