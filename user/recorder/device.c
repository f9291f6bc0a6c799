// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "recorder/device.h"
#include "recorder/sysfs.h"

#define NOT_LOADED \
	"the unskew module is not loaded; run 'sudo modprobe unskew', or insmod unskew.ko"

bool unskew_device_error_is_absence(const GError *error)
{
	return !strcmp(error->message, NOT_LOADED);
}

char *unskew_device_lockdown(void)
{
	g_autofree char *modes = unskew_sysfs_text("/sys/kernel/security/lockdown");
	const char *mode = modes ? strchr(modes, '[') : NULL;

	return mode ? g_strndup(mode + 1, strcspn(mode + 1, "]")) : NULL;
}

static void explain(int code, GError **error)
{
	g_autofree char *lockdown = unskew_device_lockdown();
	bool missing = code == ENOENT || code == ENODEV || code == ENXIO;

	if (missing && g_file_test("/sys/module/unskew", G_FILE_TEST_EXISTS))
		unskew_fail(error, "the unskew module is loaded, but " UNSKEW_DEVICE
				   " is missing; in a container, pass that device in");
	else if (missing)
		unskew_fail(error, NOT_LOADED);
	else if (code == EPERM && (!lockdown || !strcmp(lockdown, "confidentiality")))
		unskew_fail(
			error,
			"kernel lockdown or a security policy forbids sampling registers; boot with lockdown=integrity or none");
	else if (code == EACCES || code == EPERM)
		unskew_fail(error, "no permission for " UNSKEW_DEVICE
				   "; run as root, or with CAP_PERFMON and access to that file");
	else
		unskew_fail(error,
			    "cannot open " UNSKEW_DEVICE ": %s; 'unskew doctor' checks the set-up",
			    g_strerror(code));
}

int unskew_device_open(struct unskew_info *info, GError **error)
{
	int fd = open(UNSKEW_DEVICE, O_RDWR | O_CLOEXEC);

	if (fd < 0) {
		explain(errno, error);
		return -1;
	}
	*info = (struct unskew_info){};
	if (!ioctl(fd, UNSKEW_IOC_INFO, info) && info->abi_version == UNSKEW_ABI_VERSION)
		return fd;
	unskew_fail(
		error,
		"the loaded module has ABI version %u, and this unskew needs %u; load the module that came with it",
		info->abi_version, UNSKEW_ABI_VERSION);
	close(fd);
	return -1;
}
