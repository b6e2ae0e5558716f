package tenon

import (
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// What the transforms of functions share. Like all that runs under attempt, these fail by panicking.

func requireFunction(given bool) {
	if !given {
		panic(errNilFunction)
	}
}

// tracesOpen counts the calls of whileTracing in progress. With none, a traced tensor has outlived its trace.
var tracesOpen atomic.Int32

// whileTracing runs a caller's function, so that a Func that it calls becomes part of its graph.
// It returns the function's prints and assertions.
//
//go:noinline
func whileTracing(f func()) (taken effects) {
	tracesOpen.Add(1)
	mark, panicked := effectsLogged.Load(), true
	defer func() {
		tracesOpen.Add(-1)
		if effectsLogged.Load() != mark {
			taken = takeEffects(mark, panicked)
		}
		for _, e := range taken {
			if e.err != nil && !panicked {
				panic(e.err)
			}
		}
	}()
	f()
	panicked = false
	return nil
}

// tracingReturn is the address to which a function returns that whileTracing has called.
var tracingReturn [1]uintptr

func init() { whileTracing(func() { runtime.Callers(2, tracingReturn[:]) }) }

// tracingHere reports whether this goroutine is inside whileTracing.
func tracingHere() bool {
	if tracesOpen.Load() == 0 {
		return false
	}
	var stack [64]uintptr
	for skip := 0; ; skip += len(stack) {
		depth := runtime.Callers(skip, stack[:])
		if slices.Contains(stack[:depth], tracingReturn[0]) {
			return true
		}
		if depth < len(stack) {
			return false
		}
	}
}

func usableLeaves(tree treeRef) []Tensor {
	leaves, err := tensorTrees.Flatten(tree)
	if err != nil {
		panic(err)
	}
	usable(leaves...)
	return leaves
}

func leavesAt(tree treeRef) (leaves []Tensor, paths []string) {
	leaves, paths, err := tensorTrees.FlattenPaths(tree)
	if err != nil {
		panic(err)
	}
	return leaves, paths
}

func nodesOf(tensors []Tensor) []*ir.Node {
	nodes := make([]*ir.Node, len(tensors))
	for i, t := range tensors {
		nodes[i] = t.node
	}
	return nodes
}
