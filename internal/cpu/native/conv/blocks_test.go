package conv_test

import (
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// signs keeps every sum exact, in whatever order it is taken.
func signs(g *graphtest.Graph, sizes ...int) tensor { return g.Input(tenon.F32, sizes...).Sign() }

func withOneElement(g *graphtest.Graph, x tensor, value float64) tensor {
	at := tenon.Scalar(graphtest.Pick(g, 0, -1, g.IntN(x.Shape().Count())))
	return x.Flatten().Scatter(0, at, x.Const(value), tenon.Overwrite).Reshape(x.Shape().Sizes()...)
}

func TestRandomInvertedResiduals(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/30, func(g *graphtest.Graph) []tensor {
		in, wide := graphtest.Pick(g, 2, 5), graphtest.Pick(g, 10, 16, 35, 72)
		sizes := graphtest.Pick(g, []int{7, 7}, []int{9, 2}, []int{41, 43}, []int{3, 300}, []int{1, 530})
		taps := []int{graphtest.Pick(g, 1, 3, 3, 6), graphtest.Pick(g, 2, 3, 5, 9)}
		o := tenon.ConvOptions{
			Groups: wide, Stride: []int{graphtest.Pick(g, 1, 2), graphtest.Pick(g, 1, 1, 2, 3)},
			Dilation: []int{1, graphtest.Pick(g, 1, 1, 2)}, Padding: []int{taps[0] / 2, 2 * taps[1]},
			PaddingAfter: []int{taps[0] / 2, graphtest.Pick(g, 0, 4)},
		}
		x, w := signs(g, 1+g.IntN(2), sizes[0], sizes[1], in).Permute(0, 3, 1, 2), signs(g, wide, 1, taps[0], taps[1])
		if g.Chance(3) {
			x, w = withOneElement(g, x, math.NaN()), withOneElement(g, w, math.Inf(1))
		}
		// The bias must not reach the padding.
		widened := x.Conv(signs(g, wide, in, 1, 1), tenon.ConvOptions{}).Add(signs(g, wide, 1, 1)).Relu()
		y := g.Note(fmt.Sprintf("depthwise with %+v", o), widened.Conv(w, o))
		y = y.Add(signs(g, wide, 1, 1)).Mul(signs(g, y.Size(2), y.Size(3))).Permute(0, 2, 3, 1)
		if g.Chance(4) {
			return []tensor{y, widened}
		}
		return []tensor{y}
	})
}

func TestRandomSmallGroups(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/40, func(g *graphtest.Graph) []tensor {
		width, groups := graphtest.Pick(g, 2, 4, 8, 16, 24, 32), graphtest.Pick(g, 2, 3, 5)
		sizes := graphtest.Pick(g, []int{7, 7}, []int{9, 2}, []int{3, 50})
		o := tenon.ConvOptions{Groups: groups, Stride: []int{graphtest.Pick(g, 1, 2)}, Padding: []int{1}}
		x, w := signs(g, 2, sizes[0], sizes[1], groups*width), signs(g, groups*width, width, graphtest.Pick(g, 1, 3), 3)
		if g.Chance(3) {
			x, w = withOneElement(g, x, math.NaN()), withOneElement(g, w, math.Inf(1))
		}
		y := g.Note(fmt.Sprintf("groups of %d with %+v", width, o), x.Permute(0, 3, 1, 2).Conv(w, o))
		return []tensor{y.Add(signs(g, groups*width, 1, 1)).Permute(0, 2, 3, 1)}
	})
}

