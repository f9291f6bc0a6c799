// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <sys/ioctl.h>

#include "base/parse.h"
#include "recorder/attach.h"
#include "recorder/tasks.h"

/* Time for a clone() that began before its parent was attached to show its thread in /proc. */
#define SETTLE_MICROSECONDS 10000

enum attach_flag {
	ATTACH_SIDEBAND = 1 << 0,
	ATTACH_SAMPLES = 1 << 1, /* and the trace */
	ATTACH_INHERIT = 1 << 2, /* the samples; sideband is always inherited */
	ATTACH_ALL = ATTACH_SIDEBAND | ATTACH_SAMPLES | ATTACH_INHERIT,
};

static bool explain_stream(const struct stream *stream, int code, GError **error)
{
	const char *what = stream->aux_size ? "the trace" : "the event that follows mappings";
	const char *cure = "'unskew doctor' checks the set-up";

	if ((code == EACCES || code == EPERM) && !stream->attr->exclude_kernel)
		cure = "run as root, or drop --pt-kernel";
	else if (code == EACCES || code == EPERM)
		cure = "run as root, or set kernel.perf_event_paranoid to 2 or less";
	else if (code == EMFILE)
		cure = "raise 'ulimit -n', or use -a";
	else if (code == ENOMEM)
		cure = "lower -m, or raise 'ulimit -l'";
	else if (code == EBUSY)
		cure = "end the other program that uses Intel PT or the LBR";
	return unskew_fail(error, "cannot open %s on CPU %u: %s; %s", what, stream->cpu,
			   g_strerror(code), cure);
}

static bool explain_counter(const struct session *session, const struct sampler *sampler, int code,
			    GError **error)
{
	const struct record_options *options = session->options;
	const struct event *event = sampler->event;
	const char *cure = "choose another event with -e";

	if (code == EBUSY && options->lbr != LBR_OFF && options->pt != PT_OFF)
		return unskew_fail(
			error,
			"this CPU cannot run the LBR and Intel PT together; drop --lbr or --pt");
	if (code == EBUSY)
		cure = "end the other program that uses the PMU or Intel PT";
	else if (code == ENOMEM || code == ENOSPC)
		cure = "free some memory, or use -a";
	else if (event->precise && unskew_pmu_has_ibs(PMU_DIRECTORY))
		cure = "IBS samples only cycles, and on some kernels only with -a; use that, or drop the p";
	else if (sampler->config.lbr != LBR_OFF)
		cure = "the CPU may lack that LBR mode: drop --lbr, or choose another event with -e";
	else if (event->precise)
		cure = "not every event and period can be precise: use fewer p's, a longer period, or another event";
	return unskew_fail(error, "the kernel cannot sample %s: %s; %s", event->name,
			   g_strerror(code), cure);
}

/*
 * Adds the event's counters to a thread or a CPU, and returns 0 or an errno. EEXIST means that the
 * thread had them all, or that the CPU takes none. An offline CPU is in no PMU's list, so each CPU
 * is offered every counter, and refuses those of other kinds of core.
 */
static int add_counters(struct sampler *sampler, int tid, int cpu, u32 flags)
{
	int result = EEXIST;

	for (unsigned int i = 0; i < sampler->event->nr_counters; i++) {
		const struct event_counter *counter = &sampler->event->counters[i];
		struct unskew_counter_request request =
			unskew_counter_request(counter, tid, cpu, flags);
		bool foreign = cpu >= 0 && counter->cpus && !list_has(counter->cpus, cpu);

		if (!ioctl(sampler->fd, UNSKEW_IOC_ADD_COUNTER, &request))
			result = 0;
		else if (errno != EEXIST && !foreign)
			return errno;
		sampler->programmed = sampler->programmed ?: request.programmed;
	}
	return result;
}

/* A thread that has exited, or a CPU that is offline, is no error. */
static bool add_to_stream(struct stream *stream, int tid, bool inherit, GError **error)
{
	int code = unskew_stream_add(stream, tid, inherit);

	return !code || code == (tid < 0 ? ENODEV : ESRCH) || explain_stream(stream, code, error);
}

bool unskew_attach_cpu_streams(struct session_cpu *cpu, GError **error)
{
	return add_to_stream(&cpu->sideband, -1, false, error) &&
	       (!cpu_is_traced(cpu) || add_to_stream(&cpu->trace.stream, -1, false, error));
}

/*
 * Offers @cpu the counters of the kinds of core that have no CPU online. An online CPU refuses
 * them, so errors are ignored. The module tells if an offline one finds none of its kind.
 */
static void add_spares(const struct sampler *sampler, int cpu)
{
	for (unsigned int i = 0; i < sampler->event->nr_spares; i++) {
		struct unskew_counter_request request =
			unskew_counter_request(&sampler->event->spares[i], -1, cpu, 0);

		ioctl(sampler->fd, UNSKEW_IOC_ADD_COUNTER, &request);
	}
}

static bool attach_cpu(struct session *session, int cpu, GError **error)
{
	for (unsigned int i = 0; i < session->nr_samplers; i++) {
		struct sampler *sampler = &session->samplers[i];
		int code = add_counters(sampler, -1, cpu, 0);

		if (code == EEXIST)
			sampler->nr_uncounted++;
		else if (code)
			return explain_counter(session, sampler, code, error);
		add_spares(sampler, cpu);
	}
	return true;
}

