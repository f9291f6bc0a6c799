// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/sorted.h"
#include "recorder/generated.h"

#define MAX_SUBPROGRAMS 256

static int compare_functions(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
	return sorted_compare_u64(a, b);
}

static int locate_range(const void *function, const void *range)
{
	const struct kernel_function *a = range, *b = function;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

const struct kernel_function *unskew_generated_find(GTree *generated, u64 start, u64 end)
{
	return g_tree_search(generated, locate_range,
			     &(struct kernel_function){ .start = start, .end = end });
}

static void insert(GTree *generated, const struct kernel_function *function)
{
	struct kernel_function *copy = g_memdup2(function, sizeof(*function));

	g_tree_replace(generated, copy, copy);
}

static int bpf(enum bpf_cmd command, union bpf_attr *request)
{
	return (int)syscall(SYS_bpf, command, request, sizeof(*request));
}

static void measure_program(GTree *generated, u32 id)
{
	u64 starts[MAX_SUBPROGRAMS] = {};
	u32 sizes[MAX_SUBPROGRAMS] = {};
	struct bpf_prog_info info = {
		.nr_jited_ksyms = MAX_SUBPROGRAMS,
		.nr_jited_func_lens = MAX_SUBPROGRAMS,
		.jited_ksyms = (uintptr_t)starts,
		.jited_func_lens = (uintptr_t)sizes,
	};
	union bpf_attr request;
	int fd;

	memset(&request, 0, sizeof(request));
	request.prog_id = id;
	fd = bpf(BPF_PROG_GET_FD_BY_ID, &request);
	if (fd < 0)
		return;
	request.info.bpf_fd = fd;
	request.info.info_len = sizeof(info);
	request.info.info = (uintptr_t)&info;
	bpf(BPF_OBJ_GET_INFO_BY_FD, &request);
	close(fd);
	for (u32 i = 0; i < MAX_SUBPROGRAMS && sizes[i]; i++) {
		struct kernel_function *function = g_tree_lookup(generated, &starts[i]);

		if (function)
			function->end = function->start + sizes[i];
	}
}

/* kallsyms has no sizes, and a program may be followed by a filter that has no name. */
static void measure_programs(GTree *generated)
{
	union bpf_attr request;

	memset(&request, 0, sizeof(request));
	for (; !bpf(BPF_PROG_GET_NEXT_ID, &request); request.start_id = request.next_id)
		measure_program(generated, request.next_id);
}

GTree *unskew_generated_new(const GArray *symbols)
{
	GTree *generated = g_tree_new_full(compare_functions, NULL, g_free, NULL);

	for (guint i = 0; i < symbols->len; i++) {
		struct kernel_function function = g_array_index(symbols, struct kernel_function, i);

		function.end = MIN(function.end, function.start + CAPTURE_PAGE_SIZE);
		if (owner_is_generator(function.module))
			insert(generated, &function);
	}
	if (g_tree_nnodes(generated))
		measure_programs(generated);
	return generated;
}

void unskew_generated_change(GTree *generated, const struct change_record *change)
{
	u64 start = change->address, end = start + change->size;
	struct kernel_function *old;

	while ((old = (struct kernel_function *)unskew_generated_find(generated, start, end))) {
		if (old->start < start)
			old->end = start;
		else
			g_tree_remove(generated, old);
	}
	if (change->kind == CHANGE_ADDED && change->size)
		insert(generated,
		       &(struct kernel_function){ start, end, g_intern_string(change->owner),
						  g_intern_string(change->name), 't' });
}

void unskew_generated_store(GTree *generated, u64 start, u64 end, struct output *output)
{
	struct record record = { .type = RECORD_CHANGE, .pid = KERNEL_PID, .cpu = NO_CPU };

	for (GTreeNode *node = g_tree_node_first(generated); node; node = g_tree_node_next(node)) {
		const struct kernel_function *function = g_tree_node_key(node);

		record.change = (struct change_record){ CHANGE_ADDED, function->start,
							function->end - function->start,
							function->name, function->module };
		if (function->start < end && function->end > start)
			unskew_output_add(output, &record);
	}
}
