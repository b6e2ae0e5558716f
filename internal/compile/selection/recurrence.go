package selection

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/passes"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

const (
	// mostRecurrenceCost is the number of instructions at which an iteration takes about as long as
	// its steps would from Go. It also bounds the kernel, which has no inner loops.
	mostRecurrenceCost  = 2000
	mostRecurrenceNodes = 300 // a body with more is not "a few operations", however small they are
	fewestIterations    = 4   // of a Scan that is worth a kernel
	costOfGathering     = 3   // one element into a vector, or out of one
)

// Recurrence returns a loop as one kernel, or nil if its body is too large or has an operation that does not fit.
func Recurrence(call *plan.Call, m *machine.Description) *plan.Recurrence {
	def := &call.Def
	if !m.Generates() || isPlainlyTooLarge(def.LoopBody(), m) {
		return nil
	}
	r := &plan.Recurrence{Operands: len(call.Args), InMemory: make([]bool, def.Carried()), LaneBytes: 4}
	if def.Op == ir.Scan {
		scan := def.Scanning()
		if scan.Length < fewestIterations {
			return nil
		}
		r.Sliced, r.Reverse = scan.Sliced, scan.Reverse
	}
	r.Graph = iterationOf(def, m)
	for i := range r.InMemory {
		r.InMemory[i] = updatesParam(r.Outputs[i], i)
	}
	for _, n := range r.Nodes {
		if !fitsRecurrence(n) {
			return nil
		}
		r.LaneBytes = max(r.LaneBytes, laneBytes(n))
	}
	if !canOrderUpdates(r) {
		return nil
	}
	r.Cost = recurrenceCost(r, m.VectorBytes/r.LaneBytes)
	if r.Cost > mostRecurrenceCost {
		return nil
	}
	return r
}

// isPlainlyTooLarge spares most bodies the rewriting that their cost is counted after.
func isPlainlyTooLarge(body *ir.Func, m *machine.Description) bool {
	left := mostRecurrenceCost * m.Lanes(dtype.F32) // elements
	for _, n := range body.Nodes {
		if n.Op == ir.Dot {
			left -= n.Arg(1).Count()
		} else if n.Op.Class() == ir.Elementwise && n.Op != ir.StopGradient {
			left -= n.Count()
		}
		if left < 0 {
			return true
		}
	}
	return len(body.Nodes) > mostRecurrenceNodes
}

// iterationOf returns a loop's step and its test as one graph of primitives.
func iterationOf(def *ir.Def, m *machine.Description) *ir.Graph {
	params := ir.ParamsLike(def.LoopBody().Params...)
	goesOn := ir.NewConst(dtype.Bool, nil, dtype.Int(1))
	if def.Op == ir.While {
		goesOn = def.Bodies[0].Inline(params...)[0]
	}
	g := ir.NewGraph(append(def.LoopBody().Inline(params...), goesOn))
	return passes.ForExport(g, func(n *ir.Node) *ir.Node {
		switch {
		case n.Op == ir.Cond:
			return bothBranches(n)
		case n.Op == ir.Barrier:
			return n.Updated()
		case n.Op.Composite() && !m.Fuses(n):
			return ir.Decompose(n)
		}
		return nil
	})
}

// bothBranches returns a Cond as a choice among the results of both branches, or nil if one might fail.
func bothBranches(cond *ir.Node) *ir.Node {
	unsafe := func(n *ir.Node) bool {
		return n.Op.Checks() || len(n.Bodies) > 0 || n.NeedsCheck()
	}
	if slices.ContainsFunc(lists.Concat(cond.Bodies[0].Nodes, cond.Bodies[1].Nodes), unsafe) {
		return nil
	}
	chosen, others := cond.Bodies[0].Inline(cond.Operands()...), cond.Bodies[1].Inline(cond.Operands()...)
	for i, n := range chosen {
		chosen[i] = ir.NewSelect(ir.NewBroadcast(cond.Arg(0), n.Dims, nil), n, others[i])
	}
	return ir.NewBundle(chosen...)
}

// updatesParam reports whether n is a Param after one Scatter or more.
func updatesParam(n *ir.Node, index int) (scatters bool) {
	for ; n.Op == ir.Scatter || n.Op == ir.Reshape; n = n.Arg(0) {
		scatters = scatters || n.Op == ir.Scatter
	}
	return scatters && n.Op == ir.Param && n.ParamIndex() == index
}

func fitsRecurrence(n *ir.Node) bool {
	if n.IsTuple() || n.Count() == 0 || !vecmath.Holds(n.DType) {
		return false
	}
	switch n.Op {
	case ir.Param, ir.Const, ir.Iota, ir.Reshape, ir.Broadcast, ir.Gather, ir.Concat:
		return true
	case ir.Slice:
		return n.Slicing().Step > 0 || n.Arg(1).Op == ir.Const
	case ir.CheckIndex:
		return n.IndexRange().Starts > 0 && n.Arg(0).DType != dtype.U64
	case ir.Scatter:
		unfit := func(n *ir.Node) bool { return n.MayFail() || !fitsRecurrence(n) }
		return !slices.ContainsFunc(n.Bodies[0].Nodes, unfit)
	case ir.Reduce:
		combine, _ := n.Reduction()
		return vecmath.Has(combine, n.DType, n.DType)
	case ir.Dot:
		return len(n.Args()) == 2 && (n.DType == dtype.F32 || n.DType == dtype.F64)
	}
	return n.Op.Class() == ir.Elementwise && vecmath.Has(n.Op, n.Arg(len(n.Args())-1).DType, n.DType)
}

