package tenon_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// loopState is what a random loop carries.
type loopState struct {
	Tables [2]tenon.Tensor
	Rows   [2]tenon.Tensor
	Index  tenon.Tensor
}

type loopInputs struct {
	Tables [3]tenon.Tensor // the last is captured
	Rows   [2]tenon.Tensor
	Xs     tenon.Tensor
}

// randomLoop builds one function of its inputs, with branches and loops or else unrolled.
type randomLoop struct {
	*rand.Rand
	unrolled, while bool
	nests           bool
	captured        tenon.Tensor
}

func (l randomLoop) fork(seed uint64) randomLoop {
	l.Rand = rand.New(rand.NewPCG(seed, 2))
	return l
}

// index returns a valid index into the rows of a table, which may be negative.
func (l randomLoop) index(s loopState) tenon.Tensor {
	rows := s.Tables[0].Size(0)
	return s.Index.MulScalar(float64(1 + l.IntN(3))).AddScalar(float64(l.IntN(5))).ModScalar(float64(rows)).
		SubScalar(float64(l.IntN(2) * rows))
}

// indices returns three, of which two are equal.
func (l randomLoop) indices(s loopState) tenon.Tensor {
	twice := l.index(s)
	return tenon.Stack(0, twice, l.index(s), twice)
}

// row reads from any earlier state, so that old values are needed after their update.
func (l randomLoop) row(past []loopState) tenon.Tensor {
	s := past[l.IntN(len(past))]
	table, row := []tenon.Tensor{s.Tables[0], s.Tables[1], l.captured}[l.IntN(3)], s.Rows[l.IntN(2)]
	switch l.IntN(10) {
	case 0, 1:
		return table.Take(0, l.index(s))
	case 2:
		return table.DynamicSlice(tenon.Axis(0).At(l.index(s)), 1).Squeeze(0)
	case 3:
		return table.Take(0, l.indices(s)).Sum(0).MulScalar(0.25)
	case 4:
		return table.Permute(1, 0).Take(1, l.index(s))
	case 5:
		return row.Mul(l.row(past)).Tanh()
	case 6:
		return row.Reverse(0).Sub(l.row(past)).MulScalar(0.5)
	case 7:
		return l.row(past).Sub(row.Mean(0)).MulScalar(0.5)
	case 8:
		return table.Take(0, l.indices(s)).MatMul(row).Mean(0).Sin().Mul(row)
	}
	return row
}

func (l randomLoop) step(s loopState, depth int) loopState {
	past := []loopState{s}
	for range 1 + l.IntN(4) {
		which := l.IntN(2)
		table := &s.Tables[which]
		switch choice := l.IntN(14); {
		case choice < 3:
			*table = table.DynamicUpdate(l.row(past).Unsqueeze(0), tenon.Axis(0).At(l.index(s)))
		case choice < 5:
			updates := tenon.Stack(0, l.row(past), l.row(past), l.row(past))
			combines := []tenon.Combine{tenon.Tensor.Add, tenon.Overwrite}
			*table = table.Scatter(0, l.indices(s), updates, combines[l.IntN(2)])
		case choice == 5:
			s.Tables[0], s.Tables[1] = s.Tables[1], s.Tables[0]
		case choice == 6:
			s.Rows[0], s.Rows[1] = s.Rows[1], s.Rows[0]
		case choice == 7:
			*table = past[l.IntN(len(past))].Tables[l.IntN(2)]
		case choice == 8:
			*table = table.MulScalar(0.5)
		case choice < 11 && depth < 2 && l.nests:
			s = l.branch(s, depth+1)
		case choice == 11 && depth < 2 && l.nests:
			s = l.repeat(s, l.IntN(3), depth+1)
		default:
			s.Rows[which] = l.row(past)
		}
		past = append(past, s)
	}
	return s
}

func (l randomLoop) branch(s loopState, depth int) loopState {
	pred, seeds := s.Index.ModScalar(2).EqualScalar(0), [2]uint64{l.Uint64(), l.Uint64()}
	side := func(i int) func() loopState {
		return func() loopState {
			if seeds[i]%3 == 0 {
				return s
			}
			return l.fork(seeds[i]).step(s, depth)
		}
	}
	if !l.unrolled {
		return tenon.Cond(pred, side(0), side(1))
	}
	a, b := side(0)(), side(1)()
	for i := range 2 {
		a.Tables[i] = tenon.Where(pred, a.Tables[i], b.Tables[i])
		a.Rows[i] = tenon.Where(pred, a.Rows[i], b.Rows[i])
	}
	a.Index = tenon.Where(pred, a.Index, b.Index)
	return a
}

func (l randomLoop) repeat(s loopState, times, depth int) loopState {
	seed := l.Uint64()
	step := func(s loopState) loopState {
		s = l.fork(seed).step(s, depth)
		s.Index = s.Index.AddScalar(1)
		return s
	}
	switch {
	case l.unrolled:
		for range times {
			s = step(s)
		}
	case l.while:
		type counted struct {
			Count tenon.Tensor
			State loopState
		}
		s = tenon.While(func(c counted) tenon.Tensor { return c.Count.LessScalar(float64(times)) },
			func(c counted) counted { return counted{c.Count.AddScalar(1), step(c.State)} },
			counted{tenon.Scalar(0), s}).State
	default:
		s, _ = tenon.Scan(func(s loopState, _ tenon.Tensor) (loopState, struct{}) {
			return step(s), struct{}{}
		}, s, tenon.Zeros(tenon.I32, times), 0)
	}
	return s
}

