package ir

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// Routine is a Go function that a Callback runs.
type Routine struct {
	Run    func(Invocation) error
	Effect *Effect // nil if the routine is pure

	// The rest is for the library's own routines, which are trusted with a plan's buffers.

	// RunBatch replaces Run. It is given a *run.Frame, and count neighbouring entries of the batch where they lie.
	// Each array has the type of one entry. It must leave the arguments alone, and write all of the results.
	RunBatch func(frame any, count int, args, results []Array) error
	// Pull returns the cotangent of each argument, for a whole batch. Nil stands for zero, in and out.
	Pull func(args, results, cotangents []*Node) []*Node
	// Decompose returns the results of a whole batch as other operations, for what cannot run Go.
	Decompose func(args []*Node) []*Node

	id uint64
}

var routines atomic.Uint64

// NewRoutine returns a routine that no other shares a plan with.
func NewRoutine(run func(Invocation) error) *Routine { return &Routine{Run: run, id: routines.Add(1)} }

// Invocation is one run of a Routine.
type Invocation struct {
	Context       context.Context
	Args, Results []Array
	Parallel      func(count int, body func(i int)) error
}

// Array is row-major elements in the Go heap. They are the routine's own, to change or to keep.
type Array struct {
	Type
	Bytes []byte
}

// CallbackAttrs belongs to a Callback.
type CallbackAttrs struct {
	Routine *Routine
	// Batch is the number of first axes that every argument and result has. The routine runs for each index of them.
	Batch int
	// RealSizes is nil unless some axis has padding. It has a list for each argument and then for each result,
	// with the Callback's argument that gives each axis's real size, or 0. Those follow the routine's own.
	RealSizes [][]int
}

func (a CallbackAttrs) appendKey(key []byte) []byte {
	key = appendNumbers(key, int(a.Routine.id), a.Batch, len(a.RealSizes))
	for _, sizes := range a.RealSizes {
		key = AppendInts(key, sizes)
	}
	return key
}

// mapAxes serves only for a new first axis.
func (a CallbackAttrs) mapAxes(func(int) int) Attrs {
	a.Batch++
	return a
}

func (a CallbackAttrs) String() string { return fmt.Sprintf("{Batch:%d}", a.Batch) }

// SizedType is a Type whose sizes may vary.
type SizedType struct {
	DType dtype.DType
	Sizes []symbolic.Size
}

// NewCallback returns the results of a routine, which has at least one argument and one result.
func NewCallback(routine *Routine, results []SizedType, args ...*Node) []*Node {
	return NewBatchCallback(routine, 0, results, args...)
}

// NewBatchCallback is NewCallback where so many first axes of all the arguments and results are a batch.
func NewBatchCallback(routine *Routine, batch int, results []SizedType, args ...*Node) []*Node {
	def := Def{Op: Callback, Attrs: CallbackAttrs{Routine: routine, Batch: batch}}
	var sizes []symbolic.Size
	for _, result := range results {
		def.Results = append(def.Results, Type{result.DType, symbolic.Values(result.Sizes)})
		sizes = append(sizes, result.Sizes[batch:]...)
	}
	if table := tableOf(sizes); table != nil {
		def.Varying = &Varying{Table: table, Numbers: sizes}
	}
	return NewResults(def, args...)
}

// Callback returns the attributes of a Callback.
//
//go:noinline
func (d *Def) Callback() CallbackAttrs { return d.Attrs.(CallbackAttrs) }

// Decomposes reports whether the operation is a Callback that other operations can stand in for.
func (d *Def) Decomposes() bool { return d.Op == Callback && d.Callback().Routine.Decompose != nil }

// DecomposeCallback returns the results of such a Callback as other operations, which all have its source.
func DecomposeCallback(n *Node) []*Node {
	params := ParamsLike(n.Args()...)
	body := NewFunc(params, InlineCalls(n.Callback().Routine.Decompose(params)))
	return body.Rebuild(n.Args(), func(part *Node, args []*Node) *Node {
		built := New(part.Relabel(func(*fault.Source) *fault.Source { return n.Source }), args...)
		built.Source = n.Source
		return built
	})
}

// CallbackSizes returns the sizes of one result of a Callback.
func CallbackSizes(n *Node, number int) []symbolic.Size {
	batch := n.Callback().Batch
	return lists.Concat(SizesOf(n.Arg(0))[:batch], ownSizes(n, number))
}

// ownSizes returns the sizes of a Callback's result, after those of the batch.
func ownSizes(n *Node, number int) []symbolic.Size {
	batch := n.Callback().Batch
	dims := n.Results[number].Dims[batch:]
	if n.Varying == nil || n.Varying.Numbers == nil {
		return symbolic.Constants(dims)
	}
	first := 0
	for _, earlier := range n.Results[:number] {
		first += len(earlier.Dims) - batch
	}
	return lists.Clone(n.Varying.Numbers[first:][:len(dims)])
}

func (s *solver) relateCallback(n *Node) {
	batch := n.Callback().Batch
	for _, arg := range n.Args() {
		s.sameAll(s.sizes(arg)[:batch], s.sizes(n.Arg(0)))
	}
}

func (s *solver) relateCallbackResult(n, tuple *Node) {
	own, batch := s.sizes(n), tuple.Callback().Batch
	s.sameAll(own[:batch], s.sizes(tuple.Arg(0)))
	s.sameAll(own[batch:], ownSizes(tuple, n.ResultNumber()))
}
