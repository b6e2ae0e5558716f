package passes

import "github.com/tenon-ml/tenon/internal/graph/ir"

// scoreParts is Select(mask, product * scale, filler) + bias. The mask, its filler and the bias may be nil.
type scoreParts struct {
	product, scale, mask, filler, bias *ir.Node
	reshaped                           bool
}

// longestScoring bounds the search, which may try both terms of every sum.
const longestScoring = 8

func splitScores(scores *ir.Node) *scoreParts { return splitWithin(scores, longestScoring) }

func splitWithin(n *ir.Node, steps int) *scoreParts {
	switch {
	case steps == 0:
	case n.Op == ir.Dot:
		return &scoreParts{product: n, scale: ir.NewConst(n.DType, nil, n.DType.Literal(1))}
	case n.Op == ir.Reshape && sameMatrices(n, n.Arg(0)):
		if p := splitWithin(n.Arg(0), steps-1); p != nil {
			p.reshaped = true
			return p
		}
	case n.Op == ir.Add || n.Op == ir.Mul || n.Op == ir.Div || n.Op == ir.Select:
		for i := len(n.Args()) - 2; i < len(n.Args()); i++ {
			if p := splitWithin(n.Arg(i), steps-1); p != nil && p.include(n, i) {
				return p
			}
		}
	}
	return nil
}

// include adds n, whose argument i the parts describe so far, and reports whether they can describe n.
func (p *scoreParts) include(n *ir.Node, i int) bool {
	switch n.Op {
	case ir.Add:
		term := n.Arg(1 - i)
		if p.bias != nil {
			term = ir.Apply(ir.Add, ir.NewReshape(p.bias, n.Dims), term)
		}
		p.bias = term
		return true
	case ir.Select:
		mask, filler := n.Arg(0), uniform(n.Arg(3-i))
		if filler == nil || p.mask != nil {
			return false
		}
		if i == 2 {
			mask = beneathViews(mask, func(hidden *ir.Node) *ir.Node { return ir.Apply(ir.Not, hidden) })
		}
		p.mask, p.filler = mask, filler
		if p.bias != nil {
			p.bias = ir.NewSelect(mask, ir.NewReshape(p.bias, n.Dims), ir.Like(n, 0))
		}
		return true
	}
	factor := uniform(n.Arg(1 - i))
	if factor == nil || p.bias != nil || p.mask != nil || n.Op == ir.Div && i == 1 {
		return false
	}
	p.scale = rescaled(p.scale, n.Op, factor)
	return true
}

// rescaled multiplies or divides scale by factor, in no step if both are known.
func rescaled(scale *ir.Node, op ir.Op, factor *ir.Node) *ir.Node {
	switch {
	case op == ir.Mul && isNumber(scale, 1):
		return factor
	case scale.Op != ir.Const || factor.Op != ir.Const:
		return ir.Apply(op, scale, factor)
	case op == ir.Mul:
		return ir.Like(scale, scale.Value.Float()*factor.Value.Float())
	}
	return ir.Like(scale, scale.Value.Float()/factor.Value.Float())
}
