// SPDX-License-Identifier: GPL-2.0-only
/* Steers the software PMU from inside the guest. */
#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../pmu/control.h"

/* Replaces both arguments with the answer. */
static bool request(uint32_t what, uint32_t *first, uint32_t *second)
{
	uint32_t answer = CONTROL_LEAF;

	asm volatile("cpuid" : "+a"(answer), "+b"(*first), "+c"(what), "+d"(*second));
	return answer == CONTROL_DONE;
}

static int complain(void)
{
	fputs("labctl: no software PMU here; use the lab with --cpu skylake or icelake\n", stderr);
	return 1;
}

static int change(enum control_request what, uint32_t first, uint32_t second)
{
	return request(what, &first, &second) ? 0 : complain();
}

static int print_meter(void)
{
	static const char *const names[NR_METER_PLACES] = { "pmi", "user", "kernel" };

	for (uint32_t place = 0; place < NR_METER_PLACES; place++) {
		uint32_t low = place, high = 0;

		if (!request(CONTROL_METER, &low, &high))
			return complain();
		printf("%s %llu%c", names[place], (unsigned long long)high << 32 | low,
		       place + 1 < NR_METER_PLACES ? ' ' : '\n');
	}
	return 0;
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
	uint32_t min = 0, max = 0, bytes;

	if (argc == 2 && (!strcmp(argv[1], "follow") || !strcmp(argv[1], "unfollow"))) {
		uint32_t start = !strcmp(argv[1], "follow");

		/* Without a PMU there is no truth to keep, which is no error. */
		request(CONTROL_FOLLOW, &start, &max);
		return 0;
	}
	if (argc == 2 && !strcmp(argv[1], "meter"))
		return print_meter();
	if (argc == 3 && !strcmp(argv[1], "window") && parse(&argv[2], ':', &min) &&
	    parse(&argv[2], '\0', &max) && min <= max)
		return change(CONTROL_WINDOW, min, max);
	if (argc == 3 && !strcmp(argv[1], "pt-loss") && parse(&argv[2], '\0', &bytes))
		return change(CONTROL_PT_LOSS, bytes, 0);

	fputs("usage: labctl window MIN:MAX | pt-loss BYTES | meter | [un]follow\n", stderr);
	return 2;
}
