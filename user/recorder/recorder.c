// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>
#include <poll.h>

#include "base/parse.h"
#include "recorder/attach.h"
#include "recorder/drain.h"
#include "recorder/process.h"
#include "recorder/recorder.h"
#include "recorder/tasks.h"
#include "recorder/trial.h"
#include "recorder/workload.h"

#define STREAMS_PER_CPU 3UL
#define ROUND_MILLISECONDS 100
#define FLUSH_MICROSECONDS 850000 /* with a round on top, within a second */
/* Longer than a record takes from its timestamp to its buffer. */
#define COMMIT_MICROSECONDS 200

struct recorder {
	const struct record_options *options;
	struct event_list events;
	struct session session;
	struct workload workload;
	struct output output;
	struct drain drain;
	GHashTable *described; /* the pids read from /proc since the last loss; NULL before any */
	struct unskew_stats stats; /* as far as they are in the capture */
	struct pmu_time pmu_times[MAX_RECORDED_EVENTS]; /* the same; the smallest share is last */
	s64 max_rate; /* at the start */
	struct process process;
};

static bool open_output(struct recorder *recorder, GError **error)
{
	const struct record_options *options = recorder->options;
	struct capture_info info;
	bool opened;

	unskew_info_init(&info);
	unskew_session_describe(&recorder->session, &info);
	info.label = g_strdup(g_getenv("UNSKEW_LABEL"));
	info.command = g_strdup(options->command_line);
	opened = unskew_output_open(&recorder->output, options->path, &info, error);
	unskew_info_clear(&info);

	/* The recorder is traced too, and compressing a byte of trace would make more than one. */
	if (opened && options->pt == PT_FULL && options_cpu_wide(options))
		unskew_usk_compress_lightly(recorder->output.writer);
	return opened;
}

static void describe_targets(struct recorder *recorder)
{
	g_autoptr(GArray) pids = unskew_attach_list_processes(recorder->options);

	for (unsigned int i = 0; i < pids->len; i++)
		unskew_tasks_describe(list_item(pids, i), &recorder->output,
				      recorder->drain.binaries);
}

static bool samples_kernel(const struct event_list *list)
{
	for (unsigned int i = 0; i < list->nr; i++) {
		if (list->events[i].kernel)
			return true;
	}
	return false;
}

static void pass_on_warnings(const struct event *event, struct output *output)
{
	for (unsigned int i = 0; i < event->warnings->len; i++)
		unskew_output_warn(output, "%s", (const char *)event->warnings->pdata[i]);
}

static bool describe_code(struct recorder *recorder, GError **error)
{
	bool traces_kernel = recorder->options->pt_kernel;
	struct output *output = &recorder->output;
	struct jit_watch *jits = unskew_jit_watch_new(&recorder->session, output);

	recorder->drain = (struct drain){
		.session = &recorder->session,
		.output = output,
		.binaries = unskew_binaries_new(output, jits, recorder->options->embed),
		.jits = jits,
		.sampled = g_hash_table_new(NULL, NULL),
	};
	describe_targets(recorder);
	if (samples_kernel(&recorder->events) || traces_kernel)
		recorder->drain.kernel = unskew_kernel_new(&recorder->session, output);
	if (traces_kernel && !unskew_kernel_store_for_trace(recorder->drain.kernel, error))
		return false;
	unskew_output_flush(output);
	return true;
}

static bool set_up(struct recorder *recorder, GError **error)
{
	const struct record_options *options = recorder->options;

	if (!unskew_trial_choose_events(&recorder->events, options, error))
		return false;
	if (options->command && !unskew_workload_prepare(&recorder->workload, options->command,
							 !strcmp(options->path, "-"), error))
		return false;
	if (!unskew_process_prepare(&recorder->process, error) ||
	    !unskew_session_open(&recorder->session, options, &recorder->events, error) ||
	    !unskew_attach_targets(&recorder->session, recorder->workload.pid, error) ||
	    !open_output(recorder, error))
		return false;
	for (unsigned int i = 0; i < recorder->events.nr; i++)
		pass_on_warnings(&recorder->events.events[i], &recorder->output);
	return describe_code(recorder, error);
}

