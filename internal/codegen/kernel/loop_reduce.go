package kernel

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A row of more than longestPlainRow is summed in blocks of turnsPerBlock, which keeps the chains of additions short.
const longestPlainRow, turnsPerBlock = 1 << 15, 256

// reduce writes the scope's next pass, and gives the scope the results of that pass's reductions.
func (w *loopWriter) reduce(outer *scope) {
	reductions, todo := w.reductionsOf(outer.pass), work{roots: w.rootsOf(outer.pass)}
	parts, chains := w.parts(outer), w.chains(len(w.Dims)-1, outer)
	if !w.Across {
		parts = min(w.unroll, (w.Dims[w.VectorAxis()]+w.lanes-1)/w.lanes)
	}
	w.hoist(outer, todo)
	totals := make([]vm.Value, len(reductions))
	for i, expr := range reductions {
		totals[i] = w.identity(&w.Exprs[expr]).Variable(parts * chains)
	}
	if !w.Across && outer.pass == w.busiestPass() {
		todo.accesses = w.worthPrefetching(outer)
	}
	finished := totals
	if !w.Across && w.Dims[len(w.Dims)-1] > longestPlainRow {
		finished, outer.endBlock = w.totalsOfBlocks(reductions, totals)
	}
	w.sweep(outer, todo, func(s *scope) {
		w.prefetch(s, todo.accesses)
		for i, expr := range reductions {
			w.accumulate(s, &w.Exprs[expr], totals[i].Slice(s.chain*parts, (s.chain+1)*parts))
		}
	})
	if outer.endBlock != nil {
		outer.endBlock()
		totals, outer.endBlock = finished, nil
	}
	for i, expr := range reductions {
		combine, total := w.combiner(&w.Exprs[expr]), totals[i].Slice(0, parts)
		for chain := 1; chain < chains; chain++ {
			total = combine(total, totals[i].Slice(chain*parts, (chain+1)*parts))
		}
		if !w.Across {
			total = w.fold(total, combine)
		}
		outer.values[expr] = signed(&w.Exprs[expr], total)
	}
}

// combineOf returns the operation that a reduction's totals take. The maximum of floats is found as the
// minimum of their negations, which orders NaN and the zeros with half the instructions.
func combineOf(e *plan.Expr) ir.Op {
	if e.Combine == ir.Max && e.DType.Is(dtype.Float) {
		return ir.Min
	}
	return e.Combine
}

// signed converts between a reduction's values and its totals.
func signed(e *plan.Expr, x vm.Value) vm.Value {
	if combineOf(e) == e.Combine {
		return x
	}
	return x.Xor(x.SignBit())
}

// totalsOfBlocks returns a second set of totals, and the function that moves the first into it.
func (w *loopWriter) totalsOfBlocks(reductions []int, running []vm.Value) (finished []vm.Value, endBlock func()) {
	for i, expr := range reductions {
		finished = append(finished, w.identity(&w.Exprs[expr]).Variable(running[i].Parts))
	}
	return finished, func() {
		for i, expr := range reductions {
			e := &w.Exprs[expr]
			finished[i].Set(w.combiner(e)(finished[i], running[i]))
			running[i].Set(w.identity(e))
		}
	}
}

func (w *loopWriter) identity(e *plan.Expr) vm.Value {
	identity := ir.Identity(e.Combine, e.DType)
	if combineOf(e) != e.Combine {
		identity.Bits = math.Float64bits(-identity.Float())
	}
	return w.constant(e.DType, identity)
}

func (w *loopWriter) combiner(e *plan.Expr) func(a, b vm.Value) vm.Value {
	return func(a, b vm.Value) vm.Value { return w.apply(combineOf(e), e.DType, e.DType, a, b) }
}

func (w *loopWriter) accumulate(s *scope, e *plan.Expr, total vm.Value) {
	parts := w.parts(s)
	if ragged := s.count % w.lanes; ragged != 0 && !w.Across {
		parts--
		x, identity := signed(e, w.value(s, e.Args[0]).Part(parts)), w.identity(e)
		total.Part(parts).Set(w.combiner(e)(total.Part(parts), w.firstOf(ragged, x, identity)))
	}
	if parts == 0 {
		return
	}
	total = total.Slice(0, parts)
	if e.Combine == ir.Add {
		if x, y, ok := w.factors(s, e.Args[0]); ok {
			total.Update(vm.MulAdd, x.Slice(0, parts), y.Slice(0, parts), total)
			return
		}
	}
	switch x := w.value(s, e.Args[0]).Slice(0, parts); {
	case e.Combine == ir.Add && e.DType.Is(dtype.Float):
		total.Update(vm.Add, total, x)
	case e.Combine == ir.MaxLoose:
		total.Update(vm.Max, total, x)
	default:
		total.Set(w.combiner(e)(total, signed(e, x)))
	}
}

// worthPrefetching returns the accesses that a kernel of several passes would otherwise
// wait for: each pass but one leaves memory idle.
func (w *loopWriter) worthPrefetching(s *scope) (accesses []int) {
	if w.passes < 2 && w.RowBytes == 0 {
		return nil
	}
	for i := range w.Accesses {
		a := &w.Accesses[i]
		streams := a.Strides[w.VectorAxis()] == 1 && a.Strides[w.firstReduced()-1] != 0
		if streams && a.Buffer != plan.NoBuffer && !a.Gathers() && s.pointers[i] != 0 {
			accesses = append(accesses, i)
		}
	}
	return accesses
}

// prefetch asks for the next row of each input, and this row of each output.
func (w *loopWriter) prefetch(s *scope, accesses []int) {
	for _, access := range accesses {
		a := &w.Accesses[access]
		ahead := a.Strides[w.firstReduced()-1] * a.DType.Size()
		for _, store := range w.Stores {
			if store.Access == access {
				ahead = 0
			}
		}
		w.b.Prefetch(vm.At(s.pointers[access], ahead), s.count*a.DType.Size())
	}
}
