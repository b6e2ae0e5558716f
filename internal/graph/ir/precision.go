package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// TakesPrecision reports whether op is, or is lowered to, matrix products.
func (op Op) TakesPrecision() bool {
	return op == Dot || op == Conv || op == Attention || op == AttentionGrad || op == Cholesky || op == TriangularSolve
}

// WithPrecision copies what was built since start on the way to roots, giving a precision to each product that has none.
func WithPrecision(start Moment, roots []*Node, precision dtype.DType) []*Node {
	copies := map[*Node]*Node{}
	standIns := func(nodes []*Node) []*Node {
		found := slices.Clone(nodes)
		for i, n := range nodes {
			if copied, ok := copies[n]; ok {
				found[i] = copied
			}
		}
		return found
	}
	isNew := func(n *Node, args []*Node) bool { return len(args) > 0 && n.Since(start) }
	Walk(roots, isNew, func(n *Node, args []*Node) {
		copiedArgs := standIns(args)
		if !n.Op.TakesPrecision() && len(n.Bodies) == 0 && slices.Equal(copiedArgs, args) {
			return
		}
		copied := New(n.withPrecision(precision), copiedArgs...)
		copied.Source = n.Source
		copied.Put(n.place, n.split)
		copies[n] = copied
	})
	return standIns(roots)
}

func (d Def) withPrecision(precision dtype.DType) Def {
	d.Inherit(precision)
	d.Bodies = slices.Clone(d.Bodies)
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
