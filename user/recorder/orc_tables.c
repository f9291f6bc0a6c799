// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "recorder/orc_tables.h"
#include "recorder/sysfs.h"

#define MAX_ENTRIES (16U << 20)
#define SURVEYED_ENTRIES 2048
#define MAX_MODULE_STRUCT 4096
#define TEMPLATE_BYTES 32
#define TRAMPOLINE_RETURN 5

/* The kernel's struct orc_entry, which has had this size from the start. */
struct raw_entry {
	s16 sp_offset;
	s16 bp_offset;
	u8 bases; /* SP's in the low half, BP's in the high */
	u8 flags;
};

/*
 * The meaning of an entry's fields. It has changed, and the changes have been backported, so the
 * kernel's version does not tell.
 */
struct layout {
	bool has_types; /* else a missing base and a flag stand for "undefined" and "end" */
	const u8 *bases; /* an enum orc_base for each of the kernel's 16 numbers */
};

struct table {
	u64 ips; /* the addresses of its two arrays */
	u64 entries;
	u32 nr;
	s32 offsets[]; /* the first array: from each element to its code */
};

struct orc_tables {
	struct output *output;
	const struct kcore *kcore;
	const struct kallsyms *kallsyms;
	struct layout layout;
	struct table *kernel;
	GHashTable *modules; /* from the name to its table, or to NULL */
};

static const u8 first_bases[16] = {
	ORC_BASE_UNDEFINED,   ORC_BASE_PREV_SP,	    ORC_BASE_DX,  ORC_BASE_DI,
	ORC_BASE_BP,	      ORC_BASE_SP,	    ORC_BASE_R10, ORC_BASE_R13,
	ORC_BASE_BP_INDIRECT, ORC_BASE_SP_INDIRECT, ORC_BASE_AX,
};

static const u8 reordered_bases[16] = {
	ORC_BASE_UNDEFINED, ORC_BASE_AX,	  ORC_BASE_DX,		ORC_BASE_SP,
	ORC_BASE_BP,	    ORC_BASE_DI,	  ORC_BASE_R10,		ORC_BASE_R13,
	ORC_BASE_PREV_SP,   ORC_BASE_SP_INDIRECT, ORC_BASE_BP_INDIRECT,
};

static const struct layout layouts[] = {
	{ false, first_bases },
	{ true, first_bases },
	{ true, reordered_bases },
};

static struct orc_entry normalise(const struct layout *layout, const struct raw_entry *raw)
{
	struct orc_entry entry = {
		.sp_offset = raw->sp_offset,
		.bp_offset = raw->bp_offset,
		.sp_base = layout->bases[raw->bases & 15],
		.bp_base = layout->bases[raw->bases >> 4],
	};

	if (layout->has_types) {
		entry.type = raw->flags & 7;
		entry.signal = raw->flags & 8;
	} else if (raw->bases & 15) {
		entry.type = ORC_CALL + (raw->flags & 3);
		entry.signal = entry.type != ORC_CALL;
	} else {
		entry.type = raw->flags & 12 ? ORC_END_OF_STACK : ORC_UNDEFINED;
	}
	/* The unwinder gives up on a type that it does not know, as it does on this one. */
	if (entry.type > ORC_REGS_PARTIAL)
		entry.type = ORC_UNDEFINED;
	return entry;
}

/* Each function starts with its caller's SP 8 bytes above its own: only one layout reads that. */
static bool recognise_layout(struct orc_tables *tables)
{
	const struct table *table = tables->kernel;
	u32 nr = MIN(table->nr / 2, SURVEYED_ENTRIES);
	struct raw_entry raw[SURVEYED_ENTRIES];

	if (!unskew_kcore_read(tables->kcore, table->entries + table->nr / 2 * sizeof(*raw), raw,
			       nr * sizeof(*raw)))
		return false;
	for (size_t k = 0; k < ARRAY_SIZE(layouts); k++) {
		u32 starts = 0, fitting = 0;

		for (u32 i = 0; i < nr; i++) {
			struct orc_entry entry = normalise(&layouts[k], &raw[i]);

			starts += entry.sp_offset == 8;
			fitting += entry.sp_offset == 8 && entry.type == ORC_CALL &&
				   entry.sp_base == ORC_BASE_SP;
		}
		tables->layout = layouts[k];
		if (fitting > starts / 2)
			return true;
	}
	return false;
}

static struct table *read_table(const struct kcore *kcore, u64 ips, u64 entries, u64 nr)
{
	struct table *table;

	if (!nr || nr > MAX_ENTRIES)
		return NULL;
	table = g_malloc(sizeof(*table) + nr * sizeof(s32));
	*table = (struct table){ ips, entries, nr };
	if (!unskew_kcore_read(kcore, ips, table->offsets, nr * sizeof(s32)))
		g_clear_pointer(&table, g_free);
	return table;
}

struct orc_tables *unskew_orc_tables_new(struct output *output, const struct kcore *kcore,
					 const struct kallsyms *kallsyms)
{
	u64 ips = kallsyms->landmarks[MARK_ORC_IPS];
	u64 size = kallsyms->landmarks[MARK_ORC_IPS_END] - ips;
	struct orc_tables *tables;

	if (!kallsyms->landmarks[MARK_ORC_UNWINDER])
		return NULL;
	tables = g_new(struct orc_tables, 1);
	*tables = (struct orc_tables){
		output,
		kcore,
		kallsyms,
		.kernel = read_table(kcore, ips, kallsyms->landmarks[MARK_ORC_ENTRIES],
				     size / sizeof(s32)),
		.modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
	};
	if (tables->kernel && recognise_layout(tables))
		return tables;
	unskew_output_warn(
		output, "the kernel's ORC tables %s",
		tables->kernel ?
			"have a layout that this unskew does not know, and are left out; use a newer unskew" :
			"cannot be found, and are left out; build the kernel with CONFIG_KALLSYMS_ALL");
	unskew_orc_tables_free(tables);
	return NULL;
}

