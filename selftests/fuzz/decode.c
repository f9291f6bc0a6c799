// SPDX-License-Identifier: GPL-2.0-only
#include <sys/mman.h>
#include <unistd.h>

#include "capture/usk/usk.h"
#include "check/audit.h"
#include "decode.h"
#include "report/print.h"
#include "reports.h"

/* A few bytes can stand for any number of samples, which is slow but no fault. */
#define MAX_SAMPLES 300
#define IBS_ONE_IN 4
/* Of the kept capture. More would make each run slower, and reach no more code. */
#define EDITED_SAMPLES 24

int new_file(void)
{
	int fd = memfd_create("capture", 0);

	g_assert_true(fd >= 0);
	return fd;
}

void append(int fd, const void *bytes, size_t size)
{
	g_assert_true(write(fd, bytes, size) == (ssize_t)size);
}

/*
 * GLib leaks its table of interned strings on purpose each time that it grows. These two keep the
 * strings elsewhere, so that each leak that is reported is ours.
 */
const gchar *g_intern_string(const gchar *text)
{
	static GStringChunk *kept;

	kept = kept ?: g_string_chunk_new(CAPTURE_PAGE_SIZE);
	return text ? g_string_chunk_insert_const(kept, text) : NULL;
}

const gchar *g_intern_static_string(const gchar *text)
{
	return g_intern_string(text);
}

static char *path_of(int fd)
{
	return g_strdup_printf("/proc/self/fd/%d", fd);
}

static void decode_samples(struct decoder *decoder, size_t choice, GError **error)
{
	g_autoptr(GString) out = g_string_new(NULL);
	g_auto(printer_t) printer = unskew_printer_new();
	struct findings findings;
	struct reports reports;
	struct audit audit;

	reports_init(&reports, choice);
	unskew_findings_init(&findings);
	unskew_audit_init(&audit, decoder, &findings);
	while (decoder->totals.samples < MAX_SAMPLES && unskew_decoder_next(decoder, error)) {
		unskew_json_sample(g_string_truncate(out, 0), &printer, decoder);
		reports_add(&reports, decoder);
		unskew_audit_sample(&audit);
		if (decoder->record->sample.flags & SAMPLE_SYNTHESIZED)
			continue;
		unskew_reconcile(&decoder->reconciler, decoder->totals.samples % NR_METHODS,
				 &decoder->stack);
	}
	reports_finish(&reports, decoder);
	unskew_audit_clear(&audit);
	unskew_findings_finish(&findings);
	unskew_findings_clear(&findings);
	g_ptr_array_unref(unskew_decoder_warnings(decoder));
}

void decode(int fd, struct tracer_options trace)
{
	/* Nothing lies under this root, so that an input cannot make it open the machine's files. */
	const struct decoder_options options = { .paths.symfs = "/dev/null",
						 .paths.binaries = (char *[]){ BINARIES, NULL },
						 .inlines = true,
						 .trace = trace };
	size_t size = lseek(fd, 0, SEEK_END);
	g_autofree char *path = path_of(fd);
	g_autoptr(GError) error = NULL;
	g_autoptr(decoder_t) decoder = NULL;

	g_unsetenv("DEBUGINFOD_URLS");
	decoder = unskew_decoder_open(path, &options, &error);
	close(fd);
	g_assert_true(!decoder != !error);
	if (decoder)
		decode_samples(decoder, size, &error);
}

static int edited_copy(const char *path, edit_t *edit, struct cursor input)
{
	struct reader *reader = unskew_reader_open(path, NULL);
	const struct record *record;
	struct usk_writer *writer;
	int fd = new_file();

	g_assert_nonnull(reader);
	/* No byte of the input stands for the kind of event, so its length chooses that. */
	if (input.left / 2 % IBS_ONE_IN == 1) {
		g_free(info_event(&reader->info, 0)->programmed);
		info_event(&reader->info, 0)->programmed = g_strdup("ibs_op");
	}
	writer = unskew_usk_create(fd, &reader->info, NULL);
	unskew_usk_compress_lightly(writer);
	while ((record = reader->next(reader, NULL))) {
		struct record copy = *record;

		g_assert_true(!edit(&copy, input) || unskew_usk_write(writer, &copy, NULL));
	}
	g_assert_true(unskew_usk_finish(writer, NULL));
	unskew_usk_free(writer);
	unskew_reader_close(reader);
	return fd;
}

static bool is_early(struct record *record, struct cursor input G_GNUC_UNUSED)
{
	static u32 samples;

	return record->type != RECORD_SAMPLE || samples++ < EDITED_SAMPLES;
}

void decode_edited(edit_t *edit, struct cursor input, struct tracer_options trace)
{
	static char *shortened;

	if (!shortened)
		shortened = path_of(edited_copy(KEPT_CAPTURE, is_early, (struct cursor){ 0 }));
	decode(edited_copy(shortened, edit, input), trace);
}
