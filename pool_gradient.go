package tenon

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// The usual rules would store a gradient for each element of each window, and add up shifted copies of those.
// Where windows overlap, it is quicker for each element to visit the windows that hold it and take its shares.

// mostIdleVisits bounds the product of the strides: of so many places that an element visits, one has a window.
const mostIdleVisits = 16

// gathersGradient reports whether the maxima of x are being differentiated, and gain by withGatheredGradient.
func (p *pooling) gathersGradient(x *ir.Node) bool {
	if !x.Watched() || !x.DType.Is(dtype.Float) || x.Varying != nil || x.Count() == 0 {
		return false
	}
	overlaps, visits := false, 1
	for i, m := range p.moves {
		visits *= min(m.Stride, mostIdleVisits+1)
		extent := ir.Dilated(p.window[i], m.Dilation)
		if m.InputDilation > 1 || visits > mostIdleVisits || m.Before+p.inputs[i]+m.After+p.overhang[i] < extent {
			return false
		}
		overlaps = overlaps || extent > m.Stride
	}
	return overlaps
}

// withGatheredGradient returns the maxima of x.
func (p *pooling) withGatheredGradient(x *ir.Node) *ir.Node {
	argument := ir.ParamsLike(x)
	result := p.maxima(argument[0], x.DType)
	params := ir.ParamsLike(x, result, result)
	forward := ir.NewFunc(argument, []*ir.Node{result})
	backward := ir.NewFunc(params, []*ir.Node{p.pullMaxima(params[0], params[1], params[2])})
	return ir.NewCall(ir.CustomGradient, []*ir.Func{forward, backward}, x)[0]
}

// pullMaxima shares each window's cotangent equally among the elements that attain its maximum.
func (p *pooling) pullMaxima(x, maxima, cotangent *ir.Node) *ir.Node {
	sumWhere := func(values, others, terms *ir.Node) *ir.Node {
		wins := ir.Apply(ir.Or, ir.Apply(ir.Equal, values, others), isNaN(values))
		return ir.NewReduce(ir.Add, ir.NewSelect(wins, terms, ir.Like(terms, 0)), p.within...)
	}
	values := p.windows(x, identityOf(ir.Max, x.DType))
	winners := sumWhere(values, stretchedLike(maxima, values), ir.Like(values, 1))
	if p.pads() { // the padding ties with a window of -Inf, all of whose own elements win
		ones := ir.NewBroadcast(identityOf(ir.Mul, x.DType), p.spatialDims(), nil)
		held := ir.NewReduce(ir.Add, p.windows(ones, zeroOf(x.DType)), p.within...)
		winners = ir.NewSelect(ir.ApplyConst(ir.Equal, maxima, math.Inf(-1)), stretchedLike(held, winners), winners)
	}
	// A window of only padding has none. Without the copy, counting would join the loop that spreads the shares.
	shares := p.covering(ir.NewCopy(ir.Apply(ir.Div, cotangent, ir.ApplyConst(ir.Max, winners, 1))))
	return sumWhere(stretchedLike(x, shares), p.covering(maxima), shares)
}

// covering returns, for each element of the input, the values of y at the windows that hold it, among zeros.
func (p *pooling) covering(y *ir.Node) *ir.Node {
	for i := len(p.axes) - 1; i >= 0; i-- { // spreading the last axis is slowest, so it has the least data
		m, axis := p.moves[i], p.axes[i]
		before := ir.Dilated(p.window[i], m.Dilation) - 1 - m.Before
		after := p.inputs[i] + m.Before - ir.Dilated(y.Dims[axis], m.Stride)
		y = ir.Pad(y, zeroOf(y.DType), axis, before, after, m.Stride-1)
	}
	for i, axis := range p.axes {
		y = ir.NewWindow(y, axis, p.window[i], 1, p.moves[i].Dilation)
		y = ir.Permute(y, ir.EndingWith(y.Rank(), axis+1))
	}
	return y
}
