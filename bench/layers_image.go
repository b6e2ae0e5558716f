package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
)

// The layers that lie between the convolutions of networks for images, as PyTorch exports them.

// apply is a step with one argument, for which onnx has a verb.
func (n *network) apply(x value, sizes []int, onnx string, f func(tenon.Tensor) tenon.Tensor) value {
	return n.step(sizes, fmt.Sprintf(onnx, x.number), func(v, _ []tenon.Tensor) tenon.Tensor { return f(v[x.number]) })
}

func (n *network) times(x, y value) value {
	return n.step(x.sizes, fmt.Sprintf("Mul(v%d, v%d)", x.number, y.number), func(v, _ []tenon.Tensor) tenon.Tensor {
		return v[x.number].Mul(v[y.number])
	})
}

// learned is a constant of normal values, as a step.
func (n *network) learned(deviation, mean float64, sizes ...int) value {
	index := len(n.constants)
	n.constants = append(n.constants, scaled(deviation, mean, sizes...))
	return n.step(sizes, fmt.Sprintf("Identity(c%d)", index), func(_, c []tenon.Tensor) tenon.Tensor { return c[index] })
}

func (n *network) logistic(x value) value {
	return n.apply(x, x.sizes, "Sigmoid(v%d)", tenon.Tensor.Sigmoid)
}

func (n *network) silu(x value) value { return n.times(x, n.logistic(x)) }

func clampedLine(x tenon.Tensor) tenon.Tensor {
	return x.MulScalar(1.0/6).AddScalar(0.5).ClampScalar(0, 1)
}

func (n *network) hardSigmoid(x value) value {
	return n.apply(x, x.sizes, "HardSigmoid<alpha=0.16666667>(v%d)", clampedLine)
}

func (n *network) hardSwish(x value) value {
	return n.apply(x, x.sizes, "HardSwish(v%d)", func(x tenon.Tensor) tenon.Tensor { return x.Mul(clampedLine(x)) })
}

// concat joins channels.
func (n *network) concat(parts ...value) value { return n.joined(1, parts...) }

func (n *network) joined(axis int, parts ...value) value {
	sizes := slices.Clone(parts[0].sizes)
	sizes[axis] = 0
	var names []string
	for _, part := range parts {
		sizes[axis] += part.sizes[axis]
		names = append(names, fmt.Sprint("v", part.number))
	}
	onnx := fmt.Sprintf("Concat<axis=%d>(%s)", axis, strings.Join(names, ", "))
	return n.step(sizes, onnx, func(v, _ []tenon.Tensor) tenon.Tensor {
		var tensors []tenon.Tensor
		for _, part := range parts {
			tensors = append(tensors, v[part.number])
		}
		return tenon.Concat(tenon.Axis(axis), tensors...)
	})
}

// integers is a list that only the ONNX form needs.
func (n *network) integers(values ...int) value {
	onnx := fmt.Sprintf("Constant<value_ints=%s>()", list(values))
	return n.step(nil, onnx, func(_, _ []tenon.Tensor) tenon.Tensor { return tenon.Tensor{} })
}

func (n *network) reshaped(x value, sizes []int) value {
	onnx := fmt.Sprintf("Reshape(v%%d, v%d)", n.integers(sizes...).number)
	return n.apply(x, sizes, onnx, func(x tenon.Tensor) tenon.Tensor { return x.Reshape(sizes...) })
}

// channels takes those from first up to end.
func (n *network) channels(x value, first, end int) value {
	onnx := fmt.Sprintf("Slice(v%%d, v%d, v%d, v%d)",
		n.integers(first).number, n.integers(end).number, n.integers(1).number)
	sizes := []int{x.sizes[0], end - first, x.sizes[2], x.sizes[3]}
	return n.apply(x, sizes, onnx, func(x tenon.Tensor) tenon.Tensor { return x.Slice(1, first, end) })
}

// pool is a MaxPool or an AveragePool, for sizes that the stride divides.
func (n *network) pool(op string, x value, window, stride int) value {
	padding := (window - 1) / 2
	onnx := fmt.Sprintf("%s<kernel_shape=%s, strides=%s, pads=%s>(v%%d)",
		op, list([]int{window, window}), list([]int{stride, stride}), list(slices.Repeat([]int{padding}, 4)))
	pool := map[string]func(tenon.Tensor, []int, tenon.PoolOptions) tenon.Tensor{
		"MaxPool": tenon.Tensor.MaxPool, "AveragePool": tenon.Tensor.AvgPool,
	}[op]
	o := tenon.PoolOptions{Stride: []int{stride}, Padding: []int{padding}, ExcludePadding: true}
	sizes := []int{x.sizes[0], x.sizes[1], x.sizes[2] / stride, x.sizes[3] / stride}
	return n.apply(x, sizes, onnx, func(x tenon.Tensor) tenon.Tensor { return pool(x, []int{window, window}, o) })
}

