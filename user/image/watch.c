// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/file_id.h"
#include "image/watch.h"

struct watch {
	GList link;
	char *path;
	struct stat status;
};

static GQueue watches;
static char *changed_earlier; /* among those that have ended */

struct watch *unskew_watch_start(const char *path, const struct stat *status)
{
	struct watch *watch = g_new(struct watch, 1);

	*watch = (struct watch){ { .data = watch }, g_strdup(path), *status };
	g_queue_push_tail_link(&watches, &watch->link);
	return watch;
}

/* A file that is deleted, or replaced by a rename, stays as it was for those who have it mapped. */
static bool has_changed(const struct watch *watch)
{
	const struct stat *then = &watch->status;
	struct stat now;

	return !stat(watch->path, &now) && now.st_dev == then->st_dev &&
	       now.st_ino == then->st_ino &&
	       (now.st_size != then->st_size ||
		nanoseconds_of(now.st_mtim) != nanoseconds_of(then->st_mtim));
}

void unskew_watch_end(struct watch *watch)
{
	g_queue_unlink(&watches, &watch->link);
	if (!changed_earlier && has_changed(watch))
		changed_earlier = g_steal_pointer(&watch->path);
	g_free(watch->path);
	g_free(watch);
}

const char *unskew_watch_changed(void)
{
	for (const GList *link = watches.head; link; link = link->next) {
		const struct watch *watch = link->data;

		if (has_changed(watch))
			return watch->path;
	}
	return changed_earlier;
}
