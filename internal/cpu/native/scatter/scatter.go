// Package scatter combines updates into an array at indices, in their order.
package scatter

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/ints"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// scatter is a scatter divided into tasks, of which no two write one element. Its
// kernel combines one row of updates after another into the target. A row may be one element.
type scatter struct {
	outer           []int // the axes of the updates before the row
	target, updates plan.Access

	slabs, columns tiling.Axis // ranges of rows that cannot meet, and of the columns of every row
	run            int         // if not 0, a row is so many single updates, which the kernel combines in turn
	rowsAtOnce     int
	ahead          int // the distance to the row whose place is prefetched, or 0
	kernels        tiling.ByLength[*gen.Loop]
}

const (
	shortestRowPart = 64       // keeps threads out of each other's cache lines
	elementsAtOnce  = 32 << 10 // bounds the time of one call
	cyclesPerRow    = 4
	longestRun      = 256 // beside more updates than these, a call costs little

	// In a larger target, waiting for each row that an index picks would take most of the time.
	largestCachedTarget = 512 << 10
	bytesAhead          = 2 << 10
)

// Prepare returns the step for a Scatter.
func Prepare(g *gen.Generator, call *plan.Call) run.Step {
	s := &scatter{}
	row := s.arrange(call)
	cycles := tiling.Estimate(ir.Product(s.outer), cyclesPerRow+row/4)
	s.divide(g, call, row, cycles)
	inner := len(s.outer) - 1
	s.rowsAtOnce = max(elementsAtOnce/s.columns.Size, 1)
	if !s.target.Moves(inner) {
		s.rowsAtOnce = 1 // the kernel would load the old values only once
	}
	span := call.Def.Count()
	if reach := s.reach(call, row); s.target.Strides[0] >= reach {
		span = reach // of one slab, which is done before the next
	}
	if s.target.Gathers() && call.Def.DType.Bytes(span) > largestCachedTarget {
		s.ahead = bytesAhead / memory.Align(call.Def.DType.Bytes(s.columns.Size))
	}
	if length := s.outer[inner]; row == 1 && inner > 0 && length <= longestRun && s.target.Moves(inner) {
		s.run, s.outer, s.ahead, inner = length, s.outer[:inner], 0, inner-1
		s.slabs, s.rowsAtOnce = tiling.BySize(s.slabs.Total/length, s.slabs.Size/length), elementsAtOnce/length
	}
	s.kernels = tiling.ForLengths(s.columns, func(columns int) *gen.Loop {
		return g.Loop(s.combining(call.Def.Bodies[0], columns), inner)
	})
	return g.Step(s.slabs.Count*s.columns.Count, cycles, s.runTask)
}

// arrange gives every access the outer axes and then the row, whose length it returns.
func (s *scatter) arrange(call *plan.Call) (row int) {
	walks, indexed := call.Def.ScatterAxes()
	s.target, s.updates = call.Out, call.Args[1].Access
	s.target.Strides, s.target.Indirect = make([]int, len(walks)), nil
	for axis, walked := range walks {
		if walked >= 0 {
			s.target.Strides[axis] = call.Out.Strides[walked]
		}
	}
	for i, index := range call.Args[2:] {
		s.target.Indirect = append(s.target.Indirect, plan.Indirect{
			Index: &index.Access, Scale: call.Out.Strides[indexed[i]],
		})
	}
	strides := plan.DetachStrides(&s.target, &s.updates)
	dims := plan.Coalesce(call.Args[1].Dims, strides...)
	insertAxis := func(at int) {
		dims = lists.Insert(dims, at, 1)
		for _, list := range strides {
			*list = lists.Insert(*list, at, 0)
		}
	}
	last := len(dims) - 1
	jumps := func(term plan.Indirect) bool { return term.Index.Moves(last) }
	if last < 0 || s.target.Strides[last] != 1 || slices.ContainsFunc(s.target.Indirect, jumps) {
		insertAxis(len(dims))
	}
	if len(dims) == 1 {
		insertAxis(0)
	}
	s.outer = dims[:len(dims)-1]
	return dims[len(dims)-1]
}

