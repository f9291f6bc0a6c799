// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/unwind_table.h"
#include "x86/explore.h"
#include "x86/frame_rule.h"
#include "x86/jumps.h"
#include "x86/open_blocks.h"
#include "x86/runtime.h"

#define MAX_PARTS 16
#define MAX_SEEDS 16
#define MAX_DEAD_END_SIZE 1024
/* Bounds the time that made-up code can take. The largest real functions need a tenth of it. */
#define MAX_STEPS (4U << 20)

/*
 * No jump names the cases of a switch, the labels of a computed goto or a landing pad. Such code
 * runs in the frame of one of the function's indirect jumps or calls: these frames are the seeds.
 */
enum seeding {
	SEED_AS_TABLE_SAYS, /* the table picks among the seeds; it cannot add one */
	SEED_FROM_JUMPS, /* for when that leads to a contradiction */
	SEED_NOTHING,
};

struct seed {
	const struct frame_state *state;
	u32 jumps;
	u32 calls;
};

struct search {
	struct binary *binary;
	struct function *parts[MAX_PARTS];
	u32 nr_parts;
	struct seed seeds[MAX_SEEDS];
	u32 nr_seeds;
	struct open_blocks blocks;
	u32 steps;
};

static bool add_part(struct search *search, struct function *function)
{
	for (u32 i = 0; i < search->nr_parts; i++)
		if (search->parts[i] == function)
			return true;
	if (!function || search->nr_parts == MAX_PARTS)
		return false;
	search->parts[search->nr_parts++] = function;
	return true;
}

static const struct frame_state *meet(const struct search *search, const struct frame_state *state,
				      const struct frame_state *other, u64 vaddr)
{
	struct emulation met;

	if (state == other && state->emulation.regs[REG_SP].kind)
		return state;
	emulation_copy(&met, &state->emulation);
	return unskew_emulation_meet(&met, &other->emulation, vaddr) ?
		       unskew_frame_state(search->binary, &met) :
		       state;
}

/* Control comes to @vaddr in @state, from the instruction at @source, or from anywhere if that is 0. */
static void arrive(struct search *search, u64 source, u64 vaddr, const struct frame_state *state)
{
	struct open_block *block = unskew_open_blocks_up_to(&search->blocks, vaddr);

	if (!block || block->start != vaddr) {
		struct function *part = unskew_function_at(search->binary, vaddr);

		/* A block that ran through here has to stop here now, and bring its own state. */
		if (block && block->end > vaddr)
			unskew_open_blocks_queue(&search->blocks, block);
		if (!add_part(search, part))
			return;
		block = unskew_open_blocks_add(&search->blocks, vaddr);
		block->source = source;
		block->part = part;
	} else if (!source || block->source != source) {
		block->source = 0;
		state = meet(search, block->state, state, vaddr);
	}
	if (block->state != state)
		unskew_open_blocks_queue(&search->blocks, block);
	block->state = state;
}

static bool is_frameless(const struct emulation *state)
{
	return value_equal(state->regs[REG_SP], value_sum(REG_SP, 0));
}

static bool same_depth(const struct emulation *a, const struct emulation *b)
{
	struct value first = a->regs[REG_SP], second = b->regs[REG_SP];

	return value_equal(first, second) || (first.base != REG_SP && second.base != REG_SP);
}

static void note_seed(struct search *search, const struct frame_state *state, u64 vaddr, bool jump)
{
	struct seed *seed = search->seeds, *end = seed + search->nr_seeds;

	while (seed < end && !same_depth(&seed->state->emulation, &state->emulation))
		seed++;
	if (seed < end)
		seed->state = meet(search, seed->state, state, vaddr);
	else if (search->nr_seeds < MAX_SEEDS)
		search->seeds[search->nr_seeds++] = (struct seed){ .state = state };
	else
		return;
	seed->jumps += jump;
	seed->calls += !jump;
}

/*
 * SP looks switched after a variable-length array or a realignment too. Then a frame pointer or a
 * parked SP is still in place.
 */
