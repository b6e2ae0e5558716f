package autodiff

import (
	"cmp"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// sum adds the terms of one cotangent, and returns nil if there is none. Terms that are
// mostly zeros cost only what they hold, so that a loop over a tensor's slices stays linear.
func sum(terms []*ir.Node) *ir.Node {
	if len(terms) == 1 {
		return terms[0]
	}
	var dense, sparse []*ir.Node
	for _, term := range joinSlices(terms) {
		if asSparse(term, 0) != nil {
			sparse = append(sparse, term)
		} else {
			dense = append(dense, ir.Widen(term))
		}
	}
	total := addInPairs(dense)
	for _, term := range sparse {
		if addTo := asSparse(term, 0); total != nil && addTo != nil {
			total = addTo(total)
		} else {
			total = plus(total, ir.Widen(term))
		}
	}
	if total == nil {
		return nil
	}
	return ir.NewCast(total, terms[0].DType)
}

// addInPairs keeps a long sum accurate, and its graph shallow.
func addInPairs(terms []*ir.Node) *ir.Node {
	switch half := len(terms) / 2; len(terms) {
	case 0:
		return nil
	case 1:
		return terms[0]
	default:
		return add(addInPairs(terms[:half]), addInPairs(terms[half:]))
	}
}

func isZero(n *ir.Node) bool {
	if args := n.Args(); n.Op == ir.Broadcast && len(args) > 0 {
		n = args[0]
	}
	return n.Op == ir.Const && n.Value == n.DType.Literal(0)
}

// slice is a term that is zero but for one range of an axis.
type slice struct {
	term, values *ir.Node
	axis, start  int
}

func asSlice(term *ir.Node) (s slice, ok bool) {
	if term.Op != ir.Concat || ir.SizeOf(term, term.Axis()).Varies() {
		return s, false
	}
	s.term, s.axis = term, term.Axis()
	for _, part := range term.Args() {
		switch {
		case !isZero(part) && s.values != nil:
			return s, false
		case !isZero(part):
			s.values = part
		case s.values == nil:
			s.start += part.Dims[s.axis]
		}
	}
	return s, s.values != nil
}

// joinSlices replaces terms that are slices along one axis, and lie apart or coincide, by one.
func joinSlices(terms []*ir.Node) (joined []*ir.Node) {
	var found []slice
	for _, term := range terms {
		if s, ok := asSlice(term); ok && (found == nil || s.axis == found[0].axis) {
			found = append(found, s)
		} else {
			joined = append(joined, term)
		}
	}
	if found == nil {
		return joined
	}
	lists.SortStableFunc(found, func(a, b slice) int { return cmp.Compare(a.start, b.start) })
	whole, axis, end := found[0].term, found[0].axis, 0
	var parts [][]*ir.Node // the terms of each
	padTo := func(start int) {
		if start > end {
			parts = append(parts, one(zeros(whole, ir.Resized(whole.Dims, axis, start-end))))
		}
	}
	for _, s := range found {
		switch length, last := s.values.Dims[axis], len(parts)-1; {
		case s.start >= end:
			padTo(s.start)
			parts, end = append(parts, one(s.values)), s.start+length
		case s.start+length == end && length == parts[last][0].Dims[axis]:
			parts[last] = append(parts[last], s.values)
		default:
			joined = append(joined, s.term)
		}
	}
	padTo(whole.Dims[axis])
	totals := make([]*ir.Node, len(parts))
	for i, part := range parts {
		totals[i] = addWidened(part)
	}
	return append(joined, ir.NewConcat(axis, totals...))
}

// addWidened adds narrow floats in F32, and rounds once.
func addWidened(terms []*ir.Node) *ir.Node {
	if len(terms) == 1 {
		return terms[0]
	}
	wide := make([]*ir.Node, len(terms))
	for i, term := range terms {
		wide[i] = ir.Widen(term)
	}
	return ir.NewCast(addInPairs(wide), terms[0].DType)
}
