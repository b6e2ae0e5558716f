package ops

import "github.com/tenon-ml/tenon"

// activation is a function of one tensor with up to two parameters. Recurrent operators name them too.
type activation struct {
	parameters []parameter
	apply      func(x tensor, p, q float64) tensor
}

type parameter struct {
	name      string
	otherwise float32
}

func (f activation) build(a *attributes) function {
	var p [2]float64
	for i, each := range f.parameters {
		p[i] = a.float(each.name, each.otherwise)
	}
	return func(c *call) tensor { return f.apply(c.in(0), p[0], p[1]) }
}

func withAlpha(otherwise float32, f func(x tensor, alpha float64) tensor) activation {
	return activation{[]parameter{{"alpha", otherwise}}, func(x tensor, alpha, _ float64) tensor { return f(x, alpha) }}
}

func withNothing(f func(x tensor) tensor) activation {
	return activation{nil, func(x tensor, _, _ float64) tensor { return f(x) }}
}

var (
	leakyRelu = withAlpha(0.01, tensor.LeakyRelu)
	elu       = withAlpha(1, exponentialLinear)
	celu      = withAlpha(1, func(x tensor, alpha float64) tensor {
		return exponentialLinear(x.DivScalar(alpha), 1).MulScalar(alpha)
	})
	thresholdedRelu = withAlpha(1, func(x tensor, alpha float64) tensor {
		return tenon.Where(x.GreaterScalar(alpha), x, x.Const(0))
	})
	swish     = withAlpha(1, gatedBySigmoid)
	quickGelu = withAlpha(1.702, gatedBySigmoid)
	selu      = activation{
		[]parameter{{"alpha", 1.67326319217681884765625}, {"gamma", 1.05070102214813232421875}},
		func(x tensor, alpha, gamma float64) tensor { return exponentialLinear(x, alpha).MulScalar(gamma) },
	}
	hardSigmoid = activation{[]parameter{{"alpha", 0.2}, {"beta", 0.5}}, clampedLine}
	shrink      = activation{[]parameter{{"bias", 0}, {"lambd", 0.5}}, shrunk}
)

func exponentialLinear(x tensor, alpha float64) tensor {
	// The minimum keeps the gradient finite where the other branch is chosen.
	return tenon.Where(x.GreaterScalar(0), x, x.MinimumScalar(0).Expm1().MulScalar(alpha))
}

func gatedBySigmoid(x tensor, alpha float64) tensor { return x.Mul(x.MulScalar(alpha).Sigmoid()) }

func line(x tensor, slope, offset float64) tensor { return x.MulScalar(slope).AddScalar(offset) }

func clampedLine(x tensor, slope, offset float64) tensor {
	return line(x, slope, offset).ClampScalar(0, 1)
}

func shrunk(x tensor, bias, limit float64) tensor {
	if !x.DType().IsFloat() {
		return shrunk(x.Cast(tenon.F64), bias, limit).Cast(x.DType())
	}
	above := tenon.Where(x.GreaterScalar(limit), x.SubScalar(bias), x.Const(0))
	return tenon.Where(x.LessScalar(-limit), x.AddScalar(bias), above)
}

func hardSwish(x tensor) tensor { return x.Mul(clampedLine(x, 1.0/6, 0.5)) }

func mish(x tensor) tensor { return x.Mul(x.Softplus().Tanh()) }

func softsign(x tensor) tensor { return x.Div(x.Abs().AddScalar(1)) }

func prelu(x, slope tensor) tensor { return tenon.Where(x.LessScalar(0), x.Mul(slope), x) }

func gelu(a *attributes) function {
	if a.choice("approximate", "none", "tanh") == "tanh" {
		return fastGelu
	}
	return biasGelu
}

func biasGelu(c *call) tensor { return plus(c.in(0), c.optional(1)).Gelu() }

func fastGelu(c *call) tensor { return plus(c.in(0), c.optional(1)).GeluTanh() }

func geGLU(a *attributes) function {
	activate := tensor.Gelu
	if a.choice("approximate", "none", "tanh") == "tanh" {
		activate = tensor.GeluTanh
	}
	return func(c *call) tensor { return activate(c.in(0)).Mul(c.in(1)) }
}

func swiGLU(a *attributes) function {
	alpha := a.float("alpha", 1)
	if alpha == 1 {
		return func(c *call) tensor { return c.in(0).SwiGLU(c.in(1)) }
	}
	return func(c *call) tensor { return gatedBySigmoid(c.in(0), alpha).Mul(c.in(1)) }
}

// rowwise is Softmax or its kin, which before opset 13 treat all the axes from one on as a single axis.
func rowwise(f func(x tensor, a axis) tensor) builder {
	return func(a *attributes) function {
		if a.opset >= 13 {
			at := a.int("axis", -1)
			return func(c *call) tensor { return f(c.in(0), axisOf(c.in(0), at)) }
		}
		at := a.int("axis", 1)
		return func(c *call) tensor { return overTrailing(c.in(0), at, f) }
	}
}

// overTrailing applies f to the axes from first on, merged.
func overTrailing(x tensor, first int, f func(x tensor, a axis) tensor) tensor {
	from := int(axisOf(x, first))
	if from == x.Rank()-1 {
		return f(x, -1)
	}
	return f(x.Merge(tenon.Unnamed, span(from, x.Rank())...), -1).ReshapeTo(x.SymbolicShape())
}

func hardmax(x tensor, a axis) tensor {
	if x.SymbolicSize(a).Equal(sizeZero) {
		return x
	}
	return tenon.Iota(x.SymbolicShape().WithDType(tenon.I64), a).Equal(x.ArgMax(a).Unsqueeze(a)).Cast(x.DType())
}
