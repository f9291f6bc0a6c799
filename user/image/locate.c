// SPDX-License-Identifier: GPL-2.0-or-later
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <elfutils/libdwelf.h>
#include <fts.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <zlib.h>

#include "capture/file_id.h"
#include "image/locate.h"
#include "image/watch.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define DELETED_SUFFIX " (deleted)"

struct listed_file {
	char *path;
	struct build_id build_id;
};

struct locator {
	const struct search_paths *paths;
	const char *root;
	GHashTable *embedded; /* GBytes by build-id, and the vDSO by its name too */
	GArray *listed; /* the ELF files under the --binaries directories */
};

/* What a file has to be for the search to end. */
struct wanted {
	struct binary *binary;
	bool debug;
	bool shared;
	GElf_Word crc; /* from .gnu_debuglink, for a binary without a build-id */
	struct build_id build_id;
	Elf *found;
	char **path; /* if it is wanted too */
	Elf *rearranged; /* the right build in another layout, which will do if there is no better */
};

struct locator *unskew_locator_new(const struct search_paths *paths)
{
	struct locator *locator = g_new0(struct locator, 1);

	elf_version(EV_CURRENT);
	locator->paths = paths;
	locator->root = paths->symfs ?: "";
	locator->embedded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						  (GDestroyNotify)g_bytes_unref);
	return locator;
}

void unskew_locator_free(struct locator *locator)
{
	g_hash_table_unref(locator->embedded);
	g_clear_pointer(&locator->listed, g_array_unref);
	g_free(locator);
}

static char *embedded_key(const char *path, const struct build_id *id)
{
	return id->size ? unskew_build_id_text(id) : g_strdup(path);
}

/* Never replaces one: libelf may be reading it. */
static void keep(struct locator *locator, const char *key, GBytes *bytes)
{
	if (!g_hash_table_contains(locator->embedded, key))
		g_hash_table_insert(locator->embedded, g_strdup(key), g_bytes_ref(bytes));
}

void unskew_locator_embed(struct locator *locator, const struct binary_record *record)
{
	g_autoptr(GBytes) bytes = g_bytes_new(record->data, record->size);
	g_autofree char *key = embedded_key(record->path, &record->build_id);

	keep(locator, key, bytes);
	/* The kernel gives no build-id for the vDSO's mapping. */
	if (*record->path == '[')
		keep(locator, record->path, bytes);
}

/* For a file that has no build-id to go by. */
static bool has_wanted_code(const struct binary *binary, Elf *elf)
{
	if (binary->embedded || *binary->path != '/')
		return true;
	if (binary->code_sum)
		return unskew_code_sum(elf) == binary->code_sum;
	return unskew_elf_has_layout(elf, binary->mapped.offset, binary->mapped.size);
}

static bool is_wanted(struct wanted *wanted, Elf *elf)
{
	struct build_id id = unskew_elf_build_id(elf);
	GElf_Shdr header;
	const char *bytes;
	size_t size;

	if (wanted->build_id.size && !unskew_build_id_equal(&id, &wanted->build_id)) {
		wanted->binary->replaced |= !wanted->debug;
		return false;
	}
	if (!wanted->debug && !wanted->build_id.size && !has_wanted_code(wanted->binary, elf)) {
		wanted->binary->replaced = true;
		return false;
	}
	if (!wanted->debug)
		return unskew_elf_has_code(elf) &&
		       !(wanted->binary->compat_vdso && gelf_getclass(elf) == ELFCLASS64);
	/* A file that dwz has made may hold nothing but strings. */
	if (!wanted->shared && !unskew_elf_section(elf, ".debug_info", &header) &&
	    (!unskew_elf_section(elf, ".symtab", &header) || unskew_elf_has_code(elf)))
		return false;
	bytes = elf_rawfile(elf, &size);
	return wanted->build_id.size ||
	       (bytes && crc32_z(0, (const u8 *)bytes, size) == wanted->crc);
}

/* patchelf and the like move a file's segments, and leave its build-id alone. */
static bool is_rearranged(const struct wanted *wanted, Elf *elf)
{
	const struct binary *binary = wanted->binary;

	return !wanted->debug && wanted->build_id.size && *binary->path == '/' &&
	       !unskew_elf_has_layout(elf, binary->mapped.offset, binary->mapped.size);
}

