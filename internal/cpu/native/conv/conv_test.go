package native_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

// convolution returns a kernel and options that suit x, which is [batch, channel, spatial...].
func (g *graph) convolution(x tensor) (kernel tensor, o tenon.ConvOptions) {
	channels, out := x.Size(1), pick(g, 1, 2, 5, 16, 33, 70, 130)
	if o.Groups = pick(g, 1, 1, 1, 2, channels); channels%o.Groups != 0 {
		o.Groups = 1
	} else if o.Groups > 2 {
		out = pick(g, 1, 1, 2)
	}
	sizes, isPointwise, isTransposed := []int{out * o.Groups, channels / o.Groups}, g.chance(4), g.chance(3)
	for _, size := range x.Shape().Sizes()[2:] {
		taps, dilation, spread := pick(g, 1, 2, 3, 3, 4), pick(g, 1, 1, 1, 2, 3), 1
		before, after := pick(g, 0, 1, 1, 2, -1), pick(g, 0, 1, 1, 3)
		if isPointwise {
			taps, before, after = 1, 0, 0
		} else if isTransposed && size < 16 {
			spread = pick(g, 1, 2, 2, 3, 4)
		}
		after += max((taps-1)*dilation-(size-1)*spread-before-after, 0)
		sizes = append(sizes, taps)
		o.Stride, o.Dilation, o.InputDilation = append(o.Stride, pick(g, 1, 1, 1, 2, 3)), append(o.Dilation, dilation), append(o.InputDilation, spread)
		o.Padding, o.PaddingAfter = append(o.Padding, before), append(o.PaddingAfter, after)
	}
	return g.note(fmt.Sprintf("kernel for %+v", o), g.input(x.DType(), sizes...)), o
}

func (g *graph) images() tensor {
	spatial := pick(g, []int{g.longSize()}, []int{pick(g, 1, 3, 7, 9), pick(g, 1, 2, 7, 14, 29)}, []int{5, 13}, []int{2, 3, 4})
	channels := pick(g, 1, 3, 4, 16, 24, 50, 64)
	if count(spatial) < 70 && g.chance(4) {
		channels = pick(g, 350, 515)
	}
	return g.note("images", g.input(pick(g, tenon.F32, tenon.F32, tenon.F32, tenon.F64, tenon.BF16), append([]int{1 + g.IntN(2), channels}, spatial...)...))
}

func TestRandomConvolutions(t *testing.T) {
	againstPortable(t, *graphCount/20, func(g *graph) []tensor {
		x := g.images()
		for layer := 0; layer == 0 || layer < 3 && x.Shape().Count() < mostElements; layer++ {
			y := g.note("conv", x.Conv(g.convolution(x)))
			g.made = append(g.made, y)
			_, y = pick(g, g.binary, g.binary, g.unary, g.choose)(y)
			switch x = g.note("layer", g.small(y)); g.IntN(6) {
			case 0:
				x = g.note("pooled", x.MaxPool([]int{2}, tenon.PoolOptions{Same: true}))
			case 1:
				x = g.note("joined", tenon.Concat(1, x, x.Neg()))
			case 2:
				x = g.note("shifted", x.Sub(x.Max(g.axis(x), tenon.Keep)))
			}
		}
		return []tensor{x}
	})
}

func TestInputDilationEqualsZerosBetween(t *testing.T) {
	for seed := range 100 {
		g := newGraph(seed)
		x := g.input(tenon.F32, 1, pick(g, 1, 4), pick(g, 1, 2, 5), pick(g, 1, 3, 6))
		kernel, o := g.convolution(x)
		o.InputDilation[0] = max(o.InputDilation[0], pick(g, 1, 2, 6, 40))
		got, spread := x.Conv(kernel, o), x
		for i, dilation := range o.InputDilation {
			spread = spread.Pad(tenon.Axis(i+2), 0, 0, tenon.PadOptions{Between: dilation - 1})
		}
		o.InputDilation = nil
		if !tenontest.Within(t, got, spread.Conv(kernel, o), tenontest.Tolerance{}) {
			t.Fatal(strings.Join(g.log, "\n"))
		}
	}
}

func TestChannelsStayInnermostBetweenLayers(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		if strings.HasSuffix(t.Name(), "portable") {
			return
		}
		g := newGraph(1)
		weights, bias := g.dense(tenon.F32, -1, 2, 32, 32, 1, 1), g.dense(tenon.F32, -1, 2, 32, 1, 1)
		layer := func(x tensor) tensor { return x.Conv(weights, tenon.ConvOptions{}).Add(bias).Relu() }
		network := tenon.Compile(func(x tensor) tensor {
			x = layer(x)
			return layer(x.Add(layer(layer(x)))).Sum(2, 3)
		})
		report, err := network.Explain(t.Context(), g.dense(tenon.F32, -1, 2, 2, 32, 9, 9))
		if err != nil {
			t.Fatal(err)
		}
		var kinds []string
		for _, line := range strings.Split(strings.TrimSpace(report.String()), "\n")[1:] {
			kinds = append(kinds, strings.Fields(line)[1])
		}
		if want := []string{"conv", "conv", "conv", "conv", "rows"}; !slices.Equal(kinds, want) {
			t.Errorf("the steps are not %v:\n%v", want, report)
		}
	})
}

// A sum starts from +0, so one whose only term is -0 gives +0.
func TestOneWeightAChannelSumsToPositiveZero(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		x, w := tenon.FromSlice(make([]float32, 6), 1, 2, 3), tenon.FromSlice([]float32{-1, -2}, 2, 1, 1)
		bits := x.Conv(w, tenon.ConvOptions{Groups: 2}).BitCast(tenon.U32)
		tenontest.Equal(t, bits, tenon.FromSlice(make([]uint32, 6), 1, 2, 3))
	})
}