static bool attach_cpus(struct session *session, GError **error)
{
	for (unsigned int i = 0; i < session->nr_cpus; i++) {
		if (!unskew_attach_cpu_streams(&session->cpus[i], error))
			return false;
	}
	for (unsigned int i = 0; i < session->nr_cpus; i++) {
		const struct session_cpu *cpu = &session->cpus[i];

		if (cpu_is_sampled(cpu) && !attach_cpu(session, (int)cpu->sideband.cpu, error))
			return false;
	}
	return true;
}

static bool add_thread_streams(struct session *session, int tid, u32 flags, GError **error)
{
	for (unsigned int i = 0; i < session->nr_cpus; i++) {
		struct session_cpu *cpu = &session->cpus[i];

		if (flags & ATTACH_SIDEBAND && !add_to_stream(&cpu->sideband, tid, true, error))
			return false;
		if (flags & ATTACH_SAMPLES && cpu_is_traced(cpu) &&
		    !add_to_stream(&cpu->trace.stream, tid, flags & ATTACH_INHERIT, error))
			return false;
	}
	return true;
}

/*
 * The streams come first, so a thread that turns out to have inherited a counter has inherited
 * them too, and its second set is closed again. Sets @added if it lacked any counter.
 */
static bool attach_thread(struct session *session, int tid, u32 flags, bool *added, GError **error)
{
	g_autofree unsigned int *before = g_new(unsigned int, 2UL * session->nr_cpus);
	u32 counter_flags = (flags & ATTACH_INHERIT ? UNSKEW_COUNTER_INHERIT : 0) |
			    (options_attach(session->options) ? 0 : UNSKEW_COUNTER_ON_EXEC);
	bool inherited = false;

	for (size_t i = 0; i < session->nr_cpus; i++) {
		before[2 * i] = stream_nr_events(&session->cpus[i].sideband);
		before[2 * i + 1] = stream_nr_events(&session->cpus[i].trace.stream);
	}
	if (!add_thread_streams(session, tid, flags, error))
		return false;
	if (!(flags & ATTACH_SAMPLES))
		return true;

	for (unsigned int i = 0; i < session->nr_samplers; i++) {
		int code = add_counters(&session->samplers[i], tid, -1, counter_flags);

		if (code && code != EEXIST && code != ESRCH)
			return explain_counter(session, &session->samplers[i], code, error);
		*added |= !code;
		inherited |= code == EEXIST;
	}
	for (size_t i = 0; i < session->nr_cpus && inherited; i++) {
		unskew_stream_truncate(&session->cpus[i].sideband, before[2 * i]);
		unskew_stream_truncate(&session->cpus[i].trace.stream, before[2 * i + 1]);
	}
	return true;
}

/* Looks again until every new thread turns out to have inherited what it needs. */
static bool attach_process(struct session *session, u32 pid, u32 flags, GError **error)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	bool added;

	do {
		g_autoptr(GArray) threads = unskew_tasks_list_threads(pid);

		added = false;
		for (unsigned int i = 0; i < threads->len; i++) {
			u32 tid = list_item(threads, i);

			if (g_hash_table_add(seen, GUINT_TO_POINTER(tid)) &&
			    !attach_thread(session, (int)tid, flags, &added, error))
				return false;
		}
		if (added)
			g_usleep(SETTLE_MICROSECONDS);
	} while (added);
	return true;
}

GArray *unskew_attach_list_processes(const struct record_options *options)
{
	const GArray *tasks = options->pids ?: options->tids;
	GArray *pids;

	if (options_cpu_wide(options))
		return unskew_tasks_list_processes();
	pids = g_array_new(FALSE, FALSE, sizeof(u32));
	for (unsigned int i = 0; tasks && i < tasks->len; i++) {
		u32 pid = unskew_tasks_process_of(list_item(tasks, i));

		if (pid && !list_has(pids, pid))
			g_array_append_val(pids, pid);
	}
	return pids;
}

/* Any thread can map the code that a sampled one runs, so all of a process give sideband. */
static bool attach_tasks(struct session *session, GError **error)
{
	const struct record_options *options = session->options;
	const GArray *tasks = options->pids ?: options->tids;
	g_autoptr(GArray) pids = unskew_attach_list_processes(options);
	bool added = false;

	for (unsigned int i = 0; i < tasks->len; i++) {
		u32 id = list_item(tasks, i);

		if (!unskew_tasks_lives(id, options->pids))
			return unskew_fail(error, "there is no %s %u; 'ps -eL' lists them",
					   options->pids ? "process" : "thread", id);
	}
	for (unsigned int i = 0; i < pids->len; i++) {
		if (!attach_process(session, list_item(pids, i),
				    options->pids ? ATTACH_ALL : ATTACH_SIDEBAND, error))
			return false;
	}
	for (unsigned int i = 0; options->tids && i < tasks->len; i++) {
		if (!attach_thread(session, (int)list_item(tasks, i), ATTACH_SAMPLES, &added,
				   error))
			return false;
	}
	return true;
}

bool unskew_attach_targets(struct session *session, u32 command, GError **error)
{
	bool added = false;

	if (!options_attach(session->options))
		return attach_thread(session, (int)command, ATTACH_ALL, &added, error);
	if (!unskew_tasks_proc_is_ours())
		return unskew_fail(
			error,
			"/proc does not show this pid namespace; mount its own, as 'unshare --mount-proc' does");
	if (options_cpu_wide(session->options))
		return attach_cpus(session, error);
	return attach_tasks(session, error);
}
