// SPDX-License-Identifier: GPL-2.0-only
/* Prints the stepper's true stack at each instruction, for the lab's truth to be held against. */
#include <err.h>
#include <stdio.h>

#include "shadow.h"

int main(int argc, char **argv)
{
	struct shadow shadow;
	struct child child;

	if (argc < 2)
		errx(2, "name a program, and its arguments");
	child_start(&child, argv + 1, false, 0);
	shadow_start(&shadow, &child, true);
	for (;; shadow_follow(&shadow, &child)) {
		const struct call *call;

		printf("%" PRIx64, child.regs.value[REG_IP]);
		for (call = shadow.top; call->caller; call = call->caller)
			printf(" %" PRIx64, call->ip);
		puts(call->kind == CALL_ROOT ? " root" : " partial");
		if (!child_step(&child))
			return 0;
	}
}
