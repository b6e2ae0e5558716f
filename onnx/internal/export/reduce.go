package export

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

var reductions = map[ir.Op]string{
	ir.Add: "ReduceSum", ir.Mul: "ReduceProd", ir.Max: "ReduceMax", ir.MaxLoose: "ReduceMax", ir.Min: "ReduceMin",
}

// reduce drops axes. Their tensor keeps them, since the result is often broadcast back.
func (b *builder) reduce(combine ir.Op, x *value, axes ...int) *value {
	kept := ir.OtherAxes(x.rank(), axes...)
	sizes := ir.Pick(x.sizes, kept)
	axes = slices.DeleteFunc(slices.Clone(axes), func(axis int) bool { return x.sizes[axis] == one })
	switch {
	case slices.ContainsFunc(x.sizes, isZero):
		return whole(b.literal(x.base.dt, ir.Identity(combine, x.dt))).spread(sizes).as(x.dt)
	case len(axes) == 0:
		return b.reshaped(x, sizes)
	case x.dt.Is(dtype.Integer) && (combine == ir.Add || combine == ir.Mul):
		return b.reduceIntegers(combine, x, axes, sizes)
	}
	l := x.layoutWith(axes...)
	t := b.laid(x, l, axes...)
	var at []int
	for position, axis := range l {
		if slices.Contains(axes, axis) {
			at = append(at, position)
		}
		l[position] = slices.Index(kept, axis)
	}
	return viewOf(b.reduceTensor(combine, t, at), l, sizes).as(x.dt)
}

func (b *builder) reduceTensor(combine ir.Op, x *tensor, axes []int) *tensor {
	if x.dt == dtype.U64 {
		return b.flipped(b.reduceTensor(combine, b.flipped(x, dtype.I64), axes), dtype.U64)
	}
	op, sizes := reductions[combine], slices.Clone(x.sizes)
	for _, axis := range axes {
		sizes[axis] = one
	}
	working := b.convert(x, kernelType(op, x.dt))
	y := b.emit(op, working.dt, sizes, list(working, b.ints(axes...)))
	mayBeEmpty := slices.ContainsFunc(ir.Pick(x.sizes, axes), varies)
	switch {
	case combine != ir.Max && combine != ir.Min:
	case x.dt.Is(dtype.Float): // runtimes may lose a NaN
		y = b.apply("Add", y, b.reduceTensor(ir.Add, b.onlyNaN(x), axes))
	case mayBeEmpty && y.dt != x.dt: // the wider type has another identity
		y = b.apply(operators[combine], y, b.convert(b.literal(x.dt, ir.Identity(combine, x.dt)), y.dt))
	}
	return b.convert(y, x.dt)
}

// reduceIntegers wraps around, where ONNX Runtime's reductions go through floats and saturate.
func (b *builder) reduceIntegers(combine ir.Op, x *value, axes []int, sizes []size) *value {
	others := ir.OtherAxes(x.rank(), axes...)
	lines := whole(b.groupedAfter(x, others, x.inOrder(axes))).as(x.dt)
	last := len(others)
	var y *value
	if combine == ir.Add {
		ones := b.filled(lines.base.dt, lines.sizes[last:], 1)
		y = b.dot(lines, ones, 0)
	} else {
		lines = b.join(last, lines, b.filled(lines.base.dt, resized(lines.sizes, last, one), 1))
		y = b.sliceAt(b.cumulate(combine, lines, last, true), last, size{}, one, 1)
	}
	return b.reshaped(y.spread(slices.Concat(ir.Pick(x.sizes, others), y.sizes[last:]), ir.Span(0, y.rank())...), sizes)
}

