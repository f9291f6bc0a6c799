// SPDX-License-Identifier: GPL-2.0-only
/* Changes the software PMU's settings from inside the guest. */
#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../pmu/control.h"

static bool request(uint32_t what, uint32_t first, uint32_t second)
{
	uint32_t answer = CONTROL_LEAF;

	asm volatile("cpuid" : "+a"(answer), "+b"(first), "+c"(what), "+d"(second));
	return answer == CONTROL_DONE;
}

static int change(enum control_request what, uint32_t first, uint32_t second)
{
	if (request(what, first, second))
		return 0;
	fputs("labctl: no software PMU here; use the lab with --cpu skylake or icelake\n", stderr);
	return 1;
}

/* Parses a number that @end follows, and moves @text past both. */
static bool parse(char **text, char end, uint32_t *number)
{
	unsigned long long value;

	if (!isdigit((unsigned char)**text))
		return false;
	value = strtoull(*text, text, 10);
	*number = value;
	return value <= UINT32_MAX && *(*text)++ == end;
}

int main(int argc, char **argv)
{
	uint32_t min, max, bytes;

	if (argc == 2 && !strcmp(argv[1], "follow")) {
		/* Without a PMU there is no truth to keep, which is no error. */
		request(CONTROL_FOLLOW, 0, 0);
		return 0;
	}
	if (argc == 3 && !strcmp(argv[1], "window") && parse(&argv[2], ':', &min) &&
	    parse(&argv[2], '\0', &max) && min <= max)
		return change(CONTROL_WINDOW, min, max);
	if (argc == 3 && !strcmp(argv[1], "pt-loss") && parse(&argv[2], '\0', &bytes))
		return change(CONTROL_PT_LOSS, bytes, 0);

	fputs("usage: labctl window MIN:MAX | pt-loss BYTES | follow\n", stderr);
	return 2;
}
