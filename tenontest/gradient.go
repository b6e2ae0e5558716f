package tenontest

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// GradientOptions are the options of [Gradient].
type GradientOptions struct {
	// Step is how far each finite difference moves, to either side. 0 means 1e-6.
	Step float64
	// Tolerance is for each element of a derivative. The zero value means 1e-6 for both Abs and Rel.
	Tolerance Tolerance
	// ForwardOnly leaves out reverse mode, for a function with a [tenon.While].
	ForwardOnly bool
}

// Gradient checks f's derivatives at a point against central differences, in forward and in
// reverse mode. It moves each tensor of at in turn, in a random direction, and names the one
// whose derivative is wrong. The directions are the same in every run.
//
// f's floats must be F64 and its complex numbers C128, and f must be smooth near the point.
// To check second derivatives, give it a function that returns a gradient.
func Gradient[In, Out any](t testing.TB, f func(In) Out, at In, o GradientOptions) bool {
	t.Helper()
	if o.Step == 0 {
		o.Step = 1e-6
	}
	if o.Tolerance == (Tolerance{}) {
		o.Tolerance = Tolerance{Abs: 1e-6, Rel: 1e-6}
	}
	c := gradientCheck[In, Out]{GradientOptions: o, f: f, at: at, rng: rand.New(rand.NewPCG(1, 2))}
	err := c.run()
	if err != nil {
		t.Errorf("%v", err)
	}
	return err == nil
}

type gradientCheck[In, Out any] struct {
	GradientOptions
	f   func(In) Out
	at  In
	rng *rand.Rand

	weights []tenon.Leaf // a cotangent for each result
	pulled  []tenon.Leaf // what reverse mode makes of those
}

func (c *gradientCheck[In, Out]) run() error {
	out, pull := tenon.VJP(c.f, c.at)
	inputs, inputErr := wideLeaves(c.at)
	if _, err := wideLeaves(out); inputErr != nil || err != nil {
		return errors.Join(inputErr, err)
	}
	if len(inputs) == 0 {
		return errors.New("the point has no F64 or C128 tensor to move")
	}
	weights, _ := tenon.Map(out, c.random) // wideLeaves has walked these trees
	c.weights, _ = wideLeaves(weights)
	if !c.ForwardOnly {
		var err error
		c.pulled, err = wideLeaves(pull(weights))
		if err != nil {
			return fmt.Errorf("reverse mode: %w", err)
		}
	}
	for i, input := range inputs {
		if err := c.along(i, c.random(input.Tensor)); err != nil {
			return fmt.Errorf("the derivative by %s in %w", describe("the argument", input), err)
		}
	}
	return nil
}

// along checks the derivatives for a move of input number i.
func (c *gradientCheck[In, Out]) along(i int, direction tenon.Tensor) error {
	moved := func(step float64) ([]tenon.Leaf, error) {
		move := func(x tenon.Tensor) tenon.Tensor { return x.Add(direction.MulScalar(step)) }
		return wideLeaves(c.f(replaced(c.at, i, move, same)))
	}
	ahead, aheadErr := moved(c.Step)
	behind, behindErr := moved(-c.Step)
	_, tangents := tenon.JVP(c.f, c.at, replaced(c.at, i, func(tenon.Tensor) tenon.Tensor { return direction }, absent))
	pushed, err := wideLeaves(tangents)
	if err := errors.Join(err, aheadErr, behindErr); err != nil {
		return fmt.Errorf("forward mode: %w", err)
	}
	want, size := 0.0, 0.0
	for j, result := range pushed {
		slope := ahead[j].Tensor.Sub(behind[j].Tensor).DivScalar(2 * c.Step)
		if err := compare(result.Tensor, slope, &c.Tolerance); err != nil {
			return fmt.Errorf("forward mode, of %s: %w", describe("the result", result), err)
		}
		// Errors of either sign add up as a random walk does.
		product, norm := inner(c.weights[j].Tensor, slope), inner(c.weights[j].Tensor, c.weights[j].Tensor)
		want, size = want+product, size+norm
	}
	if c.ForwardOnly {
		return nil
	}
	got := inner(c.pulled[i].Tensor, direction)
	if !(math.Abs(got-want) <= c.Tolerance.Abs*math.Sqrt(size)+c.Tolerance.Rel*math.Abs(want)) {
		return fmt.Errorf(
			"reverse mode: a weighted sum of the results changes at a rate of %v, but its gradient gives %v", want, got)
	}
	return nil
}

func moves(x tenon.Tensor) bool { return x.DType() == tenon.F64 || x.DType() == tenon.C128 }

// wideLeaves returns the evaluated F64 and C128 tensors of a tree, which must have no narrower float.
func wideLeaves(tree any) (wide []tenon.Leaf, err error) {
	leaves, err := tenon.Leaves(tree)
	if err == nil {
		err = tenon.Eval(context.Background(), tree)
	}
	if err != nil {
		return nil, err
	}
	for _, leaf := range leaves {
		if dt := leaf.Tensor.DType(); moves(leaf.Tensor) {
			wide = append(wide, leaf)
		} else if dtype.DType(dt).Is(dtype.Inexact) {
			return nil, fmt.Errorf("%s is %v, which is too coarse for finite differences; use Cast",
				describe("a tensor", leaf), dt)
		}
	}
	return wide, nil
}

func describe(what string, leaf tenon.Leaf) string {
	if leaf.Path == "" {
		return what
	}
	return what + " at " + leaf.Path
}

func same(x tenon.Tensor) tenon.Tensor { return x }
func absent(tenon.Tensor) tenon.Tensor { return tenon.Tensor{} }

// replaced applies chosen to number i of wideLeaves, and others to all other tensors.
func replaced[T any](tree T, i int, chosen, others func(tenon.Tensor) tenon.Tensor) T {
	tree, _ = tenon.Map(tree, func(x tenon.Tensor) tenon.Tensor {
		if moves(x) {
			i--
			if i == -1 {
				return chosen(x)
			}
		}
		return others(x)
	})
	return tree
}

// random returns a direction for x, or an absent tensor if x cannot move.
func (c *gradientCheck[In, Out]) random(x tenon.Tensor) tenon.Tensor {
	if !moves(x) {
		return tenon.Tensor{}
	}
	draw := func() tenon.Tensor {
		values := make([]float64, x.Shape().Count())
		for i := range values {
			values[i] = 2*c.rng.Float64() - 1
		}
		return tenon.Wrap(values).Reshape(x.Shape().Sizes()...).Named(x.Shape().Names()...)
	}
	if x.DType() == tenon.C128 {
		return tenon.Complex(draw(), draw())
	}
	return draw()
}

// inner returns the real inner product of two tensors of one shape, or NaN if either fails.
func inner(a, b tenon.Tensor) (sum float64) {
	x, xErr := tenon.Bytes(a)
	y, yErr := tenon.Bytes(b)
	if xErr != nil || yErr != nil {
		return math.NaN()
	}
	for i := 0; i < len(x); i += 8 {
		a := math.Float64frombits(binary.LittleEndian.Uint64(x[i:]))
		b := math.Float64frombits(binary.LittleEndian.Uint64(y[i:]))
		sum += a * b
	}
	return sum
}
