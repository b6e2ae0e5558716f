package native_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// randomLayer has operands that are not whole numbers, so the order of each sum shows in its bits.
func randomLayer(g *graphtest.Graph) tensor {
	sizes := g.SizesWithin(1<<22, 3)
	input := func(sizes ...int) tensor { return g.Input(tenon.F32, sizes...).Sin() }
	switch g.IntN(6) {
	case 0:
		x := g.Images()
		kernel, options := g.Convolution(x)
		return x.Sin().Conv(kernel.Sin(), options).Relu()
	case 1:
		return graphtest.QuantizedProduct(g)[0]
	case 2:
		queries := graphtest.Pick(g, 1, 50, 200)
		o := tenon.AttentionOptions{Causal: g.Chance(2)}
		return tenon.Attention(input(3, queries, 24), input(3, 200, 24), input(3, 200, 24), 1, 1, 2, o)
	case 3:
		x, w := g.Dense(tenon.U8, 0, 256, 100, 200), g.Dense(tenon.I8, -60, 61, 200, 90)
		return x.Cast(tenon.I32).MatMul(w.Cast(tenon.I32))
	}
	return input(sizes[0], sizes[1]).MatMul(input(sizes[1], sizes[2])).Tanh().Softmax(graphtest.Pick[tenon.Axis](g, 0, 1))
}

func TestPlansForManyThreadsGiveTheSameBits(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	count := *graphtest.Count / 50
	if testing.Short() {
		count /= 4
	}
	on := func(threads, seed int) (tensor, *graphtest.Graph) {
		runtime.GOMAXPROCS(threads)
		g := graphtest.New(seed)
		randomLayer(g)
		y, err := tenon.Compile(func(inputs []tensor) tensor {
			traced := graphtest.New(seed)
			traced.Replace = func(number int, constant tensor) tensor {
				if (number+seed)%2 == 0 {
					return inputs[number]
				}
				return constant
			}
			return randomLayer(traced)
		}).Call(tenon.WithThreads(t.Context(), 2), g.Inputs) // which runs the same tasks
		if err != nil {
			t.Fatalf("-seed %d on %d threads: %v", seed, threads, err)
		}
		return y, g
	}
	for seed := *graphtest.FirstSeed; seed < *graphtest.FirstSeed+count; seed++ {
		enginetest.GuardPages(t, seed%4 != 0, func() {
			threads := []int{5, 16, 64}[seed%3]
			got, g := on(threads, seed)
			if want, _ := on(1, seed); !tenontest.Equal(t, got, want) {
				t.Fatalf("-seed %d on %d threads:\n%s", seed, threads, strings.Join(g.Log, "\n"))
			}
		})
	}
}
