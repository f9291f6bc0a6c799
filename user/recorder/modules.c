// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/stat.h>

#include "base/sorted.h"
#include "recorder/modules.h"
#include "recorder/sysfs.h"

/* The fields of a line of /proc/modules. */
#define MODULE_SIZE 1
#define MODULE_STATE 4
#define MODULE_ADDRESS 5

struct module {
	struct mapping_record mapping;
	const char *name; /* interned */
	u64 load;
	bool starting; /* it still has its init code */
	GArray *functions; /* of struct kernel_function, sorted */
	bool named; /* in the capture */
	bool settled;
	bool gone;
};

struct modules {
	struct output *output;
	GPtrArray *all;
	s64 announcements;
};

static const struct kernel_function *function_of(const struct module *module, guint index)
{
	return &g_array_index(module->functions, struct kernel_function, index);
}

static void free_module(void *data)
{
	g_array_unref(((struct module *)data)->functions);
	g_free(data);
}

/* Tells one load of a module from the next: sysfs numbers its inodes in turn. */
static u64 load_of(const char *name)
{
	g_autofree char *path = g_strconcat("/sys/module/", name, NULL);
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ino;
}

static GPtrArray *list_modules(void)
{
	GPtrArray *list = g_ptr_array_new_with_free_func(free_module);
	g_autofree char *text = unskew_sysfs_text("/proc/modules");
	char *rest = text, *line;

	while ((line = strsep(&rest, "\n"))) {
		g_auto(GStrv) fields = g_strsplit(line, " ", -1);
		struct module *module;

		if (g_strv_length(fields) <= MODULE_ADDRESS)
			continue;
		module = g_new(struct module, 1);
		*module = (struct module){
			.mapping.start = g_ascii_strtoull(fields[MODULE_ADDRESS], NULL, 16),
			.mapping.size = g_ascii_strtoull(fields[MODULE_SIZE], NULL, 10),
			.name = g_intern_string(fields[0]),
			.load = load_of(fields[0]),
			.starting = !strcmp(fields[MODULE_STATE], "Loading"),
			.functions = g_array_new(FALSE, FALSE, sizeof(struct kernel_function)),
		};
		g_ptr_array_add(list, module);
	}
	return list;
}

static gboolean is_same(const void *left, const void *right)
{
	const struct module *a = left, *b = right;

	return a->name == b->name && a->load == b->load && a->starting == b->starting &&
	       a->mapping.start == b->mapping.start;
}

/* The symbols were read after the list, and are the module's only if that is still there. */
static void take_functions(struct module *module, const GArray *symbols)
{
	module->mapping.build_id =
		unskew_sysfs_build_id("/sys/module/%s/notes/.note.gnu.build-id", module->name);
	if (load_of(module->name) != module->load)
		return;
	for (guint i = 0; i < symbols->len; i++) {
		const struct kernel_function *function =
			&g_array_index(symbols, struct kernel_function, i);

		if (function->module == module->name)
			g_array_append_vals(module->functions, function, 1);
	}
}

static bool ends_run(const struct module *module, guint index)
{
	return index + 1 == module->functions->len ||
	       function_of(module, index + 1)->start > function_of(module, index)->end;
}

/*
 * Stores the modules that have no names in the capture yet. Their symbols go in one record, since a
 * decoder sorts its symbols anew for each.
 */
static void name_new_modules(struct modules *modules)
{
	struct record record = { .type = RECORD_MAPPING, .pid = KERNEL_PID, .cpu = NO_CPU };
	g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(u64));
	g_autoptr(GString) lines = g_string_new(NULL);

	for (guint i = 0; i < modules->all->len; i++) {
		struct module *module = modules->all->pdata[i];
		g_autofree char *path = NULL;

		if (module->named)
			continue;
		module->named = true;
		record.mapping = module->mapping;
		record.mapping.path = path = g_strconcat("[", module->name, "]", NULL);
		unskew_output_add(modules->output, &record);
		for (guint k = 0; k < module->functions->len; k++) {
			const struct kernel_function *function = function_of(module, k);

			g_string_append_printf(lines, "%" PRIx64 " %c %s\t%s\n", function->start,
					       function->type, function->name, path);
			if (ends_run(module, k))
				g_array_append_vals(ends, &function->end, 1);
		}
	}
	record.type = RECORD_SYMBOLS;
	record.symbols = (struct symbols_record){ lines->str, lines->len };
	if (lines->len)
		unskew_output_add(modules->output, &record);
	for (guint i = 0; i < ends->len; i++)
		unskew_output_add_change(modules->output, CHANGE_REMOVED,
					 g_array_index(ends, u64, i), 0);
}

