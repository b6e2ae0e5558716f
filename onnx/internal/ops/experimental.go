package ops

import "github.com/tenon-ml/tenon"

// ONNX withdrew these operators at opset 10. Converters from Caffe and Core ML wrote them, and ONNX Runtime runs them.

var (
	affine     = activation{[]parameter{{"alpha", 1}, {"beta", 0}}, line}
	scaledTanh = activation{[]parameter{{"alpha", 1}, {"beta", 1}}, func(x tensor, alpha, beta float64) tensor {
		return x.MulScalar(beta).Tanh().MulScalar(alpha)
	}}
	parametricSoftplus = activation{[]parameter{{"alpha", 1}, {"beta", 1}}, func(x tensor, alpha, beta float64) tensor {
		return x.MulScalar(beta).Softplus().MulScalar(alpha)
	}}
	scaling = activation{[]parameter{{"scale", 1}}, func(x tensor, by, _ float64) tensor { return x.MulScalar(by) }}
)

func imageScaler(a *attributes) function {
	scale, biases := a.float("scale", 1), a.floats("bias")
	return func(c *call) tensor {
		x := c.ofRank(0, 4, 4).MulScalar(scale)
		if len(biases) == 0 {
			return x
		}
		return x.Add(along(tenon.FromSlice(biases), 1, x.Rank()).Cast(x.DType()))
	}
}

// crop takes a border of left, top, right and bottom. A height and a width, if given, replace the last two.
func crop(a *attributes) function {
	border, kept := perAxis("border", a.require("border").ints("border"), 4, 0), a.ints("scale")
	if len(kept) > 0 {
		kept = perAxis("scale", kept, 2, 0)
	}
	return func(c *call) tensor {
		x := c.ofRank(0, 4, 4)
		for i, at := range span(2, 4) {
			start, end := tenon.FixedSize(border[1-i]), x.SymbolicSize(at).Sub(tenon.FixedSize(border[3-i]))
			if len(kept) > 0 {
				end = start.Add(tenon.FixedSize(kept[i]))
			}
			x = x.SliceSized(at, start, end, 1)
		}
		return x
	}
}

// dynamicSlice is Slice as it later became.
func dynamicSlice(a *attributes) function {
	a.opset = 10
	return slice(a)
}
