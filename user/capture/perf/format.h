/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The layout of perf.data, from tools/perf/Documentation/perf.data-file-format.txt. */
#ifndef UNSKEW_CAPTURE_PERF_FORMAT_H
#define UNSKEW_CAPTURE_PERF_FORMAT_H

#include "capture/perf_record.h"

#define PERF_MAGIC "PERFILE2"
#define PERF_MAGIC_BIG_ENDIAN "2ELIFREP"
#define PERF_DIRECTORY_HEAD "data"
#define PERF_PIPE_HEADER_SIZE 16
#define PERF_NR_FEATURES 256

struct perf_section {
	u64 offset;
	u64 size;
};

struct perf_file_header {
	char magic[8];
	u64 size;
	u64 attr_size;
	struct perf_section attrs;
	struct perf_section data;
	struct perf_section event_types;
	u64 features[PERF_NR_FEATURES / 64];
};

enum perf_feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_OS_RELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_CPU_NAME = 8,
	FEATURE_CPU_ID = 9,
	FEATURE_COMMAND = 11,
	FEATURE_EVENTS = 12,
	FEATURE_DIRECTORY = 24,
};

/* The records that the perf tool adds to the kernel's. */
enum perf_tool_record {
	TOOL_RECORD_ATTR = 64,
	TOOL_RECORD_TRACING_DATA = 66,
	TOOL_RECORD_BUILD_ID = 67,
	TOOL_RECORD_FINISHED_ROUND = 68,
	TOOL_RECORD_ID_INDEX = 69,
	TOOL_RECORD_AUXTRACE_INFO = 70,
	TOOL_RECORD_AUXTRACE = 71,
	TOOL_RECORD_EVENT_UPDATE = 78,
	TOOL_RECORD_FEATURE = 80,
	TOOL_RECORD_COMPRESSED = 81,
	TOOL_RECORD_COMPRESSED2 = 83,
};

#define PERF_FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
#define FIELDS_BEFORE_COUNTS                                                            \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |  \
	 PERF_SAMPLE_PERIOD)

#define PERF_MISC_BUILD_ID_SIZE BIT(15)
#define PERF_BUILD_ID_FIELD 24

#endif