static bool has_left_its_stack(const struct emulation *state)
{
	for (int reg = 0; state->switched && reg < NR_GENERAL_REGS; reg++)
		if ((CALLEE_SAVED_REGS & BIT(reg)) && value_is_on_stack(state->regs[reg]) &&
		    state->regs[reg].base != state->regs[REG_SP].base)
			return false;
	return state->switched && !unskew_emulation_parked_sp(state);
}

static enum ending leave(const struct emulation *state)
{
	struct value top = unskew_emulation_load(state, state->regs[REG_SP]);

	return value_equal(top, value_sum(REG_IP, 0)) ? ENDS_BALANCED : ENDS_SWITCHED;
}

static u32 clobbered_in(const struct emulation *state)
{
	u32 regs = 0;

	for (int reg = 0; reg < NR_GENERAL_REGS; reg++)
		if (!value_equal(state->regs[reg], value_sum(reg, 0)))
			regs |= BIT(reg) & CALLEE_SAVED_REGS;
	return regs;
}

static enum ending jump_indirectly(struct search *search, const struct frame_state *from, u64 vaddr)
{
	const struct emulation *state = &from->emulation;
	const struct rule *table;

	if (has_left_its_stack(state))
		return ENDS_SWITCHED;
	note_seed(search, from, vaddr, true);
	if (!is_frameless(state))
		return ENDS_INSIDE;
	table = unskew_cfi_rule(search->binary, vaddr);
	return leave(state) | (table && !unskew_frame_may_agree(state, table) ? ENDS_HIDDEN : 0);
}

static enum ending jump(struct search *search, const struct frame_state *from, u64 vaddr,
			u64 target)
{
	const struct emulation *state = &from->emulation;
	const struct function *function = unskew_function_at(search->binary, target);
	bool tail_call = !function || (function->start == target && function != search->parts[0]);

	if (tail_call && is_frameless(state))
		return leave(state);
	if (tail_call && has_left_its_stack(state))
		return ENDS_SWITCHED;
	/* Go has no cold parts, and its assembly jumps to a fatal error from any depth. */
	if (tail_call && function && function->go_flags)
		return ENDS_INSIDE;
	if (function && unskew_is_retpoline(search->binary, target))
		return jump_indirectly(search, from, vaddr);
	arrive(search, vaddr, target, from);
	return ENDS_INSIDE;
}

static enum ending ret(struct search *search, const struct emulation *state, u64 vaddr)
{
	if (state->in_thunk && !is_frameless(state)) {
		struct emulation popped;

		emulation_copy(&popped, state);
		popped.in_thunk = false;
		popped.regs[REG_SP] = unskew_value_add(state->regs[REG_SP], 8);
		return jump_indirectly(search, unskew_frame_state(search->binary, &popped), vaddr);
	}
	if (is_frameless(state))
		return leave(state) | clobbered_in(state) << ENDS_CLOBBERED_SHIFT;
	if (value_is_from(state->regs[REG_SP], REG_SP))
		return ENDS_UNBALANCED;
	return has_left_its_stack(state) ? ENDS_SWITCHED : ENDS_INSIDE;
}

/* The table's rows take no notice of padding. */
static u64 skip_nops(const struct function *function, u64 vaddr)
{
	while (vaddr < function->end) {
		struct insn insn = unskew_insn_at(function->binary, vaddr);

		if (!insn.padding || insn.kind != INSN_PLAIN)
			break;
		vaddr += insn.length;
	}
	return vaddr;
}

/* Whether @vaddr calls a function that has no return, and no jump that could lead to one. */
static bool calls_dead_end(struct binary *binary, u64 vaddr)
{
	struct insn insn = unskew_insn_at(binary, vaddr);
	const struct function *callee =
		insn.kind == INSN_CALL ? unskew_function_starting_at(binary, insn.operand) : NULL;
	bool runs_on = true;

	if (!callee || !binary->elf || callee->end - callee->start > MAX_DEAD_END_SIZE)
		return false;
	for (u64 at = callee->start; at < callee->end; at += insn.length) {
		insn = unskew_insn_at(binary, at);
		if (insn.kind == INSN_UNKNOWN || insn.kind == INSN_RETURN ||
		    insn.kind == INSN_INDIRECT_JUMP ||
		    ((insn.kind == INSN_JUMP || insn.kind == INSN_BRANCH) &&
		     insn.operand - callee->start >= callee->end - callee->start))
			return false;
		if (!insn.padding)
			runs_on = !insn_is_call(&insn) && insn.kind != INSN_JUMP &&
				  insn.kind != INSN_TRAP;
	}
	return !runs_on;
}

