// SPDX-License-Identifier: GPL-2.0-or-later
#include "output/format.h"
#include "output/script.h"

void unskew_json_trace_members(GString *out, const struct decoder *decoder)
{
	const struct traced *traced = decoder->evidence.traced;

	if (decoder->record->sample.flags & SAMPLE_SYNTHESIZED) {
		append_literal(out, ",\"synthesized\":true,\"span\":");
		append_decimal(out, decoder->synthesized.span);
		append_literal(out, ",\"branch\":");
		append_decimal(out, decoder->synthesized.branch);
	} else if (decoder->tracer) {
		append_text(out, traced ? ",\"in_trace\":true" : ",\"in_trace\":false");
	}
	if (traced && traced->disagreement)
		g_string_append_printf(
			out, ",\"disagreement\":{\"witnesses\":[\"cfi\",\"pt\"],\"frame\":%u}",
			traced->disagreement);
}
