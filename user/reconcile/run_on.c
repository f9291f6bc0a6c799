// SPDX-License-Identifier: GPL-2.0-or-later
/* The counter runs on from the PEBS record to the PMI: through the window, and then some more. */
#include <math.h>

#include "reconcile/reconcile.h"

#define LATENCY_MEMORY 256

u64 unskew_run_on_error(const struct evidence *evidence, u64 distance)
{
	double error =
		fabs((double)distance + evidence->latency - (double)evidence->sample->run_on);

	return (u64)MIN(error, UINT32_MAX);
}

void unskew_run_on_learn(struct evidence *evidence, u64 distance)
{
	double latency = (double)evidence->sample->run_on - (double)distance;

	if (!evidence->sample->run_on)
		return;
	evidence->latency_samples = MIN(evidence->latency_samples + 1, LATENCY_MEMORY);
	evidence->latency += (latency - evidence->latency) / evidence->latency_samples;
}
