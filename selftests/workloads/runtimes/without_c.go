// SPDX-License-Identifier: GPL-2.0-only

package main

func foreign(x uint64) uint64 { return x }
