package tenon_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// fold is a Scan over 0, 1, ... with no outputs.
func fold[S any](steps int, initial S, f func(i tenon.Tensor, s S) S) S {
	last, _ := tenon.Scan(func(s S, i tenon.Tensor) (S, struct{}) {
		return f(i, s), struct{}{}
	}, initial, tenon.Arange(tenon.I32, 0, float64(steps), 1), 0)
	return last
}

func withRow(table, i, row tenon.Tensor) tenon.Tensor {
	return table.DynamicUpdate(row.Unsqueeze(0), tenon.Axis(0).At(i))
}

// loopsOverRows each touch a row or two of x in a step.
var loopsOverRows = map[string]func(x tenon.Tensor) tenon.Tensor{
	"fill": func(x tenon.Tensor) tenon.Tensor {
		return fold(x.Size(0), tenon.Full(x.Shape(), 0), func(i, out tenon.Tensor) tenon.Tensor {
			return withRow(out, i, x.Take(0, i).Sin())
		})
	},
	"fill from the last row": func(x tenon.Tensor) tenon.Tensor {
		return fold(x.Size(0), x, func(i, out tenon.Tensor) tenon.Tensor {
			return withRow(out, i, out.Take(0, i.SubScalar(1)).Mul(out.Take(0, i)).Tanh())
		})
	},
	"read before and after": func(x tenon.Tensor) tenon.Tensor {
		return fold(x.Size(0), [2]tenon.Tensor{x, x.Sum(0)}, func(i tenon.Tensor, s [2]tenon.Tensor) [2]tenon.Tensor {
			next := withRow(s[0], i, s[1])
			return [2]tenon.Tensor{next, next.Take(0, i.SubScalar(1)).Mul(s[0].Take(0, i))}
		})[1]
	},
	"scatter": func(x tenon.Tensor) tenon.Tensor {
		return fold(x.Size(0), x, func(i, out tenon.Tensor) tenon.Tensor {
			pair := tenon.Stack(0, i, i.Neg())
			return out.Scatter(0, pair, x.Take(0, pair), tenon.Overwrite)
		})
	},
	"in a branch": func(x tenon.Tensor) tenon.Tensor {
		return fold(x.Size(0), x, func(i, out tenon.Tensor) tenon.Tensor {
			return tenon.Cond(i.GreaterScalar(2),
				func() tenon.Tensor { return withRow(out, i, x.Take(0, i).Sin()) },
				func() tenon.Tensor { return out })
		})
	},
	"in an inner loop": func(x tenon.Tensor) tenon.Tensor {
		return fold(x.Size(0)/4, x, func(i, out tenon.Tensor) tenon.Tensor {
			return fold(4, out, func(j, out tenon.Tensor) tenon.Tensor {
				at := i.MulScalar(4).Add(j)
				return withRow(out, at, x.Take(0, at).Sin())
			})
		})
	},
	"take": func(x tenon.Tensor) tenon.Tensor {
		return fold(x.Size(0), x.Sum(0), func(i, total tenon.Tensor) tenon.Tensor {
			window := x.DynamicSlice(tenon.Axis(0).At(i), 1).Squeeze(0)
			return total.Mul(x.Take(0, i)).Add(window).Add(x.Permute(1, 0).Take(1, i))
		})
	},
	"take from BF16": func(x tenon.Tensor) tenon.Tensor {
		narrow := x.Cast(tenon.BF16)
		return fold(x.Size(0), x.Sum(0), func(i, total tenon.Tensor) tenon.Tensor {
			return total.Mul(narrow.Take(0, i).Cast(tenon.F32))
		})
	},
	"left alone": func(x tenon.Tensor) tenon.Tensor {
		return fold(x.Size(0), [2]tenon.Tensor{x, x.Sum(0)}, func(i tenon.Tensor, s [2]tenon.Tensor) [2]tenon.Tensor {
			return [2]tenon.Tensor{s[0], s[1].Mul(s[0].Take(0, i))}
		})[1]
	},
}

