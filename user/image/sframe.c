// SPDX-License-Identifier: GPL-2.0-or-later
/* The layout is from binutils' libsframe/doc/sframe-spec.texi. */
#include <dwarf.h>

#include "base/sorted.h"
#include "capture/cursor.h"
#include "image/sframe.h"

#define SFRAME_MAGIC 0xdee2
#define ABI_AMD64 3
#define FLAG_START_IS_RELATIVE BIT(2) /* to its own field, not to the section */
#define DAMAGED "is damaged"

#define INFO_START_WIDTH(info) ((info)&0xf) /* as a power of two, like ROW_WORD_WIDTH */
#define INFO_REPEATS BIT(4)
#define INFO_SIGNAL BIT(7)
#define INFO2_TYPE(info) ((info)&0x1f)
#define TYPE_FLEXIBLE 1

#define ROW_ON_SP BIT(0)
#define ROW_NR_WORDS(info) ((info) >> 1 & 0xf)
#define ROW_WORD_WIDTH(info) ((info) >> 5 & 3)
#define MAX_WIDTH 2

#define CONTROL_ON_REGISTER BIT(0)
#define CONTROL_IN_MEMORY BIT(1)
#define CONTROL_REGISTER(word) ((word) >> 3)

#define PLT_ENTRY_SIZE 16

struct header {
	u16 magic;
	u8 version;
	u8 flags;
	u8 abi;
	int8_t fixed_bp;
	int8_t fixed_return;
	u8 extension_size;
	u32 nr_functions;
	u32 nr_rows;
	u32 rows_size;
	u32 functions_at;
	u32 rows_at;
};

/* A function, or a PLT's entries, with rows that repeat. */
struct descriptor {
	u64 start;
	u32 size;
	u32 nr_rows;
	struct cursor rows;
	u8 info;
	u8 type;
	u8 period;
	int8_t fixed_return;
};

struct sframe {
	GArray *descriptors; /* sorted */
	const char *problem;
};

static s64 cursor_signed(struct cursor *in, size_t size)
{
	u32 unused = 64 - 8 * size;

	return (s64)(cursor_number(in, size) << unused) >> unused;
}

/* @in is at the address @vaddr. Version 3 has moved what follows the size to the rows' start. */
static bool read_descriptor(const struct header *header, struct cursor *in, u64 vaddr,
			    struct cursor rows, struct descriptor *descriptor)
{
	struct cursor *rest = header->version == 2 ? in : &descriptor->rows;

	descriptor->start = vaddr + cursor_signed(in, header->version == 2 ? 4 : 8);
	descriptor->size = cursor_u32(in);
	descriptor->rows = cursor_from(rows, cursor_u32(in));
	descriptor->nr_rows = cursor_number(rest, header->version == 2 ? 4 : 2);
	descriptor->info = cursor_number(rest, 1);
	descriptor->type = header->version == 2 ? 0 : INFO2_TYPE(cursor_number(rest, 1));
	descriptor->period = cursor_number(rest, 1);
	descriptor->fixed_return = header->fixed_return;
	if (header->version == 2)
		cursor_take(in, 1, sizeof(u16));
	return !in->overrun && !descriptor->rows.overrun &&
	       INFO_START_WIDTH(descriptor->info) <= MAX_WIDTH;
}

/* Moves @in past the table, and returns what is wrong with it or NULL. */
static const char *read_table(struct cursor *in, u64 vaddr, GArray *descriptors)
{
	const u8 *first = in->at;
	struct header header = { 0 };
	const void *bytes = cursor_take(in, 1, sizeof(header));
	struct cursor functions, rows;

	if (bytes)
		memcpy(&header, bytes, sizeof(header));
	if (header.magic != SFRAME_MAGIC)
		return DAMAGED;
	if (header.version != 2 && header.version != 3)
		return "is of another version than 2 and 3";
	if (header.abi != ABI_AMD64)
		return "is for another architecture";
	cursor_take(in, header.extension_size, 1);
	functions = cursor_from(*in, header.functions_at);
	*in = cursor_from(*in, header.rows_at);
	rows = (struct cursor){ cursor_take(in, header.rows_size, 1), header.rows_size, false };
	if (in->overrun)
		return DAMAGED;
	for (u32 i = 0; i < header.nr_functions; i++) {
		u64 field = header.flags & FLAG_START_IS_RELATIVE ? functions.at - first : 0;
		struct descriptor descriptor;

		if (!read_descriptor(&header, &functions, vaddr + field, rows, &descriptor))
			return DAMAGED;
		if (descriptor.size)
			g_array_append_val(descriptors, descriptor);
	}
	return NULL;
}

static const char *read_section(const Elf_Data *data, u64 vaddr, GArray *descriptors)
{
	struct cursor in = { data->d_buf, data->d_size, false };
	const char *problem = read_table(&in, vaddr, descriptors);

	/* A linker that does not know the section joins its inputs, and misplaces the functions. */
	while (!problem && in.left)
		if (cursor_number(&in, 1))
			problem = "holds several tables, which its linker has not merged";
	if (problem)
		g_array_set_size(descriptors, 0);
	g_array_sort(descriptors, sorted_compare_u64);
	return problem;
}

