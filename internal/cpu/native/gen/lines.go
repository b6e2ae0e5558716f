package gen

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// Lines is one side of a sort or a running total.
// Kernels step along its axis, and across one other, usually the innermost.
type Lines struct {
	kernel.Lines
	access       *plan.Access
	first        int   // where a line starts, which is its far end if it runs backwards
	outer, steps []int // the remaining axes' sizes and strides

	needed []plan.Extent // along outer and then across; nil if no lines are padding
}

// LinesOf returns a call's argument and result as lines, and how many of them lie side by side.
func LinesOf(call *plan.Call, axis int) (from, to Lines, sideBySide int) {
	others := ir.OtherAxes(call.Def.Rank(), axis)
	if call.Needed != nil {
		others = slices.DeleteFunc(others, func(other int) bool { return call.Def.Dims[other] == 1 })
	}
	ofOthers := func(list []int) (picked []int) {
		for _, other := range others {
			picked = append(picked, list[other])
		}
		return picked
	}
	source, target := &call.Args[0].Access, &call.Out
	fromSteps, toSteps := ofOthers(source.Strides), ofOthers(target.Strides)
	dims := ofOthers(call.Def.Dims)
	var needed []plan.Extent
	if call.Needed == nil {
		dims = plan.Coalesce(dims, &fromSteps, &toSteps)
	} else {
		for _, other := range others {
			needed = append(needed, call.Needed[other])
		}
	}
	if len(dims) == 0 {
		dims, fromSteps, toSteps = []int{1}, []int{0}, []int{0}
	}
	last := len(dims) - 1
	const fewestElements = 128 // that are worth a kernel call
	if tiling.Estimate(dims[last], call.Args[0].Dims[axis]) < fewestElements {
		longest := slices.Index(dims, slices.Max(dims))
		for _, list := range [][]int{dims, fromSteps, toSteps} {
			list[last], list[longest] = list[longest], list[last]
		}
		if needed != nil {
			needed[last], needed[longest] = needed[longest], needed[last]
		}
	}
	side := func(a *plan.Access, steps []int) Lines {
		return Lines{
			Lines:  kernel.Lines{DType: a.DType, Along: a.Strides[axis], Across: steps[last]},
			access: a, outer: dims[:last], steps: steps, needed: needed,
		}
	}
	return side(source, fromSteps), side(target, toSteps), dims[last]
}

func (l *Lines) Reverse(length int) { l.first, l.Along = (length-1)*l.Along, -l.Along }

// LineGroup is some lines that lie side by side.
type LineGroup struct{ outer, first, Count int }

func (l *Lines) At(f *run.Frame, g LineGroup, position int) uint64 {
	return Locate(f.Buffers, l.access,
		l.first+plan.OffsetOf(g.outer, l.outer, l.steps)+g.first*l.Across+position*l.Along)
}

// Team works on one group of lines. It is either one worker, or all of them.
type Team struct {
	*run.Frame
	Scratch    []byte
	Args       []uint64 // for kernels; nil if the team is all the workers
	frameBytes int
	err        error
}

// Each calls body for every task. It reports false once the step has failed or been cancelled.
func (team *Team) Each(tasks int, body func(frame []uint64, task int)) bool {
	if team.Args == nil {
		if team.err == nil {
			team.err = team.Parallel(tasks, func(w *run.Worker, task int) {
				body(memory.As[uint64](w.Scratch(team.frameBytes)), task)
			})
		}
		return team.err == nil
	}
	for task := range tasks {
		if team.Cancelled() {
			return false
		}
		body(team.Args, task)
	}
	return true
}

// LineWork is the size of a step over lines.
type LineWork struct {
	Groups       tiling.Axis // of the lines that lie side by side
	Pieces       int         // the tasks that one group divides into
	Cycles       int         // for one line
	ScratchBytes int         // for one group
}

// LinesStep gives each worker whole groups, unless they are too few and long for that to be even.
func (g *Generator) LinesStep(l *Lines, work LineWork, body func(team *Team, group LineGroup)) run.Step {
	scratch, last := g.Reserve(work.ScratchBytes), len(l.outer)
	return Needed(append(lists.Clone(l.outer), work.Groups.Total), l.needed, func(dims []int) run.Step {
		outer, groups, strides := dims[:last], tiling.CeilDiv(dims[last], work.Groups.Size), ir.Strides(l.outer)
		groupOf := func(task int) LineGroup {
			first, count := work.Groups.At(task % groups)
			return LineGroup{plan.OffsetOf(task/groups, outer, strides), first, count}
		}
		cycles := tiling.Estimate(ir.Product(dims), work.Cycles)
		return g.groupsStep(ir.Product(outer)*groups, cycles, work, scratch, groupOf, body)
	})
}

func (g *Generator) groupsStep(
	tasks, cycles int, work LineWork, scratch Region, groupOf func(task int) LineGroup, body func(*Team, LineGroup),
) run.Step {
	frameBytes := g.FrameBytes
	apart := g.Step(tasks, cycles, func(w Workspace, task int) {
		body(&Team{Frame: w.Frame, Scratch: w.BytesOf(scratch), Args: w.Args}, groupOf(task))
	})
	return func(f *run.Frame) error {
		const evenEnough = 4
		if threads := f.Threads(); tasks%threads == 0 || tasks >= evenEnough*threads || work.Pieces <= tasks {
			return apart(f)
		}
		team := &Team{Frame: f, frameBytes: frameBytes, err: f.Share(work.ScratchBytes)}
		for task := 0; task < tasks && team.err == nil; task++ {
			team.Scratch = f.Shared[:work.ScratchBytes]
			body(team, groupOf(task))
		}
		return team.err
	}
}

// LinesPerCacheLine is how many interleaved lines of 32-bit elements use up the cache lines that one brings.
const LinesPerCacheLine = vm.CacheLine / 4
