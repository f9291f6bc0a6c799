/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads text files that users hand in: any line ending, blank lines and a byte-order mark. */
#ifndef UNSKEW_ANALYSIS_JSON_LINES_H
#define UNSKEW_ANALYSIS_JSON_LINES_H

#include <json-c/json.h>

#include "base/base.h"

/* A visitor's error is given the file's name and the line's number. */
bool unskew_lines_read(const char *path, bool (*visit)(char *line, void *data, GError **error),
		       void *data, GError **error);
/* Each line has to be one JSON object. */
bool unskew_json_lines_read(const char *path,
			    bool (*visit)(json_object *object, void *data, GError **error),
			    void *data, GError **error);
/* Takes a hex string, with or without "0x", or a number. */
bool unskew_json_address(json_object *value, u64 *address);

#endif
