// SPDX-License-Identifier: GPL-2.0-only
/* /dev/unskew: checks each caller, and passes its requests to the file's session. */
#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/security.h>
#include <linux/uaccess.h>

#include "counter.h"
#include "device.h"
#include "pebs.h"
#include "ring.h"
#include "session.h"

union request {
	struct unskew_info info;
	struct unskew_config config;
	struct unskew_ring_request ring;
	struct unskew_counter_request counter;
	struct unskew_stats stats;
	struct unskew_times times;
};

/*
 * Kernel counters skip the checks of perf_event_open(), so the module makes its own. It makes them
 * on every use, since a descriptor can be inherited or passed on.
 */
static int check_access(void)
{
	if (!perfmon_capable())
		return -EACCES;
	return security_locked_down(LOCKDOWN_PERF);
}

static int device_open(struct inode *inode, struct file *file)
{
	int err = check_access();

	if (err)
		return err;
	file->private_data = unskew_session_create();
	if (IS_ERR(file->private_data))
		return PTR_ERR(file->private_data);
	return nonseekable_open(inode, file);
}

static int device_release(struct inode *inode, struct file *file)
{
	unskew_session_destroy(file->private_data);
	return 0;
}

static int get_info(struct unskew_info *info)
{
	info->abi_version = UNSKEW_ABI_VERSION;
	info->nr_cpus = nr_cpu_ids;
	info->flags |= UNSKEW_INFO_CODE | UNSKEW_INFO_FULL | UNSKEW_INFO_FP_SWITCHES |
		       UNSKEW_INFO_DATA;
	if (IS_ENABLED(CONFIG_UNWINDER_ORC))
		info->flags |= UNSKEW_INFO_ORC;
	unskew_pebs_describe(info);
	return 0;
}

/* Returns this module's number for @cmd, which may differ from the caller's in its size, or 0. */
static unsigned int find_command(unsigned int cmd)
{
	static const unsigned int commands[] = {
		UNSKEW_IOC_INFO,  UNSKEW_IOC_CONFIGURE, UNSKEW_IOC_ADD_RING, UNSKEW_IOC_ADD_COUNTER,
		UNSKEW_IOC_START, UNSKEW_IOC_STOP,	UNSKEW_IOC_STATS,    UNSKEW_IOC_TIMES,
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!((cmd ^ commands[i]) & ~IOCSIZE_MASK))
			return commands[i];
	}
	return 0;
}

static int run_command(struct unskew_session *session, unsigned int command, union request *request)
{
	switch (command) {
	case UNSKEW_IOC_INFO:
		return get_info(&request->info);
	case UNSKEW_IOC_CONFIGURE:
		return unskew_session_configure(session, &request->config);
	case UNSKEW_IOC_ADD_RING:
		return unskew_session_add_ring(session, &request->ring);
	case UNSKEW_IOC_ADD_COUNTER:
		return unskew_counter_add(session, &request->counter);
	case UNSKEW_IOC_START:
		return unskew_session_start(session);
	case UNSKEW_IOC_STOP:
		return unskew_session_stop(session);
	case UNSKEW_IOC_STATS:
		return unskew_session_get_stats(session, &request->stats);
	case UNSKEW_IOC_TIMES:
		return unskew_session_get_times(session, &request->times);
	default:
		return -ENOTTY;
	}
}

static long device_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	unsigned int command = find_command(cmd);
	size_t ours = _IOC_SIZE(command), theirs = _IOC_SIZE(cmd);
	void __user *user = (void __user *)arg;
	union request request;
	int err;

	err = check_access();
	if (err)
		return err;

	memset(&request, 0, sizeof(request));
	if (command & IOC_IN) {
		err = copy_struct_from_user(&request, min(ours, sizeof(request)), user, theirs);
		if (err)
			return err;
	}

	err = run_command(file->private_data, command, &request);
	if (err || !(command & IOC_OUT))
		return err;

	if (theirs > ours && clear_user(user + ours, theirs - ours))
		return -EFAULT;
	return copy_to_user(user, &request, min3(ours, theirs, sizeof(request))) ? -EFAULT : 0;
}

/* Context: process, with the mmap lock held, so the session's lock must not be taken. */
static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct unskew_ring *ring;
	int err = check_access();

	if (err)
		return err;
	ring = unskew_session_ring(file->private_data, vma->vm_pgoff / 2);
	if (!ring)
		return -ENXIO;
	return unskew_ring_mmap(ring, vma, vma->vm_pgoff % 2);
}

static __poll_t device_poll(struct file *file, poll_table *wait)
{
	struct unskew_session *session = file->private_data;
	unsigned int cpu;

	if (check_access())
		return EPOLLERR;

	poll_wait(file, &session->readers, wait);
	/* Pairs with wq_has_sleeper() in deliver(): it sees this waiter, or this sees its head. */
	smp_mb();
	for_each_possible_cpu(cpu) {
		struct unskew_ring *ring = unskew_session_ring(session, cpu);

		if (ring && unskew_ring_wants_reader(ring))
			return EPOLLIN | EPOLLRDNORM;
	}
	return 0;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = device_mmap,
	.poll = device_poll,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "unskew",
	.fops = &operations,
	.mode = 0600,
};

int __init unskew_device_init(void)
{
	return misc_register(&device);
}

void unskew_device_exit(void)
{
	misc_deregister(&device);
}