// largestInLoops returns the most elements that a kernel inside a loop writes, other than by updating them.
func largestInLoops(kernels []tenon.Kernel, inside bool) (largest int) {
	for _, k := range kernels {
		if inside && !slices.Contains([]string{"scatter", "cond", "scan", "while"}, k.Kind) {
			largest = max(largest, tenon.NewShape(tenon.F32, k.Sizes...).Count())
		}
		largest = max(largest, largestInLoops(k.Inner, true))
	}
	return largest
}

func TestLoopsOverRowsAndTheirGradientsAreLinear(t *testing.T) {
	const rows, width = 400, 32
	x := tenon.Ones(tenon.F32, rows, width)
	enginetest.EachBackend(t, func(t *testing.T) {
		for name, f := range loopsOverRows {
			gradient := func(x tenon.Tensor) tenon.Tensor {
				_, g := tenon.Grad(func(x tenon.Tensor) tenon.Tensor { return f(x).Sin().Sum() }, x)
				return g
			}
			for which, f := range map[string]func(tenon.Tensor) tenon.Tensor{"value": f, "gradient": gradient} {
				e, err := tenon.Compile(f).Explain(t.Context(), x)
				mustSucceed(t, err)
				if largest := largestInLoops(e.Kernels, false); largest > 4*width {
					t.Errorf("%s, %s: each step writes %d elements\n%v", name, which, largest, e)
				}
				if e.ArenaBytes > 8*rows*width*4 {
					t.Errorf("%s, %s: it keeps %d bytes", name, which, e.ArenaBytes)
				}
			}
		}
	})
}

func TestGradientsOfLoopsOverRows(t *testing.T) {
	x := tenon.Arange(tenon.F64, 0, 24, 1).Sin().Reshape(8, 3)
	for name, f := range loopsOverRows {
		if name != "take from BF16" && !tenontest.Gradient(t, f, x, tenontest.GradientOptions{}) {
			t.Error("in", name)
		}
	}
}

func TestConcurrentCallsOfALoopLeaveItsArgumentAlone(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		x := tenon.Ones(tenon.F32, 4, 1)
		f := tenon.Compile(func(x tenon.Tensor) [2]tenon.Tensor {
			last := repeat(tenon.Scalar(4), x, func(i, x tenon.Tensor) tenon.Tensor {
				return withRow(x, i, x.Take(0, i.SubScalar(1)).Add(x.Take(0, i)))
			})
			return [2]tenon.Tensor{last, last}
		})
		var calls sync.WaitGroup
		for range 8 {
			calls.Go(func() {
				for range 50 {
					both, err := f.Call(t.Context(), x)
					if err != nil {
						t.Error(err)
						return
					}
					tenontest.Equal(t, both[0], vector(2, 3, 4, 5).Unsqueeze(1))
					tenontest.Equal(t, both[1], both[0])
				}
			})
		}
		calls.Wait()
		expectValues(t, x, 1, 1, 1, 1)
	})
}

// expectGenerated checks that f has so many loops, each a single kernel if the back end generates any.
func expectGenerated(t *testing.T, f func(tenon.Tensor) tenon.Tensor, x tenon.Tensor, loops int) {
	t.Helper()
	e, err := tenon.Compile(f).Explain(t.Context(), x)
	mustSucceed(t, err)
	backend, err := engine.Current()
	mustSucceed(t, err)
	for _, k := range e.Kernels {
		if k.Kind == "scan" || k.Kind == "while" {
			loops--
			if (k.Method == "one generated loop") != backend.Machine().Generates() {
				t.Errorf("a loop has the method %q\n%v", k.Method, e)
			}
		}
	}
	if loops != 0 {
		t.Errorf("the number of loops is wrong\n%v", e)
	}
}

