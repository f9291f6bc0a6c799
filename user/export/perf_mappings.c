// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/mman.h>

#include "export/perf_mappings.h"
#include "export/perf_put.h"

#define SKEW_SIZE 0x100

/* A mapping as the reader has it, from @time on. */
struct known_mapping {
	u64 start;
	u64 end;
	u64 offset;
	const char *name;
	u64 time;
};

struct known_process {
	GTree *mappings; /* each is its own key; none overlap */
	u64 replaced_time; /* the latest of a mapping that has since been written over */
};

/* The work for one sample. */
struct mapper {
	GString *out;
	const struct record *sample;
	const struct space *space;
	struct known_process *process;
	const struct mapping *last; /* that is known to be right; most frames share it */
};

static void free_process(void *data)
{
	g_tree_unref(((struct known_process *)data)->mappings);
	g_free(data);
}

void unskew_perf_mappings_init(struct perf_mappings *mappings)
{
	*mappings = (struct perf_mappings){
		.processes = g_hash_table_new_full(NULL, NULL, NULL, free_process),
		.kernel = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
}

void unskew_perf_mappings_clear(struct perf_mappings *mappings)
{
	g_hash_table_unref(mappings->processes);
	g_hash_table_unref(mappings->kernel);
}

/* As in perf's own files, the kernel's are of the older kind, the only one in which samply finds them. */
static void put_mapping(GString *out, const struct record *sample, u32 pid,
			const struct mapping *mapping, const char *name)
{
	bool kernel = pid == KERNEL_PID;
	gsize start = kernel ? begin_record(out, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL) :
			       begin_record(out, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER);
	const u64 no_inode[3] = { 0 };

	put_u32(out, pid);
	put_u32(out, kernel ? 0 : pid);
	put_u64(out, mapping->start);
	put_u64(out, mapping->end - mapping->start);
	put_u64(out, mapping->offset);
	if (!kernel) {
		put(out, no_inode);
		put_u32(out, PROT_READ | PROT_EXEC);
		put_u32(out, MAP_PRIVATE);
	}
	put_padded(out, name, sizeof(u64));
	end_sideband(out, start, sample);
}

struct kernel_pass {
	GString *out;
	const struct record *sample;
	GHashTable *before;
	GHashTable *now;
};

static void put_if_new(struct kernel_pass *pass, const struct mapping *mapping, const char *name)
{
	char *text = g_strdup_printf("%" PRIx64 " %" PRIx64 " %" PRIx64 " %s", mapping->start,
				     mapping->end, mapping->offset, name);

	if (!g_hash_table_contains(pass->before, text))
		put_mapping(pass->out, pass->sample, KERNEL_PID, mapping, name);
	g_hash_table_add(pass->now, text);
}

/* Once the kernel's symbols are known, they alone say where its modules are. */
static void put_modules(struct kernel_pass *pass, const GPtrArray *functions)
{
	for (guint i = 0; i < functions->len;) {
		const struct function *first = functions->pdata[i];
		struct mapping mapping = { .start = first->start };

		for (; i < functions->len; i++) {
			const struct function *next = functions->pdata[i];

			if (next->module != first->module)
				break;
			mapping.end = next->end;
		}
		if (first->module)
			put_if_new(pass, &mapping, first->module);
	}
}

/* perf places the kernel by the address of a symbol, which it finds in the mapping's offset. */
static void put_kernel(struct kernel_pass *pass, const struct machine *machine)
{
	struct mapping text = machine->kernel_text;
	bool anchored = machine->kernel_anchor && *machine->kernel_anchor;
	g_autofree char *name =
		g_strconcat(KERNEL_DSO, anchored ? machine->kernel_anchor : "_stext", NULL);

	text.offset = anchored ? machine->kernel_anchor_address : text.start;
	if (text.end)
		put_if_new(pass, &text, name);
	for_each_mapping(machine->kernel_space, mapping)
		if (mapping->binary != machine->kernel)
			put_if_new(pass, mapping, mapping->binary->path);
	put_modules(pass, unskew_functions_of(machine->kernel)->sorted);
}

/* These cannot wait for their first sample, since perf shares out the kernel's symbols only once. */
void unskew_perf_mappings_put_kernel(GString *out, struct perf_mappings *mappings,
				     const struct decoder *decoder)
{
	struct kernel_pass pass = { out, decoder->record, mappings->kernel, NULL };
	u64 version = decoder->machine->kernel_space->version, time = decoder->record->time;

	/* Samples made from a trace come late, and may be older than what was written for others. */
	if (time < mappings->kernel_time)
		g_hash_table_remove_all(pass.before);
	else if (version == mappings->kernel_version)
		return;
	pass.now = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	put_kernel(&pass, decoder->machine);
	g_hash_table_unref(pass.before);
	mappings->kernel = pass.now;
	mappings->kernel_version = version;
	mappings->kernel_time = time;
}

/* Two that overlap are equal, so that a search finds any mapping that is in the way of a new one. */
static int compare_ranges(const void *left, const void *right, void *data G_GNUC_UNUSED)
{
	const struct known_mapping *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

static bool same_mapping(const struct known_mapping *a, const struct known_mapping *b)
{
	return a->start == b->start && a->end == b->end && a->offset == b->offset &&
	       a->name == b->name;
}

/* A mapping that is partly written over is forgotten whole. Its rest is written anew if needed. */
static void make_known(struct mapper *mapper, const struct mapping *mapping, const char *name)
{
	const struct known_mapping now = { mapping->start, mapping->end, mapping->offset, name,
					   mapper->sample->time };
	struct known_process *process = mapper->process;
	struct known_mapping *old = g_tree_lookup(process->mappings, &now), *copy;

	if (old && same_mapping(old, &now) && old->time <= now.time)
		return;
	for (; old; old = g_tree_lookup(process->mappings, &now)) {
		if (!same_mapping(old, &now))
			process->replaced_time = MAX(process->replaced_time, old->time);
		g_tree_remove(process->mappings, old);
	}
	put_mapping(mapper->out, mapper->sample, mapper->sample->pid, mapping, name);
	/* The reader goes by time, so for a late sample the old mapping may yet come out on top. */
	if (now.time < process->replaced_time)
		return;
	copy = g_memdup2(&now, sizeof(now));
	g_tree_insert(process->mappings, copy, copy);
}

/* Where two segments share a page of their file, only the mapping below says which one this is. */
static const struct mapping *segment_below(const struct space *space, const struct mapping *mapping)
{
	u64 origin = mapping->start - mapping->offset - (u64)mapping->step * CAPTURE_PAGE_SIZE;
	const struct mapping *below;

	if (!mapping->step || mapping->binary->kind != BINARY_FILE)
		return NULL;
	below = unskew_space_mapping_from(space, origin);
	return below && below != mapping && below->binary == mapping->binary ? below : NULL;
}

static void map_address(struct mapper *mapper, u64 address)
{
	const struct mapping *mapping = mapper->last, *below;

	if (mapping && address - mapping->start < mapping->end - mapping->start)
		return;
	mapping = unskew_space_mapping_from(mapper->space, address);
	if (!mapping || mapping->start > address)
		return;
	below = segment_below(mapper->space, mapping);
	if (below)
		make_known(mapper, below, below->binary->path);
	make_known(mapper, mapping,
		   mapping->binary->kind == BINARY_ANONYMOUS ? "//anon" : mapping->binary->path);
	mapper->last = mapping;
}

static struct known_process *process_for(struct perf_mappings *mappings, u32 pid)
{
	struct known_process *process =
		g_hash_table_lookup(mappings->processes, GUINT_TO_POINTER(pid));

	if (!process) {
		process = g_new0(struct known_process, 1);
		process->mappings = g_tree_new_full(compare_ranges, NULL, g_free, NULL);
		g_hash_table_insert(mappings->processes, GUINT_TO_POINTER(pid), process);
	}
	return process;
}

void unskew_perf_mappings_put_user(GString *out, struct perf_mappings *mappings,
				   const struct decoder *decoder)
{
	static const struct mapping skew = { .start = SKEW_ADDRESS,
					     .end = SKEW_ADDRESS + SKEW_SIZE };
	const struct record *record = decoder->record;
	const struct stack *stack = &decoder->stack;
	struct mapper mapper = { out, record, decoder->thread->space,
				 process_for(mappings, record->pid), NULL };

	map_address(&mapper, record->sample.ip);
	if (decoder->event->data)
		map_address(&mapper, record->sample.data.address);
	for (u32 i = 0; i < stack->nr; i++) {
		if (stack->frames[i].source == SOURCE_SKEW) {
			make_known(&mapper, &skew, "[skew]");
			continue;
		}
		/* Some readers look up a return address, and others the byte before it. */
		map_address(&mapper, stack->frames[i].ip);
		map_address(&mapper, stack->frames[i].ip - 1);
	}
}
