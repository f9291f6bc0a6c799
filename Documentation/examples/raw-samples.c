// SPDX-License-Identifier: GPL-2.0-or-later
/* Unwinds the user stack of each sample at its PMI, where registers and memory belong together. */
#include <err.h>
#include <glib.h>
#include <inttypes.h>
#include <json-c/json.h>
#include <stdio.h>

#include "raw-samples.h"

static const char *text_of(json_object *object, const char *name)
{
	return json_object_get_string(json_object_object_get(object, name));
}

static uint64_t hex_of(json_object *object, const char *name)
{
	return strtoull(text_of(object, name) ?: "0", NULL, 16);
}

bool read_stack(const struct sample *sample, uint64_t address, uint64_t *word)
{
	uint64_t offset = address - sample->stack_base;

	if (offset > sample->stack_size || sample->stack_size - offset < sizeof(*word))
		return false;
	memcpy(word, sample->stack + offset, sizeof(*word));
	return true;
}

bool add_frame(struct sample *sample, uint64_t ip)
{
	sample->frames[sample->nr_frames++] = ip;
	return sample->nr_frames < MAX_FRAMES;
}

static void follow_mappings(json_object *mappings)
{
	static struct module *modules;
	static json_object *loaded;
	size_t count = 0;

	if (json_object_equal(mappings, loaded))
		return;
	json_object_put(loaded);
	loaded = json_object_get(mappings);
	modules = g_renew(struct module, modules, json_object_array_length(mappings));
	for (size_t i = 0; i < json_object_array_length(mappings); i++) {
		json_object *each = json_object_array_get_idx(mappings, i);

		if (text_of(each, "bias"))
			modules[count++] =
				(struct module){ hex_of(each, "start"), hex_of(each, "end"),
						 hex_of(each, "bias"), text_of(each, "path") };
	}
	load_modules(modules, count);
}

static void answer(json_object *line)
{
	static const char *const names[NR_REGS] = { "ax",  "dx",  "cx",	 "bx",	"si",  "di",
						    "bp",  "sp",  "r8",	 "r9",	"r10", "r11",
						    "r12", "r13", "r14", "r15", "ip" };
	json_object *regs = json_object_object_get(line, "pmi");
	json_object *copy = json_object_object_get(line, "user_stack");
	g_autofree unsigned char *stack = NULL;
	struct sample sample = { .stack_base = hex_of(copy, "base") };
	bool whole;

	/* A PMI that struck the kernel has no user registers of its own. */
	if (!copy || !text_of(regs, "ip") || hex_of(regs, "ip") >> 63)
		return;
	for (int reg = 0; reg < NR_REGS; reg++)
		sample.regs[reg] = hex_of(regs, names[reg]);
	stack = g_base64_decode(text_of(copy, "data"), &sample.stack_size);
	sample.stack = stack;
	follow_mappings(json_object_object_get(line, "mappings"));
	whole = unwind(&sample);

	printf("{\"tid\":%s,\"time\":%s,\"instant\":\"pmi\",\"end\":\"%s\",\"stack\":[",
	       text_of(line, "tid"), text_of(line, "time"), whole ? "root" : "error");
	for (size_t i = 0; i < sample.nr_frames; i++)
		printf("%s\"0x%" PRIx64 "\"", i ? "," : "", sample.frames[i]);
	puts("]}");
}

int main(void)
{
	g_autofree char *text = NULL;
	size_t size = 0;

	while (getline(&text, &size, stdin) > 0) {
		json_object *line = json_tokener_parse(text);

		if (!json_object_is_type(json_object_object_get(line, "mappings"), json_type_array))
			errx(1, "this is no raw sample; pipe in 'unskew script --json --raw'");
		answer(line);
		json_object_put(line);
	}
	if (fflush(stdout) || ferror(stdout))
		err(1, "cannot write the stacks");
	return 0;
}
