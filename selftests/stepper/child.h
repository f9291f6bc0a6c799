/* SPDX-License-Identifier: GPL-2.0-only */
/* A program that runs one instruction at a time, under ptrace. Only its first thread is followed. */
#ifndef STEPPER_CHILD_H
#define STEPPER_CHILD_H

#include <sys/types.h>

#include "capture/record.h"

enum motion {
	MOTION_PLAIN,
	MOTION_COMPARE, /* which the CPU fuses with a conditional branch */
	MOTION_LOAD_SP,
	MOTION_BRANCH,
	MOTION_JUMP,
	MOTION_INDIRECT_JUMP,
	MOTION_CALL,
	MOTION_THUNK_CALL, /* a retpoline's, which makes no frame */
	MOTION_RETURN,
	MOTION_SYSCALL,
	MOTION_SIGRETURN,
	MOTION_SIGNAL, /* no instruction: the kernel has entered a handler */
};

struct child {
	pid_t pid;
	struct regs regs;
	/* What the last step did. */
	enum motion motion;
	u64 from;
	u64 behind; /* the address behind that instruction */
	bool remapped;
};

/* Stops it at its entry point, or behind its write() number @writes. Exits on failure. */
void child_start(struct child *child, char **argv, bool with_loader, int writes);
/* Returns false once it has exited. */
bool child_step(struct child *child);
void child_kill(struct child *child);
/* Returns how many bytes there were. */
size_t child_read(const struct child *child, u64 address, void *buffer, size_t size);
u64 child_word(const struct child *child, u64 address);
/* Appends a struct mapping_record, with an interned path, for each mapping of code. */
void child_mappings(const struct child *child, GArray *mappings);

#endif
