// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "image/linkage.h"
#include "x86/callers.h"
#include "x86/references.h"
#include "x86/strays.h"

#define MAX_LISTED_CALLS 256
#define MAX_JUMPERS 64
#define SHORT_JUMP_REACH 130

/* The ways into a function, or into an imported name, from within one binary. */
struct entrances {
	GArray *calls; /* the vaddrs of return addresses, as many as can be listed and one more */
	u32 nr_calls;
	GPtrArray *jumpers; /* functions, likewise */
	bool address_taken;
};

struct gathering {
	const struct space *space;
	GPtrArray *functions; /* the callee, and those that lead to it by jumps */
	GHashTable *seen; /* entrances */
	struct callers *callers;
	bool exported;
	bool looks_up_symbols; /* some binary imports dlsym() */
};

static void free_entrances(struct entrances *entrances)
{
	g_array_unref(entrances->calls);
	g_ptr_array_unref(entrances->jumpers);
	g_free(entrances);
}

static struct entrances *new_entrances(struct binary *binary)
{
	struct entrances *entrances = g_new0(struct entrances, 1);

	entrances->calls = g_array_new(FALSE, FALSE, sizeof(u64));
	entrances->jumpers = g_ptr_array_new();
	return unskew_binary_own(binary, entrances, free_entrances);
}

static void add_jumper(struct entrances *entrances, struct function *from)
{
	if (from && entrances->jumpers->len <= MAX_JUMPERS &&
	    !g_ptr_array_find(entrances->jumpers, from, NULL))
		g_ptr_array_add(entrances->jumpers, from);
}

static void add_reference(struct entrances *entrances, struct binary *binary,
			  const struct reference *reference)
{
	bool has_room = entrances->jumpers->len <= MAX_JUMPERS;
	struct function *from = has_room && reference->source && reference->kind != REFERENCE_CALL ?
					unskew_function_at(binary, reference->source - 1) :
					NULL;

	if (reference->kind == REFERENCE_CALL && entrances->nr_calls++ <= MAX_LISTED_CALLS)
		g_array_append_val(entrances->calls, reference->source);
	/* An IFUNC resolver stands for a function that jumps to one of those whose address it loads. */
	if (reference->kind == REFERENCE_JUMP || (from && linkage_is_resolver(binary, from->start)))
		add_jumper(entrances, from);
	else if (reference->kind == REFERENCE_ADDRESS)
		entrances->address_taken = true;
}

static bool jumps_to(struct function *from, const struct function *to)
{
	const GArray *exits = from && from != to ? unskew_flow_exits(from) : NULL;

	for (guint i = 0; exits && i < exits->len; i++)
		if (g_array_index(exits, struct destination, i).function == to)
			return true;
	return false;
}

/* Other bytes hardly ever add up to the very start of a function, but may to some place in it. */
static bool is_real(const struct reference *reference, struct function *to)
{
	struct function *from = unskew_function_at(to->binary, reference->source - 1);
	const GArray *calls;

	if (reference->kind == REFERENCE_JUMP)
		return jumps_to(from, to);
	if (reference->kind != REFERENCE_CALL || !from)
		return false;
	calls = unskew_calls_in(from);
	return g_array_binary_search((GArray *)calls, &reference->source, sorted_compare_u64, NULL);
}

/* Without a function @to, the range is a slot. */
static void add_references(struct entrances *entrances, struct binary *binary, u64 start, u64 end,
			   struct function *to)
{
	for (int jumps = 0; jumps < 2; jumps++) {
		g_autoptr(GArray) references = unskew_references_to(binary, start, end, jumps);

		for (guint i = 0; i < references->len; i++) {
			const struct reference *reference =
				&g_array_index(references, struct reference, i);

			if (reference->target == start || (to && is_real(reference, to)))
				add_reference(entrances, binary, reference);
		}
	}
}

static void add_slots(struct entrances *entrances, struct binary *binary, const struct slot *slot)
{
	for (; slot; slot = slot->next)
		if (slot->is_data)
			entrances->address_taken = true;
		else
			add_references(entrances, binary, slot->vaddr, slot->vaddr + 1, NULL);
}

/* A short jump, or running on past the end, leaves no trace among the references. */
static void add_neighbours(struct entrances *entrances, struct function *function)
{
	u64 first = function->start - MIN(function->start, SHORT_JUMP_REACH);
	struct binary *binary = function->binary;
	struct function *other = unskew_function_at(binary, first) ?:
					 unskew_function_after(binary, first);

	for (; other && other->start < function->end + SHORT_JUMP_REACH;
	     other = unskew_function_after(binary, other->start))
		if (jumps_to(other, function))
			add_jumper(entrances, other);
}

static const struct entrances *entrances_to(struct function *function)
{
	struct binary *binary = function->binary;
	struct entrances *entrances = function->entrances;

	if (entrances)
		return entrances;
	entrances = new_entrances(binary);
	add_references(entrances, binary, function->start, function->end, function);
	add_slots(entrances, binary, unskew_linkage_resolved_by(binary, function->start));
	add_neighbours(entrances, function);
	function->entrances = entrances;
	return entrances;
}

