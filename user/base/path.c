// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"

char *unskew_path_problem(const char *path, bool directory)
{
	const char *kind = directory ? "directory" : "file";
	struct stat status;

	if (stat(path, &status) || (!directory && access(path, R_OK)))
		return errno == ENOENT ?
			       g_strdup_printf("there is no such %s; check its name", kind) :
			       g_strdup_printf("%s; check its path and permissions",
					       g_strerror(errno));
	if (directory)
		return S_ISDIR(status.st_mode) ?
			       NULL :
			       g_strdup("it is not a directory; give the one that it is in");
	if (S_ISDIR(status.st_mode))
		return g_strdup("it is a directory; give the file in it");
	if (S_ISREG(status.st_mode))
		return NULL;
	return g_strdup_printf("it is a %s, which cannot be read twice; save it to a file first",
			       S_ISFIFO(status.st_mode) ? "pipe" : "device or a socket");
}
