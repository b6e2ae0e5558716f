package export

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// ONNX has no arithmetic on complex numbers, so each is carried as two real values.

func complexOf(re, im *value) *value {
	z := *re
	z.imag = im
	return &z
}

func isComplex(v *value) bool { return v.imag != nil }

// real returns v itself unless it is complex.
func (v *value) real() *value { return complexOf(v, nil) }

func (b *builder) negated(x *value) *value {
	return b.compute(func(args ...*ir.Node) *ir.Node { return ir.Apply(ir.Neg, args[0]) }, x)
}

// complexOperation translates a node that takes or gives complex numbers.
func (b *builder) complexOperation(n *ir.Node, args []*value, sizes []size) *value {
	def := n.Def
	def.DType = def.DType.Part()
	if n.Op == ir.Scatter && isLinear(n) {
		def.Bodies = []*ir.Func{ir.CombineBy(ir.Add, def.DType)}
		if n.Bodies[0].Overwrites() {
			def.Bodies[0] = ir.Overwriting(def.DType)
		}
	}
	part := ir.New(def, n.Args()...)
	on := func(args ...*value) *value { return b.operation(part, args, sizes) }
	res, ims := slices.Clone(args), slices.Clone(args)
	for i, arg := range args {
		if isComplex(arg) {
			res[i], ims[i] = arg.real(), arg.imag
		}
	}
	switch {
	case isLinear(n):
		return complexOf(on(res...), on(ims...))
	case n.Op == ir.Mul || n.Op == ir.Dot || n.Op == ir.Conv:
		re := b.binary(ir.Sub, on(res...), on(ims...))
		return complexOf(re, b.binary(ir.Add, on(res[0], ims[1]), on(ims[0], res[1])))
	case n.Op == ir.Complex:
		return complexOf(b.widened(args[0]), b.widened(args[1]))
	case n.Op == ir.Imag:
		return ims[0]
	case n.Op == ir.Cast && !isComplex(args[0]):
		return complexOf(b.converted(args[0], part.DType), b.filled(part.DType, sizes, 0))
	case n.Op == ir.Cast && n.DType.Is(dtype.Complex):
		return complexOf(b.converted(res[0], part.DType), b.converted(ims[0], part.DType))
	case n.Op == ir.Cast && n.DType == dtype.Bool:
		return b.binary(ir.Or, b.converted(res[0], n.DType), b.converted(ims[0], n.DType))
	case n.Op == ir.Cast:
		return b.converted(res[0], n.DType)
	case n.Op == ir.Equal:
		return b.binary(ir.And, on(res...), on(ims...))
	case n.Op == ir.NotEqual:
		return b.binary(ir.Or, on(res...), on(ims...))
	case n.Op == ir.Abs:
		return b.compute(func(z ...*ir.Node) *ir.Node { return hypot(z[0], z[1]) }, res[0], ims[0])
	}
	formula := complexFormulas[n.Op]
	if formula == nil {
		refuse("ONNX has no %v of complex numbers", n.Op)
	}
	var parts []*value
	for _, arg := range args {
		parts = append(parts, arg.real(), arg.imag)
	}
	component := func(which int) *value {
		return b.compute(func(z ...*ir.Node) *ir.Node { return formula(z)[which] }, parts...)
	}
	return complexOf(component(0), component(1))
}

func (b *builder) converted(x *value, dt dtype.DType) *value {
	return b.compute(func(args ...*ir.Node) *ir.Node { return ir.NewCast(args[0], dt) }, x)
}

func (b *builder) widened(x *value) *value { return x.as(x.base.dt) }

// isLinear reports whether n treats the two parts apart, and alike.
func isLinear(n *ir.Node) bool {
	switch n.Op {
	case ir.Add, ir.Sub, ir.Neg, ir.Select, ir.Concat:
		return true
	case ir.Reduce:
		combine, _ := n.Reduction()
		return combine == ir.Add
	case ir.Cumulative:
		combine, _, _ := n.Cumulation()
		return combine == ir.Add
	case ir.Scatter:
		combine, _ := n.Bodies[0].Known()
		return combine == ir.Add || n.Bodies[0].Overwrites()
	}
	return n.Op.Class() == ir.View
}

