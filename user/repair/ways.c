// SPDX-License-Identifier: GPL-2.0-or-later
/* A breadth-first search through the instructions, which steps over calls. */
#include "repair/ways.h"
#include "x86/jumps.h"

#define MAX_VISITS 384
#define SEEN_BITS 10
/* What a callee, or the code behind an indirect jump, is taken to run. */
#define UNSEEN_LENGTH 16
/* A way that is so much longer than a known one is no rival to it. */
#define MAX_DETOUR 64

struct search {
	const struct frame *ends;
	u32 nr_ends;
	u32 limit;
	struct ways *ways;
	struct visit {
		u64 ip;
		struct way way;
	} queue[MAX_VISITS];
	u32 nr_visits;
	u16 seen[1 << SEEN_BITS]; /* a hash table of one more than an index into @queue */
};

static void take_if_shorter(struct way *known, struct way way)
{
	if (!known->exists || way.length < known->length)
		*known = way;
}

static void reach(struct search *search, u64 ip, bool is_return, struct way way)
{
	for (u32 i = 0; i < search->nr_ends; i++) {
		const struct frame *end = &search->ends[i];

		if (end->ip != ip || !end->site || end->site->is_return != is_return)
			continue;
		take_if_shorter(&search->ways->to_end[i], way);
		search->limit = MIN(search->limit, way.length + MAX_DETOUR);
	}
}

static void enqueue(struct search *search, u64 ip, struct way way)
{
	u32 slot = ip * GOLDEN_RATIO >> (64 - SEEN_BITS);

	for (; search->seen[slot]; slot = (slot + 1) % ARRAY_SIZE(search->seen))
		if (search->queue[search->seen[slot] - 1].ip == ip)
			return;
	if (search->nr_visits == MAX_VISITS)
		return;
	search->queue[search->nr_visits++] = (struct visit){ ip, way };
	search->seen[slot] = search->nr_visits;
}

static void go_to(struct search *search, u64 ip, struct way way)
{
	reach(search, ip, false, way);
	enqueue(search, ip, way);
}

/*
 * An indirect jump may lead anywhere in its function. From an empty frame, it may be a tail call.
 */
static void jump_anywhere(struct search *search, struct site *site, struct way way)
{
	const struct rule *rule = site_rule(site);
	bool may_leave = !site->insn.table_jump && (!rule || location_is(&rule->cfa, REG_SP, 8));

	way.length += UNSEEN_LENGTH;
	for (u32 i = 0; i < search->nr_ends; i++)
		if (may_leave || frame_function(&search->ends[i]) == site->function)
			take_if_shorter(&search->ways->to_end[i], way);
	way.length += UNSEEN_LENGTH;
	take_if_shorter(&search->ways->to_return, way);
}

static enum insn_kind kind_of(const struct site *site)
{
	if (site->insn.kind != INSN_CALL)
		return site->insn.kind;
	if (unskew_is_retpoline(site->binary, site->vaddr))
		return INSN_INDIRECT_JUMP;
	return unskew_call_is_jump(site->binary, &site->insn) ? INSN_JUMP : INSN_CALL;
}

static void run(struct search *search, struct site *site, u64 ip, struct way way)
{
	u64 next = ip + site->insn.length, target = ip + (site->insn.operand - site->vaddr);

	way.length++;
	switch (kind_of(site)) {
	case INSN_BRANCH:
		go_to(search, target, way);
		go_to(search, next, way);
		break;
	case INSN_JUMP:
		go_to(search, target, way);
		break;
	case INSN_CALL:
	case INSN_INDIRECT_CALL:
		reach(search, next, true, way);
		go_to(search, next, (struct way){ true, true, way.length + UNSEEN_LENGTH });
		break;
	case INSN_INDIRECT_JUMP:
		jump_anywhere(search, site, way);
		break;
	case INSN_RETURN:
		take_if_shorter(&search->ways->to_return, way);
		break;
	case INSN_PLAIN:
	case INSN_SYSCALL:
		go_to(search, site->insn.repeats ? ip : next, way);
		go_to(search, next, way);
		break;
	default:
		break;
	}
}

void unskew_find_ways(const struct space *space, u64 start, bool must_move, u32 limit,
		      const struct frame *ends, u32 nr, struct ways *ways)
{
	struct search search = { .ends = ends, .nr_ends = nr, .ways = ways, .limit = limit };

	*ways = (struct ways){ 0 };
	(must_move ? enqueue : go_to)(&search, start, (struct way){ .exists = true });
	for (u32 i = 0; i < search.nr_visits; i++) {
		const struct visit *visit = &search.queue[i];
		struct site *site = visit->way.length < search.limit ?
					    space_site(space, visit->ip, false) :
					    NULL;

		if (site)
			run(&search, site, visit->ip, visit->way);
	}
}
