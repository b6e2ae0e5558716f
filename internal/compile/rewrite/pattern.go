package rewrite

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Pattern describes a node and some of what lies beneath it. It never changes, so its methods return copies.
type Pattern struct {
	ops          []ir.Op    // if empty, any
	args         []*Pattern // for the first so many arguments
	alternatives []*Pattern
	variable     *Pattern // that is bound to the node
	tests        []func(n *ir.Node) bool
	usedOnce     bool
}

// Var returns a new variable. It matches any node, but the same one wherever it appears in a pattern.
func Var() *Pattern {
	v := &Pattern{}
	v.variable = v
	return v
}

// Op matches an operation whose first arguments match args.
func Op(op ir.Op, args ...*Pattern) *Pattern { return Ops([]ir.Op{op}, args...) }

// Ops is Op for any of several operations.
func Ops(ops []ir.Op, args ...*Pattern) *Pattern { return &Pattern{ops: ops, args: args} }

// OneOf matches the first alternative with which the whole rewrite succeeds.
func OneOf(alternatives ...*Pattern) *Pattern { return &Pattern{alternatives: alternatives} }

// Commuted is Op for two arguments in either order.
//
//go:noinline
func Commuted(op ir.Op, a, b *Pattern) *Pattern { return OneOf(Op(op, a, b), Op(op, b, a)) }

// Float matches a node that is one real float everywhere.
var Float = Op(ir.Const).If(func(n *ir.Node) bool { return n.DType.Is(dtype.Float) })

// Number matches a Float of the given value.
func Number(v float64) *Pattern {
	return Float.If(func(n *ir.Node) bool { return n.Value.Float() == v })
}

// If adds a test of the node.
//
//go:noinline
func (p Pattern) If(test func(n *ir.Node) bool) *Pattern {
	p.tests = append(slices.Clip(p.tests), test)
	return &p
}

// As binds a variable to the node.
func (p Pattern) As(variable *Pattern) *Pattern {
	p.variable = variable
	return &p
}

// UsedOnce requires that nothing outside the pattern needs the node: see Matcher.Uses.
func (p Pattern) UsedOnce() *Pattern {
	p.usedOnce = true
	return &p
}

// roots returns the operations that p can match.
func (p *Pattern) roots() []ir.Op {
	ops := lists.Clone(p.ops)
	for _, alternative := range p.alternatives {
		ops = append(ops, alternative.roots()...)
	}
	slices.Sort(ops)
	return slices.Compact(ops)
}

// Row is one rewrite. Replace may still return nil, and the search then goes on.
type Row struct {
	Pattern *Pattern
	Replace func(m *Matcher, n *ir.Node) *ir.Node
}

// With is the Replace that gives the node of a variable.
func With(variable *Pattern) func(*Matcher, *ir.Node) *ir.Node {
	return func(m *Matcher, _ *ir.Node) *ir.Node { return m.Of(variable) }
}

// By is the Replace of a rule that needs no variables.
func By(rule Rule) func(*Matcher, *ir.Node) *ir.Node {
	return func(_ *Matcher, n *ir.Node) *ir.Node { return rule(n) }
}

// Table holds rewrites by the operation that they replace. The first that fits is taken.
type Table [ir.OpCount][]Row

// NewTable takes rows whose patterns each name an operation at their root.
func NewTable(rows ...Row) *Table {
	t := new(Table)
	for _, row := range rows {
		for _, op := range row.Pattern.roots() {
			t[op] = append(t[op], row)
		}
	}
	return t
}
