package native_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// onPortable evaluates what build returns with no generated code.
func onPortable(t *testing.T, build func() tensor) tensor {
	t.Helper()
	portable, _ := engine.Open("portable")
	defer engine.Use(portable)()
	y := build()
	if err := tenon.Eval(t.Context(), y); err != nil {
		t.Fatal(err)
	}
	return y
}

// signedParts has each part and its reciprocal, which tells the zeros apart.
func signedParts(z tensor) tensor {
	if z.DType() == tenon.Bool {
		return z
	}
	parts := tenon.Stack(0, z.Real(), z.Imag()).Cast(tenon.F64)
	return tenon.Stack(0, parts, tenon.Where(parts.EqualScalar(0), parts.Const(1).Div(parts), parts.Const(0)))
}

func TestComplexFunctionsAtTheirEdges(t *testing.T) {
	edges := []float64{0, math.Copysign(0, -1), 1, -2.5, 3e-30, -70, math.Inf(1), math.Inf(-1), math.NaN()}
	var moderate, extreme []complex128
	for _, re := range edges {
		for _, im := range edges {
			moderate = append(moderate, complex(re, im))
		}
	}
	for _, size := range []float64{1e-42, 1e30, 2e38, 1e-305, 1e308} {
		extreme = append(extreme, complex(size, size), complex(-size, size/4), complex(1, -size))
	}
	unary := map[string]func(tensor) tensor{
		"neg": tensor.Neg, "conj": tensor.Conj, "abs": tensor.Abs, "sign": tensor.Sign,
		"exp": tensor.Exp, "log": tensor.Log, "sqrt": tensor.Sqrt, "sigmoid": tensor.Sigmoid,
		"bool": func(z tensor) tensor { return z.Cast(tenon.Bool) },
		"c64":  func(z tensor) tensor { return z.Cast(tenon.C64) },
	}
	binary := map[string]func(z, w tensor) tensor{
		"add": tensor.Add, "sub": tensor.Sub, "mul": tensor.Mul, "div": tensor.Div,
		"equal": tensor.Equal, "unequal": tensor.NotEqual,
	}
	eachGenerator(t, func(t *testing.T) {
		for dt, relative := range map[tenon.DType]float64{tenon.C64: 2e-7, tenon.C128: 1e-15} {
			input := func(values []complex128) tensor {
				return onPortable(t, func() tensor { return tenon.FromSlice(values).Cast(dt) })
			}
			check := func(name string, build func() tensor) {
				requireLoops(t, 1, build())
				got, want := build(), onPortable(t, build)
				if !tenontest.Within(t, signedParts(got), signedParts(want), tenontest.Tolerance{Rel: relative}) {
					t.Errorf("in %s of %v", name, dt)
				}
			}
			all := input(append(extreme, moderate...))
			for name, f := range unary {
				z := all
				if name == "exp" || name == "sigmoid" {
					z = input(moderate)
				}
				if name != "c64" || dt != tenon.C64 {
					check(name, func() tensor { return f(z) })
				}
			}
			for name, f := range binary {
				check(name, func() tensor { return f(all.Unsqueeze(1), all) })
			}
		}
	})
}

func TestRandomComplexGraphs(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/5, func(g *graphtest.Graph) []tensor {
		dt := graphtest.Pick(g, tenon.C64, tenon.C128)
		input := func(sizes ...int) tensor {
			if g.Chance(2) {
				return tenon.Complex(g.Input(tenon.F32, sizes...), g.Input(tenon.F32, sizes...)).Cast(dt)
			}
			return g.Dense(tenon.F32, -3, 4, append(sizes, 2)...).BitCast(tenon.C64).Cast(dt)
		}
		z := input(g.SizesWithin(1<<11, 1+g.IntN(3))...)
		for i := 0; i < 3 && z.Rank() > 0 && z.Shape().Count() > 0; i++ {
			axis, sizes, which := g.Axis(z), z.Shape().Sizes(), g.IntN(12)
			switch which {
			case 0:
				z = z.Mul(input(sizes[axis:]...).Conj())
			case 1:
				z = tenon.Where(g.Input(tenon.Bool, sizes...), z, input(sizes...)).Sub(z.Const(2))
			case 2:
				z = z.Sum(axis)
			case 3:
				z = z.Sub(z.Sum(axis, tenon.Keep))
			case 4:
				z = z.CumSum(axis)
			case 5:
				units := tenon.FromSlice([]complex128{1, 1i, -1, -1i}).Cast(dt).Take(0, g.Dense(tenon.I32, 0, 4, sizes...))
				z = z.Mul(graphtest.Pick(g, units.Prod(axis, tenon.Keep), units.CumProd(axis)))
			case 6:
				z = z.MoveLast(axis).MatMul(input(sizes[axis], max(g.Size(), 1)))
			case 7:
				z = z.PutAlong(axis, g.Dense(tenon.I64, 0, sizes[axis], sizes...), input(sizes...), tensor.Add)
			case 8:
				z = tenon.Concat(axis, z, z.Take(axis, g.Dense(tenon.I32, 0, sizes[axis], 5)))
			case 9:
				z = z.Reshape(1, sizes[0], tenon.Auto).Conv(input(3, sizes[0], 3), tenon.ConvOptions{Padding: []int{1}})
			default:
				_, z = g.View(z)
			}
			g.Note(fmt.Sprint("step ", which, " along ", axis), z)
			// Small whole parts keep every sum exact.
			z = tenon.Complex(z.Real().RemScalar(8), z.Imag().RemScalar(8))
			if g.Chance(2) {
				z = z.Mul(z)
			}
		}
		return []tensor{z}
	})
}
