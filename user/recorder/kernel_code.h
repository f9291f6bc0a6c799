/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stores the running kernel's code and its ORC: the files on disk lack what was patched at boot. */
#ifndef UNSKEW_RECORDER_KERNEL_CODE_H
#define UNSKEW_RECORDER_KERNEL_CODE_H

#include "recorder/changes.h"
#include "recorder/modules.h"

/* The kernel at the time of the sample that is being stored. */
struct kernel_view {
	struct output *output;
	struct kcore *kcore; /* this and the next two may be NULL */
	struct kallsyms *kallsyms;
	struct modules *modules;
	GTree *generated;
	struct changes *changes;
};

/* Whether @address is where the kernel loads code, and in no function. @view has to have names. */
bool unskew_kernel_is_nameless(const struct kernel_view *view, u64 address);

struct kernel_code;

/* @view has to last, and to have kcore. */
struct kernel_code *unskew_kernel_code_new(const struct kernel_view *view);
/*
 * Stores, unless it has already, each function that @sample refers to, the direct callees at its
 * return addresses, and all that these jump or run on to. Returns whether it has read a module.
 */
bool unskew_kernel_code_store_for(struct kernel_code *code, const struct sample *sample);
/* Stores a whole range, without its ORC entries, unless it has already. */
void unskew_kernel_code_store_text(struct kernel_code *code, u64 start, u64 end);
/* Brings what is stored up to date. */
void unskew_kernel_code_patch(struct kernel_code *code, u64 address, const u8 *bytes, u32 size);
/* These have code stored again when it is next needed. */
void unskew_kernel_code_forget(struct kernel_code *code, u64 start, u64 end);
void unskew_kernel_code_forget_nameless(struct kernel_code *code);
void unskew_kernel_code_free(struct kernel_code *code);

#endif
