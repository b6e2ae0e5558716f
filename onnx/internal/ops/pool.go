package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

// pooler reads what the pools have in common.
func pooler(a *attributes) func(x tensor) ([]int, tenon.PoolOptions) {
	declared, ceil := readWindow(a.require("kernel_shape")), a.flag("ceil_mode")
	padsShortAxes := a.opset < 19 // since then, what sticks out does not count in a mean
	return func(x tensor) ([]int, tenon.PoolOptions) {
		w := declared.overPool(spatialSizes(x))
		for i, size := range spatialSizes(x) {
			// ONNX Runtime's count of places rounds towards 0, so a window may stick out by less than a stride.
			switch missing := w.shortfall(i, size); {
			case ceil || missing == 0 || missing >= w.strides[i]:
			case padsShortAxes:
				w.after[i] += missing
			default:
				w.sizes = slices.Clone(w.sizes)
				w.sizes[i] = max(w.sizes[i]-ceilDiv(missing, w.dilations[i]), 1)
				w.strides[i] = max(w.strides[i], w.dilations[i])
			}
		}
		return w.sizes, tenon.PoolOptions{
			Stride: w.strides, Dilation: w.dilations, Padding: w.before, PaddingAfter: w.after, Ceil: ceil,
		}
	}
}

// shortfall is how many elements an axis lacks, with its padding, to hold the kernel.
func (w window) shortfall(i int, size tenon.Size) int {
	needed := tenon.FixedSize(w.reach(i) - w.before[i] - w.after[i])
	if !size.Less(needed) {
		return 0
	}
	return needed.Sub(size).Int()
}

// emptiedIfShort removes the elements of each axis on which ONNX's formula gives a pool no places.
// Where it gives fewer still, the pool fails.
func emptiedIfShort(x tensor, sizes []int, o tenon.PoolOptions) tensor {
	w := window{sizes: sizes, dilations: o.Dilation, before: o.Padding, after: o.PaddingAfter}
	for i, size := range spatialSizes(x) {
		if w.shortfall(i, size)/o.Stride[i] == 1 {
			x = x.Slice(axis(2+i), 0, 0)
		}
	}
	return x
}

func averagePool(a *attributes) function {
	place, countPadding := pooler(a), a.flag("count_include_pad")
	return func(c *call) tensor {
		sizes, o := place(c.in(0))
		o.ExcludePadding = !countPadding
		return emptiedIfShort(c.in(0), sizes, o).AvgPool(sizes, o)
	}
}

func maxPool(a *attributes) function {
	place, columnMajor := pooler(a), a.flag("storage_order")
	return func(c *call) tensor {
		x := c.in(0)
		sizes, o := place(x)
		x = emptiedIfShort(x, sizes, o)
		if c.wants(1) {
			found, spatial := x.ArgMaxPool(sizes, o), fixedSpatialSizes(x)
			if columnMajor {
				reversed := slices.Clone(spatial)
				slices.Reverse(reversed)
				found = iota64(product(spatial)).Reshape(reversed...).Permute().Flatten().Take(0, found)
			}
			planes := iota64(x.Size(0) * x.Size(1)).MulScalar(float64(product(spatial)))
			c.set(1, found.Add(planes.Reshape(x.Size(0), x.Size(1)).BroadcastAlong(found.Shape(), 0, 1)))
		}
		return x.MaxPool(sizes, o)
	}
}

// byPowers is the p-norm of what sum adds up.
func byPowers(x tensor, p int, sum func(tensor) tensor) tensor {
	root := func(total tensor) tensor { return total.PowScalar(1 / float64(p)) }
	return normFrom(sum(widened(x).Abs().PowScalar(float64(p))), root).Cast(x.DType())
}

func lpPool(a *attributes) function {
	place, p := pooler(a), a.count("p", 2)
	return func(c *call) tensor {
		sizes, o := place(c.in(0))
		x := emptiedIfShort(c.in(0), sizes, o)
		return byPowers(x, p, func(x tensor) tensor { return x.ReduceWindow(sizes, tensor.Add, o) })
	}
}

func globalPool(f reducer) func(x tensor) tensor {
	return func(x tensor) tensor { return f(x, append(span(2, 2+len(spatialSizes(x))), tenon.Keep)...) }
}

func globalLpPool(a *attributes) function {
	p := a.count("p", 2)
	return func(c *call) tensor { return byPowers(c.in(0), p, globalPool(tensor.Sum)) }
}

func maxUnpool(a *attributes) function {
	declared := readWindow(a.require("kernel_shape"))
	return func(c *call) tensor {
		x := c.in(0)
		sizes, w := sizesOf(x), declared.over(spatialSizes(x), declared.sizes)
		for i, size := range fixedSpatialSizes(x) {
			sizes[2+i] = (size-1)*w.strides[i] + w.reach(i) - w.before[i] - w.after[i]
		}
		if c.has(2) {
			sizes = perAxis("output_shape", c.ints(2), len(sizes), 0)
		}
		zeros := tenon.Full(sizedShape(x.DType(), fixedSizes(sizes)...), 0).Flatten()
		return zeros.Put(0, c.in(1).Flatten(), x.Flatten(), tenon.Overwrite).Reshape(sizes...)
	}
}
