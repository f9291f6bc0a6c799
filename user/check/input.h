/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads text files that users hand in: any line ending, blank lines and a byte-order mark. */
#ifndef UNSKEW_CHECK_INPUT_H
#define UNSKEW_CHECK_INPUT_H

#include <json-c/json.h>

#include "base/base.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)

/* A visitor's error is given the file's name and the line's number. */
bool unskew_input_lines(const char *path, bool (*visit)(char *line, void *data, GError **error),
			void *data, GError **error);
/*
 * Each line has to be one JSON object. If @cut is not NULL, a last line that breaks off is no
 * error, and sets *@cut.
 */
bool unskew_input_json_lines(const char *path,
			     bool (*visit)(json_object *object, void *data, GError **error),
			     void *data, bool *cut, GError **error);
/*
 * The same, for files too long for json-c. Each line is offered to @take first, which reads the
 * usual form by hand, and is parsed only if that returns false.
 */
bool unskew_input_many_json_lines(const char *path, bool (*take)(const char *line, void *data),
				  bool (*visit)(json_object *object, void *data, GError **error),
				  void *data, bool *cut, GError **error);
/* The file has to be one JSON value. Returns NULL with @error set, or for a null. */
json_object *unskew_input_json(const char *path, GError **error);

/* In any letter case. NULL if it is null or absent, or if @object is no object. */
json_object *unskew_input_member(json_object *object, const char *name);
/* The same, and NULL if it has another type. */
json_object *unskew_input_typed(json_object *object, const char *name, json_type type);
/* Whether that member is @word, in any letter case. A boolean is "true" or "false". */
bool unskew_input_says(json_object *object, const char *name, const char *word);
/* Both take a whole number that is not negative, or a string: in decimal, and in hex. */
bool unskew_input_count(json_object *value, u64 *count);
bool unskew_input_address(json_object *value, u64 *address);

#endif
