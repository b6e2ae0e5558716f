package ops

import (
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