func mul(x, y *ir.Node) *ir.Node { return ir.Apply(ir.Mul, x, y) }

func div(x, y *ir.Node) *ir.Node { return ir.Apply(ir.Div, x, y) }

// hypot scales by the larger side, so that no square overflows.
func hypot(x, y *ir.Node) *ir.Node {
	x, y = ir.Apply(ir.Abs, x), ir.Apply(ir.Abs, y)
	long, short := ir.Apply(ir.Max, x, y), ir.Apply(ir.Min, x, y)
	ratio := ir.NewSelect(ir.Apply(ir.Equal, x, y), ir.Like(x, 1), div(short, long))
	return mul(long, ir.Apply(ir.Sqrt, ir.ApplyConst(ir.Add, mul(ratio, ratio), 1)))
}

// complexFormulas take the parts of each argument in turn, and give those of the result.
var complexFormulas = map[ir.Op]func(z []*ir.Node) [2]*ir.Node{
	ir.Div: func(z []*ir.Node) [2]*ir.Node {
		length := hypot(z[2], z[3])
		cos, sin := div(z[2], length), div(z[3], length)
		re, im := ir.Apply(ir.Add, mul(z[0], cos), mul(z[1], sin)), ir.Apply(ir.Sub, mul(z[1], cos), mul(z[0], sin))
		return [2]*ir.Node{div(re, length), div(im, length)}
	},
	ir.Exp: func(z []*ir.Node) [2]*ir.Node {
		length := ir.Apply(ir.Exp, z[0])
		return [2]*ir.Node{mul(length, ir.Apply(ir.Cos, z[1])), mul(length, ir.Apply(ir.Sin, z[1]))}
	},
	ir.Log: func(z []*ir.Node) [2]*ir.Node {
		return [2]*ir.Node{ir.Apply(ir.Log, hypot(z[0], z[1])), ir.Apply(ir.Atan2, z[1], z[0])}
	},
}

// fft works on [line, term, part]. It takes only forward transforms in F64, since ONNX Runtime's others lose digits.
func (b *builder) fft(f ir.Fourier, x *value, sizes []size) *value {
	last := x.rank() - 1
	re, im := x.real(), x.imag
	if f.Real && f.Inverse {
		// The other terms are the conjugates of those between the first and the middle one, which are real.
		paired := symbolic.Of((f.Length - 1) / 2)
		zeros := func(count int) *value { return b.filled(x.dt, resized(sizes, last, symbolic.Of(count)), 0) }
		mirror := func(part *value) *value { return b.sliceAt(part, last, paired, paired, -1) }
		if isZero(paired) {
			im = zeros(f.Length)
		} else {
			re = b.join(last, re, mirror(re))
			im = b.join(last, zeros(1), b.sliceAt(im, last, one, paired, 1), zeros(1-f.Length%2), b.negated(mirror(im)))
		}
	}
	if f.Inverse { // which is the forward transform with the parts exchanged
		re, im = im, re
	}
	lines := ir.Span(0, last)
	parts := list(b.grouped(re, lines, []int{last}, nil))
	if im != nil {
		parts = append(parts, b.grouped(im, lines, []int{last}, nil))
	}
	signal := b.convert(b.concat(2, parts...), dtype.F64)
	terms, inputs := []size{signal.sizes[0], sizes[last], symbolic.Of(2)}, list(signal, nil, b.number(dtype.I64, 1))
	spectrum := b.emit("DFT", signal.dt, terms, inputs, attribute{"onesided", flag(f.Real && !f.Inverse)})
	if f.Inverse {
		spectrum = b.apply("Div", spectrum, b.number(spectrum.dt, float64(f.Length)))
	}
	// A line whose first term is not finite is NaN throughout.
	first := b.take(spectrum, 1, b.ints(0))
	spectrum = b.apply("Add", spectrum, b.reduceTensor(ir.Add, b.apply("Sub", first, first), []int{2}))
	part := func(number int) *value {
		taken := b.take(b.convert(spectrum, x.dt), 2, b.number(dtype.I64, float64(number)))
		return b.ungrouped(taken, sizes, nil, lines, []int{last})
	}
	if f.Real && f.Inverse {
		return part(1)
	}
	return complexOf(part(flag(f.Inverse)), part(flag(!f.Inverse)))
}