static u64 section_address(const char *module, const char *section)
{
	g_autofree char *text = unskew_sysfs_text("/sys/module/%s/sections/%s", module, section);

	return text ? g_ascii_strtoull(text, NULL, 16) : 0;
}

/* sysfs has the arrays but not their length, which comes just before them in struct module. */
static struct table *read_module_table(const struct kcore *kcore, const char *module)
{
	u64 ips = section_address(module, ".orc_unwind_ip");
	u64 entries = section_address(module, ".orc_unwind");
	u64 words[MAX_MODULE_STRUCT / sizeof(u64)];

	if (!ips || !unskew_kcore_read(kcore, section_address(module, ".gnu.linkonce.this_module"),
				       words, sizeof(words)))
		return NULL;
	for (size_t i = 2; i < ARRAY_SIZE(words); i++)
		if (words[i - 1] == ips && words[i] == entries)
			return read_table(kcore, ips, entries, (u32)words[i - 2]);
	return NULL;
}

static const struct table *table_of(struct orc_tables *tables, const char *module)
{
	void *table;

	if (!module)
		return tables->kernel;
	if (!g_hash_table_lookup_extended(tables->modules, module, NULL, &table)) {
		table = read_module_table(tables->kcore, module);
		g_hash_table_insert(tables->modules, g_strdup(module), table);
	}
	return table;
}

static u64 start_of(const struct table *table, u32 index)
{
	return table->ips + index * sizeof(s32) + table->offsets[index];
}

/* The last entry that starts at or before @address, or else the first, as in __orc_find(). */
static u32 index_for(const struct table *table, u64 address)
{
	u32 low = 0, high = table->nr;

	while (high - low > 1) {
		u32 middle = low + (high - low) / 2;

		*(start_of(table, middle) <= address ? &low : &high) = middle;
	}
	return low;
}

/* Stores the entries of [@start, @end) for the code that lies @distance bytes above that. */
static void store_entries(struct orc_tables *tables, const struct table *table, u64 start, u64 end,
			  u64 distance)
{
	struct record record = { .type = RECORD_ORC, .pid = KERNEL_PID, .cpu = NO_CPU };
	u32 first = index_for(table, start), nr = index_for(table, end - 1) + 1 - first, kept = 0;
	g_autofree struct orc_entry *entries = g_new(struct orc_entry, nr);
	g_autofree struct raw_entry *raw = g_new(struct raw_entry, nr);

	if (!unskew_kcore_read(tables->kcore, table->entries + first * sizeof(*raw), raw,
			       nr * sizeof(*raw)))
		return;
	for (u32 i = 0; i < nr; i++) {
		u64 from = i ? start_of(table, first + i) : MIN(start_of(table, first), start);

		/* Of entries with one address, the last holds. The others end a section. */
		kept -= kept && entries[kept - 1].start >= from + distance;
		entries[kept] = normalise(&tables->layout, &raw[i]);
		entries[kept++].start = from + distance;
	}
	record.orc = (struct orc_record){ start + distance, end - start, entries, kept };
	unskew_output_add(tables->output, &record);
}

static u32 count_equal_bytes(const struct kcore *kcore, u64 address, const u8 *code)
{
	u8 bytes[TEMPLATE_BYTES];
	u32 count = 0;

	if (!unskew_kcore_read(kcore, address, bytes, TEMPLATE_BYTES))
		return 0;
	for (int i = 0; i < TEMPLATE_BYTES; i++)
		count += bytes[i] == code[i];
	return count;
}

/* A trampoline is a copy of one of two functions, whose entries orc_ftrace_find() uses for it. */
void unskew_orc_tables_store_trampoline(struct orc_tables *tables, u64 address, const u8 *code,
					size_t size)
{
	const u64 *marks = tables->kallsyms->landmarks;
	bool saves_regs;
	u64 start, end;

	if (size < TEMPLATE_BYTES)
		return;
	saves_regs = count_equal_bytes(tables->kcore, marks[MARK_FTRACE_REGS_CALLER], code) >
		     count_equal_bytes(tables->kcore, marks[MARK_FTRACE_CALLER], code);
	start = marks[saves_regs ? MARK_FTRACE_REGS_CALLER : MARK_FTRACE_CALLER];
	end = marks[saves_regs ? MARK_FTRACE_REGS_CALLER_END : MARK_FTRACE_CALLER_END];
	if (start && end > start)
		store_entries(tables, tables->kernel, start, end + TRAMPOLINE_RETURN,
			      address - start);
}

void unskew_orc_tables_store(struct orc_tables *tables, u64 start, u64 end, const char *module)
{
	const struct table *table = table_of(tables, module);

	if (table)
		store_entries(tables, table, start, end, 0);
}

void unskew_orc_tables_forget_modules(struct orc_tables *tables)
{
	g_hash_table_remove_all(tables->modules);
}

void unskew_orc_tables_free(struct orc_tables *tables)
{
	if (!tables)
		return;
	g_hash_table_unref(tables->modules);
	g_free(tables->kernel);
	g_free(tables);
}