/* Returns whether it has kept @elf. */
static bool take_elf(struct wanted *wanted, Elf *elf)
{
	Elf **place = NULL;

	if (elf && elf_kind(elf) == ELF_K_ELF && is_wanted(wanted, elf))
		place = is_rearranged(wanted, elf) ? &wanted->rearranged : &wanted->found;
	if (place && !*place) {
		*place = elf;
		return true;
	}
	elf_end(elf);
	return false;
}

static bool try_bytes(struct wanted *wanted, GBytes *bytes)
{
	if (bytes)
		take_elf(wanted, elf_memory((char *)g_bytes_get_data(bytes, NULL),
					    g_bytes_get_size(bytes)));
	return wanted->found;
}

static bool __printf(2, 3) try_path(struct wanted *wanted, const char *format, ...)
{
	g_autofree char *path = NULL;
	struct stat status;
	va_list args;

	va_start(args, format);
	path = g_strdup_vprintf(format, args);
	va_end(args);
	if (stat(path, &status) || !take_elf(wanted, unskew_elf_open(path)))
		return wanted->found;
	unskew_binary_own(wanted->binary, unskew_watch_start(path, &status), unskew_watch_end);
	if (wanted->path) {
		g_free(*wanted->path);
		*wanted->path = g_steal_pointer(&path);
	}
	return wanted->found;
}

static bool try_embedded(struct wanted *wanted)
{
	const struct binary *binary = wanted->binary;
	g_autofree char *key = embedded_key(binary->path, &wanted->build_id);

	return try_bytes(wanted,
			 binary->embedded ?: g_hash_table_lookup(binary->locator->embedded, key));
}

/* This process's vDSO will do if the capture is from the running kernel. */
static bool try_own_vdso(struct wanted *wanted)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct binary_record copy = { .path = "[own vdso]", .data = (const u8 *)header };
	struct locator *locator = wanted->binary->locator;

	if (!header || !wanted->build_id.size || strcmp(wanted->binary->path, VDSO_NAME) != 0)
		return false;
	copy.size = header->e_shoff + (u64)header->e_shnum * header->e_shentsize;
	unskew_locator_embed(locator, &copy);
	return try_bytes(wanted, g_hash_table_lookup(locator->embedded, copy.path));
}

static void clear_listed(void *file)
{
	g_free(((struct listed_file *)file)->path);
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static GArray *list_binaries(char **directories)
{
	GArray *listed = g_array_new(FALSE, FALSE, sizeof(struct listed_file));
	FTS *tree = directories ? fts_open(directories, FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR,
					   compare_names) :
				  NULL;

	g_array_set_clear_func(listed, clear_listed);
	for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
		Elf *elf = unskew_elf_open(entry->fts_path);

		if (elf) {
			struct listed_file file = { g_strdup(entry->fts_path),
						    unskew_elf_build_id(elf) };

			g_array_append_val(listed, file);
		}
		elf_end(elf);
	}
	if (tree)
		fts_close(tree);
	return listed;
}

static bool try_listed(struct wanted *wanted, const char *path)
{
	struct locator *locator = wanted->binary->locator;
	g_autofree char *name = g_path_get_basename(path);

	if (!locator->listed)
		locator->listed = list_binaries(locator->paths->binaries);
	for (guint i = 0; i < locator->listed->len; i++) {
		const struct listed_file *file =
			&g_array_index(locator->listed, struct listed_file, i);
		g_autofree char *its_name = g_path_get_basename(file->path);
		bool match = wanted->build_id.size ?
				     unskew_build_id_equal(&file->build_id, &wanted->build_id) :
				     !strcmp(its_name, name);

		if (match && try_path(wanted, "%s", file->path))
			return true;
	}
	return false;
}

/* An entry of perf's build-id cache, which is a directory, or in old caches the file itself. */
static char *perf_cache_entry(const struct build_id *id)
{
	g_autofree char *text = unskew_build_id_text(id);
	g_autofree char *in_home = g_build_filename(g_get_home_dir(), ".debug", NULL);

	return g_strdup_printf("%s/.build-id/%.2s/%s", g_getenv("PERF_BUILDID_DIR") ?: in_home,
			       text, text + 2);
}

