package tenon_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tenon-ml/tenon"
)

// cubing returns x³ as an operation, and the count of its runs.
func cubing() (unary, *atomic.Int32) {
	runs := new(atomic.Int32)
	op := tenon.NewOperation("Cube", func(c *tenon.Invocation) error {
		runs.Add(1)
		y := c.Results[0].Data.([]float32)
		for i, x := range c.Args[0].Data.([]float32) {
			y[i] = x * x * x
		}
		return nil
	})
	return func(x tenon.Tensor) tenon.Tensor { return op.Apply([]tenon.Tensor{x}, x.SymbolicShape())[0] }, runs
}

func TestAnOperationUnderEveryTransform(t *testing.T) {
	plain, runs := cubing()
	cube := tenon.CustomGradient(plain, func(x, _, g tenon.Tensor) tenon.Tensor { return g.Mul(x).Mul(x).MulScalar(3) })
	fromResult := tenon.CustomGradient(plain, func(x, y, g tenon.Tensor) tenon.Tensor {
		return g.Mul(y).Div(x).MulScalar(3)
	})
	forward := func(f unary) unary {
		return func(x tenon.Tensor) tenon.Tensor {
			_, slope := tenon.JVP(f, x, tenon.Ones(tenon.F32, 2))
			return slope
		}
	}
	twice := func(x tenon.Tensor) tenon.Tensor {
		return foldOver(vector(0, 0), x, func(x, _ tenon.Tensor) tenon.Tensor { return cube(x) })
	}
	untilLarge := func(x tenon.Tensor) tenon.Tensor {
		return tenon.While(func(x tenon.Tensor) tenon.Tensor { return plain(x.Max()).LessScalar(1000) }, cube, x)
	}
	branch := func(x tenon.Tensor) tenon.Tensor {
		return tenon.Cond(x.Sum().GreaterScalar(1), func() tenon.Tensor { return cube(x) }, x.Neg)
	}
	for name, c := range map[string]struct {
		f    unary
		want []float32
	}{
		"while":                {untilLarge, []float32{1, 512}},
		"forward of while":     {forward(untilLarge), []float32{9, 2304}},
		"vmap of cond":         {tenon.Vmap(branch, 0), []float32{-1, 8}},
		"gradient of cond":     {slopeOf(branch), []float32{3, 12}},
		"gradient of scan":     {slopeOf(twice), []float32{9, 2304}},
		"checkpoint":           {slopeOf(tenon.Checkpoint(twice)), []float32{9, 2304}},
		"second order":         {slopeOf(slopeOf(cube)), []float32{6, 12}},
		"second of the result": {slopeOf(slopeOf(fromResult)), []float32{6, 12}},
		"forward over reverse": {forward(slopeOf(fromResult)), []float32{6, 12}},
		"vmap of gradient":     {tenon.Vmap(slopeOf(fromResult), 0), []float32{3, 12}},
		"gradient of vmap":     {slopeOf(tenon.Vmap(fromResult, 0)), []float32{3, 12}},
	} {
		lazilyAndCompiled(t, c.f, vector(1, 2), func(y tenon.Tensor, err error) {
			t.Log(name)
			mustSucceed(t, err)
			expectValues(t, y, c.want...)
		})
	}

	runs.Store(0)
	lazilyAndCompiled(t, branch, vector(0, 1), func(_ tenon.Tensor, err error) { mustSucceed(t, err) })
	if runs.Load() != 0 {
		t.Errorf("it ran %d times in a branch that was not taken", runs.Load())
	}
	_, err := callOnce(t, func(x tenon.Tensor) tenon.Tensor {
		value, grad := tenon.Grad(func(x tenon.Tensor) tenon.Tensor { return fromResult(x).Sum() }, x)
		return value.Add(grad)
	}, vector(1, 2))
	mustSucceed(t, err)
	if runs.Load() != 1 {
		t.Errorf("it ran %d times for a value and its gradient", runs.Load())
	}
}

func TestAnOperationOnConstantsIsFolded(t *testing.T) {
	cube, runs := cubing()
	weights := vector(2)
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.Mul(cube(weights)) })
	for range 3 {
		y, err := f.Call(t.Context(), vector(1))
		mustSucceed(t, err)
		expectValues(t, y, 8)
	}
	if runs.Load() != 1 {
		t.Errorf("it ran %d times", runs.Load())
	}
}

func TestAnOperationOnDonatedArgumentsFromManyGoroutines(t *testing.T) {
	cube, _ := cubing()
	f := tenon.Compile(func(x tenon.Tensor) [2]tenon.Tensor { return [2]tenon.Tensor{x.AddScalar(1), cube(x)} })
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			y, err := f.Call(t.Context(), tenon.Donate(vector(1, 2)))
			mustSucceed(t, err)
			expectValues(t, y[0], 2, 3)
			expectValues(t, y[1], 1, 8)
		})
	}
	callers.Wait()
}

func TestAnOperationMayCallTenon(t *testing.T) {
	const count = 1 << 17 // enough for several threads
	total := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.Exp().Sum() })
	op := tenon.NewOperation("Nested", func(c *tenon.Invocation) error {
		sums := c.Results[0].Data.([]float32)
		return c.Parallel(len(sums), func(i int) {
			sum, _ := total.Call(c.Context, tenon.Zeros(tenon.F32, count))
			sums[i], _ = tenon.Item[float32](sum.AddScalar(float64(i)))
		})
	})
	for _, f := range []unary{
		func(x tenon.Tensor) tenon.Tensor { return op.Apply([]tenon.Tensor{x}, x.Shape())[0] },
		func(x tenon.Tensor) tenon.Tensor { return op.Apply([]tenon.Tensor{vector(1)}, x.Shape())[0] }, // folded
	} {
		lazilyAndCompiled(t, f, vector(0, 0), func(y tenon.Tensor, err error) {
			mustSucceed(t, err)
			expectValues(t, y, count, count+1)
		})
	}
}

func TestAnOperationPassesOnAnErrorOfTenonsUnderItsOwnLine(t *testing.T) {
	op := tenon.NewOperation("Outer", func(*tenon.Invocation) error { return vector(1).Sum(3).Err() })
	line := ""
	f := func(x tenon.Tensor) tenon.Tensor { line = thisLine(); return op.Apply([]tenon.Tensor{x}, x.Shape())[0] }
	lazilyAndCompiled(t, f, vector(1), func(_ tenon.Tensor, err error) {
		expectError(t, err, tenon.ErrShape, line+"Outer: ", "Sum")
	})
}

func TestAnOperationThatFailsRunsOnceAtAnySize(t *testing.T) {
	var runs atomic.Int32
	op := tenon.NewOperation("Short", func(c *tenon.Invocation) error {
		if runs.Add(1); c.Args[0].Sizes[0] > 4 {
			panic("too long")
		}
		return nil
	})
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return op.Apply([]tenon.Tensor{x}, x.SymbolicShape())[0] })
	var err error
	for _, size := range []int{2, 3, 5} {
		_, err = f.Call(t.Context(), tenon.Ones(tenon.F32, size))
	}
	expectError(t, err, tenon.ErrValue, "too long")
	if runs.Load() != 3 {
		t.Errorf("it ran %d times in three calls", runs.Load())
	}
}
