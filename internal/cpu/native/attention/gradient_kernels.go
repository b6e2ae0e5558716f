package attention

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// gradientKernels serve a panel of so many queries, in this order.
type gradientKernels struct {
	scale, finiteQueries                *gen.Loop
	copyCotangents, transposeCotangents *gen.Loop
	delta                               *gen.Loop
	score                               *gen.Microkernel
	softmax                             *run.Code
	toWeights                           *gen.Microkernel
	toScores                            *gen.Loop
	toQueries                           *gen.Microkernel
	toKeys, toValues                    *wideProduct
	storeQueries                        *gen.Loop
}

func newGradientKernels(g *gen.Generator, a *gradient, queries int) *gradientKernels {
	softmax, tile := panelDescriptions(g, &a.attention, queries)
	softmax.Values = 0
	intoPanel := func(aRow, aDepth int, rowCounts ...int) *gen.Microkernel {
		tile.ARow, tile.ADepth = aRow, aDepth
		return g.Microkernel(tile, rowCounts...)
	}
	anyRows, cotangent := ir.Span(1, kernel.TileRows+1), a.matrixOf(a.cotangent)
	return &gradientKernels{
		scale:          g.Loop(a.scaleLoop(queries, softmax.ScoreUnit()), 0),
		finiteQueries:  g.Loop(a.finiteRows(a.Q, queries), 0),
		copyCotangents: g.Copier(queries, a.Values, cotangent, gen.Strided(dtype.F32, a.Values, 1)),
		transposeCotangents: g.Copier(a.Values, queries, gen.Strided(dtype.F32, 1, a.Values),
			gen.Strided(dtype.F32, a.panel, 1)),
		delta:     g.Loop(a.deltaLoop(queries), 0),
		score:     intoPanel(a.stagedK.rowStride, a.stagedK.innerStride, anyRows...),
		softmax:   g.Code(softmax),
		toWeights: intoPanel(a.stagedV.rowStride, a.stagedV.innerStride, anyRows...),
		toScores:  g.Loop(a.toScoresLoop(queries), 0),
		toQueries: intoPanel(1, a.Features, a.Features),
		toKeys:    newWideProduct(g, a.panel, a.Features),
		toValues:  newWideProduct(g, a.panel, a.Values),
		storeQueries: g.Copier(queries, a.Features, gen.Strided(dtype.F32, 1, a.panel),
			gen.Strided(dtype.F32, a.Features, 1)),
	}
}

func (a *gradient) matrixOf(o *plan.Operand) plan.Access {
	return gen.Strided(o.DType, o.Strides[len(a.Batches):]...)
}

// finiteRows copies queries or keys with 0 for what is not finite, which would spoil a product with a hidden score.
func (a *gradient) finiteRows(o *plan.Operand, rows int) *plan.Loop {
	l := &plan.Loop{Dims: []int{rows, a.Features}}
	x := l.Cast(l.Load(a.matrixOf(o)), dtype.F32)
	finite := l.Apply(ir.Less, l.Apply(ir.Abs, x), l.Const(dtype.F32, math.Inf(1)))
	l.Store(l.Apply(ir.Select, finite, x, l.Const(dtype.F32, 0)), gen.Strided(dtype.F32, a.Features, 1))
	return l
}

// deltaLoop multiplies each query's result by its cotangent, which gives the weighted mean of its weights' gradients.
func (a *gradient) deltaLoop(queries int) *plan.Loop {
	l := &plan.Loop{Dims: []int{queries, a.Values}, Reduced: 1}
	terms := l.Apply(ir.Mul, l.Cast(l.Load(a.matrixOf(a.result)), dtype.F32),
		l.Load(gen.Strided(dtype.F32, a.Values, 1)))
	l.Store(l.Sum(terms), gen.Strided(dtype.F32, 1, 0))
	return l
}

// toScoresLoop divides the weights by their totals, and turns their gradients into those of the
// unscaled scores. Both are then 0 where a query does not see a key, whatever that holds.
func (a *gradient) toScoresLoop(queries int) *plan.Loop {
	l := &plan.Loop{Dims: []int{1, queries}}
	byKey, byQuery := gen.Strided(dtype.F32, a.panel, 1), gen.Strided(dtype.F32, 0, 1)
	weights := l.Apply(ir.Mul, l.Load(byKey), l.Load(byQuery))
	excess := l.Apply(ir.Sub, l.Load(byKey), l.Load(byQuery))
	dScores := l.Apply(ir.Mul, l.Apply(ir.Mul, weights, excess),
		l.Cast(l.Load(gen.Strided(a.Scale.DType, 0, 0)), dtype.F32))

	// These accesses are there even if they are not read, so that the arguments are always the same.
	ahead := l.Iota(dtype.I32, 1, -1)
	mask := gen.Strided(dtype.Bool, 0, 0)
	if a.Mask != nil {
		mask.Strides = []int{a.Mask.Strides[len(a.Batches)+1], a.Mask.Strides[len(a.Batches)]}
	}
	allowed := l.Load(mask)
	key := l.Iota(dtype.I32, 1, 0)
	from, to := l.Load(gen.Strided(dtype.I32, 0, 1)), l.Load(gen.Strided(dtype.I32, 0, 1))
	restrict := func(visible int) {
		zero := l.Const(dtype.F32, 0)
		weights = l.Apply(ir.Select, visible, weights, zero)
		dScores = l.Apply(ir.Select, visible, dScores, zero)
	}
	if a.QueryStart != nil {
		restrict(l.Apply(ir.LessEqual, ahead, l.Const(dtype.I32, 0)))
	}
	if a.KeyFrom != nil {
		restrict(l.Apply(ir.And, l.Apply(ir.LessEqual, from, key), l.Apply(ir.Less, key, to)))
	}
	if a.Mask != nil {
		restrict(allowed)
	}
	l.Store(weights, byKey)
	l.Store(dScores, byKey)
	return l
}