/*
 * Only the compiler knows all calls that never return. It shows in the table, as a change of frame.
 * Without one, the plain cases have to do.
 */
bool unskew_frame_goes_on(struct binary *binary, u64 vaddr, u64 next)
{
	const struct function *function = unskew_function_at(binary, vaddr);
	const struct rule *before, *after;

	next = function ? skip_nops(function, next) : next;
	if (function != unskew_function_at(binary, next) ||
	    unskew_runtime_is_dead_end(function, vaddr))
		return false;
	before = unskew_cfi_rule(binary, vaddr);
	after = unskew_cfi_rule(binary, next);
	if (!before && !after)
		return !calls_dead_end(binary, vaddr);
	/* Where only one has a rule, the table has a hole, as around glibc's clone(). */
	if (!before || !after)
		return !before || !before->root;
	return before->root == after->root &&
	       location_is(&before->cfa, after->cfa.base, after->cfa.offset);
}

/* Returns whether control goes on behind the call. */
static bool call(struct search *search, const struct frame_state *state, const struct insn *insn,
		 u64 vaddr)
{
	u64 next = vaddr + insn->length;

	if (insn->kind == INSN_CALL &&
	    (insn->operand == next || unskew_is_retpoline(search->binary, vaddr))) {
		struct emulation pushed;

		emulation_copy(&pushed, &state->emulation);
		unskew_emulation_push_unknown(&pushed);
		pushed.in_thunk = insn->operand != next;
		arrive(search, vaddr, insn->operand, unskew_frame_state(search->binary, &pushed));
		return false;
	}
	if (!has_left_its_stack(&state->emulation))
		note_seed(search, state, vaddr, false);
	return unskew_frame_goes_on(search->binary, vaddr, next);
}

/* The state within a block. It is shared with the binary's others only where it leaves the block. */
struct run {
	const struct frame_state *shared; /* NULL if it has changed since; then it is in @own */
	u32 live;
	struct emulation own;
};

static const struct frame_state *state_of(const struct search *search, struct run *run)
{
	if (!run->shared)
		run->shared = unskew_frame_state(search->binary, &run->own);
	return run->shared;
}

/* A loop that probes the stack runs until SP has come down to the register @limit. */
static void leave_probe(struct run *run, int limit)
{
	if (!value_is_on_stack(run->shared->emulation.regs[limit]))
		return;
	emulation_copy(&run->own, &run->shared->emulation);
	run->own.regs[REG_SP] = run->own.regs[limit];
	run->shared = NULL;
}

/* Returns whether that has changed the state. */
static bool emulate(struct run *run, const struct full_insn *insn, u64 vaddr)
{
	const struct emulation *before = run->shared ? &run->shared->emulation : NULL;
	struct emulation copy;

	if (before) {
		emulation_copy(&run->own, before);
	} else {
		emulation_copy(&copy, &run->own);
		before = &copy;
	}
	unskew_emulation_step(&run->own, insn, vaddr);
	if (!memcmp(before, &run->own, emulation_size(before)))
		return false;
	run->shared = NULL;
	run->live = unskew_emulation_live(&run->own);
	return true;
}

static void run_insn(struct open_block *block, struct run *run, const struct full_insn *insn,
		     u64 vaddr)
{
	bool inert = unskew_emulation_ignores(run->live, insn) || !emulate(run, insn, vaddr);

	if (inert && block->end - block->start <= MAX_BLOCK_SIZE && !insn_is_filler(&insn->flow))
		block->inert |= (inert_mask_t)(BIT(insn->flow.length - 1) - 1)
				<< (vaddr - block->start);
}

/* Runs up to the first branch or the next block, and passes the state on to where control goes. */
static enum ending run_block(struct search *search, struct open_block *block)
{
	const struct open_block *next = unskew_open_blocks_after(&search->blocks, block->start);
	u64 stop = MIN(next ? next->start : UINT64_MAX, block->part->end), vaddr = block->start;
	enum ending ending = ENDS_INSIDE;
	struct full_insn insn;
	struct run run;
	int limit = -1;

