// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <stdio.h>

#include "analysis/json_lines.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct json_visitor {
	bool (*visit)(json_object *object, void *data, GError **error);
	void *data;
	json_tokener *tokener;
};

bool unskew_lines_read(const char *path, bool (*visit)(char *line, void *data, GError **error),
		       void *data, GError **error)
{
	FILE *file = fopen(path, "re");
	g_autofree char *text = NULL;
	size_t capacity = 0;
	u64 number = 0;
	bool ok = true;

	while (file && ok && getline(&text, &capacity, file) > 0) {
		char *rest = text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? 3 : 0), *line;

		number++;
		while (ok && (line = strsep(&rest, "\r\n")))
			ok = !*g_strchomp(line) || visit(line, data, error);
	}
	if (!ok)
		g_prefix_error(error, "%s, line %" PRIu64 ": ", path, number);
	else if (!file || ferror(file))
		ok = unskew_fail(error, "cannot read %s: %s; check its name", path,
				 g_strerror(errno));
	if (file)
		fclose(file);
	return ok;
}

static bool visit_json(char *line, void *data, GError **error)
{
	struct json_visitor *visitor = data;
	size_t length = strlen(line);
	json_object *object;
	bool ok;

	json_tokener_reset(visitor->tokener);
	object = json_tokener_parse_ex(visitor->tokener, line, (int)MIN(length, INT32_MAX));
	if (json_object_is_type(object, json_type_object) &&
	    json_tokener_get_parse_end(visitor->tokener) == length)
		ok = visitor->visit(object, visitor->data, error);
	else
		ok = unskew_fail(error,
				 "this is not JSON Lines; give one whole object a line, in UTF-8");
	json_object_put(object);
	return ok;
}

bool unskew_json_lines_read(const char *path,
			    bool (*visit)(json_object *object, void *data, GError **error),
			    void *data, GError **error)
{
	struct json_visitor visitor = { visit, data, json_tokener_new() };
	bool ok = unskew_lines_read(path, visit_json, &visitor, error);

	json_tokener_free(visitor.tokener);
	return ok;
}

bool unskew_json_address(json_object *value, u64 *address)
{
	const char *text;
	char *end;

	if (json_object_is_type(value, json_type_int)) {
		*address = json_object_get_uint64(value);
		return json_object_get_int64(value) >= 0;
	}
	if (!json_object_is_type(value, json_type_string))
		return false;
	text = json_object_get_string(value);
	errno = 0;
	*address = g_ascii_strtoull(text, &end, 16);
	return end != text && !errno && !end[strspn(end, " \t")] && !strchr(text, '-');
}
