package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// relate applies n's shape rule to formulas. It fixes the axes along which package bounded cannot pad.
func (s *solver) relate(n *Node) {
	own, args := s.sizes(n), n.Args()
	if n.Op.Class() == Elementwise {
		for _, arg := range args {
			s.sameAll(own, s.sizes(arg))
		}
		return
	}
	switch n.Op {
	case Const, Scalar, Iota, Extent:
	case Copy, CheckIndex, ReducePrecision, Softmax, LogSoftmax, Cumulative, Sort:
		s.sameAll(own, s.sizes(args[0]))
	case Barrier:
		s.sameAll(own, s.sizes(lastArg(n)))
	case LayerNorm, RMSNorm:
		s.sameAll(own, s.sizes(args[0]))
		s.fix(n, n.Axis())
	case Broadcast:
		for axis, target := range n.BroadcastTo() {
			if args[0].Dims[axis] == n.Dims[target] {
				s.same(&s.sizes(args[0])[axis], &own[target])
			}
		}
	case Reshape:
		s.relateReshape(n, args[0])
	case Slice:
		axis := n.Slicing().Axis
		s.sameBut(own, s.sizes(args[0]), axis)
		if n.Varying == nil || !n.Varying.inRange {
			s.fix(n, axis)
			s.fix(args[0], axis)
		}
	case Window:
		s.relateWindow(n, s.sizes(args[0]))
	case Gather:
		s.relateSelection(n, args[0], n, args[1:])
	case Scatter:
		s.sameAll(own, s.sizes(args[0]))
		s.relateSelection(n, args[0], args[1], args[2:])
		if op, _ := n.Bodies[0].Known(); !n.Bodies[0].Overwrites() && !slices.Contains([]Op{Add, Mul, Max, Min}, op) {
			s.fixAll(args[1])
		}
	case Concat:
		s.relateConcat(n)
	case Reduce:
		_, axes := n.Reduction()
		for i, axis := range OtherAxes(args[0].Rank(), axes...) {
			s.same(&own[i], &s.sizes(args[0])[axis])
		}
	case ArgSort:
		axis, _ := n.Ordering()
		s.sameBut(own, s.sizes(args[0]), axis)
		s.within(n, axis, args[0], axis)
	case Dot:
		s.relateDot(n, s.sizes(args[0]), s.sizes(args[1]))
	case Conv:
		s.relateConv(n, s.sizes(args[0]), s.sizes(args[1]))
	case Attention, AttentionGrad:
		s.relateAttention(n)
	case FFT, Quantize, Dequantize:
		last := n.Rank() - 1
		s.sameBut(own, s.sizes(args[0]), last)
		s.fix(n, last)
		s.fix(args[0], last)
	case Cond, While, Scan, Checkpoint, CustomGradient:
		s.relateOperands(n)
	case Callback:
		s.relateCallback(n)
	case Result:
		s.relateResult(n, args[0])
	default:
		s.fixAll(n)
		s.fixAll(args...)
	}
}

// within notes that an axis of part is no longer than one of whole. If they are as long now, it may be that one.
func (s *solver) within(part *Node, axis int, whole *Node, ofWhole int) {
	inner, outer := &s.sizes(part)[axis], &s.sizes(whole)[ofWhole]
	if areKnown(*inner, *outer) {
		inner.AtMost(*outer)
	} else if part.Dims[axis] == whole.Dims[ofWhole] {
		s.same(inner, outer)
	}
}

// relateReshape finds the runs of axes that hold as many elements on both sides. If one size in such
// a pair of runs is unknown, it follows from the others.
func (s *solver) relateReshape(n, x *Node) {
	to, from := s.sizes(n), s.sizes(x)
	if n.Count() == 0 {
		s.fixAll(n, x)
		return
	}
	if areKnown(to...) && areKnown(from...) {
		symbolic.Product(to).Equal(symbolic.Product(from))
		return
	}
	for i, j := 0, 0; i < len(to) && j < len(from); {
		endI, endJ := i+1, j+1
		for a, b := n.Dims[i], x.Dims[j]; a != b; {
			if a < b {
				a *= n.Dims[endI]
				endI++
			} else {
				b *= x.Dims[endJ]
				endJ++
			}
		}
		s.divide(from[j:endJ], to[i:endI])
		s.divide(to[i:endI], from[j:endJ])
		i, j = endI, endJ
	}
}

// divide finds the one unknown among parts, which multiply to the same as whole.
func (s *solver) divide(whole, parts []symbolic.Size) {
	at := slices.Index(parts, unknown)
	if at >= 0 && areKnown(whole...) && areKnown(parts[at+1:]...) {
		others := symbolic.Product(parts[:at]).Mul(symbolic.Product(parts[at+1:]))
		s.same(&parts[at], new(symbolic.Product(whole).Div(others)))
	}
}

func (s *solver) relateWindow(n *Node, from []symbolic.Size) {
	own := s.sizes(n)
	axis, size, step, dilation := n.Windowing()
	s.sameAll(own[:axis], from[:axis])
	s.sameAll(own[axis+2:], from[axis+1:])
	s.fix(n, axis+1)
	if n.Dims[axis] < symbolic.Least {
		s.fix(n.Arg(0), axis) // since NewWindow has dropped the step
	}
	if areKnown(from[axis]) {
		s.same(&own[axis], new(positions(from[axis], symbolic.Of(Dilated(size, dilation)), step)))
	}
}