func (n *network) meanOfPixels(x value) value {
	sizes := []int{x.sizes[0], x.sizes[1], 1, 1}
	return n.apply(x, sizes, "GlobalAveragePool(v%d)", func(x tenon.Tensor) tenon.Tensor {
		return x.Mean(2, 3, tenon.Keep)
	})
}

// enlarge resizes by a whole factor, with Nearest or Linear.
func (n *network) enlarge(x value, factor int, mode tenon.Interpolation) value {
	sizes := []int{x.sizes[0], x.sizes[1], factor * x.sizes[2], factor * x.sizes[3]}
	attributes := `mode="linear"`
	if mode == tenon.Nearest {
		attributes = `mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor"`
	}
	onnx := fmt.Sprintf(`Resize<%s>(v%%d, "", "", v%d)`, attributes, n.integers(sizes...).number)
	return n.apply(x, sizes, onnx, func(x tenon.Tensor) tenon.Tensor {
		return x.Interpolate(tenon.InterpolateOptions{Mode: mode}, tenon.Axis(2).Of(sizes[2]), tenon.Axis(3).Of(sizes[3]))
	})
}

func (n *network) pixelShuffle(x value, factor int) value {
	s := x.sizes
	sizes := []int{s[0], s[1] / (factor * factor), factor * s[2], factor * s[3]}
	onnx := fmt.Sprintf(`DepthToSpace<blocksize=%d, mode="CRD">(v%%d)`, factor)
	return n.apply(x, sizes, onnx, func(x tenon.Tensor) tenon.Tensor {
		return x.Reshape(s[0], sizes[1], factor, factor, s[2], s[3]).Permute(0, 1, 4, 2, 5, 3).Reshape(sizes...)
	})
}

// batchNorm is one that no convolution can absorb.
func (n *network) batchNorm(x value) value {
	first, channels := len(n.constants), x.sizes[1]
	n.constants = append(n.constants,
		scaled(0.1, 1, channels), scaled(0.1, 0, channels), scaled(0.1, 0, channels), scaled(0.1, 1, channels))
	onnx := fmt.Sprintf("BatchNormalization(v%d, c%d, c%d, c%d, c%d)", x.number, first, first+1, first+2, first+3)
	return n.step(x.sizes, onnx, func(v, c []tenon.Tensor) tenon.Tensor {
		scale := c[first].Div(c[first+3].AddScalar(1e-5).Sqrt())
		shift := c[first+1].Sub(c[first+2].Mul(scale))
		return v[x.number].Mul(scale.Reshape(-1, 1, 1)).Add(shift.Reshape(-1, 1, 1))
	})
}

// perPixel gives f an image with its channels last.
func (n *network) perPixel(x value, f func(value) value) value {
	move := func(x value, a, b, c int) value {
		sizes := []int{x.sizes[0], x.sizes[a], x.sizes[b], x.sizes[c]}
		onnx := fmt.Sprintf("Transpose<perm=%s>(v%%d)", list([]int{0, a, b, c}))
		return n.apply(x, sizes, onnx, func(x tenon.Tensor) tenon.Tensor {
			return x.Permute(0, tenon.Axis(a), tenon.Axis(b), tenon.Axis(c))
		})
	}
	return move(f(move(x, 2, 3, 1)), 3, 1, 2)
}

// pixelNorm is LayerNorm, with the channels last.
func (n *network) pixelNorm(x value) value {
	scale, shift := n.learned(0.1, 1, x.sizes[3]), n.learned(0.1, 0, x.sizes[3])
	onnx := fmt.Sprintf("LayerNormalization(v%d, v%d, v%d)", x.number, scale.number, shift.number)
	return n.step(x.sizes, onnx, func(v, _ []tenon.Tensor) tenon.Tensor {
		return v[x.number].LayerNorm(-1, 1e-5).Mul(v[scale.number]).Add(v[shift.number])
	})
}

// pixelLinear is a linear layer, with the channels last.
func (n *network) pixelLinear(x value, out int) value {
	s := x.sizes
	w := n.learned(1/math.Sqrt(float64(s[3])), 0, s[3], out)
	n.flops += 2 * float64(s[0]*s[1]*s[2]) * float64(s[3]*out)
	onnx := fmt.Sprintf("MatMul(v%d, v%d)", x.number, w.number)
	y := n.step([]int{s[0], s[1], s[2], out}, onnx, func(v, _ []tenon.Tensor) tenon.Tensor {
		return v[x.number].MatMul(v[w.number])
	})
	return n.add(y, n.learned(0.1, 0, out))
}
