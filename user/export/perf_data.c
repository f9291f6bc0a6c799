// SPDX-License-Identifier: GPL-2.0-or-later
/* Threads and mappings are written when a sample first needs them, with that sample's time. */
#include <sys/mman.h>

#include "export/perf_data.h"
#include "export/perf_header.h"
#include "export/perf_put.h"

/* A record's size is 16 bits, and a frame may need a context mark as well. */
#define MAX_EXPORTED_FRAMES 4000
#define SAMPLES_PER_ROUND 4096
/* Room ahead of the data, for events that a pipe or a trace adds on the way. */
#define LATE_EVENTS 64
/* A [skew] frame has no address, so it gets one in a made-up mapping where no code can be. */
#define SKEW_ADDRESS 0x800
#define SKEW_SIZE 0x100

/* What perf has been told, and from when on that holds. */
struct written {
	u64 what;
	u64 time;
};

struct writer {
	FILE *file;
	struct decoder *decoder;
	GString *out;
	struct record origin; /* the task and time of the last sample */
	GHashTable *comms; /* these two: of struct written, by tid and by pid */
	GHashTable *spaces;
	u64 stacks_cut;
	u64 unplaced;
};

/* @data is NULL but in a sample that has it. Its address comes in between. */
static void put_origin(GString *out, const struct record *record, const struct data_access *data)
{
	put_u32(out, record->pid);
	put_u32(out, record->tid);
	put_u64(out, record->time);
	if (data)
		put_u64(out, data->address);
	put_u64(out, record->cpu == NO_CPU ? 0 : record->cpu);
}

static void end_sideband(struct writer *writer, gsize start)
{
	put_origin(writer->out, &writer->origin, NULL);
	put_u64(writer->out, 1);
	end_record(writer->out, start);
}

/* As in perf's own files, the kernel's are of the older kind, the only one in which samply finds them. */
static void put_mapping(struct writer *writer, u32 pid, const struct mapping *mapping,
			const char *name)
{
	GString *out = writer->out;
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
	end_sideband(writer, start);
}

/* Samples made from a trace come late, and may be older than what was written for others. */
static bool is_news(const struct writer *writer, GHashTable *table, u32 id, u64 what)
{
	const struct written *last = g_hash_table_lookup(table, GUINT_TO_POINTER(id));
	struct written now = { what, writer->origin.time };

	if (last && last->what == what && last->time <= now.time)
		return false;
	g_hash_table_insert(table, GUINT_TO_POINTER(id), g_memdup2(&now, sizeof(now)));
	return true;
}

/* Once the kernel's symbols are known, they alone say where its modules are. */
static void put_modules(struct writer *writer, const GPtrArray *functions)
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
			put_mapping(writer, KERNEL_PID, &mapping, first->module);
	}
}

/* perf places the kernel by the address of a symbol, which it finds in the mapping's offset. */
static void put_kernel(struct writer *writer)
{
	const struct machine *machine = writer->decoder->machine;
	const struct space *space = machine->kernel_space;
	struct mapping text = machine->kernel_text;
	bool anchored = machine->kernel_anchor && *machine->kernel_anchor;
	g_autofree char *name =
		g_strconcat(KERNEL_DSO, anchored ? machine->kernel_anchor : "_stext", NULL);

	text.offset = anchored ? machine->kernel_anchor_address : text.start;
	if (text.end)
		put_mapping(writer, KERNEL_PID, &text, name);
	for_each_mapping(space, mapping)
		if (mapping->binary != machine->kernel)
			put_mapping(writer, KERNEL_PID, mapping, mapping->binary->path);
	put_modules(writer, unskew_functions_of(machine->kernel)->sorted);
}

static void put_context(struct writer *writer)
{
	const struct decoder *decoder = writer->decoder;
	const struct record *record = decoder->record;
	const struct space *space = decoder->thread->space;
	const char *comm = decoder->thread->comm;

	if (comm && is_news(writer, writer->comms, record->tid, g_quark_from_string(comm))) {
		gsize start = begin_record(writer->out, PERF_RECORD_COMM, 0);

		put_u32(writer->out, record->pid);
		put_u32(writer->out, record->tid);
		put_padded(writer->out, comm, sizeof(u64));
		end_sideband(writer, start);
	}
	if (is_news(writer, writer->spaces, KERNEL_PID, decoder->machine->kernel_space->version))
		put_kernel(writer);
	if (space == decoder->machine->kernel_space &&
	    (record->sample.flags & SAMPLE_SYNTHESIZED)) {
		writer->unplaced++;
		return;
	}
	if (!is_news(writer, writer->spaces, record->pid, space->version))
		return;
	for_each_mapping(space, mapping) {
		put_mapping(writer, record->pid, mapping,
			    mapping->binary->kind == BINARY_ANONYMOUS ? "//anon" :
									mapping->binary->path);
	}
	put_mapping(writer, record->pid,
		    &(struct mapping){ .start = SKEW_ADDRESS, .end = SKEW_ADDRESS + SKEW_SIZE },
		    "[skew]");
}

