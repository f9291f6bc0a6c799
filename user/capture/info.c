// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/info.h"

static void clear_event(void *element)
{
	struct event_info *event = element;

	g_free(event->name);
	g_free(event->programmed);
}

void unskew_info_init(struct capture_info *info)
{
	*info = (struct capture_info){ .events = g_array_new(FALSE, TRUE,
							     sizeof(struct event_info)) };
	g_array_set_clear_func(info->events, clear_event);
}

void unskew_info_clear(struct capture_info *info)
{
	g_clear_pointer(&info->events, g_array_unref);
	g_clear_pointer(&info->arch, g_free);
	g_clear_pointer(&info->cpu_name, g_free);
	g_clear_pointer(&info->cpu_id, g_free);
	g_clear_pointer(&info->microcode, g_free);
	g_clear_pointer(&info->kernel_release, g_free);
	g_clear_pointer(&info->pebs_format, g_free);
	g_clear_pointer(&info->label, g_free);
	g_clear_pointer(&info->command, g_free);
}