func TestAnExpansionIsNeverStored(t *testing.T) {
	g := graphtest.New(1)
	widen, w := g.Dense(tenon.F32, -3, 3, 100, 12, 1, 1), g.Dense(tenon.F32, -3, 3, 100, 1, 3, 3)
	x := g.Dense(tenon.F32, -3, 3, 1, 45, 50, 12)
	block := func(x tensor) tensor {
		y := x.Permute(0, 3, 1, 2).Conv(widen, tenon.ConvOptions{}).MulScalar(0.1).Silu()
		return y.Conv(w, tenon.ConvOptions{Groups: 100, Padding: []int{1}}).Silu().Permute(0, 2, 3, 1)
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		report, err := tenon.Compile(block).Explain(t.Context(), x)
		if err != nil || report.Backend != "portable" && (len(report.Kernels) != 1 || report.ArenaBytes != 0) {
			t.Fatalf("error %v, and the steps\n%v", err, report)
		}
		want, errOfFew := tenon.Compile(block).Call(t.Context(), x)
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(7))
		got, errOfMany := tenon.Compile(block).Call(t.Context(), x)
		if errOfFew != nil || errOfMany != nil {
			t.Fatal(errOfFew, errOfMany)
		}
		tenontest.Equal(t, got, want)
	})
}

// joinedLayers is a random network whose layers are both joined and read by themselves. It passes each through step.
func joinedLayers(g *graphtest.Graph, x tensor, step func(tensor) tensor) []tensor {
	layer := func(x tensor) tensor {
		out, taps := graphtest.Pick(g, 3, 16, 20, 32), graphtest.Pick(g, 1, 3)
		w := g.Dense(tenon.F32, -1, 2, out, x.Size(1), taps, taps)
		return step(x.Conv(w, tenon.ConvOptions{Padding: []int{taps / 2}}).ClampScalar(-3, 3))
	}
	first := layer(x)
	parts, others := []tensor{first}, []tensor{}
	if g.Chance(2) {
		parts = []tensor{step(first.Slice(1, 0, 2)), step(first.Slice(1, 2, first.Size(1)))}
	}
	for range 4 {
		switch part := parts[g.IntN(len(parts))]; g.IntN(6) {
		case 0:
			parts = append(parts, step(part.MaxPool([]int{3, 3}, tenon.PoolOptions{Stride: []int{1}, Same: true})))
		case 1:
			others = append(others, part.Permute(0, 2, 3, 1).Reshape(-1, 5).Sum(0))
		case 2:
			parts = append(parts, layer(part), part)
		default:
			parts = append(parts, layer(step(tenon.Concat(1, parts...)).Relu()))
		}
	}
	return append(others, layer(step(tenon.Concat(1, parts...))), parts[g.IntN(len(parts))].Neg())
}

func TestJoinedLayersAgreeWithEachByItself(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		alone := func(x tensor) tensor {
			if err := tenon.Eval(t.Context(), x); err != nil {
				t.Fatal(err)
			}
			return x
		}
		for seed := range 12 {
			x := graphtest.New(seed).Dense(tenon.F32, -2, 3, 2, 3, 4, 5)
			got := joinedLayers(graphtest.New(seed), x, func(x tensor) tensor { return x })
			if err := tenon.Eval(t.Context(), got); err != nil {
				t.Fatal(err)
			}
			for i, want := range joinedLayers(graphtest.New(seed), x, alone) {
				if !tenontest.Equal(t, got[i], want) {
					t.Fatalf("seed %d, result %d", seed, i)
				}
			}
		}
	})
}

func TestDenseLayersAreJoinedWithNoCopy(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		g, x := graphtest.New(1), tenon.Zeros(tenon.F32, 1, 16, 6, 6)
		var parts []tensor
		for range 4 {
			parts = append(parts, x.Conv(g.Dense(tenon.F32, -1, 2, 16, x.Size(1), 1, 1), tenon.ConvOptions{}).Relu())
			x = tenon.Concat(1, parts...)
		}
		report, err := tenon.Explain(x.Sum())
		if err != nil {
			t.Fatal(err)
		}
		for _, k := range report.Kernels {
			if report.Backend != "portable" && strings.Join(k.Ops, " ") == "Concat" {
				t.Errorf("a step only copies:\n%v", report)
			}
		}
	})
}
