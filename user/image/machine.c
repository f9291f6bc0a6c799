// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/correction.h"
#include "image/kernel_changes.h"
#include "image/kernel_file.h"
#include "image/machine.h"
#include "image/orc.h"
#include "image/symbols.h"

/* A thread is still sampled in the kernel after its exit record, so it is not dropped at once. */
#define MAX_EXITED 1024
/* Nothing is ever mapped in the last 2 MiB, where a saved -1 or an error code would point. */
#define KERNEL_END 0xffffffffffe00000ULL
#define KERNEL_START BIT(63)
#define UNKNOWN_CODE "[unknown code]"
#define JIT_DSO "//anon"

/* Each fork has its own list of mappings, so a small file could ask for any amount of memory. */
#define MAX_SIZE_MIB 512
/* What each takes, with its share of the tables. */
#define THREAD_SIZE 512
#define BINARY_SIZE 1024
#define COMM_SIZE 64
#define FUNCTION_SIZE 128
#define PATCH_SIZE 16
#define CODE_PAGE_SIZE (2UL * SPARSE_PAGE_SIZE)

static void free_thread(void *data)
{
	struct thread *thread = data;

	unskew_space_put(thread->space);
	g_free(thread);
}

static struct binary *add_binary(struct machine *machine, enum binary_kind kind, const char *path)
{
	struct binary *binary = unskew_binary_new(kind, path, machine->locator);

	g_ptr_array_add(machine->binaries, binary);
	/* Its key holds the path again, and so does the table of files on disk. */
	machine->text_size += 3 * strlen(path);
	return binary;
}

static void map_whole_kernel(struct machine *machine)
{
	unskew_space_map(machine->kernel_space,
			 &(struct mapping){ KERNEL_START, KERNEL_END, .binary = machine->kernel });
}

struct machine *unskew_machine_new(const struct search_paths *paths)
{
	struct machine *machine = g_new0(struct machine, 1);

	machine->locator = unskew_locator_new(paths);
	machine->identities = unskew_identities_new();
	machine->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
	machine->comms = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	machine->binaries = g_ptr_array_new_with_free_func((GDestroyNotify)unskew_binary_free);
	machine->binary_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	machine->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	machine->kernel = add_binary(machine, BINARY_KERNEL, KERNEL_DSO);
	machine->unknown_code = unskew_binary_new(BINARY_FILE, UNKNOWN_CODE, machine->locator);
	machine->unknown_code->sought = true;
	machine->kernel_space = unskew_space_new(&machine->cache, NULL, NULL);
	map_whole_kernel(machine);
	unskew_jits_init(&machine->jits);
	return machine;
}

void unskew_machine_free(struct machine *machine)
{
	if (!machine)
		return;
	g_hash_table_unref(machine->threads);
	g_hash_table_unref(machine->comms);
	g_queue_clear(&machine->exited);
	unskew_space_put(machine->kernel_space);
	g_hash_table_unref(machine->binary_by_key);
	g_hash_table_unref(machine->modules);
	g_ptr_array_unref(machine->binaries);
	unskew_binary_free(machine->unknown_code);
	unskew_jits_clear(&machine->jits);
	unskew_identities_free(machine->identities);
	unskew_locator_free(machine->locator);
	g_free(machine->kernel_anchor);
	g_free(machine);
}

bool unskew_machine_check_size(const struct machine *machine, GError **error)
{
	u64 size = (u64)g_hash_table_size(machine->threads) * THREAD_SIZE +
		   (u64)g_hash_table_size(machine->comms) * COMM_SIZE +
		   (u64)machine->binaries->len * BINARY_SIZE + machine->cache.mapping_bytes +
		   machine->text_size + machine->jits.size;

	if (size <= (u64)MAX_SIZE_MIB << 20)
		return true;
	return unskew_fail(
		error,
		"the capture is past the limit of %d MiB for tasks and mappings; record it again, with fewer processes",
		MAX_SIZE_MIB);
}

