// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/generated.h"
#include "recorder/kernel_watch.h"

/* A module is announced only once its init function has returned. */
#define LOOK_MICROSECONDS 100000

struct kernel {
	struct session *session;
	struct kernel_view view;
	struct kernel_code *code; /* NULL without kcore */
	bool deaf; /* no changes are heard of */
	bool started_over;
	bool traced; /* all code is stored, not only what samples lead to */
	/* The range whose code is not known for sure, and the time from which it is, or 0. */
	u64 unsure_start;
	u64 unsure_end;
	u64 settles;
	s64 last_look;
};

static void store_unsure(struct kernel *kernel)
{
	u64 start = kernel->deaf ? FIRST_CODE_ADDRESS : kernel->unsure_start;
	u64 end = kernel->deaf ? UINT64_MAX : kernel->unsure_end;

	unskew_output_add_change(kernel->view.output, CHANGE_UNSURE, start,
				 end > start ? end - start : 0);
}

static void listen_for_changes(struct kernel *kernel)
{
	int code = unskew_changes_listen(kernel->view.changes);

	if (!code || kernel->deaf || !kernel->view.kcore)
		return;
	kernel->deaf = true;
	store_unsure(kernel);
	unskew_output_warn(
		kernel->view.output,
		"cannot follow changes of the kernel's code: %s, so no kernel stack will be exact or checked; run as root, and see 'ulimit -n'",
		g_strerror(code));
}

struct kernel *unskew_kernel_new(struct session *session, struct output *output)
{
	struct kernel *kernel = g_new(struct kernel, 1);
	struct kernel_view *view = &kernel->view;
	g_autoptr(GArray) symbols = NULL;

	*kernel = (struct kernel){ session, { .output = output }, .unsure_start = UINT64_MAX };
	view->kcore = unskew_kcore_open();
	view->changes = unskew_changes_new(session, output, view->kcore);
	listen_for_changes(kernel);
	view->kallsyms = unskew_kallsyms_new(output, &symbols);
	if (view->kallsyms)
		view->modules = unskew_modules_new(output, symbols);
	view->generated = unskew_generated_new(symbols);
	unskew_generated_store(view->generated, 0, UINT64_MAX, output);
	if (view->kcore)
		kernel->code = unskew_kernel_code_new(view);
	else
		unskew_output_warn(
			output,
			"cannot read " KCORE_PATH
			", so kernel stacks cannot be checked against the code; run as root, on a kernel with CONFIG_PROC_KCORE");
	return kernel;
}

static void forget_code(struct kernel *kernel, u64 start, u64 end)
{
	if (kernel->code)
		unskew_kernel_code_forget(kernel->code, start, end);
}

static void store_text(void *code, u64 start, u64 end)
{
	unskew_kernel_code_store_text(code, start, end);
}

static gboolean store_generated(void *function, G_GNUC_UNUSED void *value, void *code)
{
	const struct kernel_function *generated = function;

	store_text(code, generated->start, generated->end);
	return FALSE;
}

/* Whatever has been stored, and not forgotten since, is passed over. */
static void complete_text(struct kernel *kernel)
{
	const struct kernel_view *view = &kernel->view;

	if (!kernel->traced)
		return;
	store_text(kernel->code, view->kallsyms->landmarks[MARK_TEXT],
		   view->kallsyms->landmarks[MARK_TEXT_END]);
	unskew_modules_each_text(view->modules, store_text, kernel->code);
	g_tree_foreach(view->generated, store_generated, kernel->code);
}

bool unskew_kernel_store_for_trace(struct kernel *kernel, GError **error)
{
	if (!kernel->code || !kernel->view.kallsyms)
		return unskew_fail(
			error,
			"--pt-kernel needs the kernel's code, from " KCORE_PATH
			" and /proc/kallsyms; run as root, with CONFIG_PROC_KCORE, no lockdown and kernel.kptr_restrict below 2");
	kernel->traced = true;
	complete_text(kernel);
	return true;
}

static void look_at_modules(struct kernel *kernel)
{
	u64 now = unskew_session_stats(kernel->session, -1).time;

	kernel->last_look = g_get_monotonic_time();
	if (!unskew_modules_look(kernel->view.modules, &kernel->unsure_start, &kernel->unsure_end))
		return;
	kernel->settles = now;
	store_unsure(kernel);
	complete_text(kernel);
}

/*
 * Reads everything anew, after records of changes were lost. That is right only for the samples
 * from now on, so all code is in doubt for the earlier ones.
 */
static void start_over(struct kernel *kernel)
{
	struct kernel_view *view = &kernel->view;
	g_autoptr(GArray) symbols = unskew_kallsyms_others();
	const struct kernel_function *old;

	if (!kernel->started_over)
		unskew_output_warn(
			view->output,
			"changes of the kernel's code were missed, so some kernel stacks have the doubt code-changed; start tracers and CPUs before the recording");
	kernel->started_over = true;
	while ((old = unskew_generated_find(view->generated, 0, UINT64_MAX))) {
		struct change_record change = { CHANGE_REMOVED, old->start,
						.size = old->end - old->start };

		unskew_output_add_change(view->output, change.kind, change.address, change.size);
		unskew_generated_change(view->generated, &change);
	}
	g_tree_unref(view->generated);
	view->generated = unskew_generated_new(symbols);
	unskew_generated_store(view->generated, 0, UINT64_MAX, view->output);
	forget_code(kernel, 0, UINT64_MAX);
	kernel->unsure_start = FIRST_CODE_ADDRESS;
	kernel->unsure_end = UINT64_MAX;
	kernel->settles = unskew_session_stats(kernel->session, -1).time;
	store_unsure(kernel);
}