struct recorder *unskew_recorder_new(const struct record_options *options, GError **error)
{
	struct recorder *recorder = g_new0(struct recorder, 1);

	recorder->options = options;
	recorder->max_rate = unskew_sysfs_number(0, MAX_RATE_PATH);
	unskew_output_init(&recorder->output);
	if (set_up(recorder, error))
		return recorder;
	unskew_recorder_free(recorder);
	return NULL;
}

const struct event_list *unskew_recorder_events(const struct recorder *recorder)
{
	return &recorder->events;
}

static struct stream *nth_stream(struct session *session, size_t n)
{
	struct session_cpu *cpu = &session->cpus[n / STREAMS_PER_CPU];
	struct stream *streams[STREAMS_PER_CPU] = { &cpu->sideband, &cpu->trace.stream,
						    &cpu->changes };

	return streams[n % STREAMS_PER_CPU];
}

static void wait_for_work(struct recorder *recorder)
{
	struct session *session = &recorder->session;
	size_t nr = STREAMS_PER_CPU * session->nr_cpus;
	g_autofree struct pollfd *fds = g_new0(struct pollfd, nr + 1 + session->nr_samplers);

	for (size_t i = 0; i < nr; i++) {
		const struct stream *stream = nth_stream(session, i);
		bool awake = stream->page && !stream->hung_up;

		fds[i] = (struct pollfd){ awake ? g_array_index(stream->fds, int, 0) : -1, POLLIN,
					  0 };
	}
	fds[nr] = (struct pollfd){ recorder->process.signals, POLLIN, 0 };
	for (size_t i = 0; i < session->nr_samplers; i++)
		fds[nr + 1 + i] = (struct pollfd){ session->samplers[i].fd, POLLIN, 0 };

	poll(fds, nr + 1 + session->nr_samplers, ROUND_MILLISECONDS);
	for (size_t i = 0; i < nr; i++)
		nth_stream(session, i)->hung_up |= !!(fds[i].revents & (POLLHUP | POLLERR));
	unskew_process_take_signals(&recorder->process);
}

static void enable_traces(struct session *session, bool enable)
{
	for (unsigned int i = 0; i < session->nr_cpus; i++)
		unskew_stream_enable(&session->cpus[i].trace.stream, enable);
}

static void restart_stalled_traces(struct session *session)
{
	for (unsigned int i = 0; i < session->nr_cpus; i++) {
		struct trace *trace = &session->cpus[i].trace;

		if (trace->stalled)
			unskew_stream_enable(&trace->stream, true);
		trace->stalled = false;
	}
}

/* A CPU's own events do not survive its going offline. The module restores only its counters. */
static void welcome_cpu(struct recorder *recorder, struct session_cpu *cpu)
{
	struct output *output = &recorder->output;
	g_autoptr(GError) error = NULL;

	if (recorder->options->pt == PT_SNAPSHOT)
		unskew_trace_dump(&cpu->trace, output->time, output);
	unskew_stream_truncate(&cpu->sideband, 0);
	unskew_trace_close(&cpu->trace);
	if (!unskew_attach_cpu_streams(cpu, &error))
		unskew_output_warn(output, "%s", error->message);
	/* How many records were missed until now cannot be known; /proc makes up for most. */
	unskew_output_add_loss(output, LOSS_SIDEBAND, cpu->sideband.cpu, 1);
	describe_targets(recorder);
}

static void store_stats(struct recorder *recorder, struct session_cpu *cpu)
{
	u32 number = cpu->sideband.cpu;
	struct unskew_stats now = unskew_session_stats(&recorder->session, (int)number);
	struct output *output = &recorder->output;

	unskew_output_add_loss(output, LOSS_SAMPLES, number, now.lost - cpu->stats.lost);
	unskew_output_add_loss(output, LOSS_THROTTLES, number,
			       now.throttles - cpu->stats.throttles);
	if (now.dead_counters != cpu->stats.dead_counters)
		unskew_output_warn(output,
				   "CPU %u came online, but could not be sampled; record again",
				   number);
	if (now.arrivals != cpu->stats.arrivals && options_cpu_wide(recorder->options))
		welcome_cpu(recorder, cpu);
	cpu->stats = now;
}

