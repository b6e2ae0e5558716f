package matmul_test

import (
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// Each operand is large enough to be prefetched, in either order, and so is what the epilogue reads.
func TestProductsThatPrefetch(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for seed := range 4 {
			g := graphtest.New(seed)
			const rows, columns, depth = 271, 245, 283
			a, b := g.Dense(tenon.F32, -9, 10, rows, depth), g.Dense(tenon.F32, -9, 10, depth, columns)
			if seed%2 == 1 {
				a = g.Dense(tenon.F32, -9, 10, depth, rows).Permute(1, 0)
			}
			if seed/2 == 1 {
				b = g.Dense(tenon.F32, -9, 10, columns, depth).Permute(1, 0)
			}
			added := g.Dense(tenon.F32, -9, 10, rows, columns)
			added = tenon.Where(added.EqualScalar(0), added.Const(math.Inf(1)), added)
			if err := tenon.Eval(t.Context(), added); err != nil {
				t.Fatal(err)
			}
			// One row of products is a sum in a loop, which shares no code with the GEMM.
			lastRow := a.Slice(0, rows-1, rows).Permute(1, 0).Mul(b).Sum(0).Add(added.Slice(0, rows-1, rows))
			columnSums := a.Sum(0).Reshape(depth, 1).Mul(b).Sum(0)
			enginetest.GuardPages(t, true, func() {
				tenontest.Within(t, a.MatMul(b).Sum(0), columnSums, tenontest.Tolerance{})
				whole := a.MatMul(b).Add(added)
				if err := tenon.Eval(t.Context(), whole); err != nil {
					t.Fatal(err)
				}
				tenontest.Within(t, whole.Slice(0, rows-1, rows), lastRow, tenontest.Tolerance{})
			})
		}
	})
}
