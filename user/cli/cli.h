/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands, and how they speak to the user. */
#ifndef UNSKEW_CLI_CLI_H
#define UNSKEW_CLI_CLI_H

#include <stdio.h>

#include "base/base.h"

#define DEFAULT_CAPTURE "unskew.usk"

enum exit_status {
	EXIT_DONE,
	EXIT_FAILED,
	EXIT_USAGE,
	EXIT_FINDINGS,
};

/* argv[0] is the command's name. Each returns the exit status. */
int unskew_cmd_record(int argc, char **argv);
int unskew_cmd_script(int argc, char **argv);
int unskew_cmd_report(int argc, char **argv);
int unskew_cmd_annotate(int argc, char **argv);
int unskew_cmd_export(int argc, char **argv);
int unskew_cmd_compare(int argc, char **argv);
int unskew_cmd_check(int argc, char **argv);
int unskew_cmd_doctor(int argc, char **argv);

/* Prints one line on standard error, with control characters escaped. */
void unskew_say(const char *format, ...) __printf(1, 2);
/* A line on standard error that says how far the decoding is. @size may be 0. */
void unskew_progress_show(u64 position, u64 size);
void unskew_progress_end(void);
/* Prints @error, which is NULL if all went well, and returns the exit status that goes with it. */
int unskew_exit_with(const GError *error);

/*
 * These two end the command, with a message, if a binary has changed while it was in use. The first
 * has that done on a SIGBUS or SIGSEGV, and the second looks now.
 */
void unskew_changes_catch(void);
/* Unless it @is_last, a check that closely follows another is left out. */
void unskew_changes_check(bool is_last);

/* Writes @text to standard output and empties it. If that fails, it says so and exits. */
void unskew_print(GString *text);
/* Refuses a @path, which may be NULL, that names the open file @capture. */
bool unskew_result_spares(const char *path, int capture, GError **error);
/* NULL and "-" are standard output. A file takes the place of an old one only once it is whole. */
FILE *unskew_result_open(const char *path, GError **error);
/*
 * Returns false if any write has failed. Call it right after the last one, while errno holds. If
 * @error is set already it is kept, and the result is taken as unfinished, which replaces no old
 * file.
 */
bool unskew_result_close(FILE *file, const char *path, GError **error);
/* Removes an unfinished result. This is safe in a signal handler, as is unskew_pager_wait(). */
void unskew_result_discard(void);

/* From then on, the first output to a terminal starts the pager. */
void unskew_pager_allow(void);
void unskew_pager_start(void);
void unskew_pager_wait(void);

/*
 * Removes an unfinished result, waits for the pager, and exits: with EXIT_FAILED instead of @status
 * if standard output could not be written.
 */
G_NORETURN void unskew_exit(int status);
/* The same for a signal handler, with no flush of standard output. */
G_NORETURN void unskew_exit_now(int status);
/* Has a fatal signal tidy up as unskew_exit() does. */
void unskew_exit_catch_signals(void);

#endif
