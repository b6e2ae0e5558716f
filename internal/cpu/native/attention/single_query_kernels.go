package attention

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func (a *singleQuery) headStride(o *plan.Access) int {
	if a.heads == 1 {
		return 0
	}
	return o.Strides[a.headAxis]
}

func (a *singleQuery) keyRuns(o *plan.Operand, width, headStride int) kernel.KeyRuns {
	streams := mostStreams
	if keyStride(o) != width {
		streams = 1
	}
	return kernel.KeyRuns{
		DType: o.DType, Width: width, RowStride: keyStride(o),
		Heads: a.heads, ScoreStride: keysPerSplit, HeadStride: headStride, Ahead: a.runsAhead,
		Streams: streams, RunRows: a.runRows(),
	}
}

// scaleLoop copies the heads' queries, times the scale.
func (a *singleQuery) scaleLoop() *plan.Loop {
	l := &plan.Loop{Dims: []int{a.heads, a.Features}}
	q := l.Cast(l.Load(gen.Strided(a.Q.DType, a.headStride(&a.Q.Access), a.Q.LastStride())), dtype.F32)
	scale := l.Cast(l.Load(gen.Strided(a.Scale.DType, 0, 0)), dtype.F32)
	l.Store(l.Apply(ir.Mul, q, scale), gen.Strided(dtype.F32, a.Features, 1))
	return l
}

// capLoop applies the softcap to whole rows of scores, however many keys they have.
func (a *singleQuery) capLoop() *plan.Loop {
	l, scores := &plan.Loop{Dims: []int{a.heads, keysPerSplit}}, gen.Strided(dtype.F32, keysPerSplit, 1)
	share := l.Apply(ir.Tanh, l.Apply(ir.Mul, l.Load(scores), l.Const(dtype.F32, 1/a.Softcap)))
	l.Store(l.Apply(ir.Mul, share, l.Const(dtype.F32, a.Softcap)), scores)
	return l
}

// maskLoop reads the scores, and then the filler, the mask and the bias as it applies them. It writes the scores.
func (a *singleQuery) maskLoop() *plan.Loop {
	l, scores := &plan.Loop{Dims: []int{1, a.heads}}, gen.Strided(dtype.F32, 1, keysPerSplit)
	load := func(o *plan.Operand) int {
		return l.Load(gen.Strided(o.DType, o.LastStride(), a.headStride(&o.Access)))
	}
	score := l.Load(scores)
	if a.Filler != nil {
		filler := l.Cast(l.Load(gen.Strided(a.Filler.DType, 0, 0)), dtype.F32)
		score = l.Apply(ir.Select, load(a.Mask), score, filler)
	}
	if a.Bias != nil {
		score = l.Apply(ir.Add, score, l.Cast(load(a.Bias), dtype.F32))
	}
	if a.Mask != nil && a.Filler == nil {
		score = l.Apply(ir.Select, load(a.Mask), score, l.Const(dtype.F32, math.Inf(-1)))
	}
	l.Store(score, scores)
	return l
}