	run.shared = block->state;
	run.live = block->state->live;
	block->inert = 0;
	for (block->end = vaddr;
	     block->end < stop && (block->end - block->start < MAX_BLOCK_SIZE || limit >= 0);
	     limit = insn.sources & BIT(REG_SP) ? unskew_insn_compared_with_sp(&insn) : -1) {
		vaddr = block->end;
		if (++search->steps > MAX_STEPS ||
		    !unskew_insn_decode_full(search->binary, vaddr, &insn))
			return ENDS_INSIDE;
		block->end += insn.flow.length;
		if (insn_is_call(&insn.flow) &&
		    !call(search, state_of(search, &run), &insn.flow, vaddr))
			return ENDS_INSIDE;
		run_insn(block, &run, &insn, vaddr);
		if (insn.flow.kind == INSN_PLAIN)
			continue;
		switch (insn.flow.kind) {
		case INSN_RETURN:
			return ret(search, run.shared ? &run.shared->emulation : &run.own, vaddr);
		case INSN_INDIRECT_JUMP:
			return jump_indirectly(search, state_of(search, &run), vaddr);
		case INSN_JUMP:
			return jump(search, state_of(search, &run), vaddr, insn.flow.operand);
		case INSN_BRANCH:
			ending = jump(search, state_of(search, &run), vaddr, insn.flow.operand);
			if (limit >= 0 && insn.mnemonic == ZYDIS_MNEMONIC_JNZ)
				leave_probe(&run, limit);
			stop = block->end;
			break;
		case INSN_SYSCALL:
			if (!unskew_frame_goes_on(search->binary, vaddr, block->end))
				return ENDS_INSIDE;
			break;
		case INSN_FAR:
		case INSN_TRAP:
			return ENDS_INSIDE;
		default:
			break;
		}
	}
	/* The last byte tells this edge from the taken one of the same branch. */
	arrive(search, block->end - 1, block->end, state_of(search, &run));
	return ending;
}

/* In address order, a loop settles before what follows it is run. */
static void run_pending(struct search *search)
{
	for (struct open_block *block; (block = unskew_open_blocks_take(&search->blocks));) {
		block->ending = run_block(search, block);
		if (block->state->is_lost)
			block->ending |= ENDS_LOST;
	}
}

static const struct seed *pick_seed(const struct search *search, u64 vaddr, enum seeding seeding)
{
	const struct rule *table = unskew_cfi_rule(search->binary, vaddr);
	const struct seed *agreeing = NULL, *jumped = NULL;
	u32 nr_jumped = 0;

	for (const struct seed *seed = search->seeds; seed < search->seeds + search->nr_seeds;
	     seed++) {
		/* A jump with nothing on the stack may be a tail call. */
		if (seed->jumps && !is_frameless(&seed->state->emulation) && !nr_jumped++)
			jumped = seed;
		if (seeding == SEED_AS_TABLE_SAYS && table &&
		    unskew_frame_may_agree(&seed->state->emulation, table) &&
		    (!agreeing || (COMPARE(seed->jumps, agreeing->jumps) ?:
					   COMPARE(seed->calls, agreeing->calls)) > 0))
			agreeing = seed;
	}
	return agreeing ?: nr_jumped == 1 ? jumped : NULL;
}

/* Not every jump has been seen yet, so a register that has been saved may hold anything. */
static void sow(struct search *search, u64 vaddr, const struct seed *seed)
{
	struct emulation state;

	emulation_copy(&state, &seed->state->emulation);
	for (u32 i = 0; i < state.nr_stores; i++) {
		struct value saved = state.stores[i].content;

		if (saved.base < NR_GENERAL_REGS && saved.base != REG_SP &&
		    value_equal(state.regs[saved.base], saved) && !is_frameless(&state))
			state.regs[saved.base] = (struct value){ 0 };
	}
	arrive(search, 0, vaddr, unskew_frame_state(search->binary, &state));
	run_pending(search);
}