// run returns the last state and the stacked outputs.
func (l randomLoop) run(in loopInputs) []tenon.Tensor {
	l.captured = in.Tables[2]
	s := loopState{[2]tenon.Tensor{in.Tables[l.IntN(3)], in.Tables[l.IntN(3)]}, in.Rows, tenon.Scalar(0)}
	seed, ys := l.Uint64(), in.Xs
	step := func(s loopState, x tenon.Tensor) (loopState, tenon.Tensor) {
		inner := l.fork(seed)
		s.Rows[0] = s.Rows[0].Add(x)
		next := inner.step(s, 0)
		next.Index = next.Index.AddScalar(1)
		return next, inner.row([]loopState{s, next})
	}
	switch steps := in.Xs.Size(0); {
	case l.while:
		s = l.repeat(s, steps, 0)
	case l.unrolled:
		for i := range steps {
			var y tenon.Tensor
			s, y = step(s, in.Xs.Take(0, tenon.Scalar(i)))
			ys = ys.DynamicUpdate(y.Unsqueeze(0), tenon.Axis(0).At(tenon.Scalar(i)))
		}
	default:
		s, ys = tenon.Scan(step, s, in.Xs, 0)
	}
	return []tenon.Tensor{s.Tables[0], s.Tables[1], s.Rows[0], s.Rows[1], ys}
}

// withGradient adds the gradient of a weighted sum of the results, unless the loop is a While.
func (l randomLoop) withGradient(seed uint64, in loopInputs) []tenon.Tensor {
	if l.while {
		return l.fork(seed).run(in)
	}
	_, results, grads := tenon.GradAux(func(in loopInputs) (tenon.Tensor, []tenon.Tensor) {
		results, loss := l.fork(seed).run(in), in.Tables[2].Sum()
		for i, result := range results {
			if seed>>i&1 == 0 {
				loss = loss.Add(result.Sin().Sum())
			}
		}
		return loss, results
	}, in)
	return slices.Concat(results, grads.Tables[:], grads.Rows[:], []tenon.Tensor{grads.Xs})
}

func randomLoopInputs(seed int) (in loopInputs) {
	g := graphtest.New(seed)
	dt := graphtest.Pick(g, tenon.F32, tenon.F64)
	rows, width := graphtest.Pick(g, 1, 3, 7, 130), graphtest.Pick(g, 1, 2, 4, 5, 9, 17, 64)
	dense := func(sizes ...int) tenon.Tensor {
		values := make([]float64, graphtest.Elements(sizes))
		for i := range values {
			values[i] = g.Float64() - 0.5
		}
		return tenon.FromSlice(values).Reshape(sizes...).Cast(dt)
	}
	in.Tables = [3]tenon.Tensor{dense(rows, width), dense(rows, width), dense(rows, width)}
	in.Rows = [2]tenon.Tensor{dense(width), dense(width)}
	in.Xs = dense(graphtest.Pick(g, 0, 1, 2, 4, 5, 6), width)
	return in
}

func TestRandomLoopsAgreeWithTheirUnrolledGraphs(t *testing.T) {
	count := *graphtest.Count / 10
	if testing.Short() {
		count /= 5
	}
	for seed := *graphtest.FirstSeed; seed < *graphtest.FirstSeed+count && !t.Failed(); seed++ {
		l := randomLoop{while: seed%3 == 0, nests: seed%2 == 0, unrolled: true}
		in, untouched := randomLoopInputs(seed), randomLoopInputs(seed)
		restore := engine.Use(engine.Portable)
		mustSucceed(t, tenon.Eval(t.Context(), in))
		want := l.withGradient(uint64(seed), in)
		err := tenon.Eval(t.Context(), want)
		restore()
		mustSucceed(t, err)

		l.unrolled = false
		for _, backend := range enginetest.Backends(t) {
			restore := engine.Use(backend)
			enginetest.GuardPages(t, seed%4 < 2, func() {
				f := func(in loopInputs) []tenon.Tensor { return l.withGradient(uint64(seed), in) }
				got, err := tenon.Compile(f).Call(t.Context(), in)
				if seed%5 == 0 {
					got = f(in)
					err = tenon.Eval(t.Context(), got)
				}
				what := fmt.Sprint(backend.Name(), ", -seed ", seed)
				if err != nil {
					t.Errorf("%s: %v", what, err)
					return
				}
				for i := range want {
					if !tenontest.Within(t, got[i], want[i], tenontest.Tolerance{Abs: 2e-4, Rel: 1e-3}) {
						t.Errorf("%s: result %d", what, i)
					}
				}
			})
			restore()
		}
		for i, table := range in.Tables {
			tenontest.Equal(t, table, untouched.Tables[i])
		}
	}
}
