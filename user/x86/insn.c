// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds an instruction's shape by its first bytes, and fills in its numbers. */
#include "x86/shape.h"

#define MAX_NODES (8U << 10)
#define MAX_SHAPES (UINT16_MAX - MAX_NODES)
/* A number is read as a whole word, wherever it starts. */
#define CODE_ROOM (ZYDIS_MAX_INSTRUCTION_LENGTH + sizeof(u64))
/* A shape with more is rare, and is not kept, so that the others can be cut short. */
#define KEPT_OPERANDS 4
#define KEPT_SIZE offsetof(struct shape, insn.operands[KEPT_OPERANDS])

/*
 * A tree with a level for each byte, as no key is the start of another. An entry is 0 for nothing,
 * the number of a node, or MAX_NODES plus the number of a shape. Node 0 is the root.
 */
static u16 nodes[MAX_NODES][UINT8_MAX + 1];
static struct {
	_Alignas(struct shape) u8 bytes[KEPT_SIZE];
} shapes[MAX_SHAPES];
static u32 last_node, nr_shapes;

static void keep(const u8 *code, const struct shape *shape)
{
	u16 *entry = &nodes[0][code[0]];

	if (nr_shapes == MAX_SHAPES || last_node + shape->key_length >= MAX_NODES) {
		memset(nodes, 0, (last_node + 1) * sizeof(nodes[0]));
		last_node = 0;
		nr_shapes = 0;
	}
	for (u32 i = 1; i < shape->key_length && *entry < MAX_NODES; i++) {
		*entry = *entry ?: ++last_node;
		entry = &nodes[*entry][code[i]];
	}
	if (*entry)
		return;
	*entry = MAX_NODES + nr_shapes;
	memcpy(shapes[nr_shapes++].bytes, shape, KEPT_SIZE);
}

static const struct shape *decode(const u8 *code, size_t size, u64 vaddr)
{
	static struct shape fresh;

	if (!unskew_shape_decode(code, size, vaddr, &fresh))
		return NULL;
	if (fresh.key_length && fresh.insn.nr_operands <= KEPT_OPERANDS)
		keep(code, &fresh);
	return &fresh;
}

/* The result lasts until the next call. It is NULL if there is no valid instruction. */
static inline const struct shape *shape_of(const u8 *code, size_t size, u64 vaddr)
{
	const struct shape *shape;
	const u8 *byte = code;
	u32 entry = 0;

	do
		entry = nodes[entry][*byte++];
	while (entry && entry < MAX_NODES);
	if (G_UNLIKELY(!entry))
		return decode(code, size, vaddr);
	shape = (const void *)shapes[entry - MAX_NODES].bytes;
	return shape->insn.flow.length <= size ? shape : NULL;
}

static inline s64 read_number(const struct shape_number *number, const u8 *code)
{
	u32 unused = 64 - number->bits;
	u64 raised = load_u64(code + number->offset) << unused;

	return number->is_signed ? (s64)raised >> unused : (s64)(raised >> unused);
}

static inline u64 flow_operand(const struct shape *shape, const u8 *code, u64 vaddr)
{
	u64 base = shape->flow_operand == FLOW_IMMEDIATE ? 0 : vaddr + shape->insn.flow.length;

	if (shape->flow_operand == FLOW_NONE)
		return 0;
	return base + read_number(shape->flow_operand == FLOW_RELATIVE_DISPLACEMENT ?
					  &shape->displacement :
					  &shape->immediate,
				  code);
}

struct insn unskew_insn_at(const struct binary *binary, u64 vaddr)
{
	u8 room[CODE_ROOM];
	size_t size = sizeof(room);
	const u8 *code = binary_code(binary, vaddr, room, &size);
	const struct shape *shape = shape_of(code, size, vaddr);
	struct insn insn;

	if (!shape)
		return (struct insn){ .kind = INSN_UNKNOWN };
	insn = shape->insn.flow;
	insn.operand = flow_operand(shape, code, vaddr);
	return insn;
}

static inline void fill_in(struct full_insn *insn, const struct shape_number *number,
			   const u8 *code)
{
	if (number->bits && number->holder != NO_HOLDER) {
		s64 value = read_number(number, code);

		insn->operands[number->holder].value = (s32)CLAMP(value, INT32_MIN, INT32_MAX);
	}
}

bool unskew_insn_decode_full(const struct binary *binary, u64 vaddr, struct full_insn *insn)
{
	u8 room[CODE_ROOM];
	size_t size = sizeof(room);
	const u8 *code = binary_code(binary, vaddr, room, &size);
	const struct shape *shape = shape_of(code, size, vaddr);

	if (!shape)
		return false;
	if (G_LIKELY(shape->insn.nr_operands <= KEPT_OPERANDS))
		memcpy(insn, &shape->insn, offsetof(struct full_insn, operands[KEPT_OPERANDS]));
	else
		*insn = shape->insn;
	insn->flow.operand = flow_operand(shape, code, vaddr);
	fill_in(insn, &shape->displacement, code);
	fill_in(insn, &shape->immediate, code);
	return true;
}