static void catch_up(struct kernel *kernel, bool with_modules)
{
	if (unskew_changes_restart_if_lost(kernel->view.changes))
		start_over(kernel);
	if (with_modules && kernel->view.modules && unskew_modules_have_news(kernel->view.modules))
		look_at_modules(kernel);
}

void unskew_kernel_look(struct kernel *kernel, bool cpu_arrived)
{
	if (cpu_arrived)
		listen_for_changes(kernel);
	unskew_changes_pull(kernel->view.changes);
	catch_up(kernel, true);
	if (kernel->code)
		unskew_kernel_code_forget_nameless(kernel->code);
}

static void free_module_code(void *data, u64 start, u64 end)
{
	struct kernel *kernel = data;
	struct kernel_view *view = &kernel->view;

	unskew_output_add_change(view->output, CHANGE_REMOVED, start, end - start);
	forget_code(kernel, start, end);
	if (unskew_generated_find(view->generated, start, end))
		unskew_generated_store(view->generated, start, end, view->output);
	else
		unskew_changes_forget(view->changes, start, end);
}

/* A trampoline of BPF has its record before its code, which is whole once a patch leads there. */
static void store_trampoline(struct kernel *kernel, const struct change_record *patch,
			     const u8 *bytes)
{
	const struct kernel_function *function;
	s32 displacement;
	u64 target;

	if (patch->size != 1 + sizeof(displacement))
		return;
	memcpy(&displacement, bytes + 1, sizeof(displacement));
	target = patch->address + patch->size + displacement;
	function = unskew_generated_find(kernel->view.generated, target, target + 1);
	if (!function || !g_str_has_prefix(function->name, "bpf_trampoline"))
		return;
	forget_code(kernel, function->start, function->end);
	store_text(kernel->code, function->start, function->end);
}

static void apply_changes(struct kernel *kernel, u64 time)
{
	struct output *output = kernel->view.output;
	struct record record = { .type = RECORD_CHANGE, .pid = KERNEL_PID, .cpu = NO_CPU };
	const struct change_record *change;
	const u8 *bytes;
	u64 made;

	while ((change = unskew_changes_next(kernel->view.changes, time, &bytes, &made))) {
		/* The records that follow get the change's own time. */
		if (kernel->traced)
			output->time = MAX(output->time, made);
		if (change->kind == CHANGE_PATCHED) {
			if (kernel->traced)
				store_trampoline(kernel, change, bytes);
			unskew_kernel_code_patch(kernel->code, change->address, bytes,
						 change->size);
			continue;
		}
		record.change = *change;
		unskew_output_add(output, &record);
		unskew_generated_change(kernel->view.generated, change);
		forget_code(kernel, change->address, change->address + change->size);
		if (kernel->traced && change->kind == CHANGE_ADDED)
			store_text(kernel->code, change->address, change->address + change->size);
	}
}

/* The capture has reached the time from which the kernel's code is known again. */
static void settle(struct kernel *kernel)
{
	struct output *output = kernel->view.output;

	apply_changes(kernel, kernel->settles);
	if (kernel->traced)
		output->time = MAX(output->time, kernel->settles);
	if (kernel->view.modules)
		unskew_modules_settle(kernel->view.modules, free_module_code, kernel);
	kernel->unsure_start = UINT64_MAX;
	kernel->unsure_end = kernel->settles = 0;
	complete_text(kernel);
	store_unsure(kernel);
}

void unskew_kernel_store_changes(struct kernel *kernel, u64 time)
{
	if (kernel->settles && kernel->settles <= time)
		settle(kernel);
	apply_changes(kernel, time);
}

static bool may_be_in_new_module(const struct kernel *kernel, const struct sample *sample)
{
	const struct chain *chain = &sample->chains[CHAIN_KERNEL_PMI];
	bool nameless = unskew_kernel_is_nameless(&kernel->view, sample->ip);

	for (u32 i = 0; i < chain->nr && !nameless; i++)
		nameless = unskew_kernel_is_nameless(&kernel->view, chain->links[i].ip);
	return nameless;
}

void unskew_kernel_store_for(struct kernel *kernel, const struct record *sample)
{
	unskew_kernel_store_changes(kernel, sample->time);
	if (kernel->view.modules && may_be_in_new_module(kernel, &sample->sample) &&
	    g_get_monotonic_time() - kernel->last_look > LOOK_MICROSECONDS)
		look_at_modules(kernel);
	/* Reading may show that records were lost, or that the module that was read has gone. */
	if (kernel->code)
		catch_up(kernel, unskew_kernel_code_store_for(kernel->code, &sample->sample));
}

void unskew_kernel_free(struct kernel *kernel)
{
	if (!kernel)
		return;
	g_clear_pointer(&kernel->code, unskew_kernel_code_free);
	g_tree_unref(kernel->view.generated);
	unskew_modules_free(kernel->view.modules);
	unskew_kallsyms_free(kernel->view.kallsyms);
	unskew_changes_free(kernel->view.changes);
	g_clear_pointer(&kernel->view.kcore, unskew_kcore_close);
	g_free(kernel);
}
