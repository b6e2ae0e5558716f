package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

// perChannel makes an input broadcast along axis 1 of x.
func (c *call) perChannel(i int, x tensor) tensor { return along(c.in(i), 1, x.Rank()).Cast(x.DType()) }

func variance(x tensor, axes ...axis) tensor { return x.Var(tenon.VarOptions{}, axes...) }

func batchNormalization(a *attributes) function {
	epsilon, momentum, training := a.float("epsilon", 1e-5), a.float("momentum", 0.9), a.flag("training_mode")
	perElement := a.int("spatial", 1) == 0
	if a.opset < 14 {
		// Until then, asking for the statistics was what chose training.
		training = len(a.node.outputs) > 1 && slices.Max(a.node.outputs[1:]) != absent
	}
	return func(c *call) tensor {
		input := c.ofRank(0, 1, tenon.MaxRank)
		x := widened(input)
		if perElement || x.Rank() == 1 {
			x = reshapedTo(x, x.SymbolicSize(0), countOf(c.sizes(0)[1:]))
		}
		mean, spread := c.perChannel(3, x), c.perChannel(4, x)
		if training {
			others := append(span(2, x.Rank()), 0, tenon.Keep)
			update := func(input int, old, current tensor) tensor {
				running := old.MulScalar(momentum).Add(current.MulScalar(1 - momentum))
				c.set(input-2, running.Flatten().Cast(c.in(input).DType()))
				return current
			}
			mean, spread = update(3, mean, x.Mean(others...)), update(4, spread, variance(x, others...))
			c.set(3, mean.Flatten().Cast(input.DType()))
			c.set(4, spread.AddScalar(epsilon).Rsqrt().Flatten().Cast(input.DType())) // as ONNX Runtime saves it
		}
		scale := c.perChannel(1, x).Div(spread.AddScalar(epsilon).Sqrt())
		return x.Sub(mean).Mul(scale).Add(c.perChannel(2, x)).Cast(input.DType()).ReshapeTo(input.SymbolicShape())
	}
}

// normalizedInGroups normalises each group of channels of each batch entry.
func normalizedInGroups(x tensor, groups int, epsilon float64) tensor {
	sizes := symbolicSizes(x)
	if anyVaries(sizes[2:]...) {
		centred := x.Sub(groupMeans(x, groups))
		return centred.Mul(groupMeans(centred.Mul(centred), groups).AddScalar(epsilon).Rsqrt())
	}
	each := countOf(sizes[1:]).Div(tenon.FixedSize(max(groups, 1)))
	return reshapedTo(x, sizes[0], tenon.FixedSize(groups), each).LayerNorm(-1, epsilon).ReshapeTo(x.SymbolicShape())
}

// groupMeans gives each channel its group's mean. It merges no spatial axes, which would move all
// the elements if their sizes vary.
func groupMeans(x tensor, groups int) tensor {
	for a := axis(2); int(a) < x.Rank(); a++ {
		x = x.Mean(a, tenon.Keep)
	}
	each := x.Size(1) / max(groups, 1)
	return x.SplitAxis(1, tenon.Unnamed.Of(groups), tenon.Unnamed.Of(each)).Mean(2).RepeatEach(1, each)
}

// ungrouped returns the tensor that v, which is {batch, group, element}, is a Reshape of, if
// that is {batch, channel, ...} with whole channels in each group. PyTorch exports GroupNorm so.
func ungrouped(v *value) (x tensor, ok bool) {
	x = v.unreshaped
	if !present(x) || x.Rank() < 3 || v.tensor.Rank() != 3 {
		return x, false
	}
	from, to := symbolicSizes(x), symbolicSizes(v.tensor)
	return x, !anyVaries(from[1], to[1]) && from[0].Equal(to[0]) && to[1].Int() > 0 && from[1].Int()%to[1].Int() == 0
}

func instanceNormalization(a *attributes) function {
	epsilon := a.float("epsilon", 1e-5)
	return func(c *call) tensor {
		x := c.ofRank(0, 2, tenon.MaxRank)
		source, ok := ungrouped(c.value(0))
		if !ok {
			return normalizedInGroups(x, x.Size(1), epsilon).Mul(c.perChannel(1, x)).Add(c.perChannel(2, x))
		}
		spread := func(i int) tensor {
			perGroup := c.perChannel(i, source)
			perGroup = perGroup.BroadcastTo(resizedShape(perGroup, 1, x.SymbolicSize(1)))
			return perGroup.RepeatEach(1, source.Size(1)/x.Size(1))
		}
		return c.setReshaped(normalizedInGroups(source, x.Size(1), epsilon).Mul(spread(1)).Add(spread(2)), c.sizes(0))
	}
}

func groupNormalization(a *attributes) function {
	epsilon, groups, scalesGroups := a.float("epsilon", 1e-5), a.count("num_groups", 0), a.opset < 21
	readStashType(a)
	return func(c *call) tensor {
		x := c.ofRank(0, 2, tenon.MaxRank)
		channels := x.Size(1)
		if channels%groups != 0 {
			fail("%d channels do not make %d groups", channels, groups)
		}
		scale, bias := c.perChannel(1, x), c.perChannel(2, x)
		if scalesGroups {
			scale, bias = scale.RepeatEach(1, channels/groups), bias.RepeatEach(1, channels/groups)
		}
		return normalizedInGroups(x, groups, epsilon).Mul(scale).Add(bias)
	}
}

