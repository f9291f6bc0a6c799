// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/units.h"
#include "capture/file_id.h"
#include "recorder/jit_origin.h"
#include "recorder/sysfs.h"

#define ANY_OWNER ((uid_t)-1)
/* File times are coarse. */
#define START_SLACK (2ULL * NANOSECONDS)
#define START_FIELD 19 /* of /proc/PID/stat, behind the name */

/* Opens a path without reading it, so that a device or a FIFO can do no harm. */
static int find_in_root(u32 pid, const char *path)
{
	g_autofree char *root_path = g_strdup_printf("/proc/%u/root", pid);
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int root = open(root_path, O_PATH | O_CLOEXEC), fd;

	if (root < 0)
		return -1;
	fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	close(root);
	return fd;
}

/* Closes @found, and opens its file for reading if that is a regular one. */
static int open_found(int found, struct stat *status)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", found);
	int fd = -1;

	if (found < 0)
		return -1;
	if (!fstat(found, status) && S_ISREG(status->st_mode))
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(found);
	return fd;
}

/* The last number in a line of /proc/PID/status. */
static u64 last_number(const char *status, const char *label, u64 otherwise)
{
	const char *line = status ? strstr(status, label) : NULL;
	const char *tab = line ? memrchr(line, '\t', 1 + strcspn(line + 1, "\n")) : NULL;

	return tab ? g_ascii_strtoull(tab, NULL, 10) : otherwise;
}

static u64 start_of(u32 pid, u64 age)
{
	g_autofree char *text = unskew_sysfs_text("/proc/%u/stat", pid);
	const char *name_end = text ? strrchr(text, ')') : NULL;
	g_auto(GStrv) fields = g_strsplit(name_end ? name_end + 2 : "", " ", 0);
	u64 now = g_get_real_time() * 1000;
	struct timespec uptime;

	if (g_strv_length(fields) <= START_FIELD || clock_gettime(CLOCK_BOOTTIME, &uptime))
		return now - age;
	return now - nanoseconds_of(uptime) +
	       g_ascii_strtoull(fields[START_FIELD], NULL, 10) *
		       (NANOSECONDS / sysconf(_SC_CLK_TCK));
}

void unskew_jit_origin_init(struct jit_origin *origin, u32 pid, u64 age,
			    const struct jit_origin *parent)
{
	g_autofree char *status = unskew_sysfs_text("/proc/%u/status", pid);
	bool in_our_namespace = !parent || parent->own_pid == parent->pid;

	*origin = (struct jit_origin){
		.pid = pid,
		.own_pid = last_number(status, "\nNStgid:", in_our_namespace ? pid : 0),
		.owner = last_number(status, "\nUid:", ANY_OWNER),
		.started = start_of(pid, age),
		.directory = find_in_root(pid, "/tmp"),
		.map = -1,
	};
	if (origin->directory < 0 && parent)
		origin->directory = fcntl(parent->directory, F_DUPFD_CLOEXEC, 0);
	else if (origin->directory < 0 && origin->own_pid == pid)
		origin->directory = open("/tmp", O_PATH | O_CLOEXEC);
}

void unskew_jit_origin_clear(struct jit_origin *origin)
{
	if (origin->directory >= 0)
		close(origin->directory);
	if (origin->map >= 0)
		close(origin->map);
}

/* A server may start as root and give that up, before or after it makes the file. */
static bool is_own(const struct jit_origin *origin, const struct stat *status)
{
	return status->st_nlink == 1 &&
	       nanoseconds_of(status->st_mtim) + START_SLACK >= origin->started &&
	       (status->st_uid == origin->owner || !status->st_uid || !origin->owner ||
		origin->owner == ANY_OWNER);
}

int unskew_jit_origin_map(struct jit_origin *origin)
{
	g_autofree char *name = g_strdup_printf("perf-%u.map", origin->own_pid);
	struct stat status;
	int fd = open_found(openat(origin->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC),
			    &status);
	int unused = fd;

	if (fd >= 0 && is_own(origin, &status)) {
		unused = origin->map;
		origin->map = fd;
	}
	if (unused >= 0)
		close(unused);
	return origin->map;
}

static int open_if_mapped(int found, const struct mapping_record *mapping)
{
	struct stat status;
	int fd = open_found(found, &status);
	struct file_id file;

	if (fd < 0)
		return -1;
	file = unskew_file_id_of(fd);
	if (unskew_file_id_match(&file, mapping) == INODE_SAME)
		return fd;
	close(fd);
	return -1;
}

int unskew_jit_origin_open_dump(u32 pid, const struct mapping_record *mapping)
{
	g_autofree char *mapped = g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid,
						  mapping->start, mapping->start + mapping->size);
	int fd = open_if_mapped(open(mapped, O_PATH | O_CLOEXEC), mapping);

	if (fd < 0)
		fd = open_if_mapped(find_in_root(pid, mapping->path), mapping);
	return fd < 0 ? open_if_mapped(open(mapping->path, O_PATH | O_CLOEXEC), mapping) : fd;
}