static bool try_perf_cache(struct wanted *wanted)
{
	g_autofree char *entry = perf_cache_entry(&wanted->build_id);

	return try_path(wanted, "%s/elf", entry) || try_path(wanted, "%s/debug", entry) ||
	       try_path(wanted, "%s/vdso", entry) || try_path(wanted, "%s", entry);
}

/* Loaded on demand, as libdw does it: with libcurl behind it, it would slow every start. */
static bool try_debuginfod(struct wanted *wanted)
{
	const char *urls = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
	void *library = urls && *urls ? dlopen("libdebuginfod.so.1", RTLD_LAZY) : NULL;
	typeof(&debuginfod_find_debuginfo) find;
	typeof(&debuginfod_begin) begin;
	typeof(&debuginfod_end) end;
	g_autofree char *path = NULL;
	debuginfod_client *client;
	int fd;

	if (!library)
		return false;
	begin = dlsym(library, "debuginfod_begin");
	end = dlsym(library, "debuginfod_end");
	find = dlsym(library,
		     wanted->debug ? "debuginfod_find_debuginfo" : "debuginfod_find_executable");
	client = begin && end && find ? begin() : NULL;
	if (!client)
		return false;
	fd = find(client, wanted->build_id.bytes, wanted->build_id.size, &path);
	end(client);
	if (fd < 0)
		return false;
	close(fd);
	return try_path(wanted, "%s", path);
}

static char *path_on_disk(const struct binary *binary)
{
	size_t length = strlen(binary->path);

	if (g_str_has_suffix(binary->path, DELETED_SUFFIX))
		length -= strlen(DELETED_SUFFIX);
	return g_strndup(binary->path, length);
}

static bool try_own_path(struct wanted *wanted, const char *path)
{
	struct binary *binary = wanted->binary;
	const char *root = binary->locator->root;
	bool is_described = wanted->build_id.size || binary->code_sum;

	/* Whatever has the name of a deleted file now is another file, unless its contents agree. */
	if (*path != '/' || (!is_described && strcmp(path, binary->path) != 0))
		return false;
	if (!*root && binary->suspicion == SUSPECT_GONE) {
		binary->replaced = true;
		return false;
	}
	if (!try_path(wanted, "%s%s", root, path))
		return false;
	binary->unsure |= !*root && binary->suspicion == SUSPECT_AT_PATH;
	return true;
}

Elf *unskew_locate_binary(struct binary *binary)
{
	struct wanted wanted = { .binary = binary,
				 .build_id = binary->build_id,
				 .path = &binary->elf_path };
	g_autofree char *path = path_on_disk(binary);

	if (!try_embedded(&wanted) && !try_listed(&wanted, path) && !try_own_vdso(&wanted) &&
	    !try_own_path(&wanted, path) && wanted.build_id.size && !try_perf_cache(&wanted) &&
	    !wanted.rearranged)
		try_debuginfod(&wanted);
	if (wanted.found)
		elf_end(wanted.rearranged);
	else
		wanted.found = wanted.rearranged;
	binary->unsure |= wanted.found && binary->suspicion >= SUSPECT_ANY;
	return wanted.found;
}

static bool try_debug_link(struct wanted *wanted)
{
	const char *root = wanted->binary->locator->root;
	const char *link = dwelf_elf_gnu_debuglink(wanted->binary->elf, &wanted->crc);
	g_autofree char *directory = g_path_get_dirname(wanted->binary->path);

	return link &&
	       (try_listed(wanted, link) || try_path(wanted, "%s%s/%s", root, directory, link) ||
		try_path(wanted, "%s%s/.debug/%s", root, directory, link) ||
		try_path(wanted, "%s" DEBUG_ROOT "%s/%s", root, directory, link));
}

Elf *unskew_locate_debug(struct binary *binary)
{
	struct wanted wanted = { .binary = binary,
				 .debug = true,
				 .build_id = unskew_elf_build_id(binary->elf),
				 .path = &binary->debug_path };
	g_autofree char *id = unskew_build_id_text(&wanted.build_id);
	const char *root = binary->locator->root;
	GElf_Shdr header;

	if (unskew_elf_section(binary->elf, ".debug_info", &header) || try_debug_link(&wanted) ||
	    !wanted.build_id.size)
		return wanted.found;
	if (!try_listed(&wanted, binary->path) &&
	    !try_path(&wanted, "%s" DEBUG_ROOT "/.build-id/%.2s/%s.debug", root, id, id + 2) &&
	    !try_path(&wanted, "%s%s", root, binary->path) && !try_perf_cache(&wanted))
		try_debuginfod(&wanted);
	return wanted.found;
}

