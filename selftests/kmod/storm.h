/* SPDX-License-Identifier: GPL-2.0-only */
/* A stack of planted frames, whose pages another CPU takes away and brings back. */
#ifndef UNSKEW_STORM_H
#define UNSKEW_STORM_H

#include "loops.h"

#define STORM_PAGES 4
#define STORM_SIZE (STORM_PAGES * UNSKEW_PAGE_SIZE)
#define STORM_FRAME 512
#define STORM_FRAMES (STORM_SIZE / STORM_FRAME)

/* Frame n returns to no_calls + n, and the last one points to garbage. */
extern u8 storm_stack[];

/* The storm rages on CPU 1 until the process ends. */
void storm_start(void);
/* Spins on that stack, with one of its frames or garbage in BP. */
void storm_spin(void);

#endif
