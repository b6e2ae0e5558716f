package export

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// apart returns a group for each axis.
func apart(axes []int) (groups [][]int) {
	for _, axis := range axes {
		groups = append(groups, []int{axis})
	}
	return groups
}

// sliding is the attributes of a convolution or a pool.
type sliding struct{ strides, dilations, before, after []int }

func (s *sliding) add(stride, dilation, before, after int) {
	s.strides, s.dilations = append(s.strides, stride), append(s.dilations, dilation)
	s.before, s.after = append(s.before, before), append(s.after, after)
}

func (s *sliding) attributes(more ...attribute) []attribute {
	pads := slices.Concat(s.before, s.after)
	return append(more, attribute{"strides", s.strides}, attribute{"dilations", s.dilations}, attribute{"pads", pads})
}

// conv correlates x [batch, spatial..., group, in] with w [group, spatial..., in, out].
func (b *builder) conv(moves []ir.ConvAxis, x, w *value, sizes []size) *value {
	if slices.ContainsFunc(x.sizes, isZero) || slices.ContainsFunc(w.sizes, isZero) {
		return b.filled(x.base.dt, sizes, 0).as(x.dt)
	}
	spatial, group, last := ir.Span(1, len(moves)+1), len(moves)+1, len(moves)+2
	kernel := ir.Pick(w.sizes, spatial)
	spreads := slices.ContainsFunc(moves, func(m ir.ConvAxis) bool { return m.InputDilation > 1 })
	crops := slices.ContainsFunc(moves, func(m ir.ConvAxis) bool { return min(m.Before, m.After) < 0 })
	if x.dt != dtype.F32 || varies(w.sizes[0]) || spreads && slices.ContainsFunc(kernel, varies) {
		return b.convByProduct(moves, x, w, sizes)
	}
	channelsFirst := slices.Concat([][]int{{0}, {group, last}}, apart(spatial))
	input := b.grouped(x, channelsFirst...)
	result := slices.Concat([]size{sizes[0], sizes[group].Mul(sizes[last])}, ir.Pick(sizes, spatial))
	attributes := []attribute{{"group", w.sizes[0].Value}}
	if !slices.ContainsFunc(kernel, varies) {
		attributes = append(attributes, attribute{"kernel_shape", symbolic.Values(kernel)})
	}
	if spreads {
		for _, axis := range spatial {
			w = b.reversed(w, axis)
		}
		weights := b.grouped(w, slices.Concat([][]int{{0, group}, {last}}, apart(spatial))...)
		return b.ungrouped(b.convTranspose(moves, input, weights, result, attributes), sizes, nil, channelsFirst...)
	}
	var s sliding
	if crops {
		input = b.pad(input, moves)
	}
	for _, m := range moves {
		if crops {
			m.Before, m.After = 0, 0
		}
		s.add(m.Stride, m.Dilation, m.Before, m.After)
	}
	weights := b.grouped(w, slices.Concat([][]int{{0, last}, {group}}, apart(spatial))...)
	y := b.emit("Conv", x.dt, result, list(input, weights), s.attributes(attributes...)...)
	return b.ungrouped(y, sizes, nil, channelsFirst...)
}

// pad adds zeros to the last axes, and then takes away what a negative padding asks for.
func (b *builder) pad(x *tensor, moves []ir.ConvAxis) *tensor {
	first := x.rank() - len(moves)
	pads, sizes := make([]int, 2*x.rank()), slices.Clone(x.sizes)
	for i, m := range moves {
		pads[first+i], pads[x.rank()+first+i] = max(m.Before, 0), max(m.After, 0)
		sizes[first+i] = sizes[first+i].Plus(max(m.Before, 0) + max(m.After, 0))
	}
	if slices.Max(pads) > 0 {
		x = b.emit("Pad", x.dt, sizes, list(x, b.ints(pads...)))
	}
	v := whole(x)
	for i, m := range moves {
		kept := sizes[first+i].Plus(min(m.Before, 0) + min(m.After, 0))
		v = b.sliceAt(v, first+i, symbolic.Of(max(-m.Before, 0)), kept, 1)
	}
	return b.dense(v)
}