// readStashType gives the type of a norm's statistics. They are computed in F32 or wider whatever it is.
func readStashType(a *attributes) tenon.DType { return a.dtype("stash_type", tenon.F32) }

// norm is LayerNorm or RMSNorm.
type norm func(x tensor, a axis, epsilon float64) tensor

func (f norm) from(x tensor, first int, epsilon float64) tensor {
	return overTrailing(x, first, func(x tensor, a axis) tensor { return f(x, a, epsilon) })
}

func trailing(x tensor, first int) []axis {
	return append(span(int(axisOf(x, first)), x.Rank()), tenon.Keep)
}

func layerNormalization(a *attributes) function {
	first, epsilon, stash := a.int("axis", -1), a.float("epsilon", 1e-5), readStashType(a)
	return func(c *call) tensor {
		x := c.value(0).widened()
		if c.wants(1) || c.wants(2) {
			c.set(1, x.Mean(trailing(x, first)...).Cast(stash))
			c.set(2, variance(x, trailing(x, first)...).AddScalar(epsilon).Rsqrt().Cast(stash))
		}
		return plus(norm(tensor.LayerNorm).from(x, first, epsilon).Cast(c.in(0).DType()).Mul(c.in(1)), c.optional(2))
	}
}

func rmsNormalization(a *attributes) function {
	first, epsilon := a.int("axis", -1), a.float("epsilon", 1e-5)
	readStashType(a)
	return func(c *call) tensor {
		return norm(tensor.RMSNorm).from(c.value(0).widened(), first, epsilon).Cast(c.in(1).DType()).Mul(c.in(1))
	}
}

// skipNormalization adds a residual and a bias first. Its inputs end with that bias, after any offset.
func skipNormalization(f norm, hasOffset bool) builder {
	return func(a *attributes) function {
		epsilon := a.float("epsilon", 1e-12)
		return func(c *call) tensor {
			offset, bias := tensor{}, c.optional(3)
			if hasOffset {
				offset, bias = bias, c.optional(4)
			}
			sum := plus(c.in(0), bias).Add(c.in(1))
			c.set(3, sum)
			return plus(f(sum, -1, epsilon).Mul(c.in(2)), offset)
		}
	}
}

func embedLayerNormalization(a *attributes) function {
	epsilon := a.float("epsilon", 1e-12)
	a.ignore("mask_index_type") // which says only whether the second output is used
	return func(c *call) tensor {
		ids, sizes := c.ofRank(0, 2, 2), c.sizes(0)
		positions := c.optional(8)
		if !present(positions) {
			positions = indicesTo(sizes[1])
		}
		dt := c.in(2).DType()
		sum := widened(c.in(2).Take(0, ids)).Add(widened(c.in(3).Take(0, positions)))
		if c.has(1) {
			sum = sum.Add(widened(c.in(4).Take(0, c.in(1))))
		}
		c.set(1, c.maskLengths(7, sizes[0]))
		c.set(2, sum.Cast(dt))
		return sum.LayerNorm(-1, epsilon).Cast(dt).Mul(c.in(5)).Add(c.in(6))
	}
}

func meanVarianceNormalization(a *attributes) function {
	list, epsilon := a.ints("axes"), a.float("epsilon", 1e-9)
	if list == nil {
		list = []int{0, 2, 3}
	}
	divides := true
	if a.opset < 9 {
		divides = a.int("normalize_variance", 1) != 0
		if a.flag("across_channels") {
			list = []int{}
		}
	}
	return func(c *call) tensor {
		x := c.in(0)
		axes := axesOf(list, x.Rank())
		if len(axes) == 0 {
			axes = span(0, x.Rank())
		}
		axes = append(axes, tenon.Keep)
		if !divides {
			return x.Sub(x.Mean(axes...))
		}
		return x.Sub(x.Mean(axes...)).Div(variance(x, axes...).Sqrt().AddScalar(epsilon))
	}
}

func lpNormalization(a *attributes) function {
	at, p := a.int("axis", -1), a.int("p", 2)
	if !slices.Contains([]int{1, 2}, p) {
		fail("p is %d, not 1 or 2", p)
	}
	measure := []reducer{sumOfAbs, euclidean}[p-1]
	return func(c *call) tensor {
		x := c.in(0)
		length := measure(x, axisOf(x, at), tenon.Keep)
		return x.Div(tenon.Where(length.EqualScalar(0), x.Const(1), length))
	}
}

func localResponseNormalization(a *attributes) function {
	size, alpha, beta, bias := a.count("size", 0), a.float("alpha", 1e-4), a.float("beta", 0.75), a.float("bias", 1)
	before, after := (size-1)/2, size/2
	o := tenon.PoolOptions{Axes: []axis{1}, Stride: []int{1}, Padding: []int{before}, PaddingAfter: []int{after}}
	return func(c *call) tensor {
		x := c.in(0)
		return x.Div(line(x.Mul(x).AvgPool([]int{size}, o), alpha, bias).PowScalar(beta))
	}
}
