// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/stat.h>

#include "base/sorted.h"
#include "recorder/kallsyms.h"
#include "recorder/sysfs.h"

#define RELOAD_INTERVAL G_USEC_PER_SEC
/* The fields of a line of /proc/modules. */
#define MODULE_SIZE 1
#define MODULE_ADDRESS 5

struct symbol {
	u64 start;
	const char *module;
	bool is_code;
};

struct kallsyms {
	struct output *output;
	u64 landmarks[NR_LANDMARKS];
	/* Of struct symbol, sorted: the kernel's own code, and all that has a module's name. */
	GArray *own;
	GArray *others;
	GHashTable *modules; /* those that are stored: from "name address" to load_of() */
	s64 last_look;
};

static const char *const landmark_names[NR_LANDMARKS] = {
	[MARK_TEXT] = "_stext",
	[MARK_TEXT_END] = "_etext",
	[MARK_ORC_UNWINDER] = "unwind_module_init",
	[MARK_ORC_IPS] = "__start_orc_unwind_ip",
	[MARK_ORC_IPS_END] = "__stop_orc_unwind_ip",
	[MARK_ORC_ENTRIES] = "__start_orc_unwind",
	[MARK_FTRACE_CALLER] = "ftrace_caller",
	[MARK_FTRACE_CALLER_END] = "ftrace_caller_end",
	[MARK_FTRACE_REGS_CALLER] = "ftrace_regs_caller",
	[MARK_FTRACE_REGS_CALLER_END] = "ftrace_regs_caller_end",
};

static void store_mapping(struct kallsyms *kallsyms, const char *name, u64 start, u64 size)
{
	struct record record = { RECORD_MAPPING, KERNEL_PID, 0, NO_CPU,
				 .mapping = { .start = start, .size = size, .path = name } };

	unskew_output_add(kallsyms->output, &record);
}

/* Tells one load of a module from the next: sysfs numbers its inodes in turn. */
static void *load_of(const char *module)
{
	g_autofree char *path = g_strconcat("/sys/module/", module, NULL);
	struct stat status;

	return GSIZE_TO_POINTER(stat(path, &status) ? 0 : status.st_ino);
}

/* Returns whether any module is new. */
static bool store_modules(struct kallsyms *kallsyms)
{
	g_autofree char *text = unskew_sysfs_text("/proc/modules");
	char *rest = text, *line;
	bool news = false;

	kallsyms->last_look = g_get_monotonic_time();
	while ((line = strsep(&rest, "\n"))) {
		g_auto(GStrv) fields = g_strsplit(line, " ", -1);
		g_autofree char *name = NULL;
		g_autofree char *key = NULL;

		if (g_strv_length(fields) <= MODULE_ADDRESS)
			continue;
		key = g_strconcat(fields[0], " ", fields[MODULE_ADDRESS], NULL);
		if (g_hash_table_contains(kallsyms->modules, key))
			continue;
		g_hash_table_insert(kallsyms->modules, g_steal_pointer(&key), load_of(fields[0]));
		name = g_strconcat("[", fields[0], "]", NULL);
		store_mapping(kallsyms, name, g_ascii_strtoull(fields[MODULE_ADDRESS], NULL, 16),
			      g_ascii_strtoull(fields[MODULE_SIZE], NULL, 10));
		news = true;
	}
	return news;
}

/* A line is "address type name", and then a tab and "[module]" if it is not the kernel's own. */
static bool take_symbol(struct kallsyms *kallsyms, const char *line, bool modules_only)
{
	char *rest;
	struct symbol symbol = { .start = strtoull(line, &rest, 16) };
	const char *module = strchr(rest, '\t'), *name = rest + 3;

	if (!is_kernel_address(symbol.start) || !rest[0] || !rest[1] || !rest[2] ||
	    (modules_only && !module))
		return false;
	symbol.is_code = strchr("tTwW", rest[1]);
	if (module) {
		g_autofree char *bare = g_strndup(module + 2, strcspn(module + 2, "]"));

		symbol.module = g_intern_string(bare);
		g_array_append_val(kallsyms->others, symbol);
		return symbol.is_code;
	}
	for (int mark = 0; mark < NR_LANDMARKS; mark++)
		if (!memcmp(name, landmark_names[mark], 2) && !strcmp(name, landmark_names[mark]))
			kallsyms->landmarks[mark] = symbol.start;
	if (symbol.is_code)
		g_array_append_val(kallsyms->own, symbol);
	return symbol.is_code;
}

