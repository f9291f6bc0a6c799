/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A first pass over a perf.data, for what it tells only too late: that records were lost, that
 * several files had one path, and deferred callchains. A pipe cannot be read twice, and its survey
 * stays empty.
 */
#ifndef UNSKEW_CAPTURE_PERF_SURVEY_H
#define UNSKEW_CAPTURE_PERF_SURVEY_H

#include "capture/perf/deferred.h"
#include "capture/perf/header.h"

struct perf_survey {
	GArray *losses; /* of u64, sorted: the times after which records may be missing */
	GHashTable *paths; /* the last file that was mapped at each */
	struct perf_deferred deferred;
	u64 last_time; /* of the newest record */
};

/* Reads from the reader's position to the offset @end, as perf_input does, and goes back. */
void unskew_perf_survey_init(struct perf_survey *survey, struct reader *reader,
			     const struct perf_header *header, u64 end);
void unskew_perf_survey_clear(struct perf_survey *survey);
/* Says in @mapping whether its path has had other files. */
void unskew_perf_survey_judge(const struct perf_survey *survey, struct mapping_record *mapping);

#endif