/* NULL if @binary does not import @name. Its code is then not looked at. */
static const struct entrances *entrances_to_import(struct binary *binary, const char *name)
{
	const struct slot *slots = unskew_linkage_import(binary, name);
	struct entrances *entrances;

	if (!slots)
		return NULL;
	if (!binary->import_entrances)
		binary->import_entrances =
			unskew_binary_own(binary, g_hash_table_new(NULL, NULL), g_hash_table_unref);
	entrances = g_hash_table_lookup(binary->import_entrances, slots);
	if (entrances)
		return entrances;
	unskew_strays_divide(binary);
	entrances = new_entrances(binary);
	add_slots(entrances, binary, slots);
	g_hash_table_insert(binary->import_entrances, (void *)slots, entrances);
	return entrances;
}

static void gather(struct gathering *gathering, const struct mapping *mapping,
		   const struct entrances *entrances)
{
	struct callers *callers = gathering->callers;

	if (!entrances || !g_hash_table_add(gathering->seen, (void *)entrances))
		return;
	callers->through_pointer |= entrances->address_taken;
	callers->nr_calls += entrances->nr_calls;
	for (guint i = 0; i < entrances->calls->len && callers->nr_calls <= MAX_LISTED_CALLS; i++) {
		struct caller caller = {
			g_array_index(entrances->calls, u64, i) + unskew_mapping_bias(mapping), NULL
		};

		g_array_append_val(callers->calls, caller);
	}
	for (guint i = 0; i < entrances->jumpers->len; i++)
		if (!g_ptr_array_find(gathering->functions, entrances->jumpers->pdata[i], NULL))
			g_ptr_array_add(gathering->functions, entrances->jumpers->pdata[i]);
}

static bool is_readable(struct binary *binary)
{
	return binary->kind == BINARY_FILE && unskew_binary_load(binary) && binary->native;
}

static void gather_function(struct gathering *gathering, struct function *function)
{
	g_autoptr(GPtrArray) names = NULL;

	if (!is_readable(function->binary))
		return;
	names = unskew_linkage_names_of(function->binary, function->start);
	gathering->exported |= names->len;
	for_each_mapping(gathering->space, mapping) {
		struct binary *binary = mapping->binary;

		if (binary == function->binary)
			gather(gathering, mapping, entrances_to(function));
		if (!names->len || !is_readable(binary))
			continue;
		gathering->looks_up_symbols |= unskew_linkage_import(binary, "dlsym") ||
					       unskew_linkage_import(binary, "dlvsym");
		for (guint k = 0; k < names->len; k++)
			gather(gathering, mapping, entrances_to_import(binary, names->pdata[k]));
	}
}

static void free_callers(void *data)
{
	g_array_unref(((struct callers *)data)->calls);
	g_free(data);
}

static struct callers *find_callers(const struct space *space, struct function *function)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) functions = g_ptr_array_new();
	struct callers *callers = g_new0(struct callers, 1);
	struct gathering gathering = { space, functions, seen, .callers = callers };
	guint done = 0;

	callers->calls = g_array_new(FALSE, FALSE, sizeof(struct caller));
	g_ptr_array_add(functions, function);
	while (done < functions->len && done < MAX_JUMPERS && callers->nr_calls <= MAX_LISTED_CALLS)
		gather_function(&gathering, functions->pdata[done++]);
	callers->too_many = done < functions->len || callers->nr_calls > MAX_LISTED_CALLS;
	if (callers->too_many)
		g_array_set_size(callers->calls, 0);
	g_array_sort(callers->calls, sorted_compare_u64);
	callers->through_dlsym = gathering.exported && gathering.looks_up_symbols;
	/* A function that nothing calls by name can have been reached in no other way. */
	callers->through_pointer |= done < functions->len ||
				    (gathering.exported && !callers->nr_calls);
	return callers;
}

const struct callers *unskew_ways_into(struct space *space, struct function *function)
{
	struct callers *callers;

	if (!space->callers)
		space->callers = g_hash_table_new_full(NULL, NULL, NULL, free_callers);
	callers = g_hash_table_lookup(space->callers, function);
	if (!callers) {
		callers = find_callers(space, function);
		g_hash_table_insert(space->callers, function, callers);
	}
	return callers;
}

const struct callers *unskew_callers_of(struct space *space, struct function *function)
{
	const struct callers *callers = unskew_ways_into(space, function);
	GArray *calls = callers->calls;

	for (guint i = calls->len; i-- && !g_array_index(calls, struct caller, i).site;) {
		struct caller *caller = &g_array_index(calls, struct caller, i);

		caller->site = space_site(space, caller->address, true);
		if (!caller->site || !insn_is_call(&caller->site->insn))
			g_array_remove_index(calls, i);
	}
	return callers;
}
