// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/graph.h"
#include "x86/emulate.h"

#define SLOT_BITS 19
#define NR_SLOTS (1U << SLOT_BITS)
#define MAX_NODES (NR_SLOTS / 4 * 3)

/* Whether the instruction may give SP a value that it has not worked out from SP. */
static bool may_load_sp(const struct full_insn *insn)
{
	if (insn->flow.kind != INSN_PLAIN || !(unskew_insn_writes(insn) & BIT(REG_SP)))
		return false;
	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_AND:
		return false;
	case ZYDIS_MNEMONIC_POP:
		return insn->operands[0].reg == ZYDIS_REGISTER_RSP;
	case ZYDIS_MNEMONIC_ADD:
		return insn->operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
	case ZYDIS_MNEMONIC_LEA:
		return insn->operands[1].reg != ZYDIS_REGISTER_RSP;
	default:
		return true;
	}
}

static bool node_is_direct(const struct node *node)
{
	return node->kind == INSN_BRANCH || node->kind == INSN_JUMP;
}

/* Reads the instructions from @vaddr up to the first branch. Returns false if there is none near. */
static bool describe(struct node *node, const struct binary *binary, u64 vaddr)
{
	struct full_insn insn;
	s64 target;

	do {
		if (node->count == UINT8_MAX ||
		    !unskew_insn_decode_full(binary, vaddr + node->size, &insn))
			return false;
		node->is_ordinary &= !may_load_sp(&insn);
		node->size += insn.flow.length;
		node->count++;
	} while (insn.flow.kind == INSN_PLAIN);
	node->kind = insn.flow.kind;
	target = (s64)(insn.flow.operand - vaddr);
	node->target = (s32)target;
	return !node_is_direct(node) || node->target == target;
}

const struct block *unskew_node_make_block(struct node *node, const struct space *space)
{
	return node->block = site_block(space_site(space, node->ip, false));
}

static struct node *add_node(struct graph *graph, const struct space *space, u64 ip, u32 *slot)
{
	const struct mapping *mapping = unskew_space_mapping(space, ip);
	struct node node = { .ip = ip, .version = space->version, .is_ordinary = true };

	if (!mapping || mapping->binary->kind != BINARY_FILE || unskew_graph_is_full(graph) ||
	    !unskew_binary_load(mapping->binary) ||
	    !describe(&node, mapping->binary, ip - unskew_mapping_bias(mapping)))
		return NULL;
	/* Most nodes end in a direct branch, and never need the sites that a block has. */
	if (!node_is_direct(&node)) {
		const struct block *block = node_block(&node, space);

		if (!block || block->last->role || (block->return_site && block->return_site->role))
			node.is_ordinary = false;
	}
	graph->nodes[graph->nr_nodes] = node;
	*slot = ++graph->nr_nodes;
	return &graph->nodes[*slot - 1];
}

static struct node *find(struct graph *graph, const struct space *space, u64 ip)
{
	u32 slot = (ip + (space->version << 32)) * GOLDEN_RATIO >> (64 - SLOT_BITS);

	if (!graph->nodes) {
		graph->nodes = g_new(struct node, MAX_NODES);
		graph->slots = g_new0(u32, NR_SLOTS);
	}
	for (; graph->slots[slot]; slot = (slot + 1) % NR_SLOTS) {
		struct node *node = &graph->nodes[graph->slots[slot] - 1];

		if (node->ip == ip && node->version == space->version)
			return node;
	}
	return add_node(graph, space, ip, &graph->slots[slot]);
}

/* An interrupt or a gap can lead anywhere, and that must not pass for where a direct branch goes. */
static bool can_lead_to(const struct node *node, u64 ip)
{
	return !node_is_direct(node) || ip == node->ip + node->size ||
	       ip == node->ip + node->target;
}

struct node *unskew_graph_link(struct graph *graph, struct node *before, const struct space *space,
			       u64 ip)
{
	struct node *node = find(graph, space, ip);

	if (before && before->version == space->version && can_lead_to(before, ip))
		before->next[ip != before->ip + before->size] = node;
	return node;
}

bool unskew_graph_is_full(const struct graph *graph)
{
	return graph->nr_nodes == MAX_NODES;
}

void unskew_graph_clear(struct graph *graph)
{
	g_free(graph->nodes);
	g_free(graph->slots);
	*graph = (struct graph){};
}
