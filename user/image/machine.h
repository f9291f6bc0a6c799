/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The recorded machine at one moment: its threads, their address spaces, and the binaries. */
#ifndef UNSKEW_IMAGE_MACHINE_H
#define UNSKEW_IMAGE_MACHINE_H

#include "image/jit.h"
#include "image/locate.h"
#include "image/space.h"

struct thread {
	u32 pid;
	u32 tid;
	const char *comm; /* NULL if unknown */
	struct space *space;
	bool exited;
};

struct machine {
	struct locator *locator;
	struct identities *identities;
	GHashTable *threads;
	GQueue exited; /* tids */
	GHashTable *comms; /* a set, whose texts the threads share */
	u64 text_size; /* of those, of the binaries' paths, and of what the kernel's changes leave */
	GPtrArray *binaries;
	GHashTable *binary_by_key;
	struct binary *kernel;
	GHashTable *modules; /* the binaries that stand for their latest files, by "[name]" */
	struct binary *heir; /* of the code that the last change has taken from it, or NULL */
	struct binary *unknown_code; /* stands for code that is not what its mapping says */
	struct thread sampled; /* see unskew_machine_sampled() */
	struct space *kernel_space;
	/* As it was recorded. The space gives the kernel all the other addresses too. */
	struct mapping kernel_text;
	char *kernel_anchor; /* a symbol whose address perf has noted */
	u64 kernel_anchor_address;
	bool kernel_symbols_sought;
	const char *symbols_problem; /* why a list of them was of no use, with the cure */
	struct jits jits;
	struct site_cache cache;
};

struct machine *unskew_machine_new(const struct search_paths *paths);
void unskew_machine_free(struct machine *machine);
/* Records have to come in time order. Those that say nothing of the machine are ignored. */
void unskew_machine_apply(struct machine *machine, const struct record *record);
/* Fails if the tasks, mappings and names have grown past their limit. */
bool unskew_machine_check_size(const struct machine *machine, GError **error);
/* Never NULL. It lasts until the next record. */
struct thread *unskew_machine_thread(struct machine *machine, u32 pid, u32 tid);
/* A sample's thread, in an address space that agrees with the sample's own copy of the code. */
const struct thread *unskew_machine_sampled(struct machine *machine, const struct record *record);

#endif
