// SPDX-License-Identifier: GPL-2.0-or-later
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/file_id.h"
#include "recorder/binaries.h"

/* The rest is left for the kernel's symbols and code. */
#define MAX_STORED (USK_MAX_KEPT / 4 * 3)

struct binaries {
	struct output *output;
	struct jit_watch *jits;
	bool embed;
	u64 stored; /* bytes of files */
	struct build_id vdso_id;
	/* From the identity of each file that needs no more work to its code sum. */
	GHashTable *seen;
	u64 wall_offset; /* from a record's time to the wall clock's */
};

struct binary {
	int fd;
	Elf *elf;
	struct stat status;
	struct build_id build_id;
	bool is_other; /* it is known not to be the file that was mapped */
};

static struct build_id read_build_id(Elf *elf)
{
	struct build_id id = {};
	const void *bytes;
	ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;

	if (size > 0) {
		id.size = MIN(size, MAX_BUILD_ID);
		memcpy(id.bytes, bytes, id.size);
	}
	return id;
}

/* The section headers are the last thing in the image. */
static void store_vdso(struct binaries *binaries)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct record record = { .type = RECORD_BINARY, .cpu = NO_CPU };
	g_autofree char *image = NULL;
	size_t size;
	Elf *elf;

	if (!header)
		return;
	size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	image = g_memdup2(header, size);
	elf = elf_memory(image, size);
	binaries->vdso_id = read_build_id(elf);
	elf_end(elf);

	record.binary = (struct binary_record){ VDSO_NAME, binaries->vdso_id, (u8 *)image, size };
	unskew_output_add(binaries->output, &record);
}

struct binaries *unskew_binaries_new(struct output *output, struct jit_watch *jits, bool embed)
{
	struct binaries *binaries = g_new0(struct binaries, 1);

	binaries->output = output;
	binaries->jits = jits;
	binaries->embed = embed;
	binaries->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	elf_version(EV_CURRENT);
	store_vdso(binaries);
	return binaries;
}

static void close_binary(struct binary *binary)
{
	elf_end(binary->elf);
	close(binary->fd);
}

static u64 wall_time(void)
{
	return g_get_real_time() * 1000;
}

void unskew_binaries_set_time(struct binaries *binaries, u64 now)
{
	binaries->wall_offset = wall_time() - now;
}

static bool is_mapped_file(struct binary *binary, const struct mapping_record *mapping)
{
	const struct build_id *id = &mapping->build_id;
	enum inode_match match;
	struct file_id file;
	bool rewritten;

	if (id->size)
		return binary->build_id.size == id->size &&
		       !memcmp(binary->build_id.bytes, id->bytes, id->size);
	file = unskew_file_id_of(binary->fd);
	match = unskew_file_id_match(&file, mapping);
	/* A time in the future is from a file server's clock, and says nothing. */
	rewritten = mapping->made_by && file.modified > mapping->made_by &&
		    file.modified <= wall_time();
	binary->is_other = match == INODE_OTHER || (match == INODE_SAME && rewritten);
	return match == INODE_SAME && !rewritten;
}

/* The path is the target's to choose, so only a regular file is opened, and none is mapped. */
static bool open_if_mapped(struct binary *binary, const char *path,
			   const struct mapping_record *mapping)
{
	if (stat(path, &binary->status) || !S_ISREG(binary->status.st_mode))
		return false;
	binary->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (binary->fd < 0)
		return false;
	binary->elf = elf_begin(binary->fd, ELF_C_READ, NULL);
	binary->build_id = read_build_id(binary->elf);
	if (!fstat(binary->fd, &binary->status) && is_mapped_file(binary, mapping))
		return true;
	close_binary(binary);
	return false;
}

static bool open_through_task(struct binary *binary, u32 pid, const struct mapping_record *mapping)
{
	g_autofree char *mapped = g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid,
						  mapping->start, mapping->start + mapping->size);
	g_autofree char *rooted = g_strdup_printf("/proc/%u/root%s", pid, mapping->path);
	g_autofree char *program = g_strdup_printf("/proc/%u/exe", pid);

	return open_if_mapped(binary, mapped, mapping) || open_if_mapped(binary, rooted, mapping) ||
	       open_if_mapped(binary, program, mapping);
}

