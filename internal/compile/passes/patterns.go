package passes

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Short names, so that the tables read as formulas.

type pattern = *rewrite.Pattern

var (
	op, number = rewrite.Op, rewrite.Number
	with, by   = rewrite.With, rewrite.By

	// The variables.
	anyX, anyY = rewrite.Var(), rewrite.Var()
)

func row(p pattern, replace func(*rewrite.Matcher, *ir.Node) *ir.Node) rewrite.Row {
	return rewrite.Row{Pattern: p, Replace: replace}
}

func add(a, b pattern) pattern { return rewrite.Commuted(ir.Add, a, b) }

//go:noinline
func mul(a, b pattern) pattern { return rewrite.Commuted(ir.Mul, a, b) }

// product matches three factors, in any order and grouping.
func product(a, b, c pattern) pattern {
	return rewrite.OneOf(mul(mul(a, b), c), mul(mul(a, c), b), mul(mul(b, c), a))
}

// inAnyShape matches p or a reshape of it.
func inAnyShape(p pattern) pattern { return rewrite.OneOf(op(ir.Reshape, p), p) }

// floatConstant returns the value of a node that is one real float everywhere.
func floatConstant(n *ir.Node) (float64, bool) {
	return n.Value.Float(), n.Op == ir.Const && n.DType.Is(dtype.Float)
}

func isNumber(n *ir.Node, v float64) bool {
	value, ok := floatConstant(n)
	return ok && value == v
}
