/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Paths that people give. */
#ifndef UNSKEW_BASE_PATH_H
#define UNSKEW_BASE_PATH_H

#include "base/base.h"

/* Why @path is no @directory, or else no regular file, with the cure; NULL if it is one. */
char *unskew_path_problem(const char *path, bool directory);

#endif
