// SPDX-License-Identifier: GPL-2.0-or-later
#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>

#include "recorder/vendor.h"

#define LIBRARY "libpfm.so.4"
/* A selector's privilege levels, and its interrupt and enable bits, which are the kernel's to set. */
#define SELECT_CONTROLS 0x530000ULL
/* The table of the few events that every Intel CPU has. */
#define GENERIC_TABLE "ix86arch"

struct library {
	bool ready;
	typeof(&pfm_get_pmu_info) get_pmu_info;
	typeof(&pfm_get_os_event_encoding) encode;
	GPtrArray *tables; /* the names of those for this machine's cores */
};

/* The installed library may have more tables than the header that this was built with. */
static void list_tables(struct library *library)
{
	for (pfm_pmu_t pmu = PFM_PMU_NONE; pmu < 2 * PFM_PMU_MAX; pmu++) {
		pfm_pmu_info_t info = { .size = sizeof(info) };

		if (library->get_pmu_info(pmu, &info) == PFM_SUCCESS && info.is_present &&
		    info.type == PFM_PMU_TYPE_CORE && strcmp(info.name, GENERIC_TABLE) != 0)
			g_ptr_array_add(library->tables, (void *)info.name);
	}
}

/* Loaded on demand: its tables have 40,000 relocations, which would slow every start. */
static const struct library *load(void)
{
	static struct library library;
	typeof(&pfm_initialize) initialize;
	void *handle;

	if (library.tables)
		return &library;
	library.tables = g_ptr_array_new();
	handle = dlopen(LIBRARY, RTLD_LAZY);
	if (!handle)
		return &library;
	initialize = dlsym(handle, "pfm_initialize");
	library.get_pmu_info = dlsym(handle, "pfm_get_pmu_info");
	library.encode = dlsym(handle, "pfm_get_os_event_encoding");
	library.ready = initialize && library.get_pmu_info && library.encode;
	if (library.ready && initialize() == PFM_SUCCESS)
		list_tables(&library);
	return &library;
}

static int encode(const char *table, const char *name, struct perf_event_attr *attr)
{
	g_autofree char *qualified = g_strdup_printf("%s::%s", table, name);
	pfm_perf_encode_arg_t request = { .attr = attr, .size = sizeof(request) };

	*attr = (struct perf_event_attr){ .size = sizeof(*attr) };
	return load()->encode(qualified, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
}

/* A hybrid CPU has a table for each kind of core, and the type says which PMU each is for. */
bool unskew_vendor_find(const char *name, u32 pmu_type, u64 config[NR_CONFIGS])
{
	const GPtrArray *tables = load()->tables;
	struct perf_event_attr attr;

	for (guint i = 0; i < tables->len; i++) {
		if (encode(tables->pdata[i], name, &attr) != PFM_SUCCESS || attr.type != pmu_type)
			continue;
		config[0] = attr.config & ~SELECT_CONTROLS;
		config[1] = attr.config1;
		config[2] = attr.config2;
		return true;
	}
	return false;
}

char *unskew_vendor_explain(const char *name)
{
	const struct library *library = load();
	struct perf_event_attr attr;

	if (!library->ready)
		return g_strdup("the vendor's names need libpfm4, which is not installed");
	if (!library->tables->len)
		return g_strdup("this libpfm4 has no names for this CPU");
	for (guint i = 0; i < library->tables->len; i++) {
		const char *table = library->tables->pdata[i];

		if (encode(table, name, &attr) != PFM_ERR_NOTFOUND)
			return g_strdup_printf(
				"libpfm4's table %s has %.*s, but needs another unit mask after the dot",
				table, (int)strcspn(name, "."), name);
	}
	return g_strdup_printf("libpfm4's table %s lacks it",
			       (const char *)library->tables->pdata[0]);
}