func TestAScalarRecurrenceAndItsGradientAreOneKernelEach(t *testing.T) {
	const steps = 30_001 // several calls of each kernel
	xs, hs := make([]float64, steps), make([]float64, steps+1)
	for i := range xs {
		xs[i] = math.Sin(float64(i))
		hs[i+1] = math.Tanh(0.9*hs[i] + xs[i])
	}
	grads, later := make([]float64, steps), 0.0
	for i := steps - 1; i >= 0; i-- {
		grads[i] = (later + 2*hs[i+1]) * (1 - hs[i+1]*hs[i+1])
		later = 0.9 * grads[i]
	}
	recur := func(xs tenon.Tensor) tenon.Tensor {
		_, hs := tenon.Scan(func(h, x tenon.Tensor) (_, _ tenon.Tensor) {
			h = h.MulScalar(0.9).Add(x).Tanh()
			return h, h
		}, xs.Const(0), xs, 0)
		return hs
	}
	gradient := func(xs tenon.Tensor) tenon.Tensor {
		_, g := tenon.Grad(func(xs tenon.Tensor) tenon.Tensor { return recur(xs).PowScalar(2).Sum() }, xs)
		return g
	}
	x := tenon.FromSlice(xs)
	enginetest.EachBackend(t, func(t *testing.T) {
		expectGenerated(t, recur, x, 1)
		expectGenerated(t, gradient, x, 2)
		enginetest.GuardPages(t, true, func() {
			tenontest.Within(t, recur(x), tenon.FromSlice(hs[1:]), tenontest.Tolerance{Abs: 1e-12})
			tenontest.Within(t, gradient(x), tenon.FromSlice(grads), tenontest.Tolerance{Abs: 1e-10})
		})
	})
}

func TestAWhileWithABranchIsOneKernel(t *testing.T) {
	collatz := func(n tenon.Tensor) tenon.Tensor {
		return tenon.While(func(s counted) tenon.Tensor { return s.Value.GreaterScalar(1) }, func(s counted) counted {
			return counted{s.Count.AddScalar(1), tenon.Cond(s.Value.ModScalar(2).EqualScalar(0),
				func() tenon.Tensor { return s.Value.Div(s.Value.Const(2)) },
				func() tenon.Tensor { return s.Value.MulScalar(3).AddScalar(1) })}
		}, counted{tenon.Scalar(0), n}).Count.Cast(tenon.F32)
	}
	bothWays(t, collatz, tenon.Scalar(1), giving(0))
	bothWays(t, collatz, tenon.Scalar(27), giving(111))
	enginetest.EachBackend(t, func(t *testing.T) { expectGenerated(t, collatz, tenon.Scalar(27), 1) })
}

func TestAGeneratedLoopFailsAsItsBodyWould(t *testing.T) {
	table := tenon.FromSlice([]int32{1, 2, 0, 4, 1 << 30, -9})
	var line string
	chase := func(start tenon.Tensor) tenon.Tensor {
		return fold(5, start, func(_, at tenon.Tensor) (next tenon.Tensor) {
			next, line = table.Take(0, table.Take(0, at)), thisLine()
			return next
		})
	}
	sumOfFive := func(at tenon.Tensor) tenon.Tensor { return chase(at.Add(tenon.Zeros(tenon.I32, 5))).Sum() }
	fill := func(times tenon.Tensor) tenon.Tensor {
		return repeat(times, tenon.Zeros(tenon.F32, 3, 1), func(i, out tenon.Tensor) tenon.Tensor {
			return withRow(out, i, i.Cast(tenon.F32).Unsqueeze(0))
		})
	}
	divide := func(from tenon.Tensor) tenon.Tensor {
		step := func(i, n tenon.Tensor) tenon.Tensor { return n.Div(from.Sub(i)) }
		return fold(5, from.Const(1000), step).Cast(tenon.F32)
	}
	failing := func(kind error, message string) func(*testing.T, tenon.Tensor, error) {
		return func(t *testing.T, _ tenon.Tensor, err error) { expectError(t, err, kind, message) }
	}
	number := tenon.Scalar[int32]
	enginetest.GuardPages(t, true, func() {
		bothWays(t, func(at tenon.Tensor) tenon.Tensor { return sumOfFive(at).Cast(tenon.F32) }, number(-6), giving(5))
		bothWays(t, chase, number(4), failing(tenon.ErrIndex, line+"Take: index 1073741824"))
		bothWays(t, sumOfFive, number(5), failing(tenon.ErrIndex, line+"Take: index -9"))
		bothWays(t, fill, tenon.Scalar(3), giving(0, 1, 2)) // the next index is bad, but is not reached
		bothWays(t, fill, tenon.Scalar(4), failing(tenon.ErrIndex, "DynamicUpdate: index 3"))
		bothWays(t, divide, number(5), giving(8))
		bothWays(t, divide, number(3), failing(tenon.ErrValue, "zero"))
	})
	enginetest.EachBackend(t, func(t *testing.T) {
		expectGenerated(t, sumOfFive, number(0), 1)
		expectGenerated(t, fill, tenon.Scalar(3), 1)
		expectGenerated(t, divide, number(5), 1)
	})
}

