package tenon_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

// manyTies returns F64 of a few values, among them the infinities and NaN.
func manyTies(sizes ...int) tenon.Tensor {
	random, values := rand.New(rand.NewPCG(5, 6)), make([]float64, tenon.NewShape(tenon.F64, sizes...).Count())
	edges := []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Inf(-1)}
	for i := range values {
		values[i] = float64(random.IntN(6) - 3)
		if edge := random.IntN(60); edge < len(edges) {
			values[i] = edges[edge]
		}
	}
	return tenon.FromSlice(values, sizes...)
}

// expectSameDerivatives compares both modes of f and of a reference, lazily and for each index of axis 0.
func expectSameDerivatives(t *testing.T, f, reference func(tenon.Tensor) tenon.Tensor, x tenon.Tensor) {
	t.Helper()
	noise := func(like tenon.Tensor) tenon.Tensor { return drawn(tenon.NewRNG(2).Uniform(like.Shape(), 1, 2)) }
	pulled := func(f func(tenon.Tensor) tenon.Tensor) func(tenon.Tensor) tenon.Tensor {
		return func(x tenon.Tensor) tenon.Tensor {
			y, pull := tenon.VJP(f, x)
			return pull(noise(y))
		}
	}
	tenontest.Close(t, pulled(f)(x), pulled(reference)(x))
	tenontest.Close(t, tenon.Vmap(pulled(f), 0)(x), tenon.Vmap(pulled(reference), 0)(x))
	_, got := tenon.JVP(f, x, noise(x))
	_, want := tenon.JVP(reference, x, noise(x))
	tenontest.Close(t, got, want)
}

func TestCumMaxSharesItsGradientAsMaxDoes(t *testing.T) {
	const length = 9
	ofPrefixes := func(x tenon.Tensor) tenon.Tensor {
		var maxima []tenon.Tensor
		for end := range length {
			maxima = append(maxima, x.Slice(-1, 0, end+1).Max(-1))
		}
		return tenon.Stack(-1, maxima...)
	}
	running := func(x tenon.Tensor) tenon.Tensor { return x.CumMax(-1) }
	expectSameDerivatives(t, running, ofPrefixes, manyTies(3, 20, length))
}

func TestOverlappingMaxPoolSharesItsGradientAsMaxDoes(t *testing.T) {
	const length = 11
	for _, c := range []struct{ window, stride, dilation, before, after int }{
		{3, 1, 1, 1, 1}, {3, 2, 1, 1, 1}, {3, 2, 2, 2, 0}, {4, 3, 1, -1, 2},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			o := tenon.PoolOptions{
				Stride: []int{c.stride}, Dilation: []int{c.dilation}, Padding: []int{c.before}, PaddingAfter: []int{c.after},
			}
			ofWindows := func(x tenon.Tensor) tenon.Tensor {
				var maxima []tenon.Tensor
				reach := (c.window - 1) * c.dilation
				for start := -c.before; start+reach < length+c.after; start += c.stride {
					first := start
					for first < 0 {
						first += c.dilation
					}
					maxima = append(maxima, x.SliceStep(-1, first, min(start+reach+1, length), c.dilation).Max(-1))
				}
				return tenon.Stack(-1, maxima...)
			}
			pooled := func(x tenon.Tensor) tenon.Tensor { return x.MaxPool([]int{c.window}, o) }
			expectSameDerivatives(t, pooled, ofWindows, manyTies(2, 15, length))
		})
	}
}
