/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes JSON in one pass. @key is NULL inside an array, and at the top. */
#ifndef UNSKEW_REPORT_JSON_H
#define UNSKEW_REPORT_JSON_H

#include "capture/info.h"

/*
 * Each of these adds the comma that it needs, by looking at the last character of @out. @bracket is
 * '{' or '['.
 */
void unskew_json_open(GString *out, const char *key, char bracket);
void unskew_json_text(GString *out, const char *key, const char *text);
void unskew_json_texts(GString *out, const char *key, const GPtrArray *texts);
void unskew_json_count(GString *out, const char *key, u64 count);
void unskew_json_signed(GString *out, const char *key, s64 value);
void unskew_json_hex(GString *out, const char *key, u64 address);
/* To six digits. NaN becomes null. */
void unskew_json_real(GString *out, const char *key, double value);
void unskew_json_bool(GString *out, const char *key, bool value);
/* The share of the time that was counted, and the words for it if that is not all. */
void unskew_json_pmu_time(GString *out, const struct pmu_time *time);
/* The members that say where a capture is from. */
void unskew_json_machine(GString *out, const struct capture_info *info);

static inline void json_close(GString *out, char bracket)
{
	g_string_append_c(out, bracket);
}

#endif