static struct thread *find_thread(const struct machine *machine, u32 tid)
{
	return g_hash_table_lookup(machine->threads, GUINT_TO_POINTER(tid));
}

static struct space *new_space(struct machine *machine, const struct space *parent)
{
	return unskew_space_new(&machine->cache, machine->kernel_space, parent);
}

static struct thread *add_thread(struct machine *machine, u32 pid, u32 tid, struct space *space,
				 const char *comm)
{
	struct thread *thread = g_new(struct thread, 1);

	*thread = (struct thread){ pid, tid, comm, space, false };
	g_hash_table_insert(machine->threads, GUINT_TO_POINTER(tid), thread);
	return thread;
}

struct thread *unskew_machine_thread(struct machine *machine, u32 pid, u32 tid)
{
	struct thread *thread = find_thread(machine, tid), *leader;

	if (thread && thread->pid == pid)
		return thread;
	leader = find_thread(machine, pid);
	if (!leader)
		leader = add_thread(machine, pid, pid, new_space(machine, NULL),
				    pid ? NULL : "swapper");
	/* A thread loses its tid shortly before its end, and must not replace the idle task. */
	if (pid == tid || !tid)
		return leader;
	return add_thread(machine, pid, tid, unskew_space_get(leader->space), leader->comm);
}

const struct thread *unskew_machine_sampled(struct machine *machine, const struct record *record)
{
	struct thread *thread = &machine->sampled;

	*thread = *unskew_machine_thread(machine, record->pid, record->tid);
	thread->space =
		unskew_space_correct(thread->space, &record->sample.code, machine->unknown_code);
	return thread;
}

/* A page of the kernel's making, such as [vsyscall] or [uprobes]. */
static bool is_special(const char *path)
{
	return *path == '[' && !g_str_has_prefix(path, "[vdso");
}

static struct binary *jit_of(struct machine *machine, struct space *space,
			     const struct record *record, struct binary *parent)
{
	if (!space->jit) {
		space->jit = add_binary(machine, BINARY_ANONYMOUS, JIT_DSO);
		space->jit->pid = record->pid;
		unskew_jit_start(&machine->jits, space->jit, record->time, parent);
	}
	return space->jit;
}

static struct binary *binary_for(struct machine *machine, const struct record *record)
{
	const struct mapping_record *mapping = &record->mapping;
	struct identity identity = { .build_id = mapping->build_id };
	g_autofree char *file = NULL;
	bool compat_vdso = !strcmp(mapping->path, VDSO_NAME) && mapping->start <= UINT32_MAX;
	enum binary_kind kind = BINARY_FILE;
	struct binary *binary;
	char *key;

	if (record->pid == KERNEL_PID)
		kind = BINARY_KERNEL;
	else if (is_special(mapping->path) && !mapping->build_id.size)
		kind = BINARY_ANONYMOUS;
	if (kind == BINARY_FILE)
		identity = unskew_identity_of(machine->identities, mapping);
	if (kind != BINARY_ANONYMOUS)
		file = unskew_identity_key(&identity, mapping);
	key = g_strdup_printf("%u %s", file ? compat_vdso : record->pid, file ?: mapping->path);
	binary = g_hash_table_lookup(machine->binary_by_key, key);
	if (!binary) {
		binary = add_binary(machine, kind, mapping->path);
		binary->build_id = identity.build_id;
		binary->code_sum = identity.code_sum;
		binary->embedded = identity.embedded;
		binary->suspicion = identity.suspicion;
		binary->mapped =
			(struct segment){ .offset = mapping->offset, .size = mapping->size };
		binary->pid = record->pid;
		binary->compat_vdso = compat_vdso;
	}
	g_hash_table_insert(machine->binary_by_key, key, binary);
	return binary;
}

/* As kallsyms has it. perf may give the path of its file instead. */
static char *module_name(const char *path)
{
	const char *base = strrchr(path, '/') ? strrchr(path, '/') + 1 : NULL;

	if (!base)
		return g_strdup(path);
	return g_strdelimit(g_strdup_printf("[%.*s]", (int)strcspn(base, "."), base), "-", '_');
}