static void store_symbols(struct kallsyms *kallsyms, bool modules_only)
{
	g_autofree char *text = unskew_sysfs_text("/proc/kallsyms");
	struct record record = { .type = RECORD_SYMBOLS, .pid = KERNEL_PID, .cpu = NO_CPU };
	g_autoptr(GString) kept = g_string_new(NULL);
	char *rest = text, *line;

	g_array_set_size(kallsyms->others, 0);
	while ((line = strsep(&rest, "\n"))) {
		if (take_symbol(kallsyms, line, modules_only))
			g_string_append_c(g_string_append(kept, line), '\n');
	}
	/* The kernel lists its own symbols in order. */
	g_array_sort(kallsyms->others, sorted_compare_u64);
	record.symbols = (struct symbols_record){ kept->str, kept->len };
	if (record.symbols.size)
		unskew_output_add(kallsyms->output, &record);
}

struct kallsyms *unskew_kallsyms_new(struct output *output)
{
	struct kallsyms *kallsyms = g_new0(struct kallsyms, 1);
	const u64 *marks = kallsyms->landmarks;

	kallsyms->output = output;
	kallsyms->own = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	kallsyms->others = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	kallsyms->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	store_symbols(kallsyms, false);
	if (!marks[MARK_TEXT] || marks[MARK_TEXT_END] <= marks[MARK_TEXT]) {
		unskew_output_warn(
			output,
			"/proc/kallsyms gives no addresses, so kernel frames will have no names; run as root, with kernel.kptr_restrict below 2");
		unskew_kallsyms_free(kallsyms);
		return NULL;
	}
	store_mapping(kallsyms, KERNEL_DSO, marks[MARK_TEXT],
		      marks[MARK_TEXT_END] - marks[MARK_TEXT]);
	store_modules(kallsyms);
	return kallsyms;
}

u64 unskew_kallsyms_landmark(const struct kallsyms *kallsyms, enum landmark mark)
{
	return kallsyms->landmarks[mark];
}

bool unskew_kallsyms_find(struct kallsyms *kallsyms, u64 address, struct kernel_function *function)
{
	bool is_own = address < kallsyms->landmarks[MARK_TEXT_END];
	const GArray *symbols = is_own ? kallsyms->own : kallsyms->others;
	const struct symbol *symbol;
	size_t next;

	if (!is_own && g_get_monotonic_time() - kallsyms->last_look > RELOAD_INTERVAL &&
	    store_modules(kallsyms))
		store_symbols(kallsyms, true);

	next = sorted_count_up_to(symbols->data, symbols->len, sizeof(*symbol), load_u64, address);
	if (!next)
		return false;
	symbol = &g_array_index(symbols, struct symbol, next - 1);
	*function = (struct kernel_function){ symbol->start,
					      next < symbols->len ? symbol[1].start : UINT64_MAX,
					      symbol->module };
	return symbol->is_code;
}

void unskew_kallsyms_warn_of_unloads(struct kallsyms *kallsyms)
{
	GHashTableIter iterator;
	void *key, *load;

	g_hash_table_iter_init(&iterator, kallsyms->modules);
	while (g_hash_table_iter_next(&iterator, &key, &load)) {
		g_autofree char *module = g_strndup(key, strcspn(key, " "));

		if (load_of(module) != load)
			unskew_output_warn(
				kallsyms->output,
				"the module %s was unloaded meanwhile, and code that took its place has its names and instructions; if any did, record again without unloading it",
				module);
	}
}

void unskew_kallsyms_free(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	g_array_unref(kallsyms->own);
	g_array_unref(kallsyms->others);
	g_hash_table_unref(kallsyms->modules);
	g_free(kallsyms);
}
