// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/parse.h"
#include "recorder/sysfs.h"
#include "recorder/tasks.h"

static GArray *list_numbers(const char *path)
{
	GArray *numbers = g_array_new(FALSE, FALSE, sizeof(u32));
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	const char *name;

	while (directory && (name = g_dir_read_name(directory))) {
		u32 number = g_ascii_strtoull(name, NULL, 10);

		if (number)
			g_array_append_val(numbers, number);
	}
	return numbers;
}

GArray *unskew_tasks_list_processes(void)
{
	return list_numbers("/proc");
}

GArray *unskew_tasks_list_threads(u32 pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/task", pid);

	return list_numbers(path);
}

/* The name, which comes first, has its line breaks escaped. */
static char *status_field(u32 tid, const char *name)
{
	g_autofree char *status = unskew_sysfs_text("/proc/%u/status", tid);
	g_autofree char *label = g_strconcat("\n", name, ":\t", NULL);
	const char *value = status ? strstr(status, label) : NULL;

	if (!value)
		return NULL;
	value += strlen(label);
	return g_strndup(value, strcspn(value, "\n"));
}

u32 unskew_tasks_process_of(u32 tid)
{
	g_autofree char *pid = status_field(tid, "Tgid");

	return pid ? g_ascii_strtoull(pid, NULL, 10) : 0;
}

bool unskew_tasks_lives(u32 tid, bool whole_process)
{
	g_autofree char *state = status_field(tid, "State");
	g_autofree char *threads = NULL;

	if (state && *state != 'Z' && *state != 'X')
		return true;
	/* The first thread stays, as a zombie, for as long as any other runs. */
	threads = whole_process ? status_field(tid, "Threads") : NULL;
	return threads && g_ascii_strtoull(threads, NULL, 10) > 1;
}

bool unskew_tasks_proc_is_ours(void)
{
	g_autofree char *self = g_file_read_link("/proc/self", NULL);

	return self && g_ascii_strtoll(self, NULL, 10) == getpid();
}

/* A line is "start-end perms offset device inode   path". */
static bool parse_mapping(char *line, struct mapping_record *mapping)
{
	char *at = line;
	u32 major;

	*mapping = (struct mapping_record){ .start = g_ascii_strtoull(at, &at, 16) };
	if (*at != '-')
		return false;
	mapping->size = g_ascii_strtoull(at + 1, &at, 16) - mapping->start;
	if (strlen(at) < sizeof(" rwxp") || at[3] != 'x')
		return false;
	mapping->offset = g_ascii_strtoull(at + sizeof(" rwxp"), &at, 16);
	major = g_ascii_strtoull(at, &at, 16);
	mapping->device = makedev(major, g_ascii_strtoull(at + !!*at, &at, 16));
	mapping->inode = g_ascii_strtoull(at, &at, 10);
	mapping->path = *g_strchug(at) ? at : "//anon";
	return !is_kernel_address(mapping->start);
}

/* Returns false if this thread shows no memory, as one that has exited does not. */
static bool describe_mappings(u32 pid, u32 tid, struct binaries *binaries)
{
	g_autofree char *maps = unskew_sysfs_text("/proc/%u/task/%u/maps", pid, tid);
	char *rest = maps, *line;

	if (!maps || !*maps)
		return false;
	while ((line = strsep(&rest, "\n"))) {
		struct record record = { RECORD_MAPPING, .pid = pid, .tid = tid, .cpu = NO_CPU };

		if (parse_mapping(line, &record.mapping))
			unskew_binaries_add_mapping(binaries, &record);
	}
	return true;
}

void unskew_tasks_describe(u32 pid, struct output *output, struct binaries *binaries)
{
	g_autoptr(GArray) threads = unskew_tasks_list_threads(pid);

	for (unsigned int i = 0; i < threads->len; i++) {
		u32 tid = list_item(threads, i);
		g_autofree char *name = unskew_sysfs_text("/proc/%u/task/%u/comm", pid, tid);
		struct record record = { RECORD_COMM, pid, tid, NO_CPU, .comm.name = name };

		if (name)
			unskew_output_add(output, &record);
	}
	for (unsigned int i = 0; i < threads->len; i++) {
		if (describe_mappings(pid, list_item(threads, i), binaries))
			break;
	}
}
