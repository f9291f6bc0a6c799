// SPDX-License-Identifier: GPL-2.0-only
#include "script.h"
#include "probe.h"
#include "recording.h"

struct script script_open(const char *method)
{
	g_autofree char *command =
		g_strdup_printf("exec unskew script -q --json -i " CAPTURE " --stacks %s", method);
	struct script script = { .pipe = popen(command, "re") };

	must(script.pipe, command);
	return script;
}

bool script_next(struct script *script)
{
	json_object_put(script->sample);
	if (getline(&script->line, &script->capacity, script->pipe) < 0) {
		must(!pclose(script->pipe), "unskew script");
		free(script->line);
		return false;
	}
	script->sample = json_tokener_parse(script->line);
	must(script->sample, script->line);
	return true;
}

static const char *member_text(json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key)) ?: "";
}

bool member_is(json_object *object, const char *key, const char *text)
{
	return !strcmp(member_text(object, key), text);
}

u64 member_word(json_object *object, const char *key)
{
	return strtoull(member_text(object, key), NULL, 16);
}

size_t script_depth(const struct script *script)
{
	return json_object_array_length(json_object_object_get(script->sample, "stack"));
}

json_object *script_frame(const struct script *script, size_t index)
{
	return json_object_array_get_idx(json_object_object_get(script->sample, "stack"), index);
}
