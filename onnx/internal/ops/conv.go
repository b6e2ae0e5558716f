package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

// convolver reads what the convolutions have in common.
func convolver(a *attributes) func(x, kernel tensor) tensor {
	declared, groups := readWindow(a), a.count("group", 1)
	return func(x, kernel tensor) tensor {
		w := declared.over(spatialSizes(x), fixedSpatialSizes(kernel))
		return x.Conv(kernel, tenon.ConvOptions{
			Stride: w.strides, Dilation: w.dilations, Padding: w.before, PaddingAfter: w.after, Groups: groups,
		})
	}
}

func fixedSpatialSizes(x tensor) []int { return mapped(spatialSizes(x), tenon.Size.Int) }

func spatialSizes(x tensor) []tenon.Size {
	sizes := symbolicSizes(x)
	if len(sizes) < 3 {
		fail("%v has no spatial axes", x.Shape())
	}
	return sizes[2:]
}

// biased adds an input, if it is there, to each channel.
func (c *call) biased(y tensor, i int) tensor {
	check(y.Err())
	if !c.has(i) {
		return y
	}
	return y.Add(c.perChannel(i, y))
}

func conv(a *attributes) function {
	convolve := convolver(a)
	return func(c *call) tensor { return c.biased(convolve(c.in(0), c.in(1)), 2) }
}

func convTranspose(a *attributes) function {
	declared, groups := readWindow(a), a.count("group", 1)
	outputPadding, outputSizes := a.ints("output_padding"), a.ints("output_shape")
	return func(c *call) tensor {
		x, kernel := c.in(0), c.in(1)
		spatial, w := spatialSizes(x), declared.complete(fixedSpatialSizes(kernel))
		if len(spatial) != len(w.sizes) {
			fail("the input has spatial sizes %v, and the kernel %v", spatial, w.sizes)
		}
		extra := perAxis("output_padding", outputPadding, len(w.sizes), 0)
		o := tenon.ConvOptions{InputDilation: w.strides, Dilation: w.dilations, Reverse: []bool{true}, Groups: groups}
		for i, size := range spatial {
			overlap := w.reach(i) + extra[i] - w.strides[i]
			if len(outputSizes) >= len(spatial) {
				whole := size.Int()*w.strides[i] + overlap
				wanted := outputSizes[len(outputSizes)-len(spatial)+i]
				w.spread(i, max(whole-wanted, 0), w.autoPad == "SAME_UPPER")
				extra[i] += max(wanted-whole, 0)
			} else if w.padsToSame() {
				w.spread(i, max(overlap, 0), w.autoPad == "SAME_UPPER")
			}
			o.Padding = append(o.Padding, w.reach(i)-1-w.before[i])
			o.PaddingAfter = append(o.PaddingAfter, w.reach(i)-1-w.after[i]+extra[i])
		}
		// {in, out / groups, ...} becomes {out, in / groups, ...}.
		kernel = kernel.SplitAxis(0, tenon.Unnamed.Of(groups), tenon.Unnamed.Of(tenon.Auto))
		kernel = kernel.SwapAxes(1, 2).Merge(tenon.Unnamed, 0, 1)
		return c.biased(x.Conv(kernel, o), 2)
	}
}

func col2Im(a *attributes) function {
	declared := readWindow(a)
	return func(c *call) tensor {
		columns, s := c.ranked(0, 3, 3)
		image := c.ints(1)
		w := declared.over(fixedSizes(image), c.ints(2))
		flat, inside := tenon.Scalar(0), tenon.Scalar(true)
		for i, size := range image {
			at := w.grid(i, size)
			flat, inside = flat.MulScalar(float64(size)).Add(at), inside.And(within(at, size))
		}
		// What falls on the padding goes to one more element, which is dropped.
		count, channels := product(image), s[1]/max(product(w.sizes), 1)
		targets := tenon.Where(inside, flat, flat.Const(float64(count))).Flatten()
		updates := columns.Reshape(s[0], channels, targets.Size(0))
		sums := tenon.Zeros(columns.DType(), s[0], channels, count+1).Put(2, targets, updates, tensor.Add)
		return sums.Slice(2, 0, count).Reshape(slices.Concat([]int{s[0], channels}, image)...)
	}
}

func within(at tensor, size int) tensor {
	return at.GreaterEqualScalar(0).And(at.LessScalar(float64(size)))
}

func deformConv(a *attributes) function {
	declared, groups, offsetGroups := readWindow(a), a.count("group", 1), a.count("offset_group", 1)
	return func(c *call) tensor {
		x, s := c.ranked(0, 4, 4)
		kernel, k := c.ranked(1, 4, 4)
		w := declared.over(fixedSizes(s[2:]), k[2:])
		height, width, images := w.places(0, s[2]), w.places(1, s[3]), s[0]*offsetGroups
		offsets := c.in(2).Reshape(images, k[2], k[3], 2, height, width)
		coordinate := func(i int) tensor {
			return offsets.Index(3, i).Add(w.grid(i, s[2+i]).Cast(x.DType())).Reshape(images, tenon.Auto)
		}
		points := tenon.Stack(-1, coordinate(1), coordinate(0))
		grouped := x.Reshape(images, s[1]/offsetGroups, s[2], s[3])
		samples := grouped.GridSample(points, tenon.GridSampleOptions{Pixels: true})
		if c.has(4) {
			samples = samples.Mul(c.in(4).Reshape(images, 1, tenon.Auto))
		}
		patches := samples.Reshape(s[0], groups, product(k[1:]), height*width)
		y := kernel.Reshape(groups, k[0]/groups, product(k[1:])).MatMul(patches)
		return c.biased(y.Reshape(s[0], k[0], height, width), 3)
	}
}