Elf *unskew_locate_shared_debug(struct binary *binary, const struct build_id *build_id,
				const char *name, const char *referrer)
{
	struct wanted wanted = { binary, .debug = true, .shared = true, .build_id = *build_id };
	g_autofree char *id = unskew_build_id_text(build_id);
	g_autofree char *real = referrer ? realpath(referrer, NULL) : NULL;
	g_autofree char *directory = g_path_get_dirname(real ?: binary->path);
	const char *root = binary->locator->root;

	if (!try_path(&wanted, "%s/%s", *name == '/' ? root : directory, name) &&
	    !try_listed(&wanted, name) &&
	    !try_path(&wanted, "%s" DEBUG_ROOT "/.build-id/%.2s/%s.debug", root, id, id + 2))
		try_debuginfod(&wanted);
	return wanted.found;
}

char *unskew_locate_kernel_file(struct binary *binary)
{
	const struct locator *locator = binary->locator;
	g_autofree char *id = unskew_build_id_text(&binary->build_id);
	char *path = NULL;
	struct wanted wanted = { binary, true, .build_id = binary->build_id, .path = &path };

	if (locator->paths->vmlinux && !strcmp(binary->path, KERNEL_DSO))
		return g_strdup(locator->paths->vmlinux);
	if (wanted.build_id.size && !try_listed(&wanted, binary->path) &&
	    !try_path(&wanted, "%s" DEBUG_ROOT "/.build-id/%.2s/%s.debug", locator->root, id,
		      id + 2) &&
	    *binary->path == '/')
		try_path(&wanted, "%s%s", locator->root, binary->path);
	elf_end(wanted.found);
	return path;
}

static char *read_text(const char *path)
{
	char *text = NULL;

	if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
		g_file_get_contents(path, &text, NULL, NULL);
	return text;
}

/* A copy, since the JIT may still write to the file, or cut it. */
static GBytes *read_start(const char *directory, const char *path, size_t max_size)
{
	g_autofree char *whole_path = g_strconcat(directory, "/", path, NULL);
	int fd = unskew_open_regular(whole_path);
	struct stat status;
	size_t size = fd < 0 || fstat(fd, &status) ? 0 : MIN((u64)status.st_size, max_size);
	g_autofree u8 *bytes = g_try_malloc(size);
	ssize_t got = bytes ? read(fd, bytes, size) : 0;

	if (fd >= 0)
		close(fd);
	return got > 0 ? g_bytes_new_take(g_steal_pointer(&bytes), got) : NULL;
}

GBytes *unskew_locate_jit_file(const struct binary *binary, const char *path, size_t max_size)
{
	g_autofree char *map = g_strdup_printf("/tmp/perf-%u.map", binary->pid);
	g_autofree char *name = g_path_get_basename(*path ? path : map);
	const struct locator *locator = binary->locator;
	GBytes *found = NULL;

	for (char **directory = locator->paths->binaries; !found && directory && *directory;
	     directory++)
		found = read_start(*directory, name, max_size);
	found = found ?: read_start(locator->root, *path ? path : map, max_size);
	/* Like perf, this looks for a map in the real /tmp too. */
	return found || *path ? found : read_start("", map, max_size);
}

static bool is_running_kernel(const struct build_id *id)
{
	g_autofree char *notes = NULL;
	gsize size;

	return g_file_get_contents("/sys/kernel/notes", &notes, &size, NULL) &&
	       memmem(notes, size, id->bytes, id->size);
}

char *unskew_locate_symbol_list(const struct binary *binary)
{
	const struct locator *locator = binary->locator;
	g_autofree char *entry = NULL;
	g_autofree char *path = NULL;

	if (locator->paths->kallsyms)
		return read_text(locator->paths->kallsyms);
	if (!binary->build_id.size)
		return NULL;
	entry = perf_cache_entry(&binary->build_id);
	path = g_build_filename(entry, "kallsyms", NULL);
	return is_running_kernel(&binary->build_id) ? read_text("/proc/kallsyms") : read_text(path);
}
