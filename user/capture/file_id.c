// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <zlib.h>

#include "capture/file_id.h"

struct file_id unskew_file_id_of(int fd)
{
	struct stat status;
	long generation = 0;

	if (fstat(fd, &status))
		return (struct file_id){};
	if (ioctl(fd, FS_IOC_GETVERSION, &generation))
		generation = 0;
	return (struct file_id){ status.st_dev, status.st_ino, generation,
				 nanoseconds_of(status.st_mtim), nanoseconds_of(status.st_ctim) };
}

enum inode_match unskew_file_id_match(const struct file_id *id,
				      const struct mapping_record *mapping)
{
	if (!mapping->inode || !id->inode)
		return INODE_UNKNOWN;
	if (id->inode != mapping->inode)
		return id->device == mapping->device ? INODE_OTHER : INODE_UNKNOWN;
	/* Devices are not compared here: btrfs and overlayfs give stat() another one than perf. */
	if (id->generation && mapping->generation && id->generation != mapping->generation)
		return INODE_OTHER;
	return INODE_SAME;
}

u32 unskew_code_sum(Elf *elf)
{
	GElf_Ehdr header;
	GElf_Phdr program;
	uLong sum = 0;

	for (int i = 0; gelf_getehdr(elf, &header) && gelf_getphdr(elf, i, &program); i++) {
		/* The code may share its segment with the headers, which strip rewrites. */
		u64 headers = header.e_phoff + (u64)header.e_phnum * header.e_phentsize;
		u64 skipped = program.p_offset ? 0 : MIN(headers, program.p_filesz);
		const Elf_Data *code;

		if (program.p_type != PT_LOAD || !(program.p_flags & PF_X))
			continue;
		sum = crc32_z(sum, (const u8 *)&program.p_vaddr, sizeof(program.p_vaddr));
		code = elf_getdata_rawchunk(elf, (s64)(program.p_offset + skipped),
					    program.p_filesz - skipped, ELF_T_BYTE);
		if (code && code->d_size)
			sum = crc32_z(sum, code->d_buf, code->d_size);
	}
	return sum ?: 1;
}
