/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The blocks of user code that a trace has run, each linked to those that it went on to. A trace
 * takes tens of millions of steps, which mostly wait for memory. So a node holds all that the usual
 * step needs, and nodes lie side by side in the order in which they first ran.
 */
#ifndef UNSKEW_TRACE_GRAPH_H
#define UNSKEW_TRACE_GRAPH_H

#include "x86/block.h"

/* A block at one address, under one version of a process's mappings. */
struct node {
	u64 ip;
	u64 version;
	/*
	 * The node behind it, and the one that it last branched to; or NULL. Both have its version. For
	 * a conditional branch or a direct jump, the second is always that of the target.
	 */
	struct node *next[2];
	const struct block *block; /* made only when it is needed; see node_block() */
	s32 target; /* these four are as in the block */
	u16 size;
	u8 count;
	u8 kind : 7;
	/* Nothing in it loads SP, and no runtime has a role for the call or the return that it makes. */
	bool is_ordinary : 1;
};

/* It starts as zeroes. */
struct graph {
	struct node *nodes;
	u32 nr_nodes;
	u32 *slots; /* a hash table of one more than an index into @nodes */
};

/* The slow half of graph_follow(). */
struct node *unskew_graph_link(struct graph *graph, struct node *before, const struct space *space,
			       u64 ip);
/* The slow half of node_block(). */
const struct block *unskew_node_make_block(struct node *node, const struct space *space);
bool unskew_graph_is_full(const struct graph *graph);
/* Frees every node. The graph can be used again. */
void unskew_graph_clear(struct graph *graph);

/*
 * Finds or makes the node for @ip, which is quick if the node @before has led there already. That may
 * be any node, or NULL. Returns NULL if the graph is full, if the code at @ip is missing or may change,
 * as a JIT's may, or if its block ends without a branch.
 */
static inline struct node *graph_follow(struct graph *graph, struct node *before,
					const struct space *space, u64 ip)
{
	struct node *next = before ? before->next[ip != before->ip + before->size] : NULL;

	if (next && next->ip == ip && next->version == space->version)
		return next;
	return unskew_graph_link(graph, before, space, ip);
}

/* @space has to have the node's version. */
static inline const struct block *node_block(struct node *node, const struct space *space)
{
	return node->block ?: unskew_node_make_block(node, space);
}

#endif
