/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which file a mapping shows. A path is not enough: a build may replace the file while it is being
 * recorded, and perf.data has only one build-id for each path, taken when the recording ends.
 */
#ifndef UNSKEW_IMAGE_IDENTITY_H
#define UNSKEW_IMAGE_IDENTITY_H

#include "capture/record.h"

enum suspicion {
	SUSPECT_NONE,
	SUSPECT_AT_PATH, /* the file at its path has changed since, but a copy elsewhere may be right */
	SUSPECT_ANY, /* the build-id itself may be another file's */
	SUSPECT_GONE, /* the file at its path is another, and nothing describes the right one */
};

struct identity {
	struct build_id build_id;
	u32 code_sum; /* these two for a file without a build-id */
	GBytes *embedded;
	enum suspicion suspicion;
};

struct identities;

struct identities *unskew_identities_new(void);
void unskew_identities_free(struct identities *identities);
/* Keeps a file that has no build-id. It belongs to the next mapping of its path. */
void unskew_identities_embed(struct identities *identities, const struct binary_record *record);
struct identity unskew_identity_of(struct identities *identities,
				   const struct mapping_record *mapping);
/* A text that is the same for all mappings of one file. */
char *unskew_identity_key(const struct identity *identity, const struct mapping_record *mapping);

#endif
