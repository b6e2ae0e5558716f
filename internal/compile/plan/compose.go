package plan

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Copy returns the loop that reads from and writes to, converting the type if need be.
func Copy(dims []int, from, to Access) *Loop {
	l := &Loop{Dims: dims}
	l.Store(l.Cast(l.Load(from), to.DType), to)
	return l
}

// Add appends an expression and returns its number.
// With the methods below, a back end writes the small loops around its kernels. Inlining them only swells programs.
//
//go:noinline
func (l *Loop) Add(e Expr) int {
	l.Exprs = append(l.Exprs, e)
	return len(l.Exprs) - 1
}

// Load adds an access and the expression that reads it.
//
//go:noinline
func (l *Loop) Load(a Access) int {
	l.Accesses = append(l.Accesses, a)
	return l.Add(Expr{Op: ir.Param, DType: a.DType, Access: len(l.Accesses) - 1})
}

// Iota adds the position that the strides give, from a start that is passed as its address.
func (l *Loop) Iota(t dtype.DType, strides ...int) int {
	l.Accesses = append(l.Accesses, Access{Buffer: NoBuffer, DType: t, Strides: strides})
	return l.Add(Expr{Op: ir.Iota, DType: t, Access: len(l.Accesses) - 1})
}

// Store adds an access and writes an expression through it.
//
//go:noinline
func (l *Loop) Store(expr int, a Access) {
	l.Stores = append(l.Stores, Store{expr, len(l.Accesses)})
	l.Accesses = append(l.Accesses, a)
}

// Const adds a constant.
//
//go:noinline
func (l *Loop) Const(t dtype.DType, v float64) int {
	return l.Add(Expr{Op: ir.Const, DType: t, Value: t.Literal(v)})
}

// Cast adds a conversion, if one is needed.
//
//go:noinline
func (l *Loop) Cast(expr int, to dtype.DType) int {
	if l.Exprs[expr].DType == to {
		return expr
	}
	return l.Add(Expr{Op: ir.Cast, DType: to, Args: []int{expr}})
}

// Apply adds any other elementwise operation.
//
//go:noinline
func (l *Loop) Apply(op ir.Op, args ...int) int {
	e := Expr{Op: op, DType: l.Exprs[args[len(args)-1]].DType, Args: args}
	if op.Compares() {
		e.DType = dtype.Bool
	}
	return l.Add(e)
}

// Sum adds the total of an expression over the reduced axes.
func (l *Loop) Sum(expr int) int {
	return l.Add(Expr{Op: ir.Reduce, DType: l.Exprs[expr].DType, Combine: ir.Add, Args: []int{expr}})
}
