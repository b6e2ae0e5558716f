package attention

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// panelKernels serve a panel of so many queries, in this order.
type panelKernels struct {
	scale       *gen.Loop
	score       *gen.Microkernel
	softmax     *run.Code
	weightedSum *gen.Microkernel
	sum         *gen.Loop // nil if nothing is hidden or guarded
	divide      *gen.Loop
}

// panelDescriptions returns a panel's OnlineSoftmax, and its products but for the strides of A.
func panelDescriptions(g *gen.Generator, a *attention, queries int) (kernel.OnlineSoftmax, kernel.GEMM) {
	rowAxis, lanes := len(a.Batches), g.VM.VectorBytes/4
	width := tiling.RoundUp(queries, lanes)
	softmax := kernel.OnlineSoftmax{
		Queries: width, Values: a.Values,
		Causal: a.QueryStart != nil, Ranged: a.KeyFrom != nil, Softcap: float32(a.Softcap),
	}
	for _, pair := range []struct {
		from *plan.Operand
		to   *kernel.ScoreOperand
	}{{a.Bias, &softmax.Bias}, {a.Mask, &softmax.Mask}} {
		if o := pair.from; o != nil {
			*pair.to = kernel.ScoreOperand{DType: o.DType, Query: o.Strides[rowAxis], Key: o.Strides[rowAxis+1]}
			if pair.to.Query != 0 {
				softmax.Queries = queries
			}
		}
	}
	if a.Filler != nil {
		softmax.Filler = a.Filler.DType
	}
	return softmax, kernel.GEMM{DType: dtype.F32, BType: dtype.F32, Columns: width, BDepth: a.panel, CRow: a.panel}
}

func newPanelKernels(g *gen.Generator, a *attention, queries int) *panelKernels {
	softmax, tile := panelDescriptions(g, a, queries)
	score, weightedSum := tile, tile
	score.ARow, score.ADepth = a.stagedK.rowStride, a.stagedK.innerStride
	weightedSum.ARow, weightedSum.ADepth = a.stagedV.innerStride, a.stagedV.rowStride
	k := &panelKernels{
		scale:       g.Loop(a.scaleLoop(queries, softmax.ScoreUnit()), 0),
		score:       g.Microkernel(score, ir.Span(1, kernel.TileRows+1)...),
		softmax:     g.Code(softmax),
		weightedSum: g.Microkernel(weightedSum, a.Values),
		divide:      g.Loop(a.divideLoop(queries), 0),
	}
	hides := a.Mask != nil && a.Filler == nil || a.QueryStart != nil || a.KeyFrom != nil
	if hides || a.Call.Def.AttentionForm() == ir.GuardedSoftmax {
		sum := &plan.Loop{Dims: []int{1, a.Values, tile.Columns}, Reduced: 2}
		terms := sum.Load(gen.Strided(dtype.F32, 0, a.panel, 1))
		sum.Store(sum.Sum(a.withoutPadding(sum, terms)), gen.Strided(dtype.F32, 0, 0, 0))
		k.sum = g.Loop(sum, 0)
	}
	return k
}

// withoutPadding gives 0 in place of x for the queries of the padding, which are along a loop's last axis.
// It adds an argument, even if there are never any: the number of real queries, negated.
func (a *attention) withoutPadding(l *plan.Loop, x int) int {
	strides := make([]int, len(l.Dims))
	strides[len(strides)-1] = 1
	beyond := l.Iota(dtype.I32, strides...)
	if !a.cutsQueries() {
		return x
	}
	return l.Apply(ir.Select, l.Apply(ir.Less, beyond, l.Const(dtype.I32, 0)), x, l.Const(dtype.F32, 0))
}

// scaleLoop transposes the queries into a panel, times the scale and unit.
func (a *attention) scaleLoop(queries int, unit float64) *plan.Loop {
	l, rowAxis := &plan.Loop{Dims: []int{a.Features, queries}}, len(a.Batches)
	q := l.Cast(l.Load(gen.Strided(a.Q.DType, a.Q.Strides[rowAxis+1], a.Q.Strides[rowAxis])), dtype.F32)
	scale := l.Cast(l.Load(gen.Strided(a.Scale.DType, 0, 0)), dtype.F32)
	q = a.withoutPadding(l, q) // which may hold subnormals, and slow the whole panel
	l.Store(l.Apply(ir.Mul, q, l.Apply(ir.Mul, scale, l.Const(dtype.F32, unit))), gen.Strided(dtype.F32, a.panel, 1))
	return l
}

// divideLoop transposes a panel's result into the output, over the total weight.
func (a *attention) divideLoop(queries int) *plan.Loop {
	l := &plan.Loop{Dims: []int{queries, a.Values}}
	result, total := l.Load(gen.Strided(dtype.F32, 1, a.panel)), l.Load(gen.Strided(dtype.F32, 1, 0))
	empty := l.Apply(ir.Equal, total, l.Const(dtype.F32, 0))
	mean := l.Apply(ir.Mul, result, l.Apply(ir.Div, l.Const(dtype.F32, 1), total))
	l.Store(l.Apply(ir.Select, empty, l.Const(dtype.F32, a.Call.Def.EmptyRowValue()), mean),
		gen.Strided(dtype.F32, a.Call.Out.Strides[len(a.Batches):]...))
	return l
}
