package native

import (
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// prepareSolve returns the step for a small TriangularSolve. A task takes as many columns as there are lanes.
func prepareSolve(g *gen.Generator, call *plan.Call) run.Step {
	a, b, x := &call.Args[0].Access, &call.Args[1].Access, &call.Out
	dt, last := call.Def.DType, call.Def.Rank()-1
	batch, side, lanes := call.Def.Dims[:last-1], call.Def.Dims[last-1], g.VM.VectorBytes/dt.Size()
	strips, inPanel := tiling.BySize(call.Def.Dims[last], lanes), gen.Strided(dt, lanes, 1)
	matrix := func(of *plan.Access) plan.Access { return gen.Strided(dt, of.Strides[last-1], of.Strides[last]) }
	loaders := tiling.ForLengths(strips, func(columns int) gen.Mover {
		return g.Mover([]int{side, columns}, matrix(b), inPanel)
	})
	storers := tiling.ForLengths(strips, func(columns int) gen.Mover {
		return g.Mover([]int{side, columns}, inPanel, matrix(x))
	})
	solve := g.Code(kernel.Substitution{
		Triangle: call.Def.Triangle(), DType: dt, Side: side, RowStep: a.Strides[last-1], EntryStep: a.Strides[last],
	})
	panel := g.Reserve(side * g.VM.VectorBytes)
	const cyclesPerRow = 24 // to load, divide and store it
	tasks := ir.Product(batch) * strips.Count
	return g.Step(tasks, tiling.Estimate(tasks, side, side/2+cyclesPerRow), func(w gen.Workspace, task int) {
		start, columns := strips.At(task % strips.Count)
		at := func(of *plan.Access, column int) uint64 {
			offset := plan.OffsetOf(task/strips.Count, batch, of.Strides) + column*of.Strides[last]
			return gen.Locate(w.Frame.Buffers, of, offset)
		}
		if columns < lanes {
			clear(w.BytesOf(panel)) // subnormal numbers in the idle lanes would slow the others
		}
		loaders.Of(columns).Move(w.Args, at(b, start), w.AddressOf(panel))
		gen.CallWith(solve, w.Args, at(a, 0), w.AddressOf(panel))
		storers.Of(columns).Move(w.Args, w.AddressOf(panel), at(x, start))
	})
}