static void add_mapping(struct machine *machine, const struct record *record)
{
	const struct mapping_record *from = &record->mapping;
	struct mapping mapping = { from->start, from->start + MIN(from->size, ~from->start),
				   from->offset, machine->kernel, .losses = machine->cache.losses };
	struct space *space = machine->kernel_space;

	if (record->pid != KERNEL_PID) {
		space = unskew_machine_thread(machine, record->pid, record->tid)->space;
		mapping.binary = unskew_mapping_is_jit_code(from) ?
					 jit_of(machine, space, record, NULL) :
					 binary_for(machine, record);
		if (unskew_mapping_is_jitdump(from))
			unskew_jit_add_dump(jit_of(machine, space, record, NULL), record);
	} else if (g_str_has_prefix(from->path, KERNEL_DSO)) {
		g_free(machine->kernel_anchor);
		machine->kernel_anchor = g_strdup(from->path + strlen(KERNEL_DSO));
		machine->kernel_anchor_address = from->offset;
		machine->kernel->build_id = from->build_id;
		/* Old perf lets the kernel's mapping start at 0. */
		mapping.start = MAX(mapping.start, from->offset);
		machine->kernel_text = mapping;
	} else {
		struct binary *module = binary_for(machine, record);

		g_hash_table_insert(machine->modules, module_name(from->path), module);
		mapping.binary = machine->kernel_symbols_sought ? machine->kernel : module;
	}
	unskew_space_map(space, &mapping);
}

static void read_kernel_symbols(struct machine *machine, const char *text, size_t size,
				const char *anchor, u64 anchor_address)
{
	const GPtrArray *sorted = unskew_functions_of(machine->kernel)->sorted;

	unskew_symbols_read_kallsyms(machine->kernel, text, size, anchor, anchor_address);
	for (guint i = 0; i < sorted->len; i++) {
		struct function *function = sorted->pdata[i];

		if (function->module && !function->origin)
			function->origin = g_hash_table_lookup(machine->modules, function->module);
	}
}

/* perf.data holds no kernel symbols. They are sought at the first sample that needs them. */
static void seek_kernel_symbols(struct machine *machine)
{
	g_autofree char *text = unskew_locate_symbol_list(machine->kernel) ?:
					unskew_kernel_file_symbols(machine->kernel);
	const struct space *space = machine->kernel_space;

	machine->kernel_symbols_sought = true;
	if (!text)
		return;
	read_kernel_symbols(machine, text, strlen(text), machine->kernel_anchor,
			    machine->kernel_anchor_address);
	if (!machine->kernel->functions->sorted->len)
		machine->symbols_problem = unskew_symbols_why_none(text);
	for_each_mapping(space, mapping)
		if (unskew_function_at(machine->kernel, mapping->start))
			((struct mapping *)mapping)->binary = machine->kernel;
}

static const char *keep_comm(struct machine *machine, const char *name)
{
	char *kept = g_hash_table_lookup(machine->comms, name);

	if (!kept) {
		kept = g_strdup(name);
		g_hash_table_add(machine->comms, kept);
		machine->text_size += strlen(name);
	}
	return kept;
}

static void set_comm(struct machine *machine, const struct record *record)
{
	struct thread *thread = unskew_machine_thread(machine, record->pid, record->tid);

	thread->comm = keep_comm(machine, record->comm.name);
	if (record->comm.exec) {
		unskew_space_put(thread->space);
		thread->space = new_space(machine, NULL);
		thread->exited = false;
	}
}

/* From here on, the two processes compile different code into the same addresses. */
static struct space *fork_space(struct machine *machine, const struct space *parent,
				const struct record *record)
{
	struct space *space = new_space(machine, parent);

	if (!parent || !parent->jit)
		return space;
	space->jit = NULL;
	jit_of(machine, space, record, parent->jit);
	return space;
}

