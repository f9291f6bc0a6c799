// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>

#include "base/sorted.h"
#include "recorder/kallsyms.h"
#include "recorder/sysfs.h"

#define ADDRESS_DIGITS 16
#define NAME_COLUMN (ADDRESS_DIGITS + 3)

static const char *const landmark_names[NR_LANDMARKS] = {
	[MARK_TEXT] = "_stext",
	[MARK_TEXT_END] = "_etext",
	[MARK_INIT_TEXT] = "_sinittext",
	[MARK_INIT_TEXT_END] = "_einittext",
	[MARK_ORC_UNWINDER] = "unwind_module_init",
	[MARK_ORC_IPS] = "__start_orc_unwind_ip",
	[MARK_ORC_IPS_END] = "__stop_orc_unwind_ip",
	[MARK_ORC_ENTRIES] = "__start_orc_unwind",
	[MARK_FTRACE_CALLER] = "ftrace_caller",
	[MARK_FTRACE_CALLER_END] = "ftrace_caller_end",
	[MARK_FTRACE_REGS_CALLER] = "ftrace_regs_caller",
	[MARK_FTRACE_REGS_CALLER_END] = "ftrace_regs_caller_end",
};

static bool is_code(char type)
{
	return (type | 0x20) == 't' || (type | 0x20) == 'w';
}

/* A line is "address type name", and then a tab and "[module]" if it is not the kernel's own. */
static bool parse_line(char *line, size_t length, struct kernel_function *symbol)
{
	char *tab;

	if (length <= NAME_COLUMN + 1)
		return false;
	line[length - 1] = 0;
	*symbol = (struct kernel_function){ .name = line + NAME_COLUMN,
					    .type = line[ADDRESS_DIGITS + 1] };
	/* There are some 200,000 lines, and strtoull() would take as long as all the rest. */
	for (int i = 0; i < ADDRESS_DIGITS; i++)
		symbol->start = symbol->start << 4 | ((line[i] & 15) + 9 * (line[i] >> 6));
	tab = line[length - 2] == ']' ? strchr(line, '\t') : NULL;
	if (tab) {
		*tab = line[length - 2] = 0;
		symbol->module = g_intern_string(tab + 2);
		symbol->name = g_intern_string(symbol->name);
	}
	return is_kernel_address(symbol->start);
}

static void take_own(struct kallsyms *kallsyms, const struct kernel_function *symbol,
		     const char *line, size_t length, GString *kept)
{
	for (int mark = 0; mark < NR_LANDMARKS && length > NAME_COLUMN + sizeof(u32); mark++)
		if (!memcmp(symbol->name, landmark_names[mark], sizeof(u32)) &&
		    !strcmp(symbol->name, landmark_names[mark]))
			kallsyms->landmarks[mark] = symbol->start;
	if (!is_code(symbol->type))
		return;
	/* The kernel lists its own symbols in order. */
	g_array_append_val(kallsyms->starts, symbol->start);
	g_string_append_c(g_string_append_len(kept, line, (gssize)length - 1), '\n');
}

/* There are no sizes. The last function of a section is taken to end in the page after its own. */
static void keep_functions(GArray *symbols)
{
	struct kernel_function *all = (struct kernel_function *)symbols->data;
	guint kept = 0, next = 0;

	g_array_sort(symbols, sorted_compare_u64);
	for (guint i = 0; i < symbols->len; i++) {
		u64 limit = (all[i].start | (CAPTURE_PAGE_SIZE - 1)) + 1 + CAPTURE_PAGE_SIZE;

		while (next < symbols->len && all[next].start <= all[i].start)
			next++;
		if (next < symbols->len && all[next].module == all[i].module &&
		    is_code(all[next].type) && !owner_is_generator(all[i].module))
			limit = all[i].start + MAX_KERNEL_FUNCTION;
		all[i].end = next < symbols->len ? MIN(all[next].start, limit) : limit;
		if (is_code(all[i].type))
			all[kept++] = all[i];
	}
	g_array_set_size(symbols, kept);
}

/* With @kallsyms, it also takes the kernel's own, and their lines into @kept. */
static GArray *read_symbols(struct kallsyms *kallsyms, GString *kept)
{
	GArray *others = g_array_new(FALSE, FALSE, sizeof(struct kernel_function));
	FILE *file = fopen("/proc/kallsyms", "re");
	g_autofree char *line = NULL;
	char buffer[CAPTURE_PAGE_SIZE];
	size_t room = 0;
	ssize_t length;

	if (!file)
		return others;
	setbuffer(file, buffer, sizeof(buffer));
	while ((length = getline(&line, &room, file)) > 0) {
		struct kernel_function symbol;

		if (!parse_line(line, length, &symbol))
			continue;
		if (symbol.module)
			g_array_append_val(others, symbol);
		else if (kallsyms)
			take_own(kallsyms, &symbol, line, length, kept);
	}
	fclose(file);
	keep_functions(others);
	return others;
}

GArray *unskew_kallsyms_others(void)
{
	return read_symbols(NULL, NULL);
}

struct kallsyms *unskew_kallsyms_new(struct output *output, GArray **others)
{
	struct record record = { .type = RECORD_SYMBOLS, .pid = KERNEL_PID, .cpu = NO_CPU };
	struct kallsyms *kallsyms = g_new0(struct kallsyms, 1);
	g_autoptr(GString) kept = g_string_new(NULL);
	const u64 *marks = kallsyms->landmarks;

	kallsyms->starts = g_array_new(FALSE, FALSE, sizeof(u64));
	*others = read_symbols(kallsyms, kept);
	if (!marks[MARK_TEXT] || marks[MARK_TEXT_END] <= marks[MARK_TEXT]) {
		unskew_output_warn(
			output,
			"/proc/kallsyms gives no addresses, so kernel frames will have no names; run as root, with kernel.kptr_restrict below 2");
		unskew_kallsyms_free(kallsyms);
		return NULL;
	}
	record.symbols = (struct symbols_record){ kept->str, kept->len };
	unskew_output_add(output, &record);
	record.type = RECORD_MAPPING;
	record.mapping = (struct mapping_record){
		.start = marks[MARK_TEXT],
		.size = marks[MARK_TEXT_END] - marks[MARK_TEXT],
		.build_id = unskew_sysfs_build_id("/sys/kernel/notes"),
		.path = KERNEL_DSO,
	};
	unskew_output_add(output, &record);
	return kallsyms;
}

bool unskew_kallsyms_find(const struct kallsyms *kallsyms, u64 address,
			  struct kernel_function *function)
{
	const u64 *starts = (const u64 *)kallsyms->starts->data, *marks = kallsyms->landmarks;
	size_t next;

	if (address >= marks[MARK_TEXT_END] &&
	    (address < marks[MARK_INIT_TEXT] || address >= marks[MARK_INIT_TEXT_END]))
		return false;
	next = sorted_count_up_to(starts, kallsyms->starts->len, sizeof(u64), load_u64, address);
	if (!next || next == kallsyms->starts->len)
		return false;
	*function = (struct kernel_function){ .start = starts[next - 1], .end = starts[next] };
	return true;
}

void unskew_kallsyms_free(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	g_array_unref(kallsyms->starts);
	g_free(kallsyms);
}
