// Package engine takes graphs through the passes, the planner and a back end, and caches the results.
package engine

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// Options limit one run. Zero values mean the machine's own limits.
type Options struct {
	Threads     int
	MemoryLimit int
	CacheLimit  int       // for the caller, which keeps the programs
	Device      device.ID // where the work must run; by default, where its values lie

	// Precision is the narrowest type that F32 products may round their operands to: F32, BF16 or I8.
	// If it is not set, only those with quantised weights round.
	Precision dtype.DType
}

// Program is a graph ready to run, from many goroutines at once.
type Program interface {
	// Call evaluates args, runs the program on them, and appends its evaluated nodes to results.
	Call(ctx context.Context, args, results []*ir.Node, o Options) ([]*ir.Node, error)
	Summary() Summary
	// Measure is Summary with each step timed on args, which it leaves as they are even if they are donated.
	Measure(ctx context.Context, args []*ir.Node, o Options) (Summary, error)
	// Footprint returns the memory that keeping the program adds to keeping the earlier ones of its function.
	Footprint() int
}

// cpuProgram is a plan with its steps prepared by a back end.
type cpuProgram struct {
	footprint
	backend   Backend
	plan      *plan.Plan
	steps     []run.Step
	constants []*memory.Buffer // the last of the graph's Params
	derived   []*memory.Buffer
	outputs   []*ir.Node
	bytes     int             // that one run allocates
	bodyBytes int             // the part of those that a branch or a loop takes
	largest   *fault.Source   // of the largest such buffer
	bodies    map[int][]*body // by step

	endsWithUpdates bool // see plan.Plan.EndsWithUpdates

	constantBytes [][]byte // of constants: see readConstants

	hasRun atomic.Bool
	labels atomic.Pointer[stepLabels]
}

// checkMemory adds up the memory that a run needs, and refuses too much before any is allocated.
func (p *cpuProgram) checkMemory(limit int) error {
	p.bytes = p.plan.ArenaBytes
	largest := -1
	for _, b := range p.plan.Buffers {
		if b.Role == plan.Output {
			p.bytes = min(p.bytes+b.Bytes, math.MaxInt/2)
		}
		if (b.Role == plan.Output || b.Role == plan.Temp) && b.Bytes > largest {
			largest, p.largest = b.Bytes, b.Node.Source
		}
	}
	return fault.Blame(memory.Check(p.bytes, limit), p.largest)
}
