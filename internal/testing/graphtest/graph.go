// Package graphtest builds random tensor code, and compares each back end's results for it with portable's.
package graphtest

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

// Graph builds random tensor code. Its inputs are small whole numbers, so that
// every back end must agree exactly until a function that rounds is applied.
type Graph struct {
	*rand.Rand
	Rounds  bool
	Inputs  []tenon.Tensor
	Replace func(number int, input tenon.Tensor) tenon.Tensor
	Made    []tenon.Tensor
	Log     []string
}

func New(seed int) *Graph { return &Graph{Rand: rand.New(rand.NewPCG(uint64(seed), 1))} }

func (g *Graph) Tolerance() tenontest.Tolerance {
	if g.Rounds {
		return tenontest.Tolerance{Abs: 5e-4, Rel: 5e-4}
	}
	return tenontest.Tolerance{}
}

func (g *Graph) Note(what string, t tenon.Tensor) tenon.Tensor {
	g.Log = append(g.Log, fmt.Sprintf("%s: %v", what, t.Shape()))
	return t
}

func Pick[T any](g *Graph, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *Graph) Chance(oneIn int) bool { return g.IntN(oneIn) == 0 }

func (g *Graph) Size() int {
	if g.Chance(60) {
		return 0
	}
	return Pick(g, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 65, 130)
}

const MostElements = 20_000

func Elements(sizes []int) int { return tenon.NewShape(tenon.F32, sizes...).Count() }

func (g *Graph) Sizes() (sizes []int) {
	for range Pick(g, 0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 5) {
		if size := g.Size(); Elements(sizes)*size <= MostElements {
			sizes = append(sizes, size)
		}
	}
	return sizes
}

// Dense returns an input of whole numbers from low to below high.
func (g *Graph) Dense(dt tenon.DType, low, high int, sizes ...int) tenon.Tensor {
	draw := wholeNumbers[int32]
	if dt == tenon.F32 {
		draw = wholeNumbers[float32] // the portable back end is slow to cast
	}
	input := draw(g, low, high, Elements(sizes)).Reshape(sizes...).Cast(dt)
	if g.Replace == nil && tenon.Eval(context.Background(), input) != nil {
		return input
	}
	g.Inputs = append(g.Inputs, input)
	if g.Replace != nil {
		return g.Replace(len(g.Inputs)-1, input)
	}
	return input
}

func wholeNumbers[T int32 | float32](g *Graph, low, high, count int) tenon.Tensor {
	data := make([]T, count)
	for i := range data {
		data[i] = T(low + g.IntN(high-low))
	}
	return tenon.FromSlice(data)
}

// Input returns an input that may be a transposed, offset, strided, reversed or broadcast view.
func (g *Graph) Input(dt tenon.DType, sizes ...int) tenon.Tensor {
	if len(sizes) == 0 || g.Chance(2) {
		return g.Dense(dt, -3, 4, sizes...)
	}
	axis, other, changed := g.IntN(len(sizes)), g.IntN(len(sizes)), append([]int{}, sizes...)
	switch g.IntN(5) {
	case 0, 1:
		changed[axis], changed[other] = sizes[other], sizes[axis]
		return g.Note(fmt.Sprint("swapped ", axis, other),
			g.Input(dt, changed...).SwapAxes(tenon.Axis(axis), tenon.Axis(other)))
	case 2:
		start, step := g.IntN(3), 1+g.IntN(2)
		changed[axis] = start + sizes[axis]*step
		return g.Note(fmt.Sprint("sliced ", axis),
			g.Dense(dt, -3, 4, changed...).SliceStep(tenon.Axis(axis), start, changed[axis], step))
	case 3:
		return g.Note(fmt.Sprint("reversed ", axis), g.Input(dt, sizes...).Reverse(tenon.Axis(axis)))
	}
	changed[axis] = 1
	return g.Note(fmt.Sprint("broadcast ", axis), g.Input(dt, changed...).BroadcastTo(tenon.NewShape(dt, sizes...)))
}

// LongSize reaches past one block of whatever it sizes.
func (g *Graph) LongSize() int { return Pick(g, 97, 192, 257, 300, 515, 1025, 1100, 2100) }

// SizesWithin returns sizes, some of them long, whose product stays under a limit.
func (g *Graph) SizesWithin(limit, rank int) []int {
	for {
		sizes := make([]int, rank)
		for i := range sizes {
			sizes[i] = max(g.Size(), 1)
			if g.Chance(3) {
				sizes[i] = g.LongSize()
			}
		}
		if Elements(sizes) <= limit {
			return sizes
		}
	}
}
