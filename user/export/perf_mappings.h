/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The mapping records of an exported perf.data. A process's mapping is written when a sample first
 * has an address in it, with that sample's time. So the file grows with its samples, and not with
 * the number of mappings times the number of changes or of children.
 */
#ifndef UNSKEW_EXPORT_PERF_MAPPINGS_H
#define UNSKEW_EXPORT_PERF_MAPPINGS_H

#include "decode/decoder.h"

/* A [skew] frame has no address, so it gets one in a made-up mapping where no code can be. */
#define SKEW_ADDRESS 0x800

/* What the file's reader knows by now. */
struct perf_mappings {
	GHashTable *processes; /* by pid */
	GHashTable *kernel; /* a set, with a text for each mapping that the kernel had last */
	u64 kernel_version;
	u64 kernel_time;
};

void unskew_perf_mappings_init(struct perf_mappings *mappings);
void unskew_perf_mappings_clear(struct perf_mappings *mappings);
/* Each appends the records that the reader lacks for the decoder's sample. */
void unskew_perf_mappings_put_kernel(GString *out, struct perf_mappings *mappings,
				     const struct decoder *decoder);
void unskew_perf_mappings_put_user(GString *out, struct perf_mappings *mappings,
				   const struct decoder *decoder);

#endif
