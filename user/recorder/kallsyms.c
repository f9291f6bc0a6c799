// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/stat.h>

#include "base/sorted.h"
#include "recorder/kallsyms.h"
#include "recorder/sysfs.h"

#define RELOAD_INTERVAL G_USEC_PER_SEC
/* The fields of a line of /proc/modules. */
#define MODULE_SIZE 1
#define MODULE_ADDRESS 5

struct kallsyms {
	struct output *output;
	GArray *starts; /* of u64, sorted */
	u64 text_start; /* of the kernel itself */
	u64 text_end;
	GHashTable *modules; /* those that are stored: from "name address" to load_of() */
	s64 last_look;
};

static int compare_u64(const void *a, const void *b)
{
	return COMPARE(load_u64(a), load_u64(b));
}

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
	u64 address = strtoull(line, &rest, 16);

	if (!is_kernel_address(address) || !rest[0] || !rest[1] || !strchr("tTwW", rest[1]) ||
	    (modules_only && !strchr(rest, '\t')))
		return false;
	if (!strcmp(rest + 2, " _stext"))
		kallsyms->text_start = address;
	else if (!strcmp(rest + 2, " _etext"))
		kallsyms->text_end = address;
	g_array_append_val(kallsyms->starts, address);
	return true;
}

static void store_symbols(struct kallsyms *kallsyms, bool modules_only)
{
	g_autofree char *text = unskew_sysfs_text("/proc/kallsyms");
	struct record record = { .type = RECORD_SYMBOLS, .pid = KERNEL_PID, .cpu = NO_CPU };
	g_autoptr(GString) kept = g_string_new(NULL);
	char *rest = text, *line;

	while ((line = strsep(&rest, "\n"))) {
		if (take_symbol(kallsyms, line, modules_only))
			g_string_append_c(g_string_append(kept, line), '\n');
	}
	g_array_sort(kallsyms->starts, compare_u64);
	record.symbols = (struct symbols_record){ kept->str, kept->len };
	if (record.symbols.size)
		unskew_output_add(kallsyms->output, &record);
}

struct kallsyms *unskew_kallsyms_new(struct output *output)
{
	struct kallsyms *kallsyms = g_new0(struct kallsyms, 1);

	kallsyms->output = output;
	kallsyms->starts = g_array_new(FALSE, FALSE, sizeof(u64));
	kallsyms->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	store_symbols(kallsyms, false);
	if (!kallsyms->text_start || kallsyms->text_end <= kallsyms->text_start) {
		unskew_output_warn(
			output,
			"/proc/kallsyms gives no addresses, so kernel frames will have no names; run as root, with kernel.kptr_restrict below 2");
		unskew_kallsyms_free(kallsyms);
		return NULL;
	}
	store_mapping(kallsyms, "[kernel.kallsyms]", kallsyms->text_start,
		      kallsyms->text_end - kallsyms->text_start);
	store_modules(kallsyms);
	return kallsyms;
}

bool unskew_kallsyms_find(struct kallsyms *kallsyms, u64 address, u64 *start, u64 *end)
{
	const GArray *starts = kallsyms->starts;
	size_t next;

	if ((address < kallsyms->text_start || address >= kallsyms->text_end) &&
	    g_get_monotonic_time() - kallsyms->last_look > RELOAD_INTERVAL &&
	    store_modules(kallsyms))
		store_symbols(kallsyms, true);

	next = sorted_count_up_to(starts->data, starts->len, sizeof(u64), load_u64, address);
	if (!next)
		return false;
	*start = g_array_index(starts, u64, next - 1);
	*end = next < starts->len ? g_array_index(starts, u64, next) : UINT64_MAX;
	return true;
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
	g_array_unref(kallsyms->starts);
	g_hash_table_unref(kallsyms->modules);
	g_free(kallsyms);
}
