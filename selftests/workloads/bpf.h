/* SPDX-License-Identifier: GPL-2.0-only */
/* Loads BPF programs without libbpf. */
#ifndef WORKLOAD_BPF_H
#define WORKLOAD_BPF_H

#include <err.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Runs the command, and leaves @request zeroed for the next. */
static inline int bpf(enum bpf_cmd command, union bpf_attr *request)
{
	int result = syscall(SYS_bpf, command, request, sizeof(*request));

	if (result < 0)
		err(1, "BPF command %d", command);
	memset(request, 0, sizeof(*request));
	return result;
}

static inline int load_program(union bpf_attr *request, const char *name,
			       const struct bpf_insn *program, size_t size)
{
	strncpy(request->prog_name, name, sizeof(request->prog_name) - 1);
	request->insns = (unsigned long)program;
	request->insn_cnt = size / sizeof(*program);
	request->license = (unsigned long)"GPL";
	return bpf(BPF_PROG_LOAD, request);
}

#endif
