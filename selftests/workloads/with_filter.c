// SPDX-License-Identifier: GPL-2.0-only
/*
 * usage: with_filter NAME CALLS ROUNDS COMMAND...
 * Runs a BPF program that calls a helper CALLS times, and keeps it loaded until the command ends.
 */
#include <fcntl.h>
#include <stdlib.h>

#include "bpf.h"

#define MAX_CALLS 32

int main(int argc, char **argv)
{
	static union bpf_attr request;
	static char packet[64];
	struct bpf_insn program[MAX_CALLS + 1];
	long calls = argc > 4 ? strtol(argv[2], NULL, 10) : 0;
	int fd;

	if (calls < 1 || calls > MAX_CALLS)
		errx(2, "give a name, 1 to %d calls, the rounds and a command", MAX_CALLS);
	for (int i = 0; i < calls; i++)
		program[i] = (struct bpf_insn){ .code = BPF_JMP | BPF_CALL,
						.imm = BPF_FUNC_get_prandom_u32 };
	program[calls] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
	request.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	fd = load_program(&request, argv[1], program, (calls + 1) * sizeof(*program));
	request.test.prog_fd = fd;
	request.test.data_in = (unsigned long)packet;
	request.test.data_size_in = sizeof(packet);
	request.test.repeat = strtol(argv[3], NULL, 10);
	bpf(BPF_PROG_TEST_RUN, &request);
	fcntl(fd, F_SETFD, 0);
	execvp(argv[4], argv + 4);
	err(1, "%s", argv[4]);
}