// convTranspose is a convolution whose input is spread out. ONNX's operator gives every position that
// meets the input, less its pads. The rest of the padding and any stride come afterwards.
func (b *builder) convTranspose(moves []ir.ConvAxis, x, w *tensor, sizes []size, attributes []attribute) *tensor {
	var s sliding
	own, rest := slices.Clone(sizes), make([]ir.ConvAxis, len(moves))
	for i, m := range moves {
		reach := ir.Dilated(w.sizes[i+2].Value, m.Dilation) - 1
		before, after := min(max(reach-m.Before, 0), reach), min(max(reach-m.After, 0), reach)
		if length := x.sizes[i+2]; !varies(length) && before+after > reach+(length.Value-1)*m.InputDilation {
			before, after = 0, 0 // they would leave nothing
		}
		s.add(m.InputDilation, m.Dilation, before, after)
		own[i+2] = x.sizes[i+2].Plus(-1).Times(m.InputDilation).Plus(reach + 1 - before - after)
		rest[i].Before, rest[i].After = m.Before-reach+before, m.After-reach+after
	}
	y := whole(b.pad(b.emit("ConvTranspose", x.dt, own, list(x, w), s.attributes(attributes...)...), rest))
	for i, m := range moves {
		y = b.sliceAt(y, i+2, size{}, sizes[i+2], m.Stride)
	}
	return b.dense(y)
}

// convByProduct gathers each position's inputs, for the types that runtimes do not convolve.
func (b *builder) convByProduct(moves []ir.ConvAxis, x, w *value, sizes []size) *value {
	count := len(moves)
	// The patches are [group, batch, positions..., taps..., in].
	patches := slices.Concat(w.sizes[:1], sizes[:count+1], w.sizes[1:count+2])
	walks := slices.Concat([]int{count + 1, 0}, slices.Repeat([]int{none}, 2*count), []int{count + 2})
	var indices []*value
	inside := b.filled(dtype.Bool, patches, 1)
	for i, m := range moves {
		at := b.compute(func(n ...*ir.Node) *ir.Node {
			start := ir.ApplyConst(ir.Sub, ir.ApplyConst(ir.Mul, n[0], float64(m.Stride)), float64(m.Before))
			return ir.Apply(ir.Add, start, ir.ApplyConst(ir.Mul, n[1], float64(m.Dilation)))
		}, b.iota(patches, 2+i), b.iota(patches, 2+count+i))
		index := b.compute(func(n ...*ir.Node) *ir.Node {
			nearest := ir.ApplyConst(ir.Div, n[0], float64(m.InputDilation))
			return ir.Apply(ir.Min, ir.ApplyConst(ir.Max, nearest, 0), n[1])
		}, at, b.sized(patches, x.sizes[i+1].Plus(-1)))
		inside = b.compute(func(n ...*ir.Node) *ir.Node {
			place := ir.ApplyConst(ir.Mul, n[2], float64(m.InputDilation))
			return ir.Apply(ir.And, n[0], ir.Apply(ir.Equal, n[1], place))
		}, inside, at, index)
		indices = append(indices, index)
	}
	taken := b.orElse(inside, b.gather(selection{x, walks, ir.Span(1, count+1), indices}), 0)
	depth := symbolic.Product(patches[count+2:])
	rows := b.reshaped(taken, slices.Concat(patches[:count+2], []size{depth}))
	columns := b.reshaped(w, []size{w.sizes[0], depth, w.sizes[count+2]}).swapLast()
	return b.dot(rows, columns, 1).permuted(slices.Concat(ir.Span(1, count+2), []int{0, count + 2})...)
}