// laneBytes returns the width of the widest lanes that a node needs.
func laneBytes(n *ir.Node) (bytes int) {
	for _, body := range n.Bodies {
		for _, inner := range body.Nodes {
			bytes = max(bytes, laneBytes(inner))
		}
	}
	if n.Op.Class() == ir.Elementwise {
		return vecmath.LaneBytes(n.Op, n.Arg(len(n.Args())-1).DType, n.DType)
	}
	return max(bytes, n.DType.Size())
}

// canOrderUpdates reports whether an iteration can make all its checks first, and then the updates of the
// carries in the graph's order, each after the reads of what it overwrites.
func canOrderUpdates(r *plan.Recurrence) bool {
	latest := make([]int, len(r.Nodes)) // the last Scatter that a node depends on, or 0, which is a leaf's ID
	for _, n := range r.Nodes {
		for _, arg := range n.Args() {
			latest[n.ID] = max(latest[n.ID], latest[arg.ID])
		}
		if n.Op == ir.Scatter {
			latest[n.ID] = n.ID
		}
	}
	if slices.ContainsFunc(append(r.Checks(), r.Test()), func(n *ir.Node) bool { return latest[n.ID] > 0 }) {
		return false
	}
	ofCarry := make([]bool, len(r.Nodes))
	for i, inMemory := range r.InMemory {
		for n := r.Outputs[i]; inMemory && n.Op != ir.Param; n = n.Arg(0) {
			ofCarry[n.ID] = true
		}
	}
	return !slices.ContainsFunc(r.Nodes, func(n *ir.Node) bool {
		tooLate := func(read *ir.Node) bool { return read.Op == ir.Scatter || latest[read.ID] >= n.ID }
		return n.Op == ir.Scatter && (!ofCarry[n.ID] || slices.ContainsFunc(r.ReadsBefore(n), tooLate))
	})
}

// recurrenceCost estimates the instructions of one iteration. A view costs nothing until something loads from it.
func recurrenceCost(r *plan.Recurrence, lanes int) (cost int) {
	add := func(count, each int) { cost += min(count, mostRecurrenceCost+1) * each }
	vectors := func(n *ir.Node) int { return tiling.CeilDiv(n.Count(), lanes) }
	load := func(n *ir.Node) {
		if isRun(n) {
			add(vectors(n), 1)
		} else {
			add(n.Count(), costOfGathering)
		}
	}
	for _, n := range r.Nodes {
		switch {
		case n.Op == ir.Scatter:
			load(n.Arg(1))
			if isWindow(n, n.Arg(1).Dims, n.Args()[2:]) {
				add(vectors(n.Arg(1)), len(n.Bodies[0].Nodes)-1)
			} else {
				add(n.Arg(1).Count(), costOfGathering*len(n.Bodies[0].Nodes))
			}
			for _, read := range r.ReadsBefore(n) {
				load(read)
			}
		case n.Op == ir.Gather || n.Op == ir.Slice && n.Arg(1).Op != ir.Const:
			if source := indexedSource(n.Arg(0)); source.Op != ir.Param && source.Op != ir.Scatter {
				load(source) // it is stored first
			}
		case n.Op == ir.Iota:
			add(vectors(n), 1)
		case n.Op == ir.Dot:
			depth := n.Arg(0).Dims[n.Arg(0).Rank()-1]
			add(n.Count(), min(depth, mostRecurrenceCost)*costOfGathering)
		case n.Op == ir.Reduce && n.Count() > 1:
			add(n.Arg(0).Count(), costOfGathering)
		case n.Op == ir.Reduce || n.Op == ir.CheckIndex:
			load(n.Arg(0))
			add(vectors(n.Arg(0)), 4)
		case n.Op.Class() == ir.Elementwise:
			add(vectors(n), vecmath.Cost(n.Op))
			for _, arg := range n.Args() {
				if arg.Op.Class() != ir.Elementwise && arg.Op != ir.Const {
					load(arg)
				}
			}
		}
	}
	for i, n := range r.Outputs {
		if i >= len(r.InMemory) || !r.InMemory[i] {
			load(n)
			add(vectors(n), 1)
		}
	}
	return cost
}

// indexedSource returns the node in whose row-major order a run-time index into n can be followed.
func indexedSource(n *ir.Node) *ir.Node {
	for n.Op == ir.Broadcast || n.Op == ir.Slice && n.Slicing().Step == 1 {
		n = n.Arg(0)
	}
	for n.Op == ir.Reshape {
		n = n.Arg(0)
	}
	return n
}

// isRun reports whether n's elements are one value, or are known to lie one after another.
func isRun(n *ir.Node) bool {
	if n.Count() == 1 {
		return true
	}
	switch n.Op {
	case ir.Reshape:
		return isRun(n.Arg(0))
	case ir.Broadcast:
		x := n.Arg(0)
		return x.Count() == 1 || x.Count() == n.Count() && slices.IsSorted(n.BroadcastTo()) && isRun(x)
	case ir.Slice:
		return n.Slicing().Step == 1 && ir.Product(n.Dims[:n.Slicing().Axis]) == 1 && isRun(n.Arg(0))
	case ir.Gather:
		return isWindow(n, n.Dims, n.Args()[1:]) && isRun(n.Arg(0))
	}
	return n.Op != ir.Concat
}

// isWindow reports whether a Gather or a Scatter, with indices of the given sizes, reaches rows of its first argument.
func isWindow(n *ir.Node, dims []int, indices []*ir.Node) bool {
	walks, _ := n.GatherAxes()
	last := len(dims) - 1
	if ir.Product(dims) == 1 {
		return true
	}
	varies := slices.ContainsFunc(indices, func(index *ir.Node) bool { return index.VariesAlong(last) })
	return !varies && walks[last] == n.Arg(0).Rank()-1 && dims[last] == ir.Product(dims)
}
