package native_test

import (
	"math/bits"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

// panelEdges returns both sides of each vector and panel of queries, and every remainder of a tile of pixels.
func panelEdges() []int {
	if testing.Short() {
		return []int{33, 48, 70, 113, 127, 129}
	}
	return []int{33, 35, 36, 37, 40, 41, 47, 48, 49, 63, 64, 65, 66, 67, 70, 80, 81, 97, 113, 127, 128, 129}
}

// kernelCase is a function whose plan must have a step of some kind.
type kernelCase struct {
	name, step string
	apply      func(x tensor) tensor
	traits
}

// checkAtEdges runs each case with NaN in its padding, where a batch of 3 has a bound of 4.
func checkAtEdges(t *testing.T, cases []kernelCase, lengths []int, batches ...int) {
	onGeneratedCode(t, func(t *testing.T) {
		for _, k := range cases {
			t.Run(k.name, func(t *testing.T) {
				k.check(t, batches, lengths)
				// Guarded memory is new each time, so it keeps no NaN.
				enginetest.GuardPages(t, true, func() { k.check(t, batches, []int{127}) })
			})
		}
	})
}

func (k kernelCase) check(t *testing.T, batches, lengths []int) {
	c := newVaryingCheck(t, chain{{k.name, k.apply, k.traits}}.withGradient)
	c.soil(tenon.F32, 2, 10)
	for i, length := range lengths {
		batch := batches[i%len(batches)]
		c.soil(tenon.F32, powerOfTwo(batch), powerOfTwo(length))
		c.agreesAt(tenon.F32, batch, length)
	}
	const mostTraces = 3 // the first is exact, and a stride may tell odd sizes from even ones
	if c.traces > mostTraces {
		t.Errorf("%d sizes took %d traces", len(lengths), c.traces)
	}
	plan, err := c.compiled.Explain(t.Context(), tenon.Zeros(tenon.F32, batches[0], 100, 3))
	if err != nil || !strings.Contains(plan.String(), k.step) {
		t.Errorf("the plan has no %s: %v\n%v", k.step, err, plan)
	}
}

func powerOfTwo(least int) int { return 1 << bits.Len(uint(least-1)) }

func withHeads(x tensor) tensor { return tenon.Stack(1, x, x.Cos(), x.Neg()) }

func TestAttentionAtVaryingSizes(t *testing.T) {
	lastQuery := func(x tensor) tensor { return x.Index(1, -1).Unsqueeze(1) }
	checkAtEdges(t, []kernelCase{
		{"plain", "attention", attend(tenon.AttentionOptions{}), 0},
		{"causal", "attention", attend(tenon.AttentionOptions{Causal: true}), 0},
		{"window", "attention", attend(tenon.AttentionOptions{Causal: true, Window: 20}), 0},
		{"heads", "attention", func(x tensor) tensor {
			q := withHeads(features(x, 12))
			return tenon.Attention(q, q.Sin(), q.Cos(), 2, 2, 3, tenon.AttentionOptions{Causal: true}).Sum(1)
		}, 0},
		{"bias and mask", "attention", func(x tensor) tensor {
			q, n := features(x, 8), x.Mean(2)
			ahead := positions(x).Unsqueeze(0).Sub(positions(x).Unsqueeze(1))
			return tenon.Attention(q, q.Cos(), q.Neg(), 1, 1, 2, tenon.AttentionOptions{
				Bias: n.Unsqueeze(1).Mul(n.Unsqueeze(2)),
				Mask: ahead.ModScalar(3).EqualScalar(0).Unsqueeze(0),
			})
		}, 0},
		{"fixed keys", "attention", func(x tensor) tensor {
			k := x.Mean(1, tenon.Keep).Mean(2, tenon.Keep).Add(waves(tenon.F32, 1, 21, 8))
			return tenon.Attention(features(x, 8), k, k.Cos(), 1, 1, 2, tenon.AttentionOptions{})
		}, 0},
		{"one query", "attention", func(x tensor) tensor {
			k := features(x, 16)
			return tenon.Attention(lastQuery(k), k, k.Cos(), 1, 1, 2, tenon.AttentionOptions{})
		}, 0},
		{"one query for shared keys", "attention", func(x tensor) tensor {
			q := features(x, 16)
			k := q.Mean(0, tenon.Keep)
			return tenon.Attention(lastQuery(q), k, k.Cos(), 1, 1, 2, tenon.AttentionOptions{})
		}, 0},
	}, panelEdges(), 3)
}

// convolveTwice has a first convolution whose epilogue writes the zeros that pad the second.
func convolveTwice(image tensor, o tenon.ConvOptions, kernel ...int) tensor {
	w := waves(tenon.F32, kernel...).MulScalar(0.1)
	return image.Conv(w, o).Tanh().Conv(w, o)
}

func alongLength(o tenon.ConvOptions, kernel ...int) func(tensor) tensor {
	return func(x tensor) tensor { return convolveTwice(features(x, kernel[0]).SwapAxes(1, 2), o, kernel...) }
}

// overImage takes the batch for the height.
func overImage(o tenon.ConvOptions, kernel ...int) func(tensor) tensor {
	return func(x tensor) tensor {
		return convolveTwice(features(x, kernel[0]).Permute(2, 0, 1).Unsqueeze(0), o, kernel...)
	}
}

func TestLinesAtVaryingSizes(t *testing.T) {
	checkAtEdges(t, []kernelCase{
		{"running sum", "cumulative", func(x tensor) tensor { return features(x, 70).CumSum(2) }, 0},
		{"running sum across", "cumulative", func(x tensor) tensor { return withHeads(features(x, 5)).CumSum(1) }, 0},
		{"sort", "sort", func(x tensor) tensor { return features(x, 200).Sort(2, tenon.Ascending) }, noGradient},
		{"sort with its gradient", "sort", func(x tensor) tensor { return x.Sort(2, tenon.Descending) }, 0},
		{"top", "sort", func(x tensor) tensor {
			values, _ := features(x, 300).TopK(2, 2, tenon.Descending)
			return values
		}, noGradient},
		{"transpose", "loop", func(x tensor) tensor { return withHeads(features(x, 21)).Permute(0, 3, 1, 2) }, 0},
	}, panelEdges(), 3)
}

func TestConvolutionsAtVaryingSizes(t *testing.T) {
	same := tenon.ConvOptions{Padding: []int{1}}
	checkAtEdges(t, []kernelCase{
		{"direct", "direct", alongLength(same, 12, 12, 3), 0},
		{"depthwise", "depthwise", alongLength(tenon.ConvOptions{Padding: []int{2}, Groups: 19}, 19, 1, 5), 0},
		{"dilated", "direct", alongLength(tenon.ConvOptions{Padding: []int{4}, Dilation: []int{2}}, 8, 8, 5), 0},
		{"strided", "direct", alongLength(tenon.ConvOptions{Padding: []int{1}, Stride: []int{2}}, 8, 8, 3), noGradient},
		{"implicit GEMM", "implicit gemm", alongLength(tenon.ConvOptions{Padding: []int{2}}, 40, 40, 5), noGradient},
		{"depthwise image", "depthwise", overImage(tenon.ConvOptions{Padding: []int{1}, Groups: 8}, 8, 1, 3, 3), 0},
		{"expanded", "after a gemm", func(x tensor) tensor {
			wide := x.Permute(2, 0, 1).Unsqueeze(0).Conv(waves(tenon.F32, 20, 3, 1, 1), tenon.ConvOptions{}).Cos()
			y := convolveTwice(wide, tenon.ConvOptions{Padding: []int{1}, Groups: 20}, 20, 1, 3, 3)
			joined := tenon.Concat(1, y.Sin(), y.Sin().Conv(waves(tenon.F32, 20, 20, 3, 3).MulScalar(0.1), same))
			return joined.Conv(waves(tenon.F32, 4, 40, 1, 1), tenon.ConvOptions{})
		}, noGradient},
	}, panelEdges(), 3)
	tileEdges := []int{65, 68, 66, 67, 125, 128} // fewer, since portable is slow at sizes that suit Winograd
	if testing.Short() {
		tileEdges = tileEdges[:2]
	}
	checkAtEdges(t, []kernelCase{
		{"Winograd", "winograd", overImage(same, 44, 44, 3, 3), 0},
	}, tileEdges, 9, 11, 12, 14)
	checkAtEdges(t, []kernelCase{
		{"Winograd along a line", "winograd", alongLength(same, 128, 128, 3), noGradient},
		{"dilated Winograd", "winograd",
			alongLength(tenon.ConvOptions{Padding: []int{9}, Dilation: []int{3}}, 56, 56, 7), noGradient},
	}, tileEdges, 5)
}
