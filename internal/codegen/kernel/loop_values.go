package kernel

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// value returns an expression's value, and writes the code for it if the scope has none yet.
func (w *loopWriter) value(s *scope, expr int) vm.Value {
	if !s.has(expr) {
		s.values[expr] = w.compute(s, expr)
	}
	return s.values[expr]
}

func (w *loopWriter) compute(s *scope, expr int) vm.Value {
	e := &w.Exprs[expr]
	switch {
	case w.savedBefore(expr, s.pass):
		return w.b.Load(vm.LaneType(e.DType), vm.At(s.row, w.facts[expr].savedAt), w.parts(s)*w.lanes)
	case e.Op == ir.Const:
		return w.constant(e.DType, e.Value)
	case e.Op == ir.Param:
		return w.load(s, e.Access)
	case e.Op == ir.Iota:
		return w.iota(s, e.Access)
	case e.Op == ir.Add || e.Op == ir.Sub:
		for side, arg := range e.Args {
			if x, y, ok := w.factors(s, arg); ok {
				op := [2]vm.Op{vm.MulSub, vm.NegMulAdd}[side]
				if e.Op == ir.Add {
					op = vm.MulAdd
				}
				return x.Apply(op, y, w.value(s, e.Args[1-side]))
			}
		}
	}
	var args [4]vm.Value
	for i, arg := range e.Args {
		args[i] = w.value(s, arg)
	}
	return w.apply(e.Op, w.operandType(expr), e.DType, args[:len(e.Args)]...)
}

// factors returns the arguments of a product that its only user may fuse with an addition.
func (w *loopWriter) factors(s *scope, expr int) (x, y vm.Value, ok bool) {
	e, f := &w.Exprs[expr], &w.facts[expr]
	if e.Op != ir.Mul || e.DType != dtype.F32 && e.DType != dtype.F64 || f.users > 1 || f.savedIn > 0 || s.has(expr) {
		return x, y, false
	}
	return w.value(s, e.Args[0]), w.value(s, e.Args[1]), true
}

func (w *loopWriter) save(s *scope) {
	for expr, f := range w.facts {
		if f.savedIn == s.pass+1 {
			w.b.Store(vm.LaneType(w.Exprs[expr].DType), vm.At(s.row, f.savedAt), w.parts(s)*w.lanes, w.value(s, expr))
		}
	}
}

// partsOf returns the number of different vectors that an access has at hand.
func (w *loopWriter) partsOf(s *scope, a *plan.Access) int {
	if axis := w.VectorAxis(); w.tiled && a.Moves(axis-1) || !w.tiled && a.Moves(axis) {
		return w.parts(s)
	}
	return 1
}

// offset returns how far one lane of one part lies from an access's pointer.
func (w *loopWriter) offset(a *plan.Access, part, lane int) int {
	axis := w.VectorAxis()
	if w.tiled {
		return (part*a.Strides[axis-1] + lane*a.Strides[axis]) * ElementBytes(a)
	}
	return (part*w.lanes + lane) * a.Strides[axis] * ElementBytes(a)
}

// runs returns where each part of an access lies.
//
//go:noinline
func (w *loopWriter) runs(s *scope, access int) func(part int) vm.Run {
	a := &w.Accesses[access]
	return func(part int) vm.Run {
		locate := func(lane int) vm.Address {
			at := vm.At(s.pointers[access], w.offset(a, part, lane))
			w.indexTerms(s, access, func(pointer int, term plan.Indirect) {
				if at.Index != 0 {
					at = vm.At(w.b.Locate(at), 0)
				}
				at.Index = w.b.LoadInteger(vm.At(s.pointers[pointer], w.offset(term.Index, part, lane)))
				at.Scale = term.Scale * ElementBytes(a)
			})
			return at
		}
		run, gathered := vm.Run{Stride: w.offset(a, 0, 1), Count: s.count}, false
		if !w.tiled {
			run.Count = min(s.count-part*w.lanes, w.lanes)
		}
		w.indexTerms(s, access, func(_ int, term plan.Indirect) {
			gathered = gathered || term.Index.Moves(w.VectorAxis())
		})
		if gathered {
			run.Lane = locate
		} else {
			run.Start = locate(0)
		}
		return run
	}
}

func (w *loopWriter) load(s *scope, access int) vm.Value {
	a := &w.Accesses[access]
	isTile := w.transposes(a) && s.rows == vm.ColumnsPerLoad && s.count == w.lanes
	switch {
	case w.fields != 0:
		return w.fields.Load(w.b, a.DType, w.runs(s, access)(0).Start, a.Strides[w.VectorAxis()], s.count)
	case isTile && w.laneBytes == 4 && a.DType.Size() == 4:
		return w.b.LoadColumns(a.DType, vm.At(s.pointers[access], 0), w.offset(a, 0, 1))
	case isTile && (a.DType == dtype.U8 || a.DType == dtype.U16):
		return w.narrowColumns(a.DType, w.runs(s, access))
	}
	return w.b.LoadRuns(a.DType, w.partsOf(s, a), w.runs(s, access))
}

// narrowColumns gathers whole words, each of which has an element of several columns.
func (w *loopWriter) narrowColumns(t dtype.DType, runs func(column int) vm.Run) vm.Value {
	columns, perWord := w.b.NewValue(dtype.I32, vm.ColumnsPerLoad), 4/t.Size()
	for first := 0; first < columns.Parts; first += perWord {
		words := w.b.LoadRuns(dtype.U32, 1, func(int) vm.Run { return runs(first) })
		for i := range perWord {
			columns.Part(first + i).Set(words.ShiftRight(i * t.Bits()).And(words.Bits(t.Highest())))
		}
	}
	return columns
}

func (w *loopWriter) iota(s *scope, access int) vm.Value {
	a := &w.Accesses[access]
	start, positions := w.b.Splat(a.DType, s.pointers[access]), w.b.NewValue(a.DType, w.partsOf(s, a))
	for part := range positions.Parts {
		positions.Part(part).Update(vm.Add, start, w.b.Sequence(a.DType, w.offset(a, part, 0), w.offset(a, 0, 1)))
	}
	return positions
}

func (w *loopWriter) store(s *scope) {
	w = w.forTail(s)
	for _, access := range w.Prefetches {
		w.b.Prefetch(w.runs(s, access)(0).Start, s.count*w.Accesses[access].DType.Size())
	}
	for _, store := range w.Stores {
		w.value(s, store.Expr) // all loads come first, since a store may overwrite what another needs
	}
	for _, store := range w.Stores {
		if &w.Accesses[store.Access] == w.Streamed {
			w.b.Stream(func() { w.storeOne(s, store) })
		} else {
			w.storeOne(s, store)
		}
	}
}

func (w *loopWriter) storeOne(s *scope, store plan.Store) {
	runs, value := w.runs(s, store.Access), w.value(s, store.Expr)
	if w.fields != 0 {
		w.b.StoreBytes(runs(0).Start, s.count*int(w.fields), value)
	} else {
		w.b.StoreExact(w.Accesses[store.Access].DType, w.parts(s), runs, value)
	}
}