static void fork_thread(struct machine *machine, const struct record *record)
{
	const struct task_record *task = &record->task;
	const struct thread *parent = find_thread(machine, task->parent_tid);

	if (task->parent_pid != record->pid) {
		add_thread(machine, record->pid, record->tid,
			   fork_space(machine, parent ? parent->space : NULL, record),
			   parent ? parent->comm : NULL);
	} else if (parent && parent->pid == record->pid && record->tid != record->pid) {
		add_thread(machine, record->pid, record->tid, unskew_space_get(parent->space),
			   parent->comm);
	}
}

static void exit_thread(struct machine *machine, u32 tid)
{
	struct thread *thread = find_thread(machine, tid);

	if (!thread)
		return;
	thread->exited = true;
	g_queue_push_tail(&machine->exited, GUINT_TO_POINTER(tid));
	if (machine->exited.length <= MAX_EXITED)
		return;
	thread = find_thread(machine, GPOINTER_TO_UINT(g_queue_pop_head(&machine->exited)));
	if (thread && thread->exited)
		g_hash_table_remove(machine->threads, GUINT_TO_POINTER(thread->tid));
}

static void change_kernel(struct machine *machine, const struct change_record *change)
{
	const struct mapping *mapping =
		unskew_space_mapping(machine->kernel_space, change->address);
	struct binary *heir = unskew_kernel_change(machine->kernel, change);

	machine->heir = heir;
	if (heir)
		machine->text_size +=
			BINARY_SIZE + g_hash_table_size(heir->code.pages) * CODE_PAGE_SIZE;
	if (change->kind == CHANGE_PATCHED)
		machine->text_size += PATCH_SIZE;
	if (change->kind != CHANGE_ADDED)
		return;
	machine->text_size += FUNCTION_SIZE + strlen(change->name) + strlen(change->owner);
	/* perf takes a module to be in one piece, which may then seem to hold other code. */
	if (mapping && mapping->binary != machine->kernel)
		unskew_space_map(machine->kernel_space,
				 &(struct mapping){ change->address, change->address + change->size,
						    .binary = machine->kernel });
}

static void take_jit_code(struct machine *machine, const struct record *record)
{
	unskew_jit_take_code(unskew_machine_thread(machine, record->pid, record->tid)->space,
			     record);
}

void unskew_machine_apply(struct machine *machine, const struct record *record)
{
	switch (record->type) {
	case RECORD_SAMPLE:
		if (!machine->kernel_symbols_sought &&
		    (is_kernel_address(record->sample.ip) ||
		     (record->sample.flags & SAMPLE_PMI_IN_KERNEL)))
			seek_kernel_symbols(machine);
		take_jit_code(machine, record);
		break;
	case RECORD_JIT:
		if (record->jit.kind == JIT_CODE)
			take_jit_code(machine, record);
		else if (record->jit.kind == JIT_LOAD)
			unskew_jits_load_next(&machine->jits);
		break;
	case RECORD_MAPPING:
		add_mapping(machine, record);
		break;
	case RECORD_COMM:
		set_comm(machine, record);
		break;
	case RECORD_FORK:
		fork_thread(machine, record);
		break;
	case RECORD_EXIT:
		exit_thread(machine, record->tid);
		break;
	case RECORD_BINARY:
		if (record->binary.build_id.size || *record->binary.path == '[')
			unskew_locator_embed(machine->locator, &record->binary);
		else
			unskew_identities_embed(machine->identities, &record->binary);
		break;
	case RECORD_LOSS:
		machine->cache.losses += loss_hides_mappings(&record->loss);
		break;
	case RECORD_SYMBOLS:
		machine->kernel_symbols_sought = true;
		read_kernel_symbols(machine, record->symbols.text, record->symbols.size, NULL, 0);
		map_whole_kernel(machine);
		break;
	case RECORD_CODE:
		unskew_binary_add_code(machine->kernel, &record->code);
		break;
	case RECORD_CHANGE:
		change_kernel(machine, &record->change);
		break;
	case RECORD_ORC:
		unskew_orc_add(machine->kernel, &record->orc);
		break;
	default:
		break;
	}
}
