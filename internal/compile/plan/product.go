package plan

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Product is a sum of products and the elementwise work on its result: a *Matmul or a *Conv.
type Product interface {
	Parts() *ProductParts
	// Weights returns B if the kernels read a packed copy of it, which for a constant is made beforehand.
	// Otherwise it is nil.
	Weights() *Operand

	kind() string
	// work returns how many elements of A and of B it reads, and the share of its multiplications that it executes.
	work(buffers []Buffer) (ofA, ofB, executed float64)
}

// ProductParts is what every Product has.
type ProductParts struct {
	DType     dtype.DType // of the arithmetic; A and B may be narrower
	Precision dtype.DType // how far A and B may be rounded
	Depth     int         // the number of terms in each sum
	A, B      Operand
	Epilogue  *Loop // reads the sums as ir.Dot
}

// Parts implements Product.
func (p *ProductParts) Parts() *ProductParts { return p }

// EpilogueFrom returns the epilogue with a load in place of the sums, as its last access. The caller gives it Dims.
func (p *ProductParts) EpilogueFrom(sums Access) Loop {
	e := p.Epilogue
	l := Loop{Exprs: lists.Clone(e.Exprs), Accesses: append(lists.Clone(e.Accesses), sums), Stores: e.Stores}
	for i := range l.Exprs {
		if expr := &l.Exprs[i]; expr.Op == ir.Dot {
			expr.Op = ir.Param
			expr.Access = len(e.Accesses)
		}
	}
	return l
}

// Weights returns the operand that the step packs beforehand if it is a constant, or nil.
func (s *Step) Weights() *Operand {
	if s.Product == nil {
		return nil
	}
	return s.Product.Weights()
}

// completeProduct completes a group that holds a Dot or a Conv. It returns nil if that must be stored instead.
func (g *group) completeProduct(epilogue *Loop) Product {
	n := g.product.node
	parts := ProductParts{DType: n.DType, Precision: n.Precision, Epilogue: epilogue}
	switch {
	case n.Op == ir.Dot:
		return g.matmul(parts)
	case n.ConvTile() == nil:
		return g.implicitGEMM(parts)
	}
	return g.conv(parts)
}

// factorView returns the access to an argument of the group's product, which may widen it.
func (g *group) factorView(arg *ir.Node) Access { return g.view(arg, nil, g.widensInKernel) }

func (p *planner) widensInKernel(n *ir.Node) bool { return n.Widens() && p.machine.Fuses(n) }
