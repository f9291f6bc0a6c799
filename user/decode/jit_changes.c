// SPDX-License-Identifier: GPL-2.0-or-later
#include "decode/jit_changes.h"

const struct record *unskew_jit_merge_next(struct jit_merge *merge, struct reader *reader,
					   const struct jits *jits, GError **error)
{
	u64 time = unskew_jits_next_time(jits);

	if (!merge->held && !merge->read_all)
		merge->held = reader->next(reader, error);
	merge->read_all = !merge->held;
	/* A trace may go on behind the last record. */
	if (time == UINT64_MAX || *error || (merge->held && merge->held->time < time))
		return g_steal_pointer(&merge->held);
	merge->load = (struct record){ RECORD_JIT, .tid = KERNEL_PID, .cpu = NO_CPU, .time = time,
				       .jit.kind = JIT_LOAD };
	return &merge->load;
}

void unskew_jit_update_sites(struct machine *machine)
{
	GArray *changes = machine->jits.changes;
	bool retired = false;

	for (guint i = 0; i < changes->len; i++) {
		const struct jit_change *change = &g_array_index(changes, struct jit_change, i);
		/* An instruction may reach into the range from either side. */
		u64 start = change->start - MIN(change->start, ZYDIS_MAX_INSTRUCTION_LENGTH);
		u64 end = change->end + ZYDIS_MAX_INSTRUCTION_LENGTH;

		if (change->kind == JIT_REPLACED)
			retired |= unskew_sites_retire(change->binary, change->start, change->end,
						       NULL);
		else
			unskew_sites_reread(change->binary, start, end - start,
					    change->kind == JIT_REWRITTEN);
	}
	g_array_set_size(changes, 0);
	if (retired)
		memset(machine->cache.entries, 0, sizeof(machine->cache.entries));
}

bool unskew_jit_lacks_name(const struct machine *machine, const struct stack *stack)
{
	for (u32 i = 0; machine->jits.used && i < stack->nr; i++) {
		const struct site *site = stack->frames[i].site;

		if (site && site->binary->jit && !site->function)
			return true;
	}
	return false;
}
