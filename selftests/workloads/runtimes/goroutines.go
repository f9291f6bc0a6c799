// SPDX-License-Identifier: GPL-2.0-only

// Goroutines that pass values along channels, grow their stacks, panic, and make garbage.
// Each function whose name starts with "leaf" has just one chain of callers, but for recursion.
package main

import (
	"os"
	"runtime"
	"strconv"
	"sync"
)

type node struct {
	next  *node
	value [5]uint64
}

var kept [64]*node

func mix(x uint64, rounds int) uint64 {
	for i := 0; i < rounds; i++ {
		x = x*6364136223846793005 + 1442695040888963407
	}
	return x
}

//go:noinline
func leafProduce(x uint64) uint64 { return mix(x, 60) }

//go:noinline
func leafConsume(x uint64) uint64 { return mix(x, 61) }

//go:noinline
func leafShort(x uint64) uint64 { return mix(x, 62) }

//go:noinline
func leafGrown(x uint64) uint64 { return mix(x, 500) }

//go:noinline
func leafRecovered(x uint64) uint64 { return mix(x, 200) }

//go:noinline
func leafPreempted(x uint64, rounds int) uint64 { return mix(x, rounds) }

// Both kinds of goroutine wait in here, so that only their stacks tell them apart.
//
//go:noinline
func exchange(out, in chan uint64, x uint64) uint64 {
	out <- x
	return <-in
}

//go:noinline
func produce(out, in chan uint64, rounds int, done *sync.WaitGroup) {
	for i, x := 0, uint64(1); i < rounds; i++ {
		x = exchange(out, in, leafProduce(x))
		kept[x>>58] = &node{next: &node{}, value: [5]uint64{x}}
	}
	done.Done()
}

//go:noinline
func consume(out, in chan uint64, rounds int, done *sync.WaitGroup) {
	for i, x := 0, uint64(2); i < rounds; i++ {
		x = exchange(out, in, leafConsume(x))
	}
	done.Done()
}

//go:noinline
func grow(depth int, x uint64) uint64 {
	var room [24]uint64

	room[x%24] = x
	if depth == 0 {
		runtime.Gosched()
		return leafGrown(x)
	}
	return grow(depth-1, x*3+1) + room[depth%24]
}

//go:noinline
func fall(depth int, x uint64) uint64 {
	if depth == 0 {
		panic(x)
	}
	return fall(depth-1, x+1) + 1
}

//go:noinline
func survive(x uint64) (result uint64) {
	defer func() { result = recover().(uint64) }()
	return fall(3, x)
}

//go:noinline
func short(x uint64, results chan uint64) {
	switch x % 4 {
	case 0:
		x = grow(40, x)
	case 1:
		x = leafRecovered(survive(x))
	default:
		x = leafShort(foreign(x))
	}
	results <- x
}

func main() {
	var done sync.WaitGroup

	rounds, _ := strconv.Atoi(os.Args[1])
	results := make(chan uint64)
	for pair := 0; pair < 3; pair++ {
		there, back := make(chan uint64, 1), make(chan uint64, 1)
		done.Add(2)
		go produce(there, back, rounds, &done)
		go consume(back, there, rounds, &done)
	}
	sum := uint64(0)
	for i := 0; i < rounds; i++ {
		go short(uint64(i), results)
		sum += <-results
		if i%500 == 5 {
			runtime.GC()
		}
	}
	done.Wait()
	// A collection has to interrupt this loop with a signal.
	go runtime.GC()
	kept[0] = &node{value: [5]uint64{leafPreempted(sum, 300*rounds)}}
}
