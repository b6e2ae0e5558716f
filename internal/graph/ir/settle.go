package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// Settle finds the sizes of the nodes under n that one operation has just built.
func Settle(n *Node) {
	if n.Varying != nil && !n.settled {
		SettleAs(n, nil)
	}
}

// SettleLike is SettleAs with the sizes of another node.
func SettleLike(n, like *Node) {
	if n.Varying != nil || like.Varying != nil {
		SettleAs(n, SizesOf(like))
	}
}

// SettleAs is Settle for a node that must have the given sizes, unless those are nil.
//
// The shape rules relate the axes of each node to those of its arguments. An axis that has no formula yet takes
// that of one which it must equal, and if both have one, that is guarded. What remains unknown is constant.
func SettleAs(n *Node, sizes []symbolic.Size) {
	s := solver{table: tableOf(sizes), found: map[*Node][]symbolic.Size{}}
	if n.Varying != nil {
		s.table = n.Varying.Table
	}
	if s.table == nil {
		return
	}
	Walk([]*Node{n}, func(n *Node, _ []*Node) bool { return n.isOpen() }, func(n *Node, _ []*Node) { s.open(n) })
	if sizes != nil {
		s.sameAll(s.sizes(n), lists.Clone(sizes))
	}
	for _, next := range s.nodes {
		for own := s.sizes(next); slices.Contains(own, unknown); {
			s.propagate()
			if axis := slices.Index(own, unknown); axis >= 0 {
				own[axis] = symbolic.Of(next.Dims[axis])
			}
		}
	}
	s.propagate()
	for _, next := range s.nodes {
		s.close(next)
	}
}

// isOpen reports whether n's sizes may still be found to vary. A tensor that the user has seen keeps its own.
func (n *Node) isOpen() bool {
	return !n.settled && n.Op != Data && n.Op != Param && (n.Varying != nil || n.Source == nil)
}

var unknown = symbolic.Of(-1)

type solver struct {
	table   *symbolic.Table
	nodes   []*Node // the open ones, each after its arguments
	found   map[*Node][]symbolic.Size
	changed bool
}

func (s *solver) open(n *Node) {
	s.nodes = append(s.nodes, n)
	if n.Varying != nil && n.Varying.Sizes != nil {
		s.found[n] = n.Varying.Sizes
		return
	}
	sizes := symbolic.Constants(n.Dims)
	for axis, size := range n.Dims {
		if size >= symbolic.Least {
			sizes[axis] = unknown
		}
	}
	s.found[n] = sizes
}

//go:noinline
func (s *solver) sizes(n *Node) []symbolic.Size {
	if s.found[n] == nil {
		s.found[n] = SizesOf(n)
	}
	return s.found[n]
}

// propagate applies the rules forwards and backwards, until they find nothing new.
func (s *solver) propagate() {
	for s.changed = true; s.changed; {
		s.changed = false
		for _, n := range s.nodes {
			s.relate(n)
		}
		for i := len(s.nodes) - 1; i >= 0 && s.changed; i-- {
			s.relate(s.nodes[i])
		}
	}
}

func (s *solver) close(n *Node) {
	n.settled = true
	sizes := s.found[n]
	for _, size := range sizes {
		if size.Value < symbolic.Least {
			size.Int()
		} else {
			symbolic.Of(s.table.Least()).AtMost(size)
		}
	}
	varying := Varying{Table: s.table}
	switch {
	case n.Varying != nil:
		varying = *n.Varying
	case tableOf(sizes) == nil && !slices.ContainsFunc(n.Args(), func(arg *Node) bool { return arg.Varying != nil }):
		return
	}
	varying.Sizes = sizes
	n.setVarying(&varying)
}

// same notes that two axes have one size.
func (s *solver) same(a, b *symbolic.Size) {
	switch {
	case *a == *b:
	case *a == unknown:
		*a, s.changed = *b, true
	case *b == unknown:
		*b, s.changed = *a, true
	default:
		a.Equal(*b)
	}
}

//go:noinline
func (s *solver) sameAll(a, b []symbolic.Size) {
	for axis := range a {
		s.same(&a[axis], &b[axis])
	}
}

// sameBut is sameAll for all axes but one.
func (s *solver) sameBut(a, b []symbolic.Size, axis int) {
	s.sameAll(a[:axis], b[:axis])
	s.sameAll(a[axis+1:], b[axis+1:])
}

// fix makes some axes of n constant.
func (s *solver) fix(n *Node, axes ...int) {
	for _, axis := range axes {
		s.same(&s.sizes(n)[axis], new(symbolic.Of(n.Dims[axis])))
	}
}

func (s *solver) fixAll(nodes ...*Node) {
	for _, n := range nodes {
		s.fix(n, Span(0, n.Rank())...)
	}
}

func areKnown(sizes ...symbolic.Size) bool { return !slices.Contains(sizes, unknown) }