static void seed_gaps(struct search *search, const struct function *part, enum seeding seeding)
{
	for (u64 vaddr = part->start; vaddr < part->end && ++search->steps < MAX_STEPS;) {
		const struct open_block *block = unskew_open_blocks_up_to(&search->blocks, vaddr);
		const struct seed *seed;
		struct insn insn;

		if (block && block->end > vaddr) {
			vaddr = block->end;
			continue;
		}
		insn = unskew_insn_at(search->binary, vaddr);
		if (insn.kind == INSN_UNKNOWN)
			return;
		seed = insn.padding || unskew_is_speculation_trap(search->binary, vaddr) ?
			       NULL :
			       pick_seed(search, vaddr, seeding);
		if (seed)
			sow(search, vaddr, seed);
		vaddr += unskew_is_speculation_trap(search->binary, vaddr) ? SPECULATION_TRAP_SIZE :
									     insn.length;
	}
}

s32 unskew_entry_depth(struct function *function)
{
	const struct rule *table =
		unskew_cfi_rule(function->binary, skip_nops(function, function->start));

	if (function->is_plt)
		return -1;
	if (!table || table->root)
		return function_is_cold(function) ? -1 : 0;
	if (!rule_is_ordinary(table) || table->cfa.base != REG_SP || table->nr_saved > 1)
		return -1;
	return table->cfa.offset >= 8 && table->cfa.offset < 1024 ? table->cfa.offset - 8 : -1;
}

static u32 endings_of(const struct search *search)
{
	u32 endings = 0;

	for (guint i = 0; i < search->blocks.all->len; i++)
		endings |= ((struct open_block *)search->blocks.all->pdata[i])->ending;
	return endings;
}

/* Follows @function, of which @part is one. Returns whether the result is free of contradictions. */
static bool explore(struct search *search, struct function *function, struct function *part,
		    enum seeding seeding)
{
	s32 depth = function ? unskew_entry_depth(function) : -1;
	struct emulation state;
	u32 unseeded, endings;

	unskew_open_blocks_clear(&search->blocks);
	unskew_open_blocks_init(&search->blocks, function ? function->end - function->start : 0);
	search->nr_parts = 0;
	search->nr_seeds = 0;
	search->steps = 0;
	if (depth < 0)
		return false;
	unskew_emulation_enter(&state, depth);
	arrive(search, 0, function->start, unskew_frame_state(search->binary, &state));
	run_pending(search);
	add_part(search, part);
	unseeded = endings_of(search);
	for (u32 i = 0; seeding != SEED_NOTHING && search->nr_seeds && i < search->nr_parts; i++)
		if (!i || unskew_entry_depth(search->parts[i]) ||
		    function_is_cold(search->parts[i]))
			seed_gaps(search, search->parts[i], seeding);
	endings = endings_of(search);
	/* A depth that only the table claims has to be borne out by a way out. */
	return search->steps < MAX_STEPS && !(endings & ENDS_UNBALANCED) &&
	       !(endings & ~unseeded & ENDS_LOST) && (!depth || (endings & ENDS_BALANCED));
}

const struct frames *unskew_frames_of(struct function *function)
{
	g_autofree struct keyed *in_order = NULL;
	g_autofree struct search *search = NULL;
	enum seeding seeding = SEED_AS_TABLE_SAYS;
	struct function *whole;
	struct frames *frames;
	u32 count;

	if (function->frames)
		return function->frames;
	whole = unskew_entry_depth(function) < 0 ? unskew_jumps_back_to(function) : function;
	search = g_new(struct search, 1);
	search->binary = function->binary;
	search->blocks = (struct open_blocks){};
	while (seeding <= SEED_NOTHING && !explore(search, whole, function, seeding))
		seeding++;
	count = seeding > SEED_NOTHING ? 0 : search->blocks.all->len;
	frames = g_malloc0(sizeof(*frames) + count * sizeof(frames->blocks[0]));
	frames->is_entry = !unskew_entry_depth(function);
	frames->endings = endings_of(search);
	in_order = unskew_open_blocks_in_order(&search->blocks);
	for (; frames->nr < count; frames->nr++) {
		const struct open_block *block = in_order[frames->nr].item;

		frames->blocks[frames->nr] = (struct frame_block){ block->start, block->end,
								   &block->state->emulation,
								   block->inert };
	}
	unskew_open_blocks_clear(&search->blocks);
	function->frames = frames;
	return frames;
}
