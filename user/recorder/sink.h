/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The capture being written. Its first error is kept, and ends all writing. */
#ifndef UNSKEW_RECORDER_SINK_H
#define UNSKEW_RECORDER_SINK_H

#include "capture/usk/usk.h"

struct output {
	int fd;
	struct usk_writer *writer;
	GError *error;
	GPtrArray *warnings; /* one line each, for the command to print */
	u64 time; /* of the last record */
	u64 samples;
	bool mappings_lost; /* since the tasks were last described */
	u64 losses[NR_LOSS_KINDS];
};

void unskew_output_init(struct output *output);
/* @path "-" is standard output. An existing capture is kept as PATH.old. */
bool unskew_output_open(struct output *output, const char *path, const struct capture_info *info,
			GError **error);
/* A record that is older than the last one is given that one's time. */
void unskew_output_add(struct output *output, struct record *record);
void unskew_output_add_loss(struct output *output, enum loss_kind kind, u32 cpu, u64 count);
void unskew_output_add_change(struct output *output, enum change_kind kind, u64 address, u64 size);
void unskew_output_flush(struct output *output);
bool unskew_output_finish(struct output *output, GError **error);
void unskew_output_warn(struct output *output, const char *format, ...) __printf(2, 3);
void unskew_output_clear(struct output *output);

#endif
