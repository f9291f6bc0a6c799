// SPDX-License-Identifier: GPL-2.0-only
/*
 * For guests only, from Linux 6.4 on. Each line that is written to the parameter "edit" changes the
 * entries of one type that start in a range of addresses, and fails with ENOENT if there is none:
 *
 *	START END TYPE FIELD VALUE
 *
 * FIELD is a member of struct orc_entry, or "sp_offset+" to add to that. The line "undo" puts the
 * whole table back, as does unloading the module.
 */
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <asm/orc_types.h>

/* __start_orc_unwind_ip, __stop_orc_unwind_ip and __start_orc_unwind, which are not exported. */
static unsigned long ips, ips_end, entries;
module_param(ips, ulong, 0);
module_param(ips_end, ulong, 0);
module_param(entries, ulong, 0);

static struct orc_entry *table, *original;
static size_t nr_entries;

static int change(struct orc_entry *entry, const char *field, int value)
{
	if (!strcmp(field, "type"))
		entry->type = value;
	else if (!strcmp(field, "sp_reg"))
		entry->sp_reg = value;
	else if (!strcmp(field, "sp_offset"))
		entry->sp_offset = value;
	else if (!strcmp(field, "sp_offset+"))
		entry->sp_offset += value;
	else if (!strcmp(field, "bp_reg"))
		entry->bp_reg = value;
	else if (!strcmp(field, "signal"))
		entry->signal = value;
	else
		return -EINVAL;
	return 0;
}

static void undo(void)
{
	memcpy(table, original, nr_entries * sizeof(*table));
}

static int edit(const char *line, const struct kernel_param *param)
{
	const int *ip = (const int *)ips;
	int type, value, err = -ENOENT;
	unsigned long start, end;
	char field[16];

	if (!original)
		return -EAGAIN;
	if (sysfs_streq(line, "undo")) {
		undo();
		return 0;
	}
	if (sscanf(line, "%lx %lx %d %15s %d", &start, &end, &type, field, &value) != 5)
		return -EINVAL;
	for (size_t i = 0; i < nr_entries; i++) {
		unsigned long address = (unsigned long)&ip[i] + ip[i];

		if (address >= start && address < end && original[i].type == type)
			err = change(&table[i], field, value);
	}
	return err;
}

module_param_call(edit, edit, NULL, NULL, 0200);

/* The table is read-only, so its pages are mapped once more. */
static void *map_writable(unsigned long address, size_t size)
{
	unsigned int nr = DIV_ROUND_UP(offset_in_page(address) + size, PAGE_SIZE);
	struct page **pages = kmalloc_array(nr, sizeof(*pages), GFP_KERNEL);
	void *alias;

	if (!pages)
		return NULL;
	for (unsigned int i = 0; i < nr; i++)
		pages[i] = pfn_to_page(PHYS_PFN(__pa_symbol(address)) + i);
	alias = vmap(pages, nr, VM_MAP, PAGE_KERNEL);
	kfree(pages);
	return alias ? alias + offset_in_page(address) : NULL;
}

static void unmap(void)
{
	vunmap(PTR_ALIGN_DOWN(table, PAGE_SIZE));
}

static int __init edit_orc_init(void)
{
	if (!entries || ips_end <= ips)
		return -EINVAL;
	nr_entries = (ips_end - ips) / sizeof(int);
	table = map_writable(entries, nr_entries * sizeof(*table));
	if (!table)
		return -ENOMEM;
	original = kvmemdup(table, nr_entries * sizeof(*table), GFP_KERNEL);
	if (!original)
		unmap();
	return original ? 0 : -ENOMEM;
}

static void __exit edit_orc_exit(void)
{
	undo();
	unmap();
	kvfree(original);
}

module_init(edit_orc_init);
module_exit(edit_orc_exit);
MODULE_DESCRIPTION("Plants faults in the ORC table, for unskew's tests");
MODULE_LICENSE("GPL");
