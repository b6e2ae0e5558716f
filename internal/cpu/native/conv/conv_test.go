package conv_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestRandomConvolutions(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/20, func(g *graphtest.Graph) []tensor {
		x := g.Images()
		for layer := 0; layer == 0 || layer < 3 && x.Shape().Count() < graphtest.MostElements; layer++ {
			y := g.Note("conv", x.Conv(g.Convolution(x)))
			g.Made = append(g.Made, y)
			_, y = graphtest.Pick(g, g.Binary, g.Binary, g.Unary, g.Choose)(y)
			x = g.Note("layer", g.Small(y))
			switch g.IntN(6) {
			case 0:
				x = g.Note("pooled", x.MaxPool([]int{2}, tenon.PoolOptions{Same: true}))
			case 1:
				x = g.Note("joined", tenon.Concat(1, x, x.Neg()))
			case 2:
				x = g.Note("shifted", x.Sub(x.Max(g.Axis(x), tenon.Keep)))
			}
		}
		return []tensor{x}
	})
}

func TestInputDilationEqualsZerosBetween(t *testing.T) {
	for seed := range 100 {
		g := graphtest.New(seed)
		x := g.Input(tenon.F32, 1, graphtest.Pick(g, 1, 4), graphtest.Pick(g, 1, 2, 5), graphtest.Pick(g, 1, 3, 6))
		kernel, o := g.Convolution(x)
		o.InputDilation[0] = max(o.InputDilation[0], graphtest.Pick(g, 1, 2, 6, 40))
		got, spread := x.Conv(kernel, o), x
		for i, dilation := range o.InputDilation {
			spread = spread.Pad(tenon.Axis(i+2), 0, 0, tenon.PadOptions{Between: dilation - 1})
		}
		o.InputDilation = nil
		if !tenontest.Within(t, got, spread.Conv(kernel, o), tenontest.Tolerance{}) {
			t.Fatal(strings.Join(g.Log, "\n"))
		}
	}
}

func TestChannelsStayInnermostBetweenLayers(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		if strings.HasSuffix(t.Name(), "portable") {
			return
		}
		g := graphtest.New(1)
		weights, bias := g.Dense(tenon.F32, -1, 2, 32, 32, 1, 1), g.Dense(tenon.F32, -1, 2, 32, 1, 1)
		layer := func(x tensor) tensor { return x.Conv(weights, tenon.ConvOptions{}).Add(bias).Relu() }
		network := tenon.Compile(func(x tensor) tensor {
			x = layer(x)
			return layer(x.Add(layer(layer(x)))).Sum(2, 3)
		})
		report, err := network.Explain(t.Context(), g.Dense(tenon.F32, -1, 2, 2, 32, 9, 9))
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

func TestRandomConvolutionGradients(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/20, func(g *graphtest.Graph) []tensor {
		groups := graphtest.Pick(g, 1, 1, 1, 2)
		in, out := graphtest.Pick(g, 1, 3, 8, 33), graphtest.Pick(g, 1, 5, 16, 70)
		x, w := []int{graphtest.Pick(g, 1, 2, 6), groups * in}, []int{groups * out, in}
		for range graphtest.Pick(g, 1, 2, 2, 3) {
			x, w = append(x, 5+g.IntN(max(40/len(x)/len(x), 3))), append(w, 1+g.IntN(3))
		}
		o := tenon.ConvOptions{
			Groups: groups, Stride: []int{1 + g.IntN(2)}, Dilation: []int{1 + g.IntN(2)}, Padding: []int{g.IntN(3)},
		}
		y, pull := tenon.VJP(func(at []tensor) tensor { return at[0].Conv(at[1], o) }, []tensor{
			g.Input(tenon.F32, x...), g.Input(tenon.F32, w...),
		})
		g.Note(fmt.Sprint("convolution of ", x, w, o), y)
		return pull(g.Input(tenon.F32, y.Shape().Sizes()...))
	})
}
