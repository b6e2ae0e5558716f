package ir

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// TakesPrecision reports whether op is, or is lowered to, matrix products.
func (op Op) TakesPrecision() bool {
	return op == Dot || op == Conv || op == Attention || op == AttentionGrad || op == Cholesky || op == TriangularSolve
}

// WithPrecision copies what was built since start on the way to roots. Products with no precision get the given one.
func WithPrecision(start Moment, roots []*Node, precision dtype.DType) []*Node {
	isNew := func(n *Node, args []*Node) bool { return len(args) > 0 && n.Since(start) }
	return copyChanged(roots, isNew, func(n *Node, args []*Node, changed bool) *Node {
		if !changed && !n.Op.TakesPrecision() && len(n.Bodies) == 0 {
			return nil
		}
		return New(n.withPrecision(precision), args...)
	})
}

func (d Def) withPrecision(precision dtype.DType) Def {
	d.Inherit(precision)
	d.Bodies = lists.Clone(d.Bodies)
	for i, body := range d.Bodies {
		params := ParamsLike(body.Params...)
		d.Bodies[i] = NewFunc(params, body.Rebuild(params, func(n *Node, args []*Node) *Node {
			return New(n.withPrecision(precision), args...)
		}))
	}
	return d
}

// Inherit gives a precision to a product that has none.
func (d *Def) Inherit(precision dtype.DType) {
	if d.Precision == 0 && d.Op.TakesPrecision() {
		d.Precision = precision
	}
}