static void put_callchain(GString *out, const struct stack *stack)
{
	gsize start = out->len;
	u64 context = 0, count;

	put_u64(out, 0);
	for (u32 i = 0; i < MIN(stack->nr, MAX_EXPORTED_FRAMES); i++) {
		u64 ip = stack->frames[i].source == SOURCE_SKEW ? SKEW_ADDRESS :
								  stack->frames[i].ip;
		u64 mode = is_kernel_address(ip) ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;

		/* A broken frame may hold what perf takes for a mark. */
		ip = MIN(ip, PERF_CONTEXT_MAX - 1);
		if (mode != context)
			put_u64(out, context = mode);
		put_u64(out, ip);
	}
	count = (out->len - start) / sizeof(u64) - 1;
	memcpy(out->str + start, &count, sizeof(count));
}

static void put_sample(struct writer *writer)
{
	const struct decoder *decoder = writer->decoder;
	const struct sample *sample = &decoder->record->sample;
	const struct data_access *data = decoder->event->data ? &sample->data : NULL;
	GString *out = writer->out;
	gsize start = begin_record(out, PERF_RECORD_SAMPLE,
				   is_kernel_address(sample->ip) ? PERF_RECORD_MISC_KERNEL :
								   PERF_RECORD_MISC_USER);

	put_u64(out, sample->event + 1);
	put_u64(out, sample->ip);
	put_origin(out, decoder->record, data);
	put_u64(out, sample->period);
	put_callchain(out, &decoder->stack);
	if (data) {
		put_u64(out, data->latency);
		put_u64(out, data->source);
	}
	end_record(out, start);
	writer->stacks_cut += decoder->stack.nr > MAX_EXPORTED_FRAMES;
}

static void put_losses(struct writer *writer, u64 count)
{
	gsize start = begin_record(writer->out, PERF_RECORD_LOST_SAMPLES, 0);

	put_u64(writer->out, count);
	end_sideband(writer, start);
}

static void flush(struct writer *writer)
{
	fwrite(writer->out->str, 1, writer->out->len, writer->file);
	g_string_truncate(writer->out, 0);
}

static void write_data(struct writer *writer, GError **error)
{
	const struct totals *totals = &writer->decoder->totals;
	/* A round promises perf that nothing much older follows. */
	bool ordered = !writer->decoder->options->trace.period;
	u64 lost = 0;

	while (!ferror(writer->file) && unskew_decoder_next(writer->decoder, error)) {
		ordered &= writer->decoder->record->time >= writer->origin.time;
		writer->origin = *writer->decoder->record;
		put_context(writer);
		if (totals->losses[LOSS_SAMPLES] > lost)
			put_losses(writer, totals->losses[LOSS_SAMPLES] - lost);
		lost = totals->losses[LOSS_SAMPLES];
		put_sample(writer);
		if (ordered && !(totals->samples % SAMPLES_PER_ROUND))
			end_record(writer->out,
				   begin_record(writer->out, TOOL_RECORD_FINISHED_ROUND, 0));
		flush(writer);
	}
	if (totals->losses[LOSS_SAMPLES] > lost)
		put_losses(writer, totals->losses[LOSS_SAMPLES] - lost);
	/* perf takes a file without data for one that was never finished. */
	end_record(writer->out, begin_record(writer->out, TOOL_RECORD_FINISHED_ROUND, 0));
	flush(writer);
}

static void warn(const struct writer *writer)
{
	struct reader *reader = writer->decoder->reader;

	if (writer->stacks_cut)
		unskew_reader_warn(reader,
				   "%" PRIu64
				   " stacks were cut to fit perf's records, at %u frames",
				   writer->stacks_cut, MAX_EXPORTED_FRAMES);
	if (writer->unplaced)
		unskew_reader_warn(
			reader,
			"%" PRIu64
			" samples made from the trace are in code that was then unmapped, so perf may not name them; export --to folded does",
			writer->unplaced);
}

void unskew_perf_data_write(FILE *file, struct decoder *decoder, GError **error)
{
	g_autoptr(GHashTable) comms = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) spaces = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GString) out = g_string_new(NULL);
	struct writer writer = { file, decoder, out, .comms = comms, .spaces = spaces };
	u32 max_events = decoder->reader->info.events->len + LATE_EVENTS;
	u64 offset = unskew_perf_header_size(max_events);

	fseeko(file, (off_t)offset, SEEK_SET);
	write_data(&writer, error);
	warn(&writer);
	if (decoder->reader->info.events->len <= max_events)
		unskew_perf_header_write(file, offset, decoder);
	else if (!*error)
		unskew_fail(
			error,
			"the pipe names too many events late; save it with 'perf inject -o FILE' first");
}
