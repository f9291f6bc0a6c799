// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>
#include <linux/uaccess.h>

#include "code.h"
#include "regs.h"

#define LINE_SIZE ((unsigned long)UNSKEW_CODE_LINE_SIZE)
#define LINES_PER_IP 3

/* Whole lines in one page, so that either all of them can be read or none. */
struct stretch {
	unsigned long first;
	unsigned long last;
};

/* The IP's line and its two neighbours. The next page may be anything, so it is never touched. */
static struct stretch stretch_around(unsigned long ip)
{
	unsigned long line = round_down(ip, LINE_SIZE);

	return (struct stretch){ offset_in_page(line) ? line - LINE_SIZE : line,
				 offset_in_page(line + LINE_SIZE) ? line + LINE_SIZE : line };
}

/*
 * Takes the lines of @done out of @stretch, and returns whether any are left. @done has two lines or
 * more and @stretch at most three, so what is left is never in two parts.
 */
static bool leave_out(struct stretch *stretch, struct stretch done)
{
	if (done.last < stretch->first || done.first > stretch->last)
		return true;
	if (done.first > stretch->first)
		stretch->last = done.first - LINE_SIZE;
	else if (done.last < stretch->last)
		stretch->first = done.last + LINE_SIZE;
	else
		return false;
	return true;
}

static bool read_code(void *to, unsigned long from, size_t size)
{
	if (!unskew_is_kernel_address(from))
		return current->mm && !copy_from_user_nmi(to, (const void __user *)from, size);
	/* Only the kernel's text, modules and BPF programs: elsewhere there may be device memory. */
	return from >= __START_KERNEL_map && from < MODULES_END &&
	       !copy_from_kernel_nofault(to, (const void *)from, size);
}

static void copy_lines(struct unskew_output *out, struct unskew_span *span, struct stretch stretch)
{
	unsigned int nr = (stretch.last - stretch.first) / LINE_SIZE + 1;
	u8 bytes[LINES_PER_IP][UNSKEW_CODE_LINE_SIZE];
	struct unskew_code_line *lines;

	if (nr > LINES_PER_IP || !read_code(bytes, stretch.first, nr * LINE_SIZE))
		return;
	lines = unskew_output_extend(out, span, nr, sizeof(*lines));
	for (unsigned int i = 0; lines && i < nr; i++) {
		lines[i].address = stretch.first + i * LINE_SIZE;
		memcpy(lines[i].bytes, bytes[i], LINE_SIZE);
	}
}

struct unskew_span unskew_code_copy(struct unskew_output *out, const struct unskew_sample *sample)
{
	const u64 ips[] = { sample->ip, sample->pebs.value[UNSKEW_REG_IP],
			    sample->pmi.value[UNSKEW_REG_IP], sample->user.value[UNSKEW_REG_IP] };
	struct stretch done[ARRAY_SIZE(ips)];
	struct unskew_span span = {};
	unsigned int nr_done = 0;

	BUILD_BUG_ON(LINES_PER_IP * ARRAY_SIZE(ips) > UNSKEW_MAX_CODE_LINES);
	for (unsigned int i = 0; i < ARRAY_SIZE(ips); i++) {
		struct stretch stretch;
		bool is_new = true;

		/* The IPs of a sample mostly share their line. */
		if (!ips[i] || (i && ips[i - 1] && (ips[i] ^ ips[i - 1]) < LINE_SIZE))
			continue;
		stretch = done[nr_done] = stretch_around(ips[i]);
		for (unsigned int k = 0; is_new && k < nr_done; k++)
			is_new = leave_out(&stretch, done[k]);
		if (!is_new)
			continue;
		nr_done++;
		copy_lines(out, &span, stretch);
	}
	return span;
}
