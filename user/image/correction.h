/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The mapping records can be wrong: mremap() moves code without a record, records get lost, and
 * code is patched. A sample's own copy of the code shows that. Each sample is judged alone, and
 * leaves the address space as it was for the next.
 */
#ifndef UNSKEW_IMAGE_CORRECTION_H
#define UNSKEW_IMAGE_CORRECTION_H

#include "image/space.h"

/*
 * Returns @space if the copy agrees with it. Else it returns a space that has a corrected mapping
 * wherever they differ: of the same binary if that was only patched, of the one mapped file that
 * has those bytes, or of @unknown. That space lasts until the next call, or a change to @space.
 */
struct space *unskew_space_correct(struct space *space, const struct code_copy *copy,
				   struct binary *unknown);
/* Whether the copy holds the code at @address, and that is what @mapping has there. */
bool unskew_copy_confirms(const struct code_copy *copy, const struct mapping *mapping, u64 address);

#endif
