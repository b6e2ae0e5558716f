package gen

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// Loop is a loop's kernel, ready to call.
type Loop struct {
	*kernel.Loop
	code *run.Code
	step int

	// A copier that joins several sources is given only the first. They lie so many bytes apart.
	Joins, SourcesApart int
}

func (g *Generator) Loop(l *plan.Loop, first int) *Loop {
	k := kernel.NewLoop(g.VM, l, first)
	return &Loop{Loop: k, code: g.Code(k), step: k.Step(first)}
}

// Copier returns the kernel that copies a matrix between any strides and types.
func (g *Generator) Copier(rows, columns int, from, to plan.Access) *Loop {
	return g.Loop(plan.Copy([]int{rows, columns}, from, to), 0)
}

// Strided returns an access for a kernel whose caller supplies the addresses.
func Strided(t dtype.DType, strides ...int) plan.Access {
	return plan.Access{DType: t, Strides: strides}
}

// Call runs so many indices of the first axis. Only the axis's own remainder may be left after the whole steps.
// The pointers go into the frame after any that it already has.
func (l *Loop) Call(frame []uint64, count int, pointers ...uint64) {
	frame[kernel.LoopSteps] = uint64(count / l.step)
	frame[kernel.LoopTail] = uint64(min(count%l.step, 1))
	copy(frame[kernel.LoopPointers:], pointers)
	for i := 1; i < l.Joins; i++ {
		frame[kernel.LoopPointers+1+i] = pointers[0] + uint64(i*l.SourcesApart)
	}
	l.code.Call(frame)
}

// LoopStep leaves a loop's outer axes to Go, and gives each task a range of the next one.
func (g *Generator) LoopStep(l *plan.Loop) run.Step {
	const instructionsPerCycle = 2
	lanes, cost := g.VM.VectorBytes/4, l.Cost()
	cyclesOf := func(dims []int) int { return tiling.Estimate(ir.Product(dims), cost) / (lanes * instructionsPerCycle) }
	cyclesFrom := func(axis int) int { return cyclesOf(l.Dims[axis:]) }
	l = asIntegers(l)
	if step := g.transposeStep(l, cyclesOf); step != nil {
		return step
	}
	first := len(l.Dims) - l.Reduced - 1
	// The choice of axis must not depend on the threads, since it can change how values round.
	const longestIndex = 20_000
	for first > 0 && cyclesFrom(first) <= longestIndex {
		first--
	}
	if first > 0 && first == len(l.Dims)-1 && cyclesFrom(first) <= vm.ColumnsPerLoad*longestIndex {
		first-- // which lets the kernel transpose
	}
	for axis, extent := range l.Needed {
		if extent != 0 {
			first = max(first, axis) // the kernel does all of its inner axes
		}
	}
	return g.orStreaming(g.Loop(l, first), func(g *Generator, k *Loop) run.Step { return g.loopTasks(k, cyclesOf) })
}

// loopTasks returns the step that calls a kernel for each range of its first axis.
func (g *Generator) loopTasks(k *Loop, cyclesOf func(dims []int) int) run.Step {
	l, first := k.Loop.Loop, k.First
	row := g.Reserve(k.RowBytes)
	over := func(dims []int) run.Step {
		dims[first] = min(tiling.RoundUp(dims[first], k.step), l.Dims[first])
		cycles, outer := max(cyclesOf(dims), trafficCycles(l, dims)), dims[:first]
		parts := tiling.CeilDiv(g.Machine.Tasks(cycles, g.Machine.CyclesPerTask(cycles)), ir.Product(outer))
		ranges := tiling.BySize(dims[first], tiling.RoundUp(tiling.CeilDiv(dims[first], parts), k.step))
		return g.Step(ir.Product(outer)*ranges.Count, cycles, func(w Workspace, task int) {
			start, count := ranges.At(task % ranges.Count)
			w.Args[kernel.LoopRow] = w.AddressOf(row)
			for i, a := range k.Pointers {
				offset := plan.OffsetOf(task/ranges.Count, outer, a.Strides) + start*a.Strides[first]
				w.Args[kernel.LoopPointers+i] = Locate(w.Frame.Buffers, a, offset)
			}
			k.Call(w.Args, count)
			if k.Streamed != nil {
				run.Fence()
			}
		})
	}
	return Needed(l.Dims, l.Needed, over)
}

// trafficCycles is the least time in which the second-level cache passes what a loop reads and writes.
func trafficCycles(l *plan.Loop, dims []int) int {
	const bytesPerCycle = 16
	bytes := 0.0
	for i := range l.Accesses {
		a := &l.Accesses[i]
		if a.Buffer == plan.NoBuffer {
			continue
		}
		moved := float64(a.DType.Size())
		for axis, size := range dims {
			if a.Moves(axis) {
				moved *= float64(size)
			}
		}
		bytes += moved
	}
	return int(min(bytes/bytesPerCycle, math.MaxInt/4))
}

// Needed returns the step that over gives for as much of dims as each run needs. It may change its argument.
//
//go:noinline
func Needed(dims []int, needed []plan.Extent, over func(dims []int) run.Step) run.Step {
	if needed == nil {
		return over(lists.Clone(dims))
	}
	return func(f *run.Frame) error { return over(plan.NeededDims(dims, needed, f.Extents))(f) }
}
