// SPDX-License-Identifier: GPL-2.0-only
/* Code that the kernel compiles itself, and that has no ORC data. */
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "load.h"

/* It calls a helper, so that the program is a caller as well as a leaf. */
static void filter_socket(void)
{
	static const struct bpf_insn program[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_6, .src_reg = BPF_REG_1 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_prandom_u32 },
		{ .code = BPF_STX | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_10, .off = -8 },
		{ .code = BPF_LDX | BPF_MEM | BPF_W, .src_reg = BPF_REG_6 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	union bpf_attr request;
	int pair[2], filter;

	memset(&request, 0, sizeof(request));
	request.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	request.insn_cnt = ARRAY_SIZE(program);
	request.insns = (unsigned long)program;
	request.license = (unsigned long)"GPL";
	filter = TRY(syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request)));
	if (filter < 0 || TRY(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair)))
		return;
	TRY(setsockopt(pair[1], SOL_SOCKET, SO_ATTACH_BPF, &filter, sizeof(filter)));
	TRY(write(pair[0], buffer, 1));
}

/* It reads an argument, or else the kernel would cache its answers and never run it. */
static void filter_syscalls(void)
{
	struct sock_filter program[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, -1U, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { ARRAY_SIZE(program), program };

	TRY(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	TRY(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	syscall(SYS_close, -1);
}

void load_bpf(void)
{
	filter_socket();
	filter_syscalls();
	/* The recorder copies a program's code while it is loaded. */
	sleep(1);
}
