package native

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// lines is one side of a sort or a scan. Kernels step along its axis, and across one other, usually the innermost.
type lines struct {
	kernel.Lines
	access       *plan.Access
	first        int   // where a line starts, which is its far end if it runs backwards
	outer, steps []int // the remaining axes' sizes and strides
}

// linesOf returns a call's argument and result as lines, and how many of them lie side by side.
func linesOf(call *plan.Call, axis int) (from, to lines, abreast int) {
	others := ir.OtherAxes(call.Def.Rank(), axis)
	ofOthers := func(list []int) (picked []int) {
		for _, other := range others {
			picked = append(picked, list[other])
		}
		return picked
	}
	source, target := &call.Args[0].Access, &call.Out
	fromSteps, toSteps := ofOthers(source.Strides), ofOthers(target.Strides)
	dims := plan.Coalesce(ofOthers(call.Def.Dims), &fromSteps, &toSteps)
	if len(dims) == 0 {
		dims, fromSteps, toSteps = []int{1}, []int{0}, []int{0}
	}
	last := len(dims) - 1
	const fewestElements = 128 // that are worth a kernel call
	if estimate(dims[last], call.Args[0].Dims[axis]) < fewestElements {
		longest := slices.Index(dims, slices.Max(dims))
		for _, list := range [][]int{dims, fromSteps, toSteps} {
			list[last], list[longest] = list[longest], list[last]
		}
	}
	side := func(a *plan.Access, steps []int) lines {
		return lines{kernel.Lines{DType: a.DType, Along: a.Strides[axis], Across: steps[last]}, a, 0, dims[:last], steps}
	}
	return side(source, fromSteps), side(target, toSteps), dims[last]
}

func (l *lines) reverse(length int) { l.first, l.Along = (length-1)*l.Along, -l.Along }

// lineGroup is some lines that lie side by side.
type lineGroup struct{ outer, first, count int }

func (l *lines) at(f *run.Frame, g lineGroup, position int) uint64 {
	return locate(f.Buffers, l.access, l.first+offsetOf(g.outer, l.outer, l.steps)+g.first*l.Across+position*l.Along)
}

// crew works on one group of lines. It is either one worker, or all of them.
type crew struct {
	*run.Frame
	scratch    []byte
	frame      []uint64 // for kernels; nil if the crew is all the workers
	frameBytes int
	err        error
}

// each calls body for every task. It reports false once the step has failed or been cancelled.
func (c *crew) each(tasks int, body func(frame []uint64, task int)) bool {
	if c.frame == nil {
		if c.err == nil {
			c.err = c.Parallel(tasks, func(w *run.Worker, task int) { body(memory.As[uint64](w.Scratch(c.frameBytes)), task) })
		}
		return c.err == nil
	}
	for task := range tasks {
		if c.Cancelled() {
			return false
		}
		body(c.frame, task)
	}
	return true
}

// lineWork is the size of a step over lines.
type lineWork struct {
	groups       blocks // of the lines that lie side by side
	pieces       int    // the tasks that one group divides into
	cycles       int    // for one line
	scratchBytes int    // for one group
}

// linesStep gives each worker whole groups, unless they are too few and long for that to be even.
func (g *generator) linesStep(l *lines, work lineWork, body func(c *crew, group lineGroup)) run.Step {
	outer, frameBytes, scratch := ir.Product(l.outer), g.frameBytes, g.reserve(work.scratchBytes)
	tasks := outer * work.groups.count
	groupOf := func(task int) lineGroup {
		first, count := work.groups.at(task % work.groups.count)
		return lineGroup{task / work.groups.count, first, count}
	}
	apart := g.step(tasks, estimate(outer, work.groups.total, work.cycles), func(w workspace, task int) {
		body(&crew{Frame: w.Frame, scratch: w.bytesOf(scratch), frame: w.frame}, groupOf(task))
	})
	return func(f *run.Frame) error {
		const evenEnough = 4
		if threads := f.Threads(); tasks%threads == 0 || tasks >= evenEnough*threads || work.pieces <= tasks {
			return apart(f)
		}
		c := &crew{Frame: f, frameBytes: frameBytes, err: f.Share(work.scratchBytes)}
		for task := 0; task < tasks && c.err == nil; task++ {
			c.scratch = f.Shared[:work.scratchBytes]
			body(c, groupOf(task))
		}
		return c.err
	}
}

func callWith(code *run.Code, frame []uint64, arguments ...uint64) {
	copy(frame, arguments)
	code.Call(frame)
}

func addressOf[T any](elements []T) uint64 { return uint64(memory.Address(memory.BytesOf(elements))) }
