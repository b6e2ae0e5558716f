package autodiff

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// rule is all that the transforms know of one operation.
type rule struct {
	// pull returns the cotangents of the active arguments, given those of the results.
	pull linearMap
	// push returns the tangents of the results, given the arguments'. It is by default pull's transpose.
	push linearMap
	// flat says that the derivative is zero, or that the result is of a type that has none.
	flat bool
	// picks says that the node is one result of its first argument, whose rule serves for it.
	picks bool
	// batch returns the operation with a new first axis, which some of its arguments have.
	batch batcher
}

// In a linearMap's argument and result, nil stands for zero.
type linearMap func(s *step, derivatives []*ir.Node) []*ir.Node

var rules [ir.OpCount]rule

// HasRules reports whether the table says how to differentiate an operation, and how to batch it.
func HasRules(op ir.Op) (gradient, batching bool) {
	r := rules[op]
	return r.picks || r.flat != (r.pull != nil), r.picks || r.batch != nil
}

func init() {
	flat := rule{flat: true, batch: batchAll}
	rules = [ir.OpCount]rule{
		ir.Data: flat, ir.Derived: flat, ir.Bundle: flat, ir.Param: flat,
		ir.Const: flat, ir.Scalar: flat, ir.Iota: flat, ir.Extent: flat,

		ir.Floor: flat, ir.Ceil: flat, ir.Trunc: flat, ir.Round: flat, ir.FloorDiv: flat, ir.StopGradient: flat,
		ir.Equal: flat, ir.NotEqual: flat, ir.Less: flat, ir.LessEqual: flat,
		ir.CheckIndex: flat, ir.Quantize: flat, ir.Dequantize: flat,
		ir.Not: flat, ir.And: flat, ir.Or: flat, ir.Xor: flat,
		ir.LeadingZeros: flat, ir.OnesCount: flat, ir.Threefry: flat,
		ir.ShiftLeft: flat, ir.ShiftRightLogical: flat, ir.ShiftRightArithmetic: flat,

		// g is the cotangent, x is the argument, and y is the result.
		ir.Neg:            smooth(func(g, _, _ *ir.Node) *ir.Node { return neg(g) }),
		ir.Sqrt:           smooth(func(g, _, y *ir.Node) *ir.Node { return div(times(g, 0.5), y) }),
		ir.Exp:            smooth(func(g, _, y *ir.Node) *ir.Node { return mul(g, y) }),
		ir.ExpNonPositive: smooth(func(g, _, y *ir.Node) *ir.Node { return mul(g, y) }),
		ir.Expm1:          smooth(func(g, x, _ *ir.Node) *ir.Node { return mul(g, ir.Apply(ir.Exp, x)) }),
		ir.Log:            smooth(func(g, x, _ *ir.Node) *ir.Node { return div(g, x) }),
		ir.Log1p:          smooth(func(g, x, _ *ir.Node) *ir.Node { return div(g, onePlus(x)) }),
		ir.Tanh:           smooth(func(g, _, y *ir.Node) *ir.Node { return mul(g, oneMinus(square(y))) }),
		ir.Sigmoid:        smooth(func(g, _, y *ir.Node) *ir.Node { return mul(g, mul(y, oneMinus(y))) }),
		ir.Erf:            smooth(func(g, x, _ *ir.Node) *ir.Node { return mul(g, times(bell(x, 1), 2/math.SqrtPi)) }),
		ir.Sin:            smooth(func(g, x, _ *ir.Node) *ir.Node { return mul(g, ir.Apply(ir.Cos, x)) }),
		ir.Cos:            smooth(func(g, x, _ *ir.Node) *ir.Node { return neg(mul(g, ir.Apply(ir.Sin, x))) }),
		ir.Tan:            smooth(func(g, _, y *ir.Node) *ir.Node { return mul(g, onePlus(square(y))) }),
		ir.Gelu:           smooth(func(g, x, _ *ir.Node) *ir.Node { return mul(g, geluSlope(ir.NewBarrier(x))) }),
		ir.GeluSlope:      smooth(func(g, x, _ *ir.Node) *ir.Node { return mul(g, geluCurvature(x)) }),
		ir.GeluTanh:       smooth(func(g, x, _ *ir.Node) *ir.Node { return mul(g, geluTanhSlope(ir.NewBarrier(x))) }),
		ir.Silu:           smooth(func(g, x, _ *ir.Node) *ir.Node { return mul(g, siluSlope(ir.NewBarrier(x))) }),

		ir.Add:      pointwise(func(_ *step, g *ir.Node, _ int) *ir.Node { return g }),
		ir.Sub:      pointwise(pullSub),
		ir.Mul:      pointwise(pullMul),
		ir.Div:      pointwise(pullDiv),
		ir.Rem:      pointwise(pullRemainder),
		ir.Mod:      pointwise(pullRemainder),
		ir.Pow:      pointwise(pullPow),
		ir.Atan2:    pointwise(pullAtan2),
		ir.Max:      pointwise(pullExtreme),
		ir.MaxLoose: pointwise(pullExtreme),
		ir.Min:      pointwise(pullExtreme),
		ir.Select:   pointwise(pullSelect),
		ir.Abs:      pointwise(pullAbs),
		ir.Sign:     pointwise(pullSign),
		ir.Imag:     pointwise(pullImag),
		ir.Complex:  pointwise(pullComplex),

		ir.Cast:            linear(pullCast, batchAll),
		ir.ReducePrecision: linear(func(s *step, g *ir.Node, _ int) *ir.Node { return ir.New(s.Def, g) }, batchAll),
		ir.BitCast:         {pull: each(pullBits), batch: batchAll},
		ir.Repack:          {pull: each(pullBits), batch: batchAll},
		ir.Copy:            linear(func(_ *step, g *ir.Node, _ int) *ir.Node { return g }, batchAll),
		ir.Transfer:        linear(pullTransfer, batchTransfer),
		ir.Barrier:         {pull: pullBarrier, batch: batchBarrier},

		ir.Reshape:   linear(pullReshape, batchAll),
		ir.Broadcast: linear(pullBroadcast, batchBroadcast),
		ir.Slice:     linear(pullSlice, batchSlice),
		ir.Window:    linear(pullWindow, batchAll),
		ir.Gather:    linear(pullGather, batchGather),
		ir.Concat:    {pull: pullConcat, push: pushConcat, batch: batchAll},
		ir.Scatter:   {pull: pullScatter, batch: batchScatter},

		ir.Reduce:     {pull: each(pullReduce), batch: batchAll},
		ir.Cumulative: {pull: each(pullCumulative), batch: batchAll},
		ir.ArgSort:    {flat: true, batch: batchAll},
		ir.Sort:       {pull: pullDecomposed, batch: batchAll},
		ir.Dot:        linear(pullDot, batchDot),
		ir.Conv:       linear(pullConv, batchConv),

		ir.FFT:             linear(pullFFT, batchAll),
		ir.Cholesky:        {pull: each(pullCholesky), batch: batchAll},
		ir.TriangularSolve: {pull: each(pullTriangularSolve), batch: batchAll},

		ir.Softmax:       {pull: each(pullSoftmax), batch: batchAll},
		ir.LogSoftmax:    {pull: each(pullLogSoftmax), batch: batchAll},
		ir.LayerNorm:     {pull: each(pullNorm), batch: batchNorm},
		ir.RMSNorm:       {pull: each(pullNorm), batch: batchNorm},
		ir.Attention:     {pull: pullAttention, batch: batchAttention},
		ir.AttentionGrad: {pull: pullDecomposed, batch: batchAttention},

		ir.Cond:           {pull: pullCond, push: pushCond, batch: batchCond},
		ir.While:          {pull: pullWhile, push: pushWhile, batch: batchWhile},
		ir.Scan:           {pull: pullScan, push: pushScan, batch: batchScan},
		ir.Checkpoint:     {pull: pullCheckpoint, push: pushCheckpoint, batch: batchCheckpoint},
		ir.CustomGradient: {pull: pullCustom, batch: batchCustom},
		ir.Callback:       {pull: pullCallback, batch: batchAll},
		ir.Result:         {picks: true},
	}
}