func TestAWhileThatChangesNothingStopsWithItsContext(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		same := func(x tenon.Tensor) tenon.Tensor { return x }
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		endless := tenon.While(same, same, tenon.Scalar(true))
		if err := tenon.Eval(ctx, endless); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

// The bodies have every kind of node that a loop's kernel takes, in each width of lane and with ragged tails.
func TestGeneratedLoopsOfEveryType(t *testing.T) {
	types := []tenon.DType{tenon.I8, tenon.U16, tenon.I32, tenon.I64, tenon.F16, tenon.BF16, tenon.F32, tenon.F64}
	type state struct{ Row, Table, Seen tenon.Tensor }
	step := func(s state, x tenon.Tensor) (state, tenon.Tensor) {
		width := x.Size(0)
		at := x.Max(0).Cast(tenon.I32).ModScalar(3)
		shifted := tenon.Concat(0, s.Row, tenon.Ones(x.DType(), 2)).DynamicSlice(tenon.Axis(0).At(at), width)
		numbers := tenon.Arange(tenon.I32, 0, float64(width), 1).Add(at).ModScalar(float64(width))
		row := tenon.Where(s.Seen, shifted, s.Table.Take(0, at).Take(0, numbers)).Add(x).Minimum(x.Const(50))
		table := s.Table.Scatter(0, at, s.Row, tenon.Tensor.Maximum)
		return state{row, table, row.Greater(s.Row)}, table.Min(0)
	}
	for i, dt := range types {
		for _, width := range []int{1, 2 + i, 17} {
			build := func(*graphtest.Graph) []tenon.Tensor {
				numbers := tenon.Arange(tenon.I32, 0, float64(6*width), 1)
				xs := numbers.MulScalar(7).ModScalar(11).Cast(dt).Reshape(6, width)
				initial := state{tenon.Ones(dt, width), tenon.Zeros(dt, 3, width), tenon.Zeros(tenon.Bool, width)}
				last, ys := tenon.Scan(step, initial, xs, 0)
				return []tenon.Tensor{last.Row, last.Table, last.Seen, ys}
			}
			_, want := graphtest.Evaluate(t, engine.Portable, 0, build, false)
			enginetest.EachBackend(t, func(t *testing.T) {
				expectGenerated(t, func(x tenon.Tensor) tenon.Tensor {
					_, ys := tenon.Scan(step, state{x.Max(0), x, x.Max(0).GreaterScalar(0)}, x, 0)
					return ys
				}, tenon.Zeros(dt, 4, width), 1)
				enginetest.GuardPages(t, true, func() {
					for i, got := range build(nil) {
						tenontest.Equal(t, got, want[i])
					}
				})
			})
		}
	}
}
