// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include "recorder/kcore.h"

struct kcore {
	int fd;
	GArray *segments; /* of GElf_Phdr */
};

static GArray *read_segments(int fd)
{
	GArray *segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
	GElf_Phdr segment;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_vaddr >= FIRST_CODE_ADDRESS)
			g_array_append_val(segments, segment);
	}
	elf_end(elf);
	return segments;
}

struct kcore *unskew_kcore_open(void)
{
	int fd = open(KCORE_PATH, O_RDONLY | O_CLOEXEC);
	struct kcore *kcore;

	if (fd < 0)
		return NULL;
	kcore = g_new(struct kcore, 1);
	*kcore = (struct kcore){ fd, read_segments(fd) };
	return kcore;
}

static const GElf_Phdr *segment_with(const struct kcore *kcore, u64 address)
{
	for (unsigned int i = 0; i < kcore->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(kcore->segments, GElf_Phdr, i);

		if (address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

bool unskew_kcore_narrow(const struct kcore *kcore, u64 inside, u64 *start, u64 *end)
{
	const GElf_Phdr *segment = segment_with(kcore, inside);

	if (!segment)
		return false;
	*start = MAX(*start, segment->p_vaddr);
	*end = MIN(*end, segment->p_vaddr + segment->p_filesz);
	return true;
}

bool unskew_kcore_read(const struct kcore *kcore, u64 address, void *buffer, size_t size)
{
	const GElf_Phdr *segment = segment_with(kcore, address);
	u64 at = segment ? address - segment->p_vaddr : 0;

	return segment && size <= segment->p_filesz - at &&
	       pread(kcore->fd, buffer, size, (off_t)(segment->p_offset + at)) == (ssize_t)size;
}

void unskew_kcore_close(struct kcore *kcore)
{
	close(kcore->fd);
	g_array_unref(kcore->segments);
	g_free(kcore);
}
