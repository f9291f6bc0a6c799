// SPDX-License-Identifier: GPL-2.0-or-later
#include <time.h>

#include "capture/file_id.h"
#include "capture/jit_files.h"
#include "recorder/jit_memory.h"
#include "recorder/jit_origin.h"
#include "recorder/jit_watch.h"
#include "recorder/tasks.h"

#define PIECE_SIZE (1U << 20)
/* The rest is for the readings of the clock, and for what a decoder spends on each file. */
#define MAX_STORED (MAX_JIT_FILES / 8 * 7)
#define MAX_DUMPS 16
#define CLOCK_READINGS 3

struct jit_watch {
	const struct session *session;
	struct output *output;
	GHashTable *processes; /* by pid */
	bool has_dumps;
	u64 files_stored; /* these two in bytes */
	u64 code_stored;
};

struct dump {
	char *path;
	int fd;
};

struct jit_process {
	u32 pid;
	u64 since;
	bool ran; /* else nothing needs its map */
	bool first_thread_exited;
	struct jit_origin origin;
	struct jit_memory *memory;
	struct dump dumps[MAX_DUMPS];
	u32 nr_dumps;
};

static void free_process(void *data)
{
	struct jit_process *process = data;

	for (u32 i = 0; i < process->nr_dumps; i++) {
		g_free(process->dumps[i].path);
		if (process->dumps[i].fd >= 0)
			close(process->dumps[i].fd);
	}
	unskew_jit_origin_clear(&process->origin);
	unskew_jit_memory_free(process->memory);
	g_free(process);
}

struct jit_watch *unskew_jit_watch_new(const struct session *session, struct output *output)
{
	struct jit_watch *watch = g_new0(struct jit_watch, 1);

	watch->session = session;
	watch->output = output;
	watch->processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
	return watch;
}

void unskew_jit_watch_free(struct jit_watch *watch)
{
	if (!watch)
		return;
	g_hash_table_unref(watch->processes);
	g_free(watch);
}

static void store_file(struct jit_watch *watch, const struct jit_process *process, int fd,
		       const char *path)
{
	g_autofree u8 *piece = g_malloc(PIECE_SIZE);
	struct record record = { RECORD_JIT, process->pid, process->pid, NO_CPU,
				 .jit = { JIT_FILE, process->since, .path = path, .data = piece } };
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return;
	if (watch->files_stored + status.st_size > MAX_STORED) {
		unskew_output_warn(
			watch->output,
			"the %s of process %u would take the capture's JIT files past %u MiB, and is left out; keep it for decoding",
			*path ? "jitdump file" : "perf map", process->pid, MAX_STORED >> 20);
		return;
	}
	watch->files_stored += status.st_size;
	if (!status.st_size && *path)
		unskew_output_add(watch->output, &record);
	/* A process that still runs may write on for ever. */
	for (; record.jit.address < (u64)status.st_size; record.jit.address += record.jit.size) {
		ssize_t got = pread(fd, piece, MIN(PIECE_SIZE, status.st_size - record.jit.address),
				    (off_t)record.jit.address);

		if (got <= 0)
			break;
		record.jit.size = got;
		unskew_output_add(watch->output, &record);
	}
}

static void store_files(struct jit_watch *watch, struct jit_process *process)
{
	if (process->ran)
		store_file(watch, process, unskew_jit_origin_map(&process->origin), "");
	for (u32 i = 0; i < process->nr_dumps; i++)
		store_file(watch, process, process->dumps[i].fd, process->dumps[i].path);
}

static struct jit_process *find(const struct jit_watch *watch, u32 pid)
{
	/* This is asked for every sample, and most recordings have no JIT. */
	if (!g_hash_table_size(watch->processes))
		return NULL;
	return g_hash_table_lookup(watch->processes, GUINT_TO_POINTER(pid));
}

static void end_process(struct jit_watch *watch, u32 pid)
{
	if (find(watch, pid))
		store_files(watch, find(watch, pid));
	g_hash_table_remove(watch->processes, GUINT_TO_POINTER(pid));
}

