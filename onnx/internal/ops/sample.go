package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

var interpolations = map[string]tenon.Interpolation{
	"nearest": tenon.Nearest, "linear": tenon.Linear, "bilinear": tenon.Linear,
	"cubic": tenon.Cubic, "bicubic": tenon.Cubic,
}

func gridSample(a *attributes) function {
	paddings := map[string]tenon.PadMode{
		"zeros": tenon.PadConstant, "border": tenon.PadEdge, "reflection": tenon.PadReflect,
	}
	o := tenon.GridSampleOptions{
		Mode:         interpolations[a.choice("mode", "linear", "bilinear", "nearest", "cubic", "bicubic")],
		Padding:      paddings[a.choice("padding_mode", "zeros", "border", "reflection")],
		AlignCorners: a.flag("align_corners"),
	}
	// ONNX rounds a point before it reflects it, and PyTorch after, which differs at a tie.
	o.Pixels = o.Mode == tenon.Nearest && o.Padding == tenon.PadReflect
	return func(c *call) tensor {
		x := c.ofRank(0, 3, 5)
		grid, values := c.ofRank(1, x.Rank(), x.Rank()), x
		if o.Pixels {
			grid = inPixels(widened(grid), sizesOf(x)[2:], o.AlignCorners).Round()
		}
		if !x.DType().IsFloat() {
			values = x.Cast(tenon.F64)
		}
		return values.GridSample(grid, o).Cast(x.DType())
	}
}

// inPixels turns coordinates from -1 to 1 into positions along axes of the given sizes, the last axis first.
func inPixels(grid tensor, sizes []int, alignCorners bool) tensor {
	spans, start := tenon.FromSlice(sizes).Reverse(0).Cast(grid.DType()), -0.5
	if alignCorners {
		spans, start = spans.SubScalar(1), 0
	}
	return grid.AddScalar(1).Mul(spans.MulScalar(0.5)).AddScalar(start)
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