static const struct sframe *sframe_of(struct binary *binary)
{
	const char *problem = NULL;
	GElf_Shdr header;
	Elf_Scn *section;
	Elf_Data *data;

	if (binary->sframe)
		return binary->sframe;
	binary->sframe = unskew_binary_own(binary, g_new0(struct sframe, 1), g_free);
	binary->sframe->descriptors = unskew_binary_own(
		binary, g_array_new(FALSE, FALSE, sizeof(struct descriptor)), g_array_unref);
	section = binary->native ? unskew_elf_section(binary->elf, ".sframe", &header) : NULL;
	data = section ? elf_rawdata(section, NULL) : NULL;
	if (data && data->d_buf)
		problem = read_section(data, header.sh_addr, binary->sframe->descriptors);
	if (problem)
		binary->sframe->problem = unskew_binary_own(
			binary,
			g_strdup_printf(
				"the .sframe of %s %s, so it is not used; build it with GNU as and ld 2.41 or later",
				binary->path, problem),
			g_free);
	return binary->sframe;
}

bool unskew_sframe_is_present(struct binary *binary)
{
	return sframe_of(binary)->descriptors->len;
}

const char *unskew_sframe_problem(struct binary *binary)
{
	return sframe_of(binary)->problem;
}

/* A row's data words. */
struct words {
	struct cursor in;
	size_t width;
};

static struct location saved_at(enum reg reg, s64 offset)
{
	return (struct location){
		.offset = (s32)offset, .reg = reg, .base = BASE_CFA, .in_memory = 1
	};
}

/* A control word and an offset. Returns false for a control word of 0, which stands alone. */
static bool read_flexible(struct words *words, enum reg reg, struct location *location)
{
	u64 control = words->in.left ? cursor_number(&words->in, words->width) : 0;

	if (!control)
		return false;
	*location = saved_at(reg, cursor_signed(&words->in, words->width));
	location->in_memory = !!(control & CONTROL_IN_MEMORY);
	if (control & CONTROL_ON_REGISTER)
		location->base = CONTROL_REGISTER(control);
	words->in.overrun |= CONTROL_REGISTER(control) >= NR_GENERAL_REGS;
	return true;
}

/* A rule's CFA cannot be in memory, but its expression can read it. */
static struct location load_from(struct binary *binary, const struct location *place)
{
	Dwarf_Op ops[2];

	/* They are compared by their bytes. */
	memset(ops, 0, sizeof(ops));
	ops[0].atom = DW_OP_breg0 + place->base;
	ops[0].number = place->offset;
	ops[1].atom = DW_OP_deref;
	return unskew_location_of_ops(binary, ops, ARRAY_SIZE(ops));
}

static const struct rule *rule_of(struct binary *binary, const struct descriptor *descriptor,
				  u8 info, struct words *words)
{
	struct rule rule = { .nr_saved = 1, .signal = descriptor->info & INFO_SIGNAL };

	if (!words->in.left)
		return unskew_rule_intern(binary, &(struct rule){ .root = true });
	rule.saved[0] = saved_at(REG_IP, descriptor->fixed_return);
	if (descriptor->type == TYPE_FLEXIBLE) {
		if (!read_flexible(words, 0, &rule.cfa) || rule.cfa.base == BASE_CFA)
			return NULL;
		read_flexible(words, REG_IP, &rule.saved[0]);
		rule.nr_saved += read_flexible(words, REG_BP, &rule.saved[1]);
	} else {
		rule.cfa.base = info & ROW_ON_SP ? REG_SP : REG_BP;
		rule.cfa.offset = (s32)cursor_signed(&words->in, words->width);
		if (words->in.left)
			rule.saved[rule.nr_saved++] =
				saved_at(REG_BP, cursor_signed(&words->in, words->width));
	}
	if (words->in.overrun || descriptor->type > TYPE_FLEXIBLE)
		return NULL;
	if (rule.cfa.in_memory)
		rule.cfa = load_from(binary, &rule.cfa);
	rule.kept = rule.nr_saved == 1 ? BIT(REG_BP) : 0;
	return unskew_rule_intern(binary, &rule);
}

const struct rule *unskew_sframe_rule(struct binary *binary, u64 vaddr)
{
	const GArray *list = sframe_of(binary)->descriptors;
	size_t nr = sorted_count_up_to(list->data, list->len, sizeof(struct descriptor), load_u64,
				       vaddr);
	const struct descriptor *descriptor = nr ? &g_array_index(list, struct descriptor, nr - 1) :
						   NULL;
	struct words words = { 0 };
	struct cursor in;
	u8 found = 0;
	u64 offset;

	if (!descriptor || vaddr - descriptor->start >= descriptor->size)
		return NULL;
	offset = vaddr - descriptor->start;
	if (descriptor->info & INFO_REPEATS)
		offset %= descriptor->period ?: PLT_ENTRY_SIZE;
	in = descriptor->rows;
	for (u32 i = 0; i < descriptor->nr_rows; i++) {
		u64 start = cursor_number(&in, BIT(INFO_START_WIDTH(descriptor->info)));
		u8 info = cursor_number(&in, 1);
		size_t width = BIT(ROW_WORD_WIDTH(info)), size = ROW_NR_WORDS(info) * width;
		const u8 *data = cursor_take(&in, size, 1);

		if (in.overrun || ROW_WORD_WIDTH(info) > MAX_WIDTH)
			return NULL;
		if (start > offset)
			break;
		words = (struct words){ { data, size, false }, width };
		found = info;
	}
	return words.width ? rule_of(binary, descriptor, found, &words) : NULL;
}
