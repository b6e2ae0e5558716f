package autodiff

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A recurrent layer spends its time on products with weights that the Scan captures. The way back saves their results
// in place of computing them again, and leaves each weight's gradient to one product after the loop.

const (
	// fewestWeights is the size below which a product costs about as much as saving its result.
	fewestWeights = 1 << 12
	// mostSavedPerCarry bounds the memory that this takes. It allows for the four gates of an LSTM.
	mostSavedPerCarry = 4
)

// weightProduct is a Dot in a Scan's body, of which one argument is a view of a capture.
type weightProduct struct {
	dot     *ir.Node
	side    int // of the weights
	capture int // among the Scan's arguments
}

func weightProducts(loop *ir.Node) (products []weightProduct) {
	body, room := loop.LoopBody(), 0
	for _, carry := range body.Params[:loop.Carried()] {
		room += mostSavedPerCarry * carry.Count()
	}
	for _, n := range body.Nodes {
		if n.Op != ir.Dot || n.BatchAxes() != 0 || !Carries(n) || n.Count() == 0 {
			continue
		}
		for side, weights := range n.Args() {
			source, other := viewed(weights), n.Arg(1-side)
			isCaptured := source.Op == ir.Param && source.ID >= loop.FirstCapture()
			if isCaptured && weights.Count() >= max(fewestWeights, other.Count()) && max(n.Count(), other.Count()) <= room {
				products = append(products, weightProduct{n, side, source.ID})
				room -= max(n.Count(), other.Count())
				break
			}
		}
	}
	return products
}

// viewed returns the node that n only rearranges or converts.
func viewed(n *ir.Node) *ir.Node {
	for len(n.Args()) == 1 && (n.Op.Class() == ir.View || n.Op == ir.Cast) {
		n = n.Arg(0)
	}
	return n
}

// tap is what the way back adds to the product. That changes no value, and its cotangent is the product's.
func (p weightProduct) tap() *ir.Node { return ir.Like(p.dot, math.Copysign(0, -1)) }

// weightsFrom returns the product's weights, as views of the given capture.
func (p weightProduct) weightsFrom(capture *ir.Node) *ir.Node {
	var rebuild func(n *ir.Node) *ir.Node
	rebuild = func(n *ir.Node) *ir.Node {
		if n.Op == ir.Param {
			return capture
		}
		return ir.New(n.Def, rebuild(n.Arg(0)))
	}
	return rebuild(p.dot.Arg(p.side))
}

// pullWeights returns the capture's cotangent, from the product's other argument and its cotangent in every step.
func (p weightProduct) pullWeights(capture, others, cotangents *ir.Node) *ir.Node {
	product := func(args []*ir.Node) []*ir.Node {
		dot := ir.NewDot(others, p.weightsFrom(args[0]), 0)
		dot.Precision, dot.Source = p.dot.Precision, p.dot.Source
		if p.side == 0 { // the weights' axes come first in each step
			first := others.Rank() - 1
			dot = ir.Permute(dot, lists.Concat([]int{0}, ir.Span(first, dot.Rank()), ir.Span(1, first)))
		}
		return one(dot)
	}
	return pullThrough(product, one(capture), every(1), one(cotangents))[0]
}
