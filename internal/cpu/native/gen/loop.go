package native

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// loop is a loop's kernel, ready to call.
type loop struct {
	*kernel.Loop
	code *run.Code
	step int

	// A copier that joins several sources is given only the first. They lie so many bytes apart.
	joins, sourcesApart int
}

func (g *generator) loop(l *plan.Loop, first int) *loop {
	k := kernel.NewLoop(g.machine, l, first)
	return &loop{Loop: k, code: g.code(k), step: k.Step(first)}
}

// copier returns the kernel that copies a matrix between any strides and types.
func (g *generator) copier(rows, columns int, from, to plan.Access) *loop {
	return g.loop(plan.Copy([]int{rows, columns}, from, to), 0)
}

// strided returns an access for a kernel whose caller supplies the addresses.
func strided(t dtype.DType, strides ...int) plan.Access {
	return plan.Access{DType: t, Strides: strides}
}

// call runs so many indices of the first axis. Only the axis's own remainder may be left after the whole steps.
// The pointers go into the frame after any that it already has.
func (l *loop) call(frame []uint64, count int, pointers ...uint64) {
	frame[kernel.LoopSteps], frame[kernel.LoopTail] = uint64(count/l.step), uint64(min(count%l.step, 1))
	copy(frame[kernel.LoopPointers:], pointers)
	for i := 1; i < l.joins; i++ {
		frame[kernel.LoopPointers+1+i] = pointers[0] + uint64(i*l.sourcesApart)
	}
	l.code.Call(frame)
}

// loopStep leaves a loop's outer axes to Go, and gives each task a range of the next one.
func (g *generator) loopStep(l *plan.Loop) run.Step {
	const instructionsPerCycle = 2
	lanes, cost := g.machine.VectorBytes/4, kernel.Cost(l)
	cyclesFrom := func(axis int) int {
		return estimate(ir.Product(l.Dims[axis:]), cost) / (lanes * instructionsPerCycle)
	}
	cycles, first := cyclesFrom(0), len(l.Dims)-l.Reduced-1
	// The choice of axis must not depend on the threads, since it can change how values round.
	const longestIndex = 20_000
	for first > 0 && cyclesFrom(first) <= longestIndex {
		first--
	}
	if first > 0 && first == len(l.Dims)-1 && cyclesFrom(first) <= vm.ColumnsPerLoad*longestIndex {
		first-- // which lets the kernel transpose
	}
	k := g.loop(l, first)
	row, outer := g.reserve(k.RowBytes), l.Dims[:first]
	indices := int(float64(l.Dims[first]) * min(float64(cyclesPerTask(cycles))/float64(cyclesFrom(first)+1), 1))
	ranges := evenBlocks(l.Dims[first], indices, k.step)
	return g.step(ir.Product(outer)*ranges.count, cycles, func(w workspace, task int) {
		start, count := ranges.at(task % ranges.count)
		w.frame[kernel.LoopRow] = w.addressOf(row)
		for i, a := range k.Pointers {
			offset := offsetOf(task/ranges.count, outer, a.Strides) + start*a.Strides[first]
			w.frame[kernel.LoopPointers+i] = locate(w.Frame.Buffers, a, offset)
		}
		k.call(w.frame, count)
	})
}
