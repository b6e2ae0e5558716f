package native_test

import (
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestTriangularSolveAgreesWithPortable(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for i, c := range []struct{ side, columns int }{{1, 1}, {7, 1}, {9, 19}, {32, 8}, {13, 3}, {37, 33}} {
			o := tenon.TriangularSolveOptions{Upper: i%2 == 1, UnitDiagonal: i == 4, Transpose: i%3 == 2}
			dt := []tenon.DType{tenon.F32, tenon.F32, tenon.F64}[i%3]
			a, rng := tenon.NewRNG(1).Uniform(tenon.NewShape(dt, 2, c.side, c.side), 0, 1/float64(c.side))
			a = a.Add(tenon.Eye(dt, c.side))
			unread := tenon.Full(a.Shape(), math.NaN())
			if o.Upper {
				a = a.Add(unread.Tril(-1))
			} else {
				a = a.Add(unread.Triu(1))
			}
			b, _ := rng.Uniform(tenon.NewShape(dt, 2, c.side, c.columns), -1, 1)
			b = tenon.Where(b.GreaterScalar(0.99), b.Const(math.Inf(1)), b)

			want := a.TriangularSolve(b, o)
			restore := engine.Use(engine.Portable)
			err := tenon.Eval(t.Context(), a, b, want)
			restore()
			if err != nil {
				t.Fatal(err)
			}
			enginetest.GuardPages(t, true, func() { tenontest.Close(t, a.TriangularSolve(b, o), want) })
		}
	})
}
