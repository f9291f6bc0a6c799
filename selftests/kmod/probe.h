/* SPDX-License-Identifier: GPL-2.0-only */
/* A session on the module, driven by hand. A step that should not fail ends the test. */
#ifndef UNSKEW_PROBE_H
#define UNSKEW_PROBE_H

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "recorder/host.h"
#include "recorder/ring.h"

#define PROBE_PERIOD 10007
/* For user-mode samples of a loop of system calls, which spends little time there. */
#define SYSCALLS_PERIOD 1009
#define PROBE_RING_SIZE (2U << 20)

/* The errno of a call that returns -1, or 0. */
#define ERRNO_OF(call) ((long)(call) == -1 ? errno : 0)

struct probe {
	int fd;
	struct ring ring;
	bool peeked;
};

void must(bool succeeded, const char *what);
int open_device(void);
struct unskew_info module_info(void);
bool has_pebs(void);
bool is_online(int cpu);
bool set_online(int cpu, bool online);
void pin_to(int cpu);
/* A stress test's count: the environment's @name, or else @usual. */
unsigned int count_from(const char *name, unsigned int usual);
/* Sets the window between a PEBS record and its PMI, on a PMU that allows it. */
bool set_window(const char *range);
void drop_capabilities(void);
/* Waits for a child, and returns its exit status, or 128 plus its signal. */
int status_of(pid_t child);
void end_child(pid_t child);
char *workload_path(const char *name);

/* User-mode samples, with all registers and a stack of up to 64 KiB. */
struct unskew_config usual_config(u32 precise);
/* The period for an event that counts the kernel, which in a debug build runs far longer. */
u64 kernel_period(u64 usual);
/* The highest level that gives both register sets, up to 2. */
u32 usual_precise(void);
/* Cycles, or the clock on a machine with no PMU. */
struct unskew_counter_request usual_counter(int tid, int cpu);

/* Configures a session with a ring for CPU 0, to which this thread moves. */
void probe_open(struct probe *probe, const struct unskew_config *config, u32 ring_size);
void probe_add(struct probe *probe, struct unskew_counter_request counter);
/* Opens a session, adds the usual counter for the calling thread, and starts it. */
void probe_self(struct probe *probe, const struct unskew_config *config);
struct unskew_stats probe_stats(const struct probe *probe);
/* Calls @work until @samples more have been delivered or lost. */
void probe_run(struct probe *probe, void (*work)(void), u64 samples);
void probe_stop(struct probe *probe);
/* Returns NULL once the ring is empty. */
const struct unskew_sample *probe_next(struct probe *probe);
void probe_close(struct probe *probe);
void spin_briefly(void);
void make_system_calls(void);

static inline const void *span_of(const struct unskew_sample *sample, struct unskew_span span)
{
	return (const u8 *)sample + span.offset;
}

#endif
