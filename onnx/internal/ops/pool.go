package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

// pooler reads what the pools have in common.
func pooler(a *attributes) func(x tensor) ([]int, tenon.PoolOptions) {
	declared, ceil := readWindow(a.require("kernel_shape")), a.flag("ceil_mode")
	return func(x tensor) ([]int, tenon.PoolOptions) {
		w := declared.overPool(spatialSizes(x))
		return w.sizes, tenon.PoolOptions{
			Stride: w.strides, Dilation: w.dilations, Padding: w.before, PaddingAfter: w.after, Ceil: ceil,
		}
	}
}

func averagePool(a *attributes) function {
	place, countPadding := pooler(a), a.flag("count_include_pad")
	return func(c *call) tensor {
		sizes, o := place(c.in(0))
		o.ExcludePadding = !countPadding
		return c.in(0).AvgPool(sizes, o)
	}
}

func maxPool(a *attributes) function {
	place, columnMajor := pooler(a), a.flag("storage_order")
	return func(c *call) tensor {
		x := c.in(0)
		sizes, o := place(x)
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
		return byPowers(c.in(0), p, func(x tensor) tensor { return x.ReduceWindow(sizes, tensor.Add, o) })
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
		return zeros.Scatter(0, c.in(1).Flatten(), x.Flatten(), tenon.Overwrite).Reshape(sizes...)
	}
}
