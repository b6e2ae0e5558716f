package graphtest

import (
	"fmt"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/quant"
)

var BlockFormats = []tenon.BlockFormat{
	tenon.Q8_0, tenon.Q4_0, tenon.Q5_0, tenon.Q4_K, tenon.Q5_K, tenon.Q6_K, tenon.BlockFormat(quant.Q4_F32),
	tenon.BlockFormat(quant.Q8_F32), tenon.Q4_1, tenon.Q5_1, tenon.Q2_K, tenon.Q3_K, tenon.IQ4_NL, tenon.IQ4_XS,
	tenon.MXFP4,
}

// wholeBytes returns activations that lose nothing to rounding: integers, with a 127 in each group of 32.
func (g *Graph) wholeBytes(sizes ...int) tensor {
	x := g.Dense(tenon.F32, Pick(g, -127, -127, 120), 128, sizes...)
	if g.Chance(4) {
		x = x.SwapAxes(-1, -2).Reshape(-1).AddScalar(0).Reshape(x.SwapAxes(-1, -2).Shape().Sizes()...).SwapAxes(-1, -2)
	}
	first := tenon.Iota(x.Shape().WithDType(tenon.I32), -1).ModScalar(32).EqualScalar(0)
	return tenon.Where(first, x.Const(Pick(g, 127.0, -127)), x).
		Cast(Pick(g, tenon.F32, tenon.F32, tenon.BF16)).Cast(tenon.F32)
}

func QuantizedProduct(g *Graph) []tensor {
	g.Rounds = true
	format, batch := Pick(g, BlockFormats...), Pick(g, nil, nil, nil, []int{2})
	rows := Pick(g, 1, 1, 1, 2, 3, 4, 7, 70)
	columns := Pick(g, max(g.Size(), 1), 120+g.IntN(300))
	depth := Pick(g, 1, 32, 50, 96, 256, 300, 512, 1280)
	w := g.Dense(tenon.F32, Pick(g, -1000, -1000, 990), 1001, append(batch, columns, depth)...)
	w = w.DivScalar(float64(3e4 * depth))
	w = g.Note(format.String(), w.Quantize(format, -1))
	x := g.Note("activations", g.wholeBytes(append(batch, rows, depth)...))
	y := x.MatMul(w.SwapAxes(-1, -2))
	if g.Chance(4) {
		y = w.MatMul(x.SwapAxes(-1, -2))
	}
	g.Made = append(g.Made, y)
	if g.Chance(2) {
		_, y = Pick(g, g.Binary, g.Unary, g.View)(y)
	}
	return []tensor{y}
}

// Convolution returns a kernel and options that suit x, which is [batch, channel, spatial...].
func (g *Graph) Convolution(x tensor) (kernel tensor, o tenon.ConvOptions) {
	channels, out := x.Size(1), Pick(g, 1, 2, 5, 16, 33, 70, 130)
	o.Groups = Pick(g, 1, 1, 1, 2, channels)
	if channels%o.Groups != 0 {
		o.Groups = 1
	} else if o.Groups > 2 {
		out = Pick(g, 1, 1, 2)
	}
	sizes, isPointwise, isTransposed := []int{out * o.Groups, channels / o.Groups}, g.Chance(4), g.Chance(3)
	for _, size := range x.Shape().Sizes()[2:] {
		taps, dilation, spread := Pick(g, 1, 2, 3, 3, 4), Pick(g, 1, 1, 1, 2, 3), 1
		before, after := Pick(g, 0, 1, 1, 2, -1), Pick(g, 0, 1, 1, 3)
		if isPointwise {
			taps, before, after = 1, 0, 0
		} else if isTransposed && size < 16 {
			spread = Pick(g, 1, 2, 2, 3, 4)
		}
		after += max((taps-1)*dilation-(size-1)*spread-before-after, 0)
		sizes = append(sizes, taps)
		o.Stride = append(o.Stride, Pick(g, 1, 1, 1, 2, 3))
		o.Dilation = append(o.Dilation, dilation)
		o.InputDilation = append(o.InputDilation, spread)
		o.Padding = append(o.Padding, before)
		o.PaddingAfter = append(o.PaddingAfter, after)
	}
	return g.Note(fmt.Sprintf("kernel for %+v", o), g.Input(x.DType(), sizes...)), o
}

func (g *Graph) Images() tensor {
	spatial := Pick(g, []int{g.LongSize()}, []int{Pick(g, 1, 3, 7, 9), Pick(g, 1, 2, 7, 14, 29)}, []int{5, 13},
		[]int{2, 3, 4})
	channels := Pick(g, 1, 3, 4, 16, 24, 50, 64)
	if Elements(spatial) < 70 && g.Chance(4) {
		channels = Pick(g, 350, 515)
	}
	return g.Note("images",
		g.Input(Pick(g, tenon.F32, tenon.F32, tenon.F32, tenon.F64, tenon.BF16),
			append([]int{1 + g.IntN(2), channels}, spatial...)...))
}

// HideKeys sets some of the options that limit what each query sees.
func (g *Graph) HideKeys(o *tenon.AttentionOptions, operand func(...int) tensor, batch, queries, keys, maskOneIn int) {
	if o.Causal && g.Chance(2) {
		o.QueryStart = g.Dense(tenon.I32, -5, keys+5, batch)
	}
	if g.Chance(3) {
		o.KeyLength = g.Dense(tenon.I64, 0, keys+1, batch)
	}
	if g.Chance(3) {
		o.Bias = operand(batch, Pick(g, 1, queries), keys)
	}
	if g.Chance(maskOneIn) {
		o.Mask = g.Input(tenon.Bool, batch, Pick(g, 1, queries), keys)
	}
}
