// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>

#include "base/append.h"
#include "report/json.h"

static void start_value(GString *out, const char *key)
{
	if (out->len && !strchr("{[\n", out->str[out->len - 1]))
		append_literal(out, ",");
	if (key) {
		unskew_text_append_json(out, key);
		append_literal(out, ":");
	}
}

void unskew_json_open(GString *out, const char *key, char bracket)
{
	start_value(out, key);
	g_string_append_c(out, bracket);
}

void unskew_json_text(GString *out, const char *key, const char *text)
{
	start_value(out, key);
	unskew_text_append_json(out, text);
}

void unskew_json_texts(GString *out, const char *key, const GPtrArray *texts)
{
	unskew_json_open(out, key, '[');
	for (guint i = 0; i < texts->len; i++)
		unskew_json_text(out, NULL, texts->pdata[i]);
	json_close(out, ']');
}

void unskew_json_count(GString *out, const char *key, u64 count)
{
	start_value(out, key);
	append_decimal(out, count);
}

void unskew_json_signed(GString *out, const char *key, s64 value)
{
	start_value(out, key);
	g_string_append_printf(out, "%" PRId64, value);
}

void unskew_json_hex(GString *out, const char *key, u64 address)
{
	start_value(out, key);
	append_json_address(out, address);
}

void unskew_json_real(GString *out, const char *key, double value)
{
	start_value(out, key);
	if (isfinite(value))
		g_string_append_printf(out, "%.6g", value);
	else
		append_literal(out, "null");
}

void unskew_json_bool(GString *out, const char *key, bool value)
{
	start_value(out, key);
	append_text(out, value ? "true" : "false");
}

void unskew_json_pmu_time(GString *out, const struct pmu_time *time)
{
	g_autofree char *counted = unskew_pmu_time_describe(time);

	unskew_json_real(out, "time_counted", unskew_pmu_time_share(time));
	unskew_json_text(out, "time_loss", counted);
}

void unskew_json_machine(GString *out, const struct capture_info *info)
{
	unskew_json_text(out, "label", info->label);
	unskew_json_text(out, "cpu", info->cpu_name);
	unskew_json_text(out, "cpu_id", info->cpu_id);
	unskew_json_text(out, "microcode", info->microcode);
	unskew_json_text(out, "kernel", info->kernel_release);
	unskew_json_text(out, "pebs_format", info->pebs_format);
	unskew_json_text(out, "command", info->command);
}
