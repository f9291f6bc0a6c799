/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the samples of the last recording from 'unskew script --json'. */
#ifndef UNSKEW_SCRIPT_H
#define UNSKEW_SCRIPT_H

#include <json.h>
#include <stdio.h>

#include "base/base.h"

struct script {
	FILE *pipe;
	char *line;
	size_t capacity;
	json_object *sample;
};

struct script script_open(const char *method);
/* Returns false at the end, where the command must have succeeded. */
bool script_next(struct script *script);
bool member_is(json_object *object, const char *key, const char *text);
/* An address or a register; 0 if it is absent. */
u64 member_word(json_object *object, const char *key);
size_t script_depth(const struct script *script);
json_object *script_frame(const struct script *script, size_t index);

#endif
