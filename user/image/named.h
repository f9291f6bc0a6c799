/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A binary that the user names, where no capture says what it should be. */
#ifndef UNSKEW_IMAGE_NAMED_H
#define UNSKEW_IMAGE_NAMED_H

#include "image/locate.h"

/* Returns NULL, with @error set, unless @path is a whole, linked x86-64 program or library. */
struct binary *unskew_named_open(const char *path, struct locator *locator, GError **error);
bool unskew_named_same_file(const struct binary *a, const struct binary *b);

#endif
