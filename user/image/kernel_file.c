// SPDX-License-Identifier: GPL-2.0-or-later
#include <elfutils/libdwfl.h>

#include "image/kernel_file.h"
#include "image/locate.h"

/* KASLR moves the kernel by a multiple of this. A module's first section starts a page. */
#define KERNEL_ALIGNMENT (2U << 20)

struct kernel_file {
	Dwfl *session;
	Dwfl_Module *module; /* NULL if there is no file */
	Dwarf *dwarf;
	Dwarf_Addr bias;
	GHashTable *symbols; /* from a name to a GSList of its indexes */
};

bool unskew_kernel_file_check(const char *path, const struct build_id *build_id, GError **error)
{
	Elf *elf = unskew_elf_open(path);
	struct build_id own = elf ? unskew_elf_build_id(elf) : (struct build_id){};
	g_autofree char *wanted = unskew_build_id_text(build_id);
	g_autofree char *found = unskew_build_id_text(&own);
	GElf_Shdr header;
	bool has_dwarf = elf && unskew_elf_section(elf, ".debug_info", &header);

	elf_end(elf);
	if (!elf)
		return unskew_fail(
			error,
			"--vmlinux %s: it is no ELF file; give the vmlinux at the top of the build directory, not a vmlinuz",
			path);
	if (build_id->size && !unskew_build_id_equal(build_id, &own))
		return unskew_fail(
			error,
			"--vmlinux %s: its build-id is %s, and the recorded kernel's is %s; give the vmlinux of that build",
			path, own.size ? found : "missing", wanted);
	return has_dwarf ||
	       unskew_fail(
		       error,
		       "--vmlinux %s: it has no debug information; build it with CONFIG_DEBUG_INFO, or take the one in the kernel's debug package",
		       path);
}

static void free_file(struct kernel_file *file)
{
	g_hash_table_unref(file->symbols);
	dwfl_end(file->session);
	g_free(file);
}

/* Its name, if it is a defined function or label. */
static const char *read_symbol(const struct kernel_file *file, int index, GElf_Sym *symbol,
			       GElf_Addr *address)
{
	GElf_Word section;
	const char *name =
		dwfl_module_getsym_info(file->module, index, symbol, address, &section, NULL, NULL);

	if (!name || !*name || section == SHN_UNDEF || section >= SHN_LORESERVE)
		return NULL;
	return GELF_ST_TYPE(symbol->st_info) == STT_FUNC ||
			       GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE ?
		       name :
		       NULL;
}

static void index_symbols(struct kernel_file *file)
{
	for (int i = dwfl_module_getsymtab(file->module); i-- > 0;) {
		GElf_Addr address;
		GElf_Sym symbol;
		const char *name = read_symbol(file, i, &symbol, &address);
		void *list = NULL;

		if (!name)
			continue;
		g_hash_table_steal_extended(file->symbols, name, NULL, &list);
		g_hash_table_insert(file->symbols, (char *)name,
				    g_slist_prepend(list, GINT_TO_POINTER(i)));
	}
}

/* libdwfl gives a module's sections addresses, and applies the relocations of its DWARF. */
static const struct kernel_file *file_of(struct binary *binary)
{
	static const Dwfl_Callbacks callbacks = {
		.find_debuginfo = dwfl_build_id_find_debuginfo,
		.section_address = dwfl_offline_section_address,
	};
	struct kernel_file *file = binary->kernel_file;
	g_autofree char *path = NULL;

	if (file)
		return file;
	file = g_new0(struct kernel_file, 1);
	file->symbols =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_slist_free);
	path = unskew_locate_kernel_file(binary);
	binary->kernel_file = unskew_binary_own(binary, file, free_file);
	file->session = path ? dwfl_begin(&callbacks) : NULL;
	if (!file->session)
		return file;
	file->module = dwfl_report_offline(file->session, path, path, -1);
	dwfl_report_end(file->session, NULL, NULL);
	if (!file->module)
		return file;
	file->dwarf = dwfl_module_getdwarf(file->module, &file->bias);
	index_symbols(file);
	return file;
}

Dwarf *unskew_kernel_file_dwarf(struct binary *binary)
{
	return file_of(binary)->dwarf;
}

char *unskew_kernel_file_symbols(struct binary *kernel)
{
	const struct kernel_file *file = file_of(kernel);
	GString *lines;

	if (!file->module)
		return NULL;
	lines = g_string_new(NULL);
	for (int i = 0; i < dwfl_module_getsymtab(file->module); i++) {
		GElf_Addr address;
		GElf_Sym symbol;
		const char *name = read_symbol(file, i, &symbol, &address);

		if (name && is_kernel_address(symbol.st_value))
			g_string_append_printf(
				lines, "%" PRIx64 " %c %s\n", symbol.st_value,
				GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? 't' : 'T', name);
	}
	return g_string_free(lines, FALSE);
}

/* By its name, since a module's sections lie anywhere. Static functions can share one. */
bool unskew_kernel_file_place(struct binary *binary, const struct function *function, u64 *start)
{
	const struct kernel_file *file = file_of(binary);
	const GSList *all = g_hash_table_lookup(file->symbols, function->symbol);
	u64 alignment = function->module ? CAPTURE_PAGE_SIZE : KERNEL_ALIGNMENT;
	u32 count = 0;

	for (const GSList *link = all; link; link = link->next) {
		GElf_Addr address = 0;
		GElf_Sym symbol = {};

		read_symbol(file, GPOINTER_TO_INT(link->data), &symbol, &address);
		if ((function->start - symbol.st_value) % alignment &&
		    (all->next || !function->module))
			continue;
		*start = address - file->bias;
		count++;
	}
	return count == 1;
}