// divide shares the work out in ways that keep the order of the updates on every element.
func (s *scatter) divide(g *gen.Generator, call *plan.Call, row, cycles int) {
	rows := ir.Product(s.outer)
	s.slabs, s.columns = tiling.BySize(rows, rows), tiling.BySize(row, row)
	if s.target.Strides[0] >= s.reach(call, row) {
		s.slabs = tiling.Evenly(rows, rows/max(cycles/g.Machine.CyclesPerTask(cycles), 1), rows/s.outer[0])
	}
	if !s.rowsOverlap(row) {
		parts := min(tiling.CeilDiv(g.Machine.Threads, s.slabs.Count), max(cycles/machine.LeastSharedCycles, 1))
		columns := min(max(tiling.CeilDiv(row, parts), shortestRowPart), elementsAtOnce)
		s.columns = tiling.Evenly(row, columns, shortestRowPart/4)
	}
}

// reach returns how much of the target the updates at one index of the first axis may span.
func (s *scatter) reach(call *plan.Call, row int) int {
	reach := row
	for axis := 1; axis < len(s.outer); axis++ {
		reach += (s.outer[axis] - 1) * s.target.Strides[axis]
	}
	_, indexed := call.Def.ScatterAxes()
	for i, axis := range indexed {
		if !call.Args[2+i].Uniform() {
			reach += (call.Def.Dims[axis] - 1) * call.Out.Strides[axis]
		}
	}
	return reach
}

// rowsOverlap reports whether two rows may meet without starting at the same place.
func (s *scatter) rowsOverlap(row int) bool {
	spacing := 0
	for _, stride := range s.target.Strides[:len(s.outer)] {
		spacing = ints.GCD(spacing, stride)
	}
	for _, term := range s.target.Indirect {
		if !term.Index.Uniform() {
			spacing = ints.GCD(spacing, term.Scale)
		}
	}
	return spacing != 0 && spacing < row
}

// combining returns the loop that combines rows of so many updates into the target.
func (s *scatter) combining(combine *ir.Func, columns int) *plan.Loop {
	// A kernel made for one row takes any number, and never loads several before it stores the first.
	l := &plan.Loop{Dims: append(ir.Resized(s.outer, len(s.outer)-1, 1), columns)}
	if s.run > 0 {
		l.Dims = lists.Insert(l.Dims, len(s.outer), s.run)
	}
	exprs := make([]int, len(combine.Nodes))
	exprs[combine.Params[0].ID] = l.Load(s.target)
	exprs[combine.Params[1].ID] = l.Load(s.updates)
	for _, n := range combine.Nodes {
		if n.Op == ir.Param {
			continue
		}
		e := plan.Expr{Op: n.Op, DType: n.DType, Value: n.Value}
		for _, arg := range n.Args() {
			e.Args = append(e.Args, exprs[arg.ID])
		}
		exprs[n.ID] = l.Add(e)
	}
	l.Stores = []plan.Store{{Expr: exprs[combine.Outputs[0].ID], Access: 0}} // the load's, so it is located once
	if s.ahead > 0 {
		later := s.target
		plan.DetachStrides(&later)
		l.Prefetches = []int{len(l.Accesses)}
		l.Accesses = append(l.Accesses, later)
	}
	return l
}

func (s *scatter) runTask(w gen.Workspace, task int) {
	column, columns := s.columns.At(task % s.columns.Count)
	number, rows := s.slabs.At(task / s.columns.Count)
	k, inner := s.kernels.Of(columns), s.outer[len(s.outer)-1]
	for end := number + rows; number < end && !w.Frame.Cancelled(); {
		// The last rows have no index ahead of them to read.
		count, ahead := min(end-number, inner-number%inner), 0
		if count > s.ahead {
			count, ahead = count-s.ahead, s.ahead
		}
		for i, a := range k.Pointers {
			row := number
			if ahead > 0 && prefetchesThrough(k, a) {
				row += ahead
			}
			offset := plan.OffsetOf(row, s.outer, a.Strides) + column*a.Strides[len(s.outer)]
			w.Args[kernel.LoopPointers+i] = gen.Locate(w.Frame.Buffers, a, offset)
		}
		count = min(count, s.rowsAtOnce)
		k.Call(w.Args, count)
		number += count
	}
}

// prefetchesThrough reports whether a is the loop's prefetched access, or one of its indices.
func prefetchesThrough(l *gen.Loop, a *plan.Access) bool {
	prefetched := &l.Accesses[l.Prefetches[0]]
	return a == prefetched || slices.ContainsFunc(prefetched.Indirect, func(term plan.Indirect) bool {
		return term.Index == a
	})
}
