// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "report/json.h"
#include "report/print.h"
#include "unwind/by_lbr.h"
#include "unwind/memory.h"

static void append_copy(GString *out, const char *key, const struct stack_copy *copy)
{
	g_autofree char *data = NULL;
	u64 first = copy->base / CAPTURE_PAGE_SIZE * CAPTURE_PAGE_SIZE;

	if (!copy->size) {
		unskew_json_text(out, key, NULL);
		return;
	}
	data = g_base64_encode(copy->data, copy->size);
	unskew_json_open(out, key, '{');
	unskew_json_hex(out, "base", copy->base);
	unskew_json_bool(out, "reaches_top", copy->reaches_top);
	unskew_json_open(out, "holes", '[');
	for (u64 at = 0; at < copy->base - first + copy->size; at += CAPTURE_PAGE_SIZE)
		if (stack_copy_has_hole(copy, first + at))
			unskew_json_hex(out, NULL, first + at);
	append_literal(out, "],\"data\":\"");
	append_text(out, data);
	append_literal(out, "\"}");
}

static void append_outer_stacks(GString *out, const struct stack_copy *copies)
{
	unskew_json_open(out, "outer_stacks", '[');
	for (u32 i = 0; i < MAX_OUTER_STACKS && copies[i].size; i++)
		append_copy(out, NULL, &copies[i]);
	json_close(out, ']');
}

static void append_hooks(GString *out, const struct hooks *hooks)
{
	static const char *const kinds[NR_HOOK_KINDS] = { "graph", "rethook", "uretprobe" };

	unskew_json_open(out, "hooks", '[');
	for (u32 i = 0; i < hooks->nr; i++) {
		const struct hook *hook = &hooks->list[i];

		unskew_json_open(out, NULL, '{');
		unskew_json_text(out, "kind",
				 hook->kind < NR_HOOK_KINDS ? kinds[hook->kind] : NULL);
		unskew_json_hex(out, "slot", hook->slot);
		unskew_json_hex(out, "address", hook->address);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void append_callchain(GString *out, const struct chain *chain)
{
	if (!chain->stop)
		return;
	unskew_json_open(out, "callchain", '[');
	for (u32 i = 0; i < chain->nr; i++)
		unskew_json_hex(out, NULL, chain->links[i].ip);
	json_close(out, ']');
}

static void append_lbr(GString *out, const struct lbr *lbr, enum lbr_mode mode)
{
	static const char *const modes[] = {
		[LBR_OFF] = NULL,
		[LBR_ANY] = "any",
		[LBR_CALL_STACK] = "call-stack",
		[LBR_FILTERED] = "filtered",
	};

	unskew_json_text(out, "lbr_mode", modes[mode]);
	unskew_json_open(out, "lbr", '[');
	for (u32 i = 0; i < lbr->nr; i++) {
		unskew_json_open(out, NULL, '{');
		unskew_json_hex(out, "from", lbr->branches[i].from);
		unskew_json_hex(out, "to", lbr->branches[i].to);
		unskew_json_count(out, "cycles", branch_cycles(&lbr->branches[i]));
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void append_mappings(GString *out, const struct space *space)
{
	g_autoptr(GString) id = g_string_new(NULL);

	for_each_mapping(space, mapping) {
		const struct build_id *build_id = &mapping->binary->build_id;

		g_string_truncate(id, 0);
		for (u8 k = 0; k < build_id->size; k++)
			append_number(id, build_id->bytes[k], 16, 2, '0');
		unskew_json_open(out, NULL, '{');
		unskew_json_hex(out, "start", mapping->start);
		unskew_json_hex(out, "end", mapping->end);
		unskew_json_hex(out, "offset", mapping->offset);
		if (mapping->binary->kind != BINARY_FILE || unskew_binary_load(mapping->binary))
			unskew_json_hex(out, "bias", unskew_mapping_bias(mapping));
		else
			unskew_json_text(out, "bias", NULL);
		unskew_json_text(out, "path", mapping->binary->path);
		unskew_json_text(out, "build_id", id->len ? id->str : NULL);
		json_close(out, '}');
	}
}

void unskew_json_raw_sample(GString *out, struct printer *printer, const struct decoder *decoder)
{
	const struct sample *sample = &decoder->record->sample;

	unskew_json_sample(out, printer, decoder);
	g_string_truncate(out, out->len - strlen("}\n"));
	append_copy(out, "user_stack", &sample->user_stack);
	append_copy(out, "kernel_stack", &sample->kernel_stack);
	append_outer_stacks(out, sample->outer_stacks);
	append_hooks(out, &sample->hooks);
	append_callchain(out, &sample->callchain);
	append_lbr(out, &sample->lbr, decoder->evidence.event->lbr);
	unskew_json_open(out, "mappings", '[');
	append_mappings(out, decoder->thread->space);
	if (sample->kernel_stack.size)
		append_mappings(out, decoder->machine->kernel_space);
	append_literal(out, "]}\n");
}
