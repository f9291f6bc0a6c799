// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>

#include "counter.h"
#include "device.h"
#include "nmi.h"
#include "pebs.h"

static int __init unskew_init(void)
{
	int err;

	unskew_pebs_init();

	err = unskew_nmi_init();
	if (err)
		return err;
	err = unskew_counter_init();
	if (err)
		goto undo_nmi;
	err = unskew_device_init();
	if (err)
		goto undo_counter;
	return 0;

undo_counter:
	unskew_counter_exit();
undo_nmi:
	unskew_nmi_exit();
	return err;
}

/* Each session holds the module through its file, so none is left. */
static void __exit unskew_exit(void)
{
	unskew_device_exit();
	unskew_counter_exit();
	unskew_nmi_exit();
}

module_init(unskew_init);
module_exit(unskew_exit);
MODULE_DESCRIPTION("Samples with both the PEBS and the interrupt registers");
MODULE_LICENSE("GPL");
