/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A file of known registers and stacks, one for each PMI. It serves to score finished results. */
#ifndef UNSKEW_CHECK_TRUTH_H
#define UNSKEW_CHECK_TRUTH_H

#include "capture/info.h"

struct true_instant {
	struct regs regs;
	GArray *stack; /* of u64, leaf first; NULL if there is no such instant */
	bool partial; /* it does not reach the root */
};

struct true_sample {
	u32 cpu;
	bool used;
	bool user_saved; /* else the PMI struck entry or exit code */
	struct data_access data; /* its address and latency, where the line has them */
	struct true_instant event;
	struct true_instant pebs;
	struct true_instant pmi;
	struct true_instant user;
};

/* Sets *@cut if the last line breaks off, as when the run was killed. */
struct truth *unskew_truth_read(const char *path, bool *cut, GError **error);
void unskew_truth_free(struct truth *truth);
/* Finds a sample by its IP and registers. Each is found once; NULL if none fits. */
const struct true_sample *unskew_truth_match(struct truth *truth, const struct record *record,
					     bool precise);
/* The name of a captured register or data field that is not the true one, such as "pmi.ax"; else NULL. */
char *unskew_truth_wrong_register(const struct true_sample *truth, const struct sample *sample);

#endif
