/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_COMPARE_GLOSSARY_H
#define UNSKEW_COMPARE_GLOSSARY_H

#include "compare/comparison.h"

/* A struct term for each word that the tables of @comparison use. */
GArray *unskew_glossary(const struct comparison *comparison);

#endif
