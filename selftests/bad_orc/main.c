// SPDX-License-Identifier: GPL-2.0-only
/* Writing N to the parameter "spin" runs the functions of faults.S N times. */
#include <linux/module.h>
#include <linux/sched.h>

unsigned long orc_leaf(unsigned long x);
unsigned long orc_ignores_pushes(unsigned long x, void *decoy);
unsigned long orc_stale_epilogue(unsigned long x, void *decoy);

noinline unsigned long orc_leaf(unsigned long x)
{
	return x * 6364136223846793005UL + (x >> 29) + 1;
}

static int orc_spin(const char *text, const struct kernel_param *param)
{
	void *decoy = __builtin_return_address(0);
	unsigned long x = 1, count;
	int error = kstrtoul(text, 0, &count);

	for (; !error && count; count--) {
		x = orc_stale_epilogue(orc_ignores_pushes(x, decoy), decoy);
		if (!(x >> 56))
			cond_resched();
	}
	return error;
}
module_param_call(spin, orc_spin, NULL, NULL, 0200);

MODULE_DESCRIPTION("Code with faults in its ORC data, for unskew's tests");
MODULE_LICENSE("GPL");
