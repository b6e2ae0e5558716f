package matmul_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// byteWeights are kinds of weights, by their place along the depth. The first few never overflow a 16-bit sum, though
// they come as near as can be. The next have an excess here and there, and the last are too large to stay bytes.
var byteWeights = []struct {
	name string
	at   func(r *rand.Rand, k int) int8
}{
	{"small", func(r *rand.Rand, _ int) int8 { return int8(r.IntN(41) - 20) }},
	{"highest sums", func(_ *rand.Rand, k int) int8 { return highestSums[k%16] }},
	{"lowest sums", func(_ *rand.Rand, k int) int8 { return -highestSums[k%16] }},
	{"outliers", func(r *rand.Rand, k int) int8 {
		if k/16 == 1 {
			return []int8{-128, 127, 65, -65, 0}[r.IntN(5)]
		}
		return int8(r.IntN(9) - 4)
	}},
	{"just too large", func(_ *rand.Rand, k int) int8 {
		if k < 16 {
			return []int8{65, 64, 33, 33, 0, 0, 32, 32, 0, 0, 32, 32, 0, 0, 32, 32}[k]
		}
		return 1
	}},
	{"scaled by column", func(r *rand.Rand, _ int) int8 { return int8(min(max(38*r.NormFloat64(), -128), 127)) }},
	{"large", func(r *rand.Rand, _ int) int8 { return int8(r.Uint32()) }},
}

// highestSums fills both sums of a span, the second with full pairs.
var highestSums = [16]int8{33, 32, 127, 1, 32, 32, 64, 64, 32, 32, 1, 0, 32, 32, 0, 0}

func TestProductsOfBytesAreExact(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, kind := range byteWeights {
			for i, size := range [][2]int{{16, 2}, {17, 16}, {31, 33}, {330, 17}, {384, 70}} {
				depth, columns := size[0], size[1]
				t.Run(fmt.Sprint(kind.name, size), func(t *testing.T) {
					r := rand.New(rand.NewPCG(1, uint64(i)))
					weights := make([]int8, depth*columns)
					for j := range weights {
						weights[j] = kind.at(r, j/columns)
					}
					enginetest.GuardPages(t, i%2 == 0, func() { checkBytes(t, r, weights, depth, i%3 == 0) })
				})
			}
		}
	})
}

// checkBytes multiplies several numbers of rows by the same weights, which are packed for the first.
func checkBytes(t *testing.T, r *rand.Rand, weights []int8, depth int, transposed bool) {
	columns := len(weights) / depth
	w := tenon.FromSlice(weights, depth, columns)
	if transposed {
		stored := make([]int8, len(weights))
		for i, weight := range weights {
			stored[i%columns*depth+i/columns] = weight
		}
		w = tenon.FromSlice(stored, columns, depth).Permute(1, 0)
	}
	product := tenon.Compile(func(x tensor) tensor {
		b := w
		if depth%2 == 0 {
			b = w.Maximum(w) // which is folded
		}
		return x.Cast(tenon.I32).MatMul(b.Cast(tenon.I32)).AddScalar(7)
	})
	for _, rows := range []int{1, 4, 23, 69} {
		x, want := make([]uint8, rows*depth), slices.Repeat([]int32{7}, rows*columns)
		for i := range x {
			row, k := i/depth, i%depth
			x[i] = []uint8{255, uint8(r.Uint32()), uint8(r.IntN(2) * 255), 0}[row%4]
			for column := range columns {
				want[row*columns+column] += int32(x[i]) * int32(weights[k*columns+column])
			}
		}
		got, err := product.Call(t.Context(), tenon.FromSlice(x, rows, depth))
		if err != nil {
			t.Fatal(err)
		}
		tenontest.Equal(t, got, tenon.FromSlice(want, rows, columns))
	}
}

// The operands are views of every kind, and some of the products are convolutions.
func TestRandomProductsOfBytes(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/4, func(g *graphtest.Graph) []tensor {
		rows, columns := max(g.Size(), 1), max(g.Size(), 1)
		batch, depth := graphtest.Pick(g, 1, 3), graphtest.Pick(g, 16, 21, 64, 97)
		x := g.Input(tenon.U8, batch, rows+1, depth).Cast(tenon.I32)
		var y tensor
		if g.Chance(3) {
			w := g.Input(tenon.I8, columns, depth, graphtest.Pick(g, 1, 2)).Cast(tenon.I32)
			y = x.SwapAxes(1, 2).Conv(w, tenon.ConvOptions{})
		} else {
			y = x.MatMul(g.Input(tenon.I8, depth, columns).Cast(tenon.I32))
		}
		g.Made = append(g.Made, y)
		_, y = graphtest.Pick(g, g.Unary, g.Choose, g.View)(y)
		return []tensor{y}
	})
}
