// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs libunwind on raw samples, through its interface for another address space. */
#include <elf.h>
#include <glib.h>
#include <libunwind.h>

#include "raw-samples.h"

/* The usual .eh_frame_hdr: four bytes of encodings, a pointer, a count, and pairs of offsets. */
#define HEADER_ENCODINGS 0x3b031b01
#define HEADER_COUNT 8
#define HEADER_TABLE 12

/* libunwind exports it for its own ptrace and core-file back ends, but has it in no header. */
#define search_table UNW_OBJ(dwarf_search_unwind_table)
int search_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
		 unw_proc_info_t *info, int need_unwind_info, void *data);

struct image {
	struct module module;
	GMappedFile *file;
	const Elf64_Phdr *segments, *segments_end;
};

static unw_addr_space_t address_space;
static struct image *images, *images_end;

static bool read_image(const struct image *image, uint64_t address, uint64_t *word)
{
	for (const Elf64_Phdr *segment = image->segments; segment < image->segments_end;
	     segment++) {
		uint64_t offset = address - image->module.bias - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && offset < segment->p_memsz) {
			*word = 0;
			if (offset < segment->p_filesz)
				memcpy(word,
				       g_mapped_file_get_contents(image->file) + segment->p_offset +
					       offset,
				       MIN(sizeof(*word), segment->p_filesz - offset));
			return true;
		}
	}
	return false;
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int write,
		      void *sample)
{
	for (const struct image *image = images; image < images_end; image++)
		if (read_image(image, address, word))
			return 0;
	return read_stack(sample, address, word) ? 0 : -UNW_EINVAL;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t reg, unw_word_t *word, int write,
		      void *sample)
{
	if (reg >= NR_REGS)
		return -UNW_EBADREG;
	*word = ((struct sample *)sample)->regs[reg];
	return 0;
}

static bool find_table(const struct image *image, unw_dyn_info_t *table)
{
	for (const Elf64_Phdr *segment = image->segments; segment < image->segments_end;
	     segment++) {
		uint64_t header = image->module.bias + segment->p_vaddr, encodings, count;

		if (segment->p_type != PT_GNU_EH_FRAME || !read_image(image, header, &encodings) ||
		    (uint32_t)encodings != HEADER_ENCODINGS ||
		    !read_image(image, header + HEADER_COUNT, &count))
			continue;
		*table = (unw_dyn_info_t){
			.start_ip = image->module.start,
			.end_ip = image->module.end,
			.format = UNW_INFO_FORMAT_REMOTE_TABLE,
			.u.rti = { .segbase = header,
				   .table_len = (uint32_t)count,
				   .table_data = header + HEADER_TABLE },
		};
		return true;
	}
	return false;
}

static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
			  int need_unwind_info, void *sample)
{
	unw_dyn_info_t table;

	for (const struct image *image = images; image < images_end; image++)
		if (ip >= image->module.start && ip < image->module.end &&
		    find_table(image, &table))
			return search_table(space, ip, &table, info, need_unwind_info, sample);
	return -UNW_ENOINFO;
}

static void put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *sample)
{
}

static int get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *sample)
{
	return -UNW_ENOINFO;
}

void load_modules(const struct module *modules, size_t count)
{
	static unw_accessors_t accessors = { find_proc_info, put_unwind_info,
					     get_dyn_info_list_addr, access_mem, access_reg };

	address_space = address_space ?: unw_create_addr_space(&accessors, 0);
	unw_flush_cache(address_space, 0, 0);
	while (images_end > images)
		g_mapped_file_unref((--images_end)->file);
	images = g_renew(struct image, images, count);
	images_end = images;
	for (const struct module *module = modules; module < modules + count; module++) {
		GMappedFile *file = g_mapped_file_new(module->path, FALSE, NULL);
		const Elf64_Ehdr *header;
		const Elf64_Phdr *segments;

		if (!file)
			continue;
		header = (void *)g_mapped_file_get_contents(file);
		segments = (void *)header + header->e_phoff;
		*images_end++ =
			(struct image){ *module, file, segments, segments + header->e_phnum };
	}
}

bool unwind(struct sample *sample)
{
	unw_cursor_t cursor;
	unw_word_t ip;
	int step = unw_init_remote(&cursor, address_space, sample) ? -1 : 1;

	while (step > 0 && !unw_get_reg(&cursor, UNW_REG_IP, &ip) && add_frame(sample, ip))
		step = unw_step(&cursor);
	return !step;
}