/*
 * A loss casts doubt on every mapping before it. /proc gives them anew, for the processes that have
 * been sampled since it was last asked. Others are asked for when their next sample comes.
 */
static void describe_after_loss(struct recorder *recorder)
{
	struct output *output = &recorder->output;
	GHashTableIter each;
	void *pid;

	if (output->mappings_lost && !recorder->described)
		recorder->described = g_hash_table_new(NULL, NULL);
	if (output->mappings_lost)
		g_hash_table_remove_all(recorder->described);
	output->mappings_lost = false;
	g_hash_table_iter_init(&each, recorder->drain.sampled);
	while (recorder->described && g_hash_table_iter_next(&each, &pid, NULL)) {
		if (g_hash_table_add(recorder->described, pid))
			unskew_tasks_describe(GPOINTER_TO_UINT(pid), output,
					      recorder->drain.binaries);
	}
	g_hash_table_remove_all(recorder->drain.sampled);
}

/* Stores all that has happened up to now, and what has been lost of it. */
static void store_round(struct recorder *recorder)
{
	struct session *session = &recorder->session;
	struct unskew_stats now = unskew_session_stats(session, -1), *last = &recorder->stats;

	unskew_binaries_set_time(recorder->drain.binaries, now.time);
	g_usleep(COMMIT_MICROSECONDS);
	if (recorder->drain.kernel)
		unskew_kernel_look(recorder->drain.kernel, now.arrivals != last->arrivals);
	unskew_drain_until(&recorder->drain, now.time);
	describe_after_loss(recorder);
	unskew_jit_watch_store(recorder->drain.jits, false);
	if (now.lost != last->lost || now.throttles != last->throttles ||
	    now.arrivals != last->arrivals || now.dead_counters != last->dead_counters) {
		for (unsigned int i = 0; i < session->nr_cpus; i++)
			store_stats(recorder, &session->cpus[i]);
	}
	*last = now;
}

/* Orders the events by their share of time on the PMU, largest first. An unknown one leads. */
static int by_falling_share(const void *a, const void *b)
{
	return COMPARE(fmin(unskew_pmu_time_share(b), 2), fmin(unskew_pmu_time_share(a), 2));
}

/* A reader that knows of only one event keeps the last record, and so the worst. */
static void store_pmu_time(struct recorder *recorder)
{
	struct pmu_time *times = recorder->pmu_times;
	u32 nr = recorder->events.nr;
	u64 before = 0, now = 0;

	for (u32 i = 0; i < nr; i++) {
		before += times[i].enabled;
		times[i] = unskew_session_pmu_time(&recorder->session, i);
		now += times[i].enabled;
	}
	qsort(times, nr, sizeof(*times), by_falling_share);
	for (u32 i = 0; i < nr && now != before; i++) {
		struct record record = { .type = RECORD_PMU_TIME,
					 .cpu = NO_CPU,
					 .pmu_time = times[i] };

		unskew_output_add(&recorder->output, &record);
	}
}

/* Stores each CPU's snapshot, if that is the mode. The traces must be stopped. */
static void store_snapshots(struct recorder *recorder)
{
	struct session *session = &recorder->session;

	for (unsigned int i = 0; i < session->nr_cpus && recorder->options->pt == PT_SNAPSHOT; i++)
		unskew_trace_dump(&session->cpus[i].trace, recorder->stats.time, &recorder->output);
}

static bool targets_live(const struct record_options *options)
{
	const GArray *tasks = options->pids ?: options->tids;

	for (unsigned int i = 0; tasks && i < tasks->len; i++) {
		if (unskew_tasks_lives(list_item(tasks, i), options->pids))
			return true;
	}
	return !tasks;
}

static bool is_done(struct recorder *recorder)
{
	if (recorder->options->command && unskew_workload_has_exited(&recorder->workload))
		return true;
	return recorder->process.stop_wanted || recorder->output.error ||
	       !targets_live(recorder->options);
}

