// SPDX-License-Identifier: GPL-2.0-only

// A call into C, which calls back into Go, which gives way to other goroutines.
package main

/*
#include <stdint.h>

uint64_t leafCalledBack(uint64_t x);

static __attribute__((noipa)) uint64_t leaf_in_c(uint64_t x)
{
	for (int i = 0; i < 200; i++)
		x = x * 6364136223846793005 + 1;
	return x;
}

static __attribute__((noipa)) uint64_t through_c(uint64_t x)
{
	return leafCalledBack(leaf_in_c(x)) + 1;
}
*/
import "C"

import "runtime"

//export leafCalledBack
//go:noinline
func leafCalledBack(x C.uint64_t) C.uint64_t {
	runtime.Gosched()
	return C.uint64_t(mix(uint64(x), 200))
}

//go:noinline
func foreign(x uint64) uint64 { return uint64(C.through_c(C.uint64_t(x))) }