static struct jit_process *add_process(struct jit_watch *watch, const struct record *record,
				       const struct jit_process *parent)
{
	struct jit_process *process = g_new0(struct jit_process, 1);
	u64 now = unskew_session_stats(watch->session, -1).time;

	process->pid = record->pid;
	process->since = MAX(record->time, watch->output->time);
	process->memory = unskew_jit_memory_new(parent ? parent->memory : NULL);
	unskew_jit_origin_init(&process->origin, record->pid, now - MIN(now, process->since),
			       parent ? &parent->origin : NULL);
	g_hash_table_insert(watch->processes, GUINT_TO_POINTER(record->pid), process);
	return process;
}

static void add_dump(struct jit_watch *watch, struct jit_process *process,
		     const struct mapping_record *mapping)
{
	struct dump *dump = process->dumps;

	for (; dump < process->dumps + process->nr_dumps; dump++)
		if (!strcmp(dump->path, mapping->path))
			return;
	if (process->nr_dumps == MAX_DUMPS)
		return;
	process->nr_dumps++;
	*dump = (struct dump){ g_strdup(mapping->path),
			       unskew_jit_origin_open_dump(process->pid, mapping) };
	watch->has_dumps = true;
	if (dump->fd < 0)
		unskew_output_warn(
			watch->output,
			"cannot read %s, so it is not in the capture; keep it for --binaries",
			mapping->path);
}

static void note_mapping(struct jit_watch *watch, const struct record *record)
{
	bool is_dump = unskew_mapping_is_jitdump(&record->mapping);
	struct jit_process *process;

	if (!is_dump && !unskew_mapping_is_jit_code(&record->mapping))
		return;
	process = find(watch, record->pid) ?: add_process(watch, record, NULL);
	if (is_dump)
		add_dump(watch, process, &record->mapping);
	else
		unskew_jit_memory_map(process->memory, &record->mapping);
}

void unskew_jit_watch_note(struct jit_watch *watch, const struct record *record)
{
	struct jit_process *process = find(watch, record->pid), *parent;

	if (record->type == RECORD_MAPPING) {
		note_mapping(watch, record);
	} else if (record->type == RECORD_FORK && record->task.parent_pid != record->pid) {
		end_process(watch, record->pid);
		parent = find(watch, record->task.parent_pid);
		if (parent && record->pid)
			add_process(watch, record, parent);
	} else if (record->type == RECORD_COMM && record->comm.exec) {
		end_process(watch, record->pid);
	} else if (process && record->type == RECORD_EXIT) {
		process->first_thread_exited |= record->tid == record->pid;
	} else if (process && (record->type == RECORD_SAMPLE || record->type == RECORD_SWITCH)) {
		process->ran = true;
		if (record->type == RECORD_SAMPLE)
			unskew_jit_memory_store_for(process->memory, record, watch->output,
						    &watch->code_stored);
	}
}

static u64 monotonic_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return nanoseconds_of(now);
}

/* An interruption between the two clocks spoils a reading, so the quickest of a few is taken. */
static void store_clocks(struct jit_watch *watch)
{
	struct record record = { RECORD_JIT, .cpu = NO_CPU, .jit = { JIT_CLOCK, .path = "" } };
	u64 quickest = UINT64_MAX;

	for (int i = 0; i < CLOCK_READINGS; i++) {
		u64 before = monotonic_time();
		u64 now = unskew_session_stats(watch->session, -1).time, after = monotonic_time();

		if (after - before >= quickest)
			continue;
		quickest = after - before;
		record.jit.since = now;
		record.jit.address = after;
	}
	unskew_output_add(watch->output, &record);
}

void unskew_jit_watch_store(struct jit_watch *watch, bool all)
{
	struct jit_process *process;
	GHashTableIter each;

	if (watch->has_dumps)
		store_clocks(watch);
	g_hash_table_iter_init(&each, watch->processes);
	while (g_hash_table_iter_next(&each, NULL, (void **)&process)) {
		if (all ||
		    (process->first_thread_exited && !unskew_tasks_lives(process->pid, true))) {
			store_files(watch, process);
			g_hash_table_iter_remove(&each);
		} else if (process->ran) {
			/* Once it is open, it no longer matters if the map is deleted. */
			unskew_jit_origin_map(&process->origin);
		}
	}
}