// relateSelection is for a Gather or a Scatter, which reaches elements of x.
func (s *solver) relateSelection(n, x, elements *Node, indices []*Node) {
	for _, index := range indices {
		s.sameAll(s.sizes(elements), s.sizes(index))
	}
	walks, _ := n.GatherAxes()
	for axis, walked := range walks {
		if walked >= 0 {
			s.within(elements, axis, x, walked)
		}
	}
}

func (s *solver) relateConcat(n *Node) {
	axis, own := n.Axis(), s.sizes(n)
	total, known := symbolic.Of(0), true
	for _, part := range n.Args() {
		sizes := s.sizes(part)
		s.sameBut(own, sizes, axis)
		total = total.Add(sizes[axis])
		known = known && areKnown(sizes[axis])
	}
	if known {
		s.same(&own[axis], &total)
	}
}

func (s *solver) relateDot(n *Node, a, b []symbolic.Size) {
	own := s.sizes(n)
	ofA, ofB := n.DotAxes()
	for i, axis := range ofA {
		s.same(&a[i], &own[axis])
	}
	for i, axis := range ofB {
		s.same(&b[i], &own[axis])
	}
	s.same(&a[len(ofA)], &b[len(ofB)])
}

func (s *solver) relateConv(n *Node, x, w []symbolic.Size) {
	own, last := s.sizes(n), n.Rank()-1
	s.same(&own[0], &x[0])
	s.same(&own[last-1], &x[last-1])
	s.same(&own[last-1], &w[0])
	s.same(&own[last], &w[last])
	s.same(&x[last], &w[last-1])
	for i, a := range n.ConvAxes() {
		if input, kernel := x[i+1], w[i+1]; areKnown(input, kernel) {
			length := dilated(input, a.InputDilation).Plus(a.Before + a.After)
			s.same(&own[i+1], new(positions(length, dilated(kernel, a.Dilation), a.Stride)))
		}
	}
}

func (s *solver) relateAttention(n *Node) {
	a := UnpackAttention(&n.Def, n.Args())
	batch := a.Q.Rank() - 2
	q, k, v := s.sizes(a.Q), s.sizes(a.K), s.sizes(a.V)
	for _, arg := range n.Args() {
		if arg != a.Scale && arg != a.Filler {
			s.sameAll(q[:batch], s.sizes(arg)[:batch])
		}
	}
	s.same(&k[batch], &v[batch])
	s.fix(a.Q, batch+1)
	s.fix(a.K, Span(batch+1, a.K.Rank())...)
	s.fix(a.V, Span(batch+1, a.V.Rank())...)
	for _, perScore := range []*Node{a.Bias, a.Mask} {
		if perScore == nil {
			continue
		}
		s.same(&q[batch], &s.sizes(perScore)[batch])
		if a.Pages == nil {
			s.same(&k[batch], &s.sizes(perScore)[batch+1])
		} else {
			s.fix(perScore, batch+1)
			s.fix(a.Pages, batch)
		}
	}
	perQuery := []*Node{a.KeyFrom, a.KeyTo, n}
	if n.Op == AttentionGrad {
		perQuery = append(perQuery[:2], n.Args()[len(n.Args())-2:]...)
	}
	for _, each := range perQuery {
		if each != nil {
			s.sameAll(q[:batch+1], s.sizes(each)[:batch+1])
		}
	}
}

// relateOperands is for an operation with bodies, whose Params have their sizes already.
func (s *solver) relateOperands(n *Node) {
	operands := n.Operands()
	for i, param := range n.Bodies[0].Params {
		sizes := s.sizes(operands[i])
		if n.Op == Scan && i >= n.Carried() && i < n.FirstCapture() {
			s.same(&sizes[0], &s.sizes(operands[n.Carried()])[0])
			sizes = sizes[1:]
		}
		s.sameAll(sizes, SizesOf(param))
	}
}

func (s *solver) relateResult(n, tuple *Node) {
	own, number := s.sizes(n), n.ResultNumber()
	switch {
	case tuple.Op == AttentionGrad:
		s.sameAll(own, s.sizes(tuple.Arg(number)))
	case tuple.Op == Callback:
		s.relateCallbackResult(n, tuple)
	case tuple.Op == While:
		s.sameAll(own, SizesOf(tuple.LoopBody().Outputs[number]))
	case tuple.Op == Scan && number >= tuple.Carried():
		if tuple.Varying != nil && tuple.Scanning().Sliced > 0 {
			s.same(&own[0], &s.sizes(tuple.Arg(tuple.Carried()))[0])
		} else {
			s.fix(n, 0)
		}
		s.sameAll(own[1:], SizesOf(tuple.Bodies[0].Outputs[number]))
	case len(tuple.Bodies) > 0:
		s.sameAll(own, SizesOf(tuple.Bodies[0].Outputs[number]))
	default:
		s.fixAll(n)
	}
}

// dilated is Dilated for a size that may vary.
func dilated(size symbolic.Size, dilation int) symbolic.Size {
	if size.Formula == nil || size.Value == 0 {
		return symbolic.Of(Dilated(size.Int(), dilation))
	}
	if dilation > 1 {
		symbolic.Of(0).Less(size) // which matters only to an export
	}
	return size.Plus(-1).Times(dilation).Plus(1)
}

// positions is Positions for sizes that may vary.
func positions(length, extent symbolic.Size, step int) symbolic.Size {
	if length.Value <= 0 || length.Value < extent.Value {
		return symbolic.Of(Positions(length.Int(), extent.Int(), step))
	}
	return length.Sub(extent).Div(symbolic.Of(step)).Plus(1)
}