// pullOne returns the cotangent of argument i, given g for the only result. Nil stands for zero.
type pullOne func(s *step, g *ir.Node, i int) *ir.Node

//go:noinline
func each(pull pullOne) linearMap {
	return func(s *step, cotangents []*ir.Node) []*ir.Node {
		pulled := make([]*ir.Node, len(s.args))
		for i, arg := range s.args {
			if s.active[i] && arg.Count() > 0 {
				pulled[i] = pull(s, cotangents[0], i)
			}
		}
		return pulled
	}
}

// linear is the rule of an operation that is linear in each of its float arguments.
//
//go:noinline
func linear(pull pullOne, batch batcher) rule {
	return rule{pull: each(pull), batch: batch, push: func(s *step, tangents []*ir.Node) []*ir.Node {
		var total *ir.Node
		for i, tangent := range tangents {
			if tangent != nil {
				total = plus(total, ir.New(s.Def, lists.Replace(lists.Clone(s.args), i, i+1, tangent)...))
			}
		}
		return one(total)
	}}
}

// pointwise is the rule of an elementwise operation. It gives pull floats of F32 or wider, and rounds once.
//
//go:noinline
func pointwise(pull pullOne) rule {
	return rule{batch: batchAll, pull: each(func(s *step, g *ir.Node, i int) *ir.Node {
		wide := s
		if dt := s.args[i].DType; dt != dt.Accumulator() {
			wide = &step{Node: s.Node, args: make([]*ir.Node, len(s.args))}
			for j, arg := range s.args {
				wide.args[j] = ir.Widen(arg)
			}
		}
		g = pull(wide, ir.Widen(g), i)
		if g == nil {
			return nil
		}
		return ir.NewCast(g, s.args[i].DType)
	})}
}

// smooth is the rule of a function of one argument, where chain gives g times its derivative.
//
//go:noinline
func smooth(chain func(g, x, y *ir.Node) *ir.Node) rule {
	return pointwise(func(s *step, g *ir.Node, _ int) *ir.Node {
		return conj(chain(conj(g), s.args[0], ir.Widen(s.Node)))
	})
}

// pullDecomposed differentiates a composite's decomposition.
func pullDecomposed(s *step, cotangents []*ir.Node) []*ir.Node {
	decomposed := func(args []*ir.Node) []*ir.Node { return ir.Unbundle(ir.Decompose(ir.New(s.Def, args...))) }
	return pullThrough(decomposed, s.args, s.active, cotangents)
}
