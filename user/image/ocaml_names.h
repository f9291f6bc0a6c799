/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names behind the symbols of OCaml's native compiler. */
#ifndef UNSKEW_IMAGE_OCAML_NAMES_H
#define UNSKEW_IMAGE_OCAML_NAMES_H

/*
 * "camlStdlib__List__map_123" is "Stdlib.List.map_123". As in perf, the number stays: it is all
 * that tells a module's anonymous functions apart. Returns NULL for any other kind of symbol.
 */
char *unskew_ocaml_demangle(const char *symbol);

#endif
