package kernel

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// chooseFields returns the width of a loop's elements if they need not be widened to lanes, and otherwise 0.
// They must all be as narrow, lie side by side, and meet only simple operations.
func (k *Loop) chooseFields() vecmath.Fields {
	size, axis := k.Accesses[0].DType.Size(), k.VectorAxis()
	if size > 2 {
		return 0
	}
	for i := range k.Accesses {
		a := &k.Accesses[i]
		gathers := slices.ContainsFunc(a.Indirect, func(term plan.Indirect) bool { return term.Index.Moves(axis) })
		stride := a.Strides[axis]
		reversedCopy := stride == -1 && len(k.Exprs) == 1 && i == k.Exprs[0].Access
		if a.DType.Size() != size || stride != 0 && stride != 1 && !reversedCopy || gathers {
			return 0
		}
	}
	for i, e := range k.Exprs {
		op := e.Op
		if op == ir.Reduce {
			op = e.Combine
		}
		fits := op == ir.Param || op == ir.Const || vecmath.HasFields(op, k.operandType(i), e.DType)
		if op >= ir.ShiftLeft && op <= ir.ShiftRightArithmetic {
			count := &k.Exprs[e.Args[1]]
			fits = count.Op == ir.Const || count.Op == ir.Param && k.Accesses[count.Access].Strides[axis] == 0
		}
		if !fits || e.DType.Size() != size && e.DType != dtype.Bool {
			return 0
		}
	}
	return vecmath.Fields(size)
}

// forTail returns the writer for a turn. Fields can be reversed only in whole vectors, so the rest go in lanes.
func (w *loopWriter) forTail(s *scope) *loopWriter {
	if w.fields == 0 || s.count%w.lanes == 0 || w.Accesses[w.Exprs[0].Access].Strides[w.VectorAxis()] >= 0 {
		return w
	}
	inLanes := *w.Loop
	inLanes.fields, inLanes.lanes = 0, w.b.Lanes
	return &loopWriter{&inLanes, w.b}
}

// These are all that the rest of the writer knows of how elements lie in vectors.

func (w *loopWriter) constant(t dtype.DType, value dtype.Literal) vm.Value {
	if w.fields != 0 {
		return w.fields.Constant(w.b, t, value)
	}
	return vecmath.Constant(w.b, t, value)
}

func (w *loopWriter) apply(op ir.Op, from, to dtype.DType, args ...vm.Value) vm.Value {
	if w.fields != 0 {
		return w.fields.Apply(op, from, to, args...)
	}
	return vecmath.Apply(op, from, to, args...)
}

// firstOf returns count elements of x, and then those of rest.
func (w *loopWriter) firstOf(count int, x, rest vm.Value) vm.Value {
	if w.fields != 0 {
		return x.Xor(rest).And(w.b.FirstBytes(count * int(w.fields))).Xor(rest)
	}
	return rest.FirstLanes(count).Select(x, rest)
}

func (w *loopWriter) fold(x vm.Value, combine func(a, b vm.Value) vm.Value) vm.Value {
	if w.fields != 0 {
		return w.fields.Fold(x, combine)
	}
	return x.Fold(combine)
}
