// SPDX-License-Identifier: GPL-2.0-only
/* usage: with_fexit FUNCTION COMMAND...: runs it with a BPF trampoline around a kernel function. */
#include <fcntl.h>
#include <linux/btf.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "bpf.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

static const struct btf_header *read_btf(void)
{
	int fd = open(BTF_PATH, O_RDONLY | O_CLOEXEC);
	struct stat status;
	ssize_t got = 1;
	char *bytes;

	if (fd < 0 || fstat(fd, &status))
		err(1, BTF_PATH);
	bytes = malloc(status.st_size);
	for (off_t done = 0; bytes && got > 0; done += got)
		got = read(fd, bytes + done, status.st_size - done);
	if (got)
		err(1, BTF_PATH);
	return (const struct btf_header *)bytes;
}

static size_t words_after(const struct btf_type *type)
{
	size_t members = BTF_INFO_VLEN(type->info);

	switch (BTF_INFO_KIND(type->info)) {
	case BTF_KIND_INT:
	case BTF_KIND_VAR:
	case BTF_KIND_DECL_TAG:
		return 1;
	case BTF_KIND_ARRAY:
		return 3;
	case BTF_KIND_ENUM:
	case BTF_KIND_FUNC_PROTO:
		return 2 * members;
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_DATASEC:
	case BTF_KIND_ENUM64:
		return 3 * members;
	default:
		return 0;
	}
}

static unsigned int id_of(const struct btf_header *btf, const char *function)
{
	const char *data = (const char *)btf + btf->hdr_len;

	for (size_t at = 0, id = 1; at < btf->type_len; id++) {
		const struct btf_type *type = (const void *)(data + btf->type_off + at);

		if (BTF_INFO_KIND(type->info) == BTF_KIND_FUNC &&
		    !strcmp(data + btf->str_off + type->name_off, function))
			return id;
		at += sizeof(*type) + 4 * words_after(type);
	}
	errx(1, "the kernel has no function %s", function);
}

int main(int argc, char **argv)
{
	static const struct bpf_insn program[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr request;
	int fd;

	if (argc < 3)
		errx(2, "give a function and a command");
	request.prog_type = BPF_PROG_TYPE_TRACING;
	request.expected_attach_type = BPF_TRACE_FEXIT;
	request.attach_btf_id = id_of(read_btf(), argv[1]);
	fd = load_program(&request, "at_exit", program, sizeof(program));
	request.raw_tracepoint.prog_fd = fd;
	fcntl(bpf(BPF_RAW_TRACEPOINT_OPEN, &request), F_SETFD, 0);
	execvp(argv[2], argv + 2);
	err(1, "%s", argv[2]);
}
