/* SPDX-License-Identifier: GPL-2.0-only */
/* The stock load's parts. Each runs in a process and an empty directory of its own. */
#ifndef LOAD_H
#define LOAD_H

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PAGE 4096L
#define SELF "/proc/self/exe"
#define DO_NOTHING "--nothing"

/* A kernel may lack what a call needs. The load goes on, and says what it has left out. */
#define TRY(call) attempt((long)(call), #call)
long attempt(long result, const char *what);

extern char buffer[4 * PAGE];

bool write_file(const char *path, const char *text);
/* Reads the start of each file that matches. */
void read_files(const char *pattern);
/* Runs @body in a child, and returns its wait status. */
int in_child(void (*body)(void));

void load_syscalls(void);
void load_faults(void);
void load_signals(void);
void load_processes(void);
void load_files(void);
void load_loopback(void);
void load_timers(void);
void load_bpf(void);
void load_tracing(void);

#endif
