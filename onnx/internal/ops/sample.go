package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

// tap is, for many points at once, one of the elements along an axis that each is interpolated from.
// Both are floats.
type tap struct{ at, weight tensor }

func linearTaps(at tensor) []tap {
	below := at.Floor()
	fraction := at.Sub(below)
	return []tap{{below, line(fraction, -1, 1)}, {below.AddScalar(1), fraction}}
}

// usualCubic is the coefficient of the cubic filter in PyTorch and OpenCV.
const usualCubic = -0.75

func cubicTaps(at tensor) (taps []tap) {
	const a = usualCubic
	for offset := -1.0; offset <= 2; offset++ {
		source := at.Floor().AddScalar(offset)
		d := at.Sub(source).Abs()
		weight := line(d, a+2, -a-3).Mul(d).Mul(d).AddScalar(1)
		if offset < 0 || offset > 1 {
			weight = line(d, a, -5*a).Mul(d).AddScalar(8 * a).Mul(d).AddScalar(-4 * a)
		}
		taps = append(taps, tap{source, weight})
	}
	return taps
}

func zeroOutside(taps []tap, size int) []tap {
	return mapped(taps, func(t tap) tap {
		return tap{t.at, tenon.Where(within(t.at, size), t.weight, t.weight.Const(0))}
	})
}

// sample interpolates x, which is {batch, channel, spatial...}, at points that have taps along each
// spatial axis, of sizes {batch, 1, point}. A tap outside x takes the nearest element.
func sample(x tensor, taps [][]tap) tensor {
	sizes := sizesOf(x)
	corners := []tap{{tenon.Scalar(0), x.Const(1)}}
	for i, ofAxis := range taps {
		size := float64(sizes[2+i])
		var more []tap
		for _, t := range ofAxis {
			index := t.at.Cast(tenon.I64).ClampScalar(0, size-1)
			for _, corner := range corners {
				at := corner.at.MulScalar(size).Add(index)
				more = append(more, tap{at, corner.weight.Mul(t.weight.Cast(x.DType()))})
			}
		}
		corners = more
	}
	planes := x.Reshape(sizes[0], sizes[1], product(sizes[2:]))
	return foldLeft(mapped(corners, func(corner tap) tensor {
		return planes.TakeAlong(2, corner.at.BroadcastTo(corner.at.Shape().Resize(1, sizes[1]))).Mul(corner.weight)
	}), tensor.Add)
}

// reflected folds coordinates back and forth into the range from lo to hi.
func reflected(at tensor, lo, hi float64) tensor {
	if hi <= lo {
		return tenon.Full(at.Shape(), lo)
	}
	return line(at.SubScalar(lo).ModScalar(2*(hi-lo)).SubScalar(hi-lo).Abs(), -1, hi)
}

func gridSample(a *attributes) function {
	corners, padding := a.flag("align_corners"), a.choice("padding_mode", "zeros", "border", "reflection")
	mode := a.choice("mode", "linear", "bilinear", "nearest", "cubic", "bicubic")
	tapsAt := func(unit tensor, size int) (taps []tap) {
		lo, hi := -0.5, float64(size)-0.5
		if corners {
			lo, hi = 0, float64(size-1)
		}
		at := line(unit.AddScalar(1), (hi-lo)/2, lo)
		switch mode {
		case "nearest":
			taps = []tap{{at.Round(), at.Const(1)}}
		case "linear", "bilinear":
			taps = linearTaps(at)
		default:
			taps = cubicTaps(at)
		}
		switch padding {
		case "zeros":
			return zeroOutside(taps, size)
		case "reflection":
			return mapped(taps, func(t tap) tap { return tap{reflected(t.at, lo, hi), t.weight} })
		}
		return taps
	}
	return func(c *call) tensor {
		x, s := c.ranked(0, 3, 5)
		grid, g := c.ranked(1, len(s), len(s))
		n, places := len(s)-2, g[1:len(g)-1]
		points := widened(grid).Reshape(s[0], 1, product(places), n)
		var taps [][]tap
		for i, size := range s[2:] {
			taps = append(taps, tapsAt(points.Index(-1, n-1-i), size))
		}
		return sample(widened(x), taps).Reshape(slices.Concat(s[:2], places)...).Cast(x.DType())
	}
}

func affineGrid(a *attributes) function {
	corners := a.flag("align_corners")
	return func(c *call) tensor {
		theta, s := c.ranked(0, 3, 3)
		sizes := c.ints(1)
		if len(sizes) != 2+s[1] {
			fail("%v cannot make a grid for sizes %v", theta.Shape(), sizes)
		}
		axes := tenon.Meshgrid(mapped(sizes[2:], func(size int) tensor {
			end := 1.0
			if !corners {
				end -= 1 / float64(size)
			}
			return tenon.Linspace(theta.DType(), -end, end, size)
		})...)
		slices.Reverse(axes)
		points := tenon.Stack(-1, append(axes, tenon.Full(axes[0].Shape(), 1))...)
		moved := points.Reshape(product(sizes[2:]), s[1]+1).MatMul(theta.SwapAxes(1, 2))
		return moved.Reshape(slices.Concat(s[:1], sizes[2:], s[1:2])...)
	}
}