static void record_until_done(struct recorder *recorder)
{
	struct session *session = &recorder->session;
	s64 flushed = g_get_monotonic_time();

	for (wait_for_work(recorder); !is_done(recorder); wait_for_work(recorder)) {
		bool snapshot = recorder->process.snapshot_wanted &&
				recorder->options->pt == PT_SNAPSHOT;

		recorder->process.snapshot_wanted = false;
		if (snapshot)
			enable_traces(session, false);
		store_round(recorder);
		restart_stalled_traces(session);
		if (snapshot) {
			store_snapshots(recorder);
			enable_traces(session, true);
		}
		if (g_get_monotonic_time() - flushed >= FLUSH_MICROSECONDS) {
			flushed = g_get_monotonic_time();
			store_pmu_time(recorder);
			unskew_output_flush(&recorder->output);
		}
	}
}

static void store_the_rest(struct recorder *recorder)
{
	struct output *output = &recorder->output;
	s64 max_rate = unskew_sysfs_number(0, MAX_RATE_PATH);

	unskew_session_enable(&recorder->session, false);
	enable_traces(&recorder->session, false);
	store_round(recorder);
	store_snapshots(recorder);
	unskew_jit_watch_store(recorder->drain.jits, true);
	store_pmu_time(recorder);

	/* Samples on a CPU that was added to the machine meanwhile, and so has no ring. */
	unskew_output_add_loss(output, LOSS_SAMPLES, NO_CPU,
			       recorder->stats.delivered + recorder->stats.lost - output->samples -
				       output->losses[LOSS_SAMPLES]);
	if (max_rate < recorder->max_rate)
		unskew_output_warn(
			output,
			"the kernel lowered kernel.perf_event_max_sample_rate from %" PRId64
			" to %" PRId64
			" for the whole machine, as samples took long; set it back with sysctl, and use a smaller --stack-size",
			recorder->max_rate, max_rate);
}

static void sum_up_events(const struct recorder *recorder, struct record_summary *summary)
{
	for (unsigned int i = 0; i < recorder->events.nr; i++) {
		struct pmu_time time = recorder->pmu_times[i];
		struct unskew_stats stats =
			unskew_sampler_stats(&recorder->session.samplers[time.event], -1);

		summary->events[time.event] = (struct event_summary){ stats.delivered, stats.lost,
								      stats.throttles, time };
		summary->pmu_time = time;
	}
}

bool unskew_recorder_run(struct recorder *recorder, struct record_summary *summary, GError **error)
{
	struct output *output = &recorder->output;
	bool done;

	unskew_process_take_signals(&recorder->process);
	if (recorder->options->pt_kernel && options_attach(recorder->options))
		enable_traces(&recorder->session, true);
	unskew_session_enable(&recorder->session, true);
	done = !recorder->options->command || recorder->process.stop_wanted ||
	       unskew_workload_start(&recorder->workload, error);
	if (done)
		record_until_done(recorder);
	store_the_rest(recorder);
	done = unskew_output_finish(output, done ? error : NULL) && done;

	summary->samples = output->samples;
	memcpy(summary->losses, output->losses, sizeof(summary->losses));
	sum_up_events(recorder, summary);
	summary->size = unskew_usk_size(output->writer);
	summary->warnings = output->warnings;
	return done;
}

int unskew_recorder_free(struct recorder *recorder)
{
	int status;

	unskew_session_close(&recorder->session);
	unskew_kernel_free(recorder->drain.kernel);
	unskew_jit_watch_free(recorder->drain.jits);
	unskew_binaries_free(recorder->drain.binaries);
	g_clear_pointer(&recorder->drain.sampled, g_hash_table_unref);
	g_clear_pointer(&recorder->described, g_hash_table_unref);
	unskew_output_clear(&recorder->output);
	unskew_event_list_clear(&recorder->events);

	/* The capture is safe, so a second Ctrl-C may cut short the wait for the command. */
	unskew_process_restore(&recorder->process);
	unskew_workload_end(&recorder->workload);
	status = recorder->workload.status;
	g_free(recorder);
	return status;
}