func (b *builder) cumulate(combine ir.Op, x *value, axis int, reverse bool) *value {
	return b.along(x, axis, func(t *tensor, at int) *tensor {
		if combine == ir.Mul && t.dt == dtype.F32 { // as in Tenon, and so that no part of the product overflows
			return b.convert(b.cumulateByDoubling(combine, b.convert(t, dtype.F64), at, reverse), t.dt)
		}
		if combine != ir.Add {
			return b.cumulateByDoubling(combine, t, at, reverse)
		}
		inputs := list(b.convert(t, kernelType("CumSum", t.dt)), b.number(dtype.I64, float64(at)))
		return b.rounded(b.like("CumSum", inputs, attribute{"reverse", flag(reverse)}), x.dt)
	}).as(x.dt)
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

// cumulateByDoubling combines each element with the one 1, 2, 4 and so on places before it, in a Loop.
func (b *builder) cumulateByDoubling(combine ir.Op, x *tensor, axis int, reverse bool) *tensor {
	length, positions := b.count(x.sizes[axis]), b.positions(x.sizes[axis])
	test := func(state []*tensor) *tensor { return b.apply("Less", state[1], length) }
	return b.loop(nil, test, list(x, b.number(dtype.I64, 1)), func(_ *tensor, state []*tensor) (_, _ []*tensor) {
		total, distance := state[0], state[1]
		partners := b.apply("Sub", positions, distance)
		exists := b.apply("GreaterOrEqual", positions, distance)
		if reverse {
			partners = b.apply("Add", positions, distance)
			exists = b.apply("Less", partners, length)
		}
		earlier := b.take(total, axis, b.apply("Where", exists, partners, positions))
		total = b.dense(b.compute(func(args ...*ir.Node) *ir.Node {
			return ir.NewSelect(args[0], ir.Apply(combine, args[1], args[2]), args[1])
		}, whole(exists).spread(x.sizes, axis), whole(total), whole(earlier)))
		return list(total, b.apply("Add", distance, distance)), nil
	})[0]
}

// argSort relies on TopK to keep equal elements in order. It says nothing of NaN, so it is given none.
func (b *builder) argSort(x *value, axis int, count size, descending bool) *value {
	return b.along(x, axis, func(t *tensor, at int) *tensor {
		order := func(keys *tensor, count size) *tensor {
			keys = b.convert(keys, kernelType("TopK", keys.dt))
			sizes := resized(keys.sizes, at, count)
			results := list(&tensor{dt: keys.dt, sizes: sizes}, &tensor{dt: dtype.I64, sizes: sizes})
			attributes := []attribute{{"axis", at}, {"largest", flag(descending)}}
			return b.add("TopK", results, list(keys, b.shape(count)), attributes...).outputs[1]
		}
		pick := func(x, indices *tensor) *tensor {
			return b.emit("GatherElements", x.dt, indices.sizes, list(x, indices), attribute{"axis", at})
		}
		infinity := b.number(dtype.F64, math.Inf(1))
		switch t.dt {
		case dtype.U64:
			return order(b.flipped(t, dtype.I64), count)
		case dtype.F32: // F64 has room above its infinity
			finite := b.apply("Min", b.convert(t, dtype.F64), b.number(dtype.F64, math.MaxFloat64))
			return order(b.apply("Where", b.apply("IsNaN", t), infinity, finite), count)
		case dtype.F64:
			isNaN := b.apply("IsNaN", t)
			byNumber := order(b.apply("Where", isNaN, infinity, t), t.sizes[at])
			return pick(byNumber, order(pick(isNaN, byNumber), count))
		}
		return order(t, count)
	})
}

func (b *builder) sort(x *value, axis int, descending bool) *value {
	walks := ir.Span(0, x.rank())
	walks[axis] = none
	return b.gather(selection{x, walks, []int{axis}, []*value{b.argSort(x, axis, x.sizes[axis], descending)}})
}

// softmax emits Softmax or LogSoftmax.
func (b *builder) softmax(op string, x *value, axis int) *value {
	return b.along(x, axis, func(t *tensor, at int) *tensor { return b.like(op, list(t), attribute{"axis", at}) })
}

// norm is LayerNorm or RMSNorm. The latter is spelt as PyTorch spells it, which runtimes know how to fuse.
func (b *builder) norm(op ir.Op, x *value, axis int, epsilon *value) *value {
	if op == ir.LayerNorm && x.dt == dtype.F32 && epsilon.base.numbers != nil {
		l := append(slices.DeleteFunc(x.layoutWith(axis), func(other int) bool { return other == axis }), axis)
		t := b.laid(x, l, axis)
		features := x.sizes[axis]
		ones := b.literals(t.dt, []size{features}, slices.Repeat([]dtype.Literal{t.dt.Literal(1)}, features.Value))
		attributes := []attribute{{"axis", -1}, {"epsilon", float32(epsilon.base.numbers[0].Float())}}
		return viewOf(b.like("LayerNormalization", list(t, ones), attributes...), l, x.sizes)
	}
	return b.along(x, axis, func(t *tensor, at int) *tensor {
		mean := func(t *tensor) *tensor {
			return b.emit("ReduceMean", t.dt, resized(t.sizes, at, one), list(t, b.ints(at)))
		}
		if op == ir.LayerNorm {
			t = b.apply("Sub", t, mean(t))
		}
		meanSquare := mean(b.apply("Pow", t, b.number(t.dt, 2)))
		return b.apply("Div", t, b.apply("Sqrt", b.apply("Add", meanSquare, b.dense(epsilon))))
	})
}
