/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether a recording's options suit its events, the kernel's limits and the module. */
#ifndef UNSKEW_RECORDER_VET_H
#define UNSKEW_RECORDER_VET_H

#include <uapi/unskew.h>

#include "recorder/event_list.h"
#include "recorder/request.h"

/* What @event gets of the LBR that @options ask for. */
enum lbr_mode unskew_lbr_of(const struct record_options *options, const struct event *event);
bool unskew_vet_options(const struct record_options *options, const struct event_list *list,
			GError **error);
bool unskew_vet_module(const struct record_options *options, const struct event_list *list,
		       const struct unskew_info *module, GError **error);

#endif