static void store_file(struct binaries *binaries, struct binary *binary,
		       const struct record *mapped)
{
	struct record record = { .type = RECORD_BINARY, .cpu = NO_CPU, .time = mapped->time };
	const char *path = mapped->mapping.path, *data = NULL;
	size_t size;

	if (elf_kind(binary->elf) != ELF_K_ELF)
		return;
	if (binary->status.st_size <= USK_MAX_BLOB)
		data = elf_rawfile(binary->elf, &size);
	if (!data) {
		unskew_output_warn(
			binaries->output,
			"%s is unreadable or over %u MiB, and is not in the capture; keep a copy for --binaries",
			path, USK_MAX_BLOB >> 20);
		return;
	}
	if (binaries->stored + size > MAX_STORED) {
		unskew_output_warn(
			binaries->output,
			"%s would take the capture's binaries past %u MiB, and is left out; keep a copy for --binaries",
			path, MAX_STORED >> 20);
		return;
	}
	binaries->stored += size;
	record.binary = (struct binary_record){ path, binary->build_id, (const u8 *)data, size };
	unskew_output_add(binaries->output, &record);
}

/* An inode's number does not tell its contents: it is reused, and a file can be rewritten. */
static char *identity_of(const struct build_id *id, const char *path, const struct stat *status)
{
	g_autofree char *text = g_base64_encode(id->bytes, id->size);

	if (id->size)
		return g_strconcat(text, " ", path, NULL);
	return g_strdup_printf("%ju %ju %jd.%ld %s", (uintmax_t)status->st_dev,
			       (uintmax_t)status->st_ino, (intmax_t)status->st_ctim.tv_sec,
			       status->st_ctim.tv_nsec, path);
}

/* Does what has to be done once for each file. Returns its code sum, or 0 if it has a build-id. */
static u32 note_file(struct binaries *binaries, struct binary *binary, const struct record *mapped,
		     bool store)
{
	g_autofree char *identity =
		identity_of(&binary->build_id, mapped->mapping.path, &binary->status);
	void *known;
	u32 sum = 0;

	if (g_hash_table_lookup_extended(binaries->seen, identity, NULL, &known))
		return GPOINTER_TO_UINT(known);
	if (store)
		store_file(binaries, binary, mapped);
	if (!binary->build_id.size && elf_kind(binary->elf) == ELF_K_ELF)
		sum = unskew_code_sum(binary->elf);
	g_hash_table_insert(binaries->seen, g_steal_pointer(&identity), GUINT_TO_POINTER(sum));
	return sum;
}

static void resolve_file(struct binaries *binaries, struct record *record)
{
	struct mapping_record *mapping = &record->mapping;
	struct binary binary = {};
	bool at_its_path, superseded;

	if (mapping->build_id.size) {
		g_autofree char *identity = identity_of(&mapping->build_id, mapping->path, NULL);

		if (g_hash_table_contains(binaries->seen, identity))
			return;
	}
	if (record->time)
		mapping->made_by = record->time + binaries->wall_offset;
	at_its_path = open_if_mapped(&binary, mapping->path, mapping);
	superseded = binary.is_other;
	if (!at_its_path && !open_through_task(&binary, record->pid, mapping)) {
		mapping->superseded = superseded;
		return;
	}

	mapping->build_id = binary.build_id;
	mapping->code_sum = note_file(binaries, &binary, record, binaries->embed || !at_its_path);
	close_binary(&binary);
}

void unskew_binaries_add_mapping(struct binaries *binaries, struct record *record)
{
	struct mapping_record *mapping = &record->mapping;

	/* Tasks outside the pid namespace all have pid 0, and must not be given each other's code. */
	if (!record->pid)
		return;
	if (!strcmp(mapping->path, VDSO_NAME) && mapping->start <= UINT32_MAX)
		mapping->path = "[vdso32]";
	else if (!strcmp(mapping->path, VDSO_NAME))
		mapping->build_id = binaries->vdso_id;
	else if (mapping->path[0] == '/' && (mapping->inode || mapping->build_id.size))
		resolve_file(binaries, record);
	unskew_jit_watch_note(binaries->jits, record);
	unskew_output_add(binaries->output, record);
}

void unskew_binaries_free(struct binaries *binaries)
{
	if (!binaries)
		return;
	g_hash_table_unref(binaries->seen);
	g_free(binaries);
}
