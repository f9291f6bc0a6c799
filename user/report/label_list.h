/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Numbers the labels of frames from 0, in the order in which they are first seen. */
#ifndef UNSKEW_REPORT_LABEL_LIST_H
#define UNSKEW_REPORT_LABEL_LIST_H

#include "base/base.h"

/* All are interned: compare the pointers. */
struct label {
	const char *name;
	const char *dso; /* NULL for one that is no function */
	const char *line; /* NULL unless a function's source lines are told apart */
};

struct label_list {
	GPtrArray *by_number;
	GHashTable *set;
};

void unskew_label_list_init(struct label_list *list);
void unskew_label_list_clear(struct label_list *list);
/* Adds @label if it is new. */
u32 unskew_label_number(struct label_list *list, struct label label);

static inline u32 label_count(const struct label_list *list)
{
	return list->by_number->len;
}

static inline const struct label *label_at(const struct label_list *list, u32 number)
{
	return list->by_number->pdata[number];
}

#endif
