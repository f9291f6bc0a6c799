// SPDX-License-Identifier: GPL-2.0-only
/* Files, directories, pipes, a terminal, a mount, and what /proc has to say. */
#include <sched.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "load.h"

static void use_contents(int file)
{
	struct iovec halves[] = { { buffer, PAGE }, { buffer + PAGE, PAGE } };
	int ends[2];

	TRY(write(file, buffer, sizeof(buffer)));
	TRY(pwritev(file, halves, 2, 100));
	TRY(preadv(file, halves, 2, 0));
	TRY(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 10, 2 * PAGE));
	TRY(lseek(file, 0, SEEK_HOLE));
	TRY(fsync(file));
	TRY(flock(file, LOCK_EX));
	TRY(lockf(file, F_LOCK, 10));
	TRY(pipe(ends));
	TRY(write(ends[1], buffer, 10));
	TRY(read(ends[0], buffer, 10));
	TRY(sendfile(ends[1], file, &(off_t){ 0 }, 100));
	TRY(splice(ends[0], NULL, file, NULL, 100, SPLICE_F_NONBLOCK));
	TRY(dup2(ends[0], ends[1]));
}

static void use_names(void)
{
	int watcher = TRY(inotify_init1(IN_NONBLOCK));

	TRY(inotify_add_watch(watcher, ".", IN_ALL_EVENTS));
	TRY(mkdir("directory", 0700));
	TRY(link("file", "directory/link"));
	TRY(symlink("../file", "directory/symlink"));
	TRY(readlink("directory/symlink", buffer, PAGE));
	TRY(stat("directory/symlink", (void *)buffer));
	TRY(statfs(".", (void *)buffer));
	TRY(chmod("file", 0644));
	TRY(chown("file", 1, 1));
	TRY(utimensat(AT_FDCWD, "file", NULL, 0));
	TRY(setxattr("file", "trusted.load", "1", 1, 0));
	TRY(listxattr("file", buffer, PAGE));
	read_files("directory/*");
	TRY(rename("directory/symlink", "file"));
	TRY(unlink("directory/link"));
	TRY(rmdir("directory"));
	TRY(read(watcher, buffer, PAGE));
}

static void use_terminal(void)
{
	int master = TRY(posix_openpt(O_RDWR | O_NOCTTY)), slave;

	if (master < 0 || TRY(unlockpt(master)))
		return;
	slave = TRY(open(ptsname(master), O_RDWR | O_NOCTTY));
	TRY(write(master, "line\n", 5));
	TRY(read(slave, buffer, PAGE));
	TRY(write(slave, "line\n", 5));
}

void load_files(void)
{
	if (!TRY(unshare(CLONE_NEWNS)) && !TRY(mkdir("mount", 0700))) {
		TRY(mount("load", "mount", "tmpfs", 0, "size=1m"));
		TRY(umount("mount"));
		TRY(rmdir("mount"));
	}
	use_contents(TRY(open("file", O_RDWR | O_CREAT, 0600)));
	use_names();
	TRY(unlink("file"));
	use_terminal();
	read_files("/proc/self/{stat,status,smaps,mountinfo,cmdline,stack,fdinfo/0}");
	read_files("/proc/{meminfo,stat,interrupts,1/stack,sys/kernel/pid_max}");
	read_files("/sys/devices/system/cpu/online");
}