struct modules *unskew_modules_new(struct output *output, const GArray *symbols)
{
	struct modules *modules = g_new(struct modules, 1);

	*modules = (struct modules){ .output = output };
	unskew_modules_have_news(modules);
	modules->all = list_modules();
	for (guint i = 0; i < modules->all->len; i++) {
		struct module *module = modules->all->pdata[i];

		take_functions(module, symbols);
		module->settled = true;
	}
	name_new_modules(modules);
	return modules;
}

bool unskew_modules_have_news(struct modules *modules)
{
	s64 before = modules->announcements;

	modules->announcements = unskew_sysfs_number(before + 1, "/sys/kernel/uevent_seqnum");
	return modules->announcements != before;
}

static void widen(const struct module *module, u64 *start, u64 *end)
{
	if (!module->functions->len)
		return;
	*start = MIN(*start, function_of(module, 0)->start);
	*end = MAX(*end, function_of(module, module->functions->len - 1)->end);
}

void unskew_functions_yield(GArray *older, const GArray *newer)
{
	for (guint i = 0; i < older->len; i++) {
		struct kernel_function *function = &g_array_index(older, struct kernel_function, i);
		size_t next = sorted_count_up_to(newer->data, newer->len, sizeof(*function),
						 load_u64, function->start);

		if (next < newer->len)
			function->end =
				MIN(function->end,
				    g_array_index(newer, struct kernel_function, next).start);
	}
}

static void make_room(struct modules *modules, const struct module *newcomer)
{
	for (guint i = 0; i < modules->all->len; i++) {
		struct module *module = modules->all->pdata[i];

		if (!module->gone)
			unskew_functions_yield(module->functions, newcomer->functions);
	}
}

bool unskew_modules_look(struct modules *modules, u64 *start, u64 *end)
{
	g_autoptr(GPtrArray) list = list_modules();
	g_autoptr(GArray) symbols = NULL;
	bool changed = false, any_gone = false;

	for (guint i = 0, at; i < modules->all->len; i++) {
		struct module *module = modules->all->pdata[i];

		if (g_ptr_array_find_with_equal_func(list, module, is_same, &at)) {
			g_ptr_array_remove_index_fast(list, at);
		} else if (!module->gone) {
			changed = module->gone = true;
			widen(module, start, end);
		}
		any_gone |= module->gone;
	}
	if (!list->len)
		return changed;
	symbols = unskew_kallsyms_others();
	for (guint i = 0; i < list->len; i++) {
		take_functions(list->pdata[i], symbols);
		make_room(modules, list->pdata[i]);
		widen(list->pdata[i], start, end);
	}
	g_ptr_array_extend_and_steal(modules->all, g_steal_pointer(&list));
	/*
	 * A new module may lie where one that has gone did, whose names earlier samples still need.
	 */
	if (!any_gone)
		name_new_modules(modules);
	return true;
}

static void each_run(const struct module *module, void (*visit)(void *data, u64 start, u64 end),
		     void *data)
{
	for (guint first = 0, k = 0; k < module->functions->len; k++) {
		if (!ends_run(module, k))
			continue;
		visit(data, function_of(module, first)->start, function_of(module, k)->end);
		first = k + 1;
	}
}

void unskew_modules_each_text(const struct modules *modules,
			      void (*visit)(void *data, u64 start, u64 end), void *data)
{
	for (guint i = 0; i < modules->all->len; i++) {
		const struct module *module = modules->all->pdata[i];

		if (module->named && !module->gone)
			each_run(module, visit, data);
	}
}

void unskew_modules_settle(struct modules *modules, void (*freed)(void *data, u64 start, u64 end),
			   void *data)
{
	for (guint i = modules->all->len; i--;) {
		struct module *module = modules->all->pdata[i];

		if (module->settled && !module->gone)
			continue;
		/* A new one is named anew: what lay there before it may have taken its names along. */
		each_run(module, freed, data);
		module->settled = true;
		module->named = false;
		if (module->gone)
			g_ptr_array_remove_index(modules->all, i);
	}
	name_new_modules(modules);
}

const struct kernel_function *unskew_modules_find(const struct modules *modules, u64 address,
						  bool *gone)
{
	for (guint i = 0; i < modules->all->len; i++) {
		const struct module *module = modules->all->pdata[i];
		size_t count = sorted_count_up_to(module->functions->data, module->functions->len,
						  sizeof(struct kernel_function), load_u64,
						  address);

		if (module->named && count && address < function_of(module, count - 1)->end) {
			*gone = module->gone;
			return function_of(module, count - 1);
		}
	}
	return NULL;
}

void unskew_modules_free(struct modules *modules)
{
	if (!modules)
		return;
	g_ptr_array_unref(modules->all);
	g_free(modules);
}
