// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/sink.h"

void unskew_output_init(struct output *output)
{
	*output = (struct output){ .fd = -1, .warnings = g_ptr_array_new_with_free_func(g_free) };
}

/* A capture holds stack memory, so it is always a new file that only its owner can read. */
static int create(const char *path)
{
	g_autofree char *old = g_strconcat(path, ".old", NULL);
	struct stat status;

	if (!strcmp(path, "-"))
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	if (!stat(path, &status)) {
		/* /dev/stdout and /dev/fd/N lead to a file that the caller has already made. */
		if (!S_ISREG(status.st_mode) || g_str_has_prefix(path, "/dev/std") ||
		    g_str_has_prefix(path, "/dev/fd/"))
			return open(path, O_WRONLY | O_CLOEXEC);
		if (status.st_size ? rename(path, old) : unlink(path))
			return -1;
	}
	return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

bool unskew_output_open(struct output *output, const char *path, const struct capture_info *info,
			GError **error)
{
	output->fd = create(path);
	if (output->fd < 0)
		return unskew_fail(error, "cannot create %s: %s; choose another file with -o", path,
				   g_strerror(errno));
	if (isatty(output->fd))
		return unskew_misuse(error,
				     "a capture is binary, and %s is a terminal; redirect it",
				     strcmp(path, "-") ? path : "standard output");
	output->writer = unskew_usk_create(output->fd, info, error);
	return output->writer;
}

void unskew_output_add(struct output *output, struct record *record)
{
	if (output->error)
		return;
	output->time = record->time = MAX(record->time, output->time);
	output->samples += record->type == RECORD_SAMPLE;
	if (record->type == RECORD_LOSS) {
		output->losses[record->loss.kind] += record->loss.count;
		output->mappings_lost |= loss_hides_mappings(&record->loss);
	}
	unskew_usk_write(output->writer, record, &output->error);
}

void unskew_output_add_loss(struct output *output, enum loss_kind kind, u32 cpu, u64 count)
{
	struct record record = {
		.type = RECORD_LOSS, .cpu = cpu, .loss.kind = kind, .loss.count = count
	};

	if (count)
		unskew_output_add(output, &record);
}

void unskew_output_add_change(struct output *output, enum change_kind kind, u64 address, u64 size)
{
	struct record record = { RECORD_CHANGE, KERNEL_PID, 0, NO_CPU,
				 .change = { kind, address, size, "", "" } };

	unskew_output_add(output, &record);
}

void unskew_output_flush(struct output *output)
{
	if (!output->error)
		unskew_usk_flush(output->writer, &output->error);
}

bool unskew_output_finish(struct output *output, GError **error)
{
	if (!output->error)
		unskew_usk_finish(output->writer, &output->error);
	/* A network file system may report a full disk only now. */
	if (close(output->fd) && !output->error)
		unskew_fail(&output->error,
			    "cannot finish the capture: %s; make room, and record again",
			    g_strerror(errno));
	output->fd = -1;
	if (!output->error)
		return true;
	g_propagate_error(error, g_error_copy(output->error));
	return false;
}

void unskew_output_warn(struct output *output, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_ptr_array_add(output->warnings, g_strdup_vprintf(format, args));
	va_end(args);
}

void unskew_output_clear(struct output *output)
{
	unskew_usk_free(output->writer);
	if (output->fd >= 0)
		close(output->fd);
	g_clear_error(&output->error);
	g_ptr_array_unref(output->warnings);
}
