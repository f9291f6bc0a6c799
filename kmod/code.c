// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>
#include <linux/uaccess.h>

#include "code.h"
#include "regs.h"

#define LINE_SIZE ((unsigned long)UNSKEW_CODE_LINE_SIZE)

struct lines {
	struct unskew_output *out;
	struct unskew_span span;
	u64 tried[UNSKEW_MAX_CODE_LINES]; /* the ring is not read back */
	unsigned int nr_tried;
};

static bool read_line(struct unskew_code_line *line)
{
	unsigned long from = line->address;

	if (!unskew_is_kernel_address(from))
		return current->mm &&
		       !copy_from_user_nmi(line->bytes, (const void __user *)from, LINE_SIZE);
	/* Only the kernel's text, modules and BPF programs: elsewhere there may be device memory. */
	return from >= __START_KERNEL_map && from < MODULES_END &&
	       !copy_from_kernel_nofault(line->bytes, (const void *)from, LINE_SIZE);
}

static void copy_line(struct lines *lines, u64 address)
{
	struct unskew_code_line line = { .address = address }, *to;

	for (unsigned int i = 0; i < lines->nr_tried; i++) {
		if (lines->tried[i] == address)
			return;
	}
	lines->tried[lines->nr_tried++] = address;
	if (!read_line(&line))
		return;
	to = unskew_output_extend(lines->out, &lines->span, 1, sizeof(line));
	if (to)
		*to = line;
}

/* The IP's line and its two neighbours. The next page may be anything, so it is never touched. */
static void copy_around(struct lines *lines, u64 ip)
{
	u64 line = round_down(ip, LINE_SIZE);

	if (!ip)
		return;
	if (offset_in_page(line))
		copy_line(lines, line - LINE_SIZE);
	copy_line(lines, line);
	if (offset_in_page(line + LINE_SIZE))
		copy_line(lines, line + LINE_SIZE);
}

struct unskew_span unskew_code_copy(struct unskew_output *out, const struct unskew_sample *sample)
{
	const u64 ips[] = { sample->ip, sample->pebs.value[UNSKEW_REG_IP],
			    sample->pmi.value[UNSKEW_REG_IP], sample->user.value[UNSKEW_REG_IP] };
	struct lines lines = { .out = out };

	BUILD_BUG_ON(3 * ARRAY_SIZE(ips) > UNSKEW_MAX_CODE_LINES);
	for (unsigned int i = 0; i < ARRAY_SIZE(ips); i++)
		copy_around(&lines, ips[i]);
	return lines.span;
}
