package linalg_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/linalg"
	"github.com/tenon-ml/tenon/tenontest"
)

func gaussian(dt tenon.DType, seed uint64, sizes ...int) tenon.Tensor {
	random := rand.New(rand.NewPCG(seed, 1))
	values := make([]float64, tenon.NewShape(dt, sizes...).Count())
	for i := range values {
		values[i] = random.NormFloat64()
	}
	return tenon.FromSlice(values, sizes...).Cast(dt)
}

// dense is one matrix on the host, for checking results without Tenon.
type dense struct {
	rows, columns int
	values        []float64
}

func entriesOf(t *testing.T, x tenon.Tensor) (entries []dense) {
	t.Helper()
	values, err := tenon.Data[float64](x.Cast(tenon.F64))
	if err != nil {
		t.Fatal(err)
	}
	rows, columns := x.Size(-2), x.Size(-1)
	for ; len(values) > 0; values = values[rows*columns:] {
		entries = append(entries, dense{rows, columns, values[:rows*columns]})
	}
	return entries
}

func (a dense) times(b dense) dense {
	out := dense{a.rows, b.columns, make([]float64, a.rows*b.columns)}
	for i, v := range a.values {
		row := out.values[i/a.columns*b.columns:][:b.columns]
		for j, w := range b.values[i%a.columns*b.columns:][:b.columns] {
			row[j] += v * w
		}
	}
	return out
}

// distance is the 1-norm of a - b. A b with no values stands for zeros.
func (a dense) distance(b dense) (norm float64) {
	sums := make([]float64, a.columns)
	for i, v := range a.values {
		if b.values != nil {
			v -= b.values[i]
		}
		sums[i%a.columns] += math.Abs(v)
	}
	for _, sum := range sums {
		norm = max(norm, sum)
	}
	return norm
}

func (a dense) norm() float64 { return a.distance(dense{}) }

// mostRatio bounds residuals over size, norm and epsilon. LAPACK's own tests allow 30 times half this epsilon.
const mostRatio = 2

// checkFactors holds each function to its defining equation.
func checkFactors(t *testing.T, a tenon.Tensor, sides int) {
	t.Helper()
	rows, columns := a.Size(-2), a.Size(-1)
	epsilon := map[tenon.DType]float64{tenon.F32: 0x1p-23, tenon.F64: 0x1p-52}[a.DType()]
	check := func(what string, residual, scale float64) {
		t.Helper()
		if ratio := residual / scale / (epsilon * float64(max(rows, columns))); ratio > mostRatio || math.IsNaN(ratio) {
			t.Errorf("%s of %v: the residual's ratio is %.3g", what, a.Shape(), ratio)
		}
	}
	q, r := linalg.QR(a)
	p, l, u := linalg.LU(a)
	matrices, qs, qts, rs := entriesOf(t, a), entriesOf(t, q), entriesOf(t, q.SwapAxes(-2, -1)), entriesOf(t, r)
	ps, ls, us := entriesOf(t, p), entriesOf(t, l), entriesOf(t, u)
	identity := entriesOf(t, tenon.Eye(tenon.F64, min(rows, columns)))[0]
	for i, m := range matrices {
		check("QR", qs[i].times(rs[i]).distance(m), m.norm())
		check("Q", qts[i].times(qs[i]).distance(identity), 1)
		check("LU", ps[i].times(ls[i].times(us[i])).distance(m), m.norm())
	}
	tenontest.Equal(t, r.Triu(0), r)
	tenontest.Equal(t, l.MaxAbs(), l.Const(1))
	if sides == 0 {
		return
	}
	b := a.MatMul(gaussian(a.DType(), 2, rows, sides).DivScalar(float64(4 * rows)))
	bs, xs, inverses := entriesOf(t, b), entriesOf(t, linalg.Solve(a, b)), entriesOf(t, linalg.Inverse(a))
	for i, m := range matrices {
		check("Solve", m.times(xs[i]).distance(bs[i]), m.norm()*xs[i].norm())
		check("Inverse", m.times(inverses[i]).distance(identity), m.norm()*inverses[i].norm())
	}
}

func TestResidualsAtEverySortOfSize(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for i, sizes := range [][]int{
			{1, 1}, {19, 2, 2}, {35, 3, 3}, {4, 4}, {9, 7, 7}, {2, 3, 16, 16}, {5, 32, 32}, {3, 33, 33}, {71, 71}, {130, 130},
			{11, 1, 5}, {11, 5, 1}, {9, 3, 20}, {9, 31, 6}, {1, 40}, {40, 1}, {2, 5, 70}, {2, 170, 9}, {45, 140}, {140, 45},
		} {
			sides := 0
			if last := len(sizes) - 1; sizes[last] == sizes[last-1] {
				sides = []int{1, 2, 5, 37}[i%4]
			}
			checkFactors(t, gaussian(tenon.F32, 1, sizes...), sides)
			checkFactors(t, gaussian(tenon.F64, 1, sizes...), sides)
		}
	})
}

func TestResidualsOfHardMatrices(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for dt, exponent := range map[tenon.DType]int{tenon.F32: 110, tenon.F64: 1005} {
			for _, n := range []int{6, 41} {
				t.Run(fmt.Sprint(dt, "/", n), func(t *testing.T) {
					a, rows := gaussian(dt, 3, n, n), tenon.Iota(tenon.NewShape(dt, n, 1), 0)
					grades := a.Const(2).Pow(rows.MulScalar(-100 / float64(n)))
					hilbert := a.Const(1).Div(rows.Add(rows.SwapAxes(0, 1)).AddScalar(1))
					large, tiny := a.MulScalar(math.Ldexp(1, exponent)), a.MulScalar(math.Ldexp(1, -exponent))
					checkFactors(t, tenon.Stack(0, a.Mul(grades), a.Mul(grades.SwapAxes(0, 1)), hilbert, large, tiny), 2)
					lowRank := a.Slice(1, 0, 2).MatMul(a.Slice(0, 0, 2))
					checkFactors(t, tenon.Stack(0, lowRank, a.Triu(1), a.Tril(-2), a.Mul(rows.RemScalar(2))), 0)
				})
			}
		}
	})
}
