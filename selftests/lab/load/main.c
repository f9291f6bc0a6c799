// SPDX-License-Identifier: GPL-2.0-only
/*
 * The stock load. A sweep samples an instruction the first time that it runs, so this repeats
 * nothing: it leads the kernel down many different paths, and into as many kinds of entry as it can.
 */
#include <glob.h>
#include <sys/wait.h>

#include "load.h"

static const struct part {
	const char *name;
	void (*run)(void);
} parts[] = {
	{ "syscalls", load_syscalls },	 { "faults", load_faults }, { "signals", load_signals },
	{ "processes", load_processes }, { "files", load_files },   { "loopback", load_loopback },
	{ "timers", load_timers },	 { "bpf", load_bpf },	    { "tracing", load_tracing },
};

char buffer[4 * PAGE];
static const struct part *current;

long attempt(long result, const char *what)
{
	if (result == -1)
		fprintf(stderr, "load: %s: left out %s: %m\n", current->name, what);
	return result;
}

bool write_file(const char *path, const char *text)
{
	int file = open(path, O_WRONLY | O_APPEND);
	bool done = file >= 0 && write(file, text, strlen(text)) >= 0;

	if (file >= 0)
		close(file);
	return done;
}

void read_files(const char *pattern)
{
	glob_t found;

	if (glob(pattern, GLOB_BRACE, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		int file = open(found.gl_pathv[i], O_RDONLY | O_NONBLOCK);

		if (file >= 0 && read(file, buffer, PAGE) < 0)
			buffer[0] = 0;
		close(file);
	}
	globfree(&found);
}

int in_child(void (*body)(void))
{
	pid_t child = TRY(fork());
	int status = -1;

	if (!child) {
		body();
		_exit(0);
	}
	waitpid(child, &status, 0);
	return status;
}

static bool run(const struct part *part)
{
	char directory[] = "/tmp/load.XXXXXX";
	int status;

	current = part;
	if (!mkdtemp(directory) || chdir(directory)) {
		fprintf(stderr, "load: cannot work in %s: %m\n", directory);
		return false;
	}
	status = in_child(part->run);
	rmdir(directory);
	if (status)
		fprintf(stderr, "load: %s: ended with wait status %#x\n", part->name, status);
	return !status;
}

static const struct part *find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (!strcmp(parts[i].name, name))
			return &parts[i];
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], DO_NOTHING))
		return 0;
	for (int i = 1; i < argc; i++) {
		if (find(argv[i]))
			continue;
		fprintf(stderr, "load: '%s' is no part; give none for all, or some of:", argv[i]);
		for (size_t part = 0; part < ARRAY_SIZE(parts); part++)
			fprintf(stderr, " %s", parts[part].name);
		fputc('\n', stderr);
		return 2;
	}
	for (size_t i = 0; i < (argc > 1 ? (size_t)argc - 1 : ARRAY_SIZE(parts)); i++)
		if (!run(argc > 1 ? find(argv[i + 1]) : &parts[i]))
			return 1;
	return 0;
}
