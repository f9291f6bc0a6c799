// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <stdio.h>

#include "base/text.h"
#include "check/input.h"

/* From here on, a double may be the rounding of another whole number. */
#define EXACT_DOUBLE_LIMIT 0x1p53

struct json_visitor {
	bool (*take)(const char *line, void *data);
	bool (*visit)(json_object *object, void *data, GError **error);
	void *data;
	bool malformed;
};

/* After a failure, *@at_end says whether the line was the last, had no end, and followed others. */
static bool read_lines(const char *path, bool (*visit)(char *line, void *data, GError **error),
		       void *data, bool *at_end, GError **error)
{
	FILE *file = fopen(path, "re");
	g_autofree char *text = NULL;
	size_t capacity = 0;
	ssize_t length;
	u64 number = 0;
	bool ok = true;

	while (file && ok && (length = getline(&text, &capacity, file)) > 0) {
		char *rest = text + byte_order_mark_size(text), *line;

		*at_end = number++ && text[length - 1] != '\n';
		if (memchr(text, 0, length))
			ok = unskew_fail(error, "this is binary or UTF-16; give text in UTF-8");
		while (ok && (line = strsep(&rest, "\r\n")))
			ok = !*g_strchomp(line) || visit(line, data, error);
	}
	if (!ok)
		g_prefix_error(error, "%s, line %" PRIu64 ": ", path, number);
	else if (!file || !feof(file))
		ok = unskew_fail(error, "cannot read %s: %s; check its name", path,
				 g_strerror(errno));
	if (file)
		fclose(file);
	return ok;
}

bool unskew_input_lines(const char *path, bool (*visit)(char *line, void *data, GError **error),
			void *data, GError **error)
{
	return read_lines(path, visit, data, &(bool){ false }, error);
}

/* Returns NULL if @text is one whole value, and else what is wrong with it. */
static const char *parse_json(const char *text, json_object **value)
{
	json_tokener *tokener = json_tokener_new();
	const char *fault = NULL;

	*value = json_tokener_parse_ex(tokener, text, -1);
	if (json_tokener_get_error(tokener) != json_tokener_success)
		fault = json_tokener_error_desc(json_tokener_get_error(tokener));
	else if (json_tokener_get_parse_end(tokener) < strlen(text))
		fault = "more follows the first value";
	json_tokener_free(tokener);
	return fault;
}

static bool visit_json(char *line, void *data, GError **error)
{
	struct json_visitor *visitor = data;
	g_autoptr(json_object) object = NULL;
	const char *fault;

	if (visitor->take && visitor->take(line, visitor->data))
		return true;
	fault = parse_json(line, &object);
	if (!fault && json_object_is_type(object, json_type_object))
		return visitor->visit(object, visitor->data, error);
	visitor->malformed = fault;
	return unskew_fail(
		error, "this is not JSON Lines (%s); give one whole object a line, as 'jq -c' does",
		fault ?: "no object");
}

bool unskew_input_json_lines(const char *path,
			     bool (*visit)(json_object *object, void *data, GError **error),
			     void *data, bool *cut, GError **error)
{
	return unskew_input_many_json_lines(path, NULL, visit, data, cut, error);
}

bool unskew_input_many_json_lines(const char *path, bool (*take)(const char *line, void *data),
				  bool (*visit)(json_object *object, void *data, GError **error),
				  void *data, bool *cut, GError **error)
{
	struct json_visitor visitor = { take, visit, data, false };
	bool at_end = false;

	if (read_lines(path, visit_json, &visitor, &at_end, error))
		return true;
	if (!cut || !at_end || !visitor.malformed)
		return false;
	g_clear_error(error);
	*cut = true;
	return true;
}

static bool append_line(char *line, void *text, G_GNUC_UNUSED GError **error)
{
	g_string_append_printf(text, "\n%s", line);
	return true;
}

json_object *unskew_input_json(const char *path, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(json_object) value = NULL;
	const char *fault;

	if (!unskew_input_lines(path, append_line, text, error))
		return NULL;
	fault = parse_json(text->str, &value);
	if (!fault)
		return g_steal_pointer(&value);
	unskew_fail(error, "%s is not one JSON value (%s); write it again", path, fault);
	return NULL;
}

json_object *unskew_input_member(json_object *object, const char *name)
{
	json_object *found;

	if (!json_object_is_type(object, json_type_object))
		return NULL;
	if (json_object_object_get_ex(object, name, &found))
		return found;
	json_object_object_foreach(object, key, value)
		if (!g_ascii_strcasecmp(key, name))
			return value;
	return NULL;
}

json_object *unskew_input_typed(json_object *object, const char *name, json_type type)
{
	json_object *value = unskew_input_member(object, name);

	return json_object_is_type(value, type) ? value : NULL;
}

static char *bare_text(json_object *value)
{
	return g_strstrip(g_ascii_strdown(json_object_get_string(value) ?: "", -1));
}

bool unskew_input_says(json_object *object, const char *name, const char *word)
{
	g_autofree char *text = bare_text(unskew_input_member(object, name));

	return !strcmp(text, word);
}

static bool read_number(json_object *value, u32 base, u64 *number)
{
	if (json_object_is_type(value, json_type_string)) {
		g_autofree char *text = bare_text(value);
		bool prefixed = base == 16 && g_str_has_prefix(text, "0x");

		return g_ascii_string_to_unsigned(text + (prefixed ? 2 : 0), base, 0, UINT64_MAX,
						  number, NULL);
	}
	*number = json_object_get_uint64(value);
	if (json_object_is_type(value, json_type_double))
		return (double)*number == json_object_get_double(value) &&
		       (double)*number < EXACT_DOUBLE_LIMIT;
	/* json-c clamps what does not fit. */
	return json_object_is_type(value, json_type_int) && json_object_get_int64(value) >= 0 &&
	       *number != UINT64_MAX;
}

bool unskew_input_count(json_object *value, u64 *count)
{
	return read_number(value, 10, count);
}

bool unskew_input_address(json_object *value, u64 *address)
{
	return read_number(value, 16, address);
}
