package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// A tuple is a node with several results, whose types are in Results. It has no value of its own, and
// only Result nodes take it as an argument. So every other operation sees one tensor in each argument.

// Type is the element type and the dimensions of a value.
type Type struct {
	DType dtype.DType
	Dims  []int
}

// Bytes returns the storage that a value of the type needs.
func (t Type) Bytes() int { return t.DType.Bytes(Product(t.Dims)) }

// Equal reports whether two types are the same.
func (t Type) Equal(other Type) bool {
	return t.DType == other.DType && slices.Equal(t.Dims, other.Dims)
}

// Type returns the type of an operation that is not a tuple.
func (d *Def) Type() Type { return Type{d.DType, d.Dims} }

// IsTuple reports whether the operation has several results.
func (d *Def) IsTuple() bool { return d.Results != nil }

// ResultTypes returns the type of each result, whether there is one or several.
func (d *Def) ResultTypes() []Type {
	if d.IsTuple() {
		return d.Results
	}
	return []Type{d.Type()}
}

// TypesOf returns the type of each node.
//
//go:noinline
func TypesOf(nodes ...*Node) []Type {
	types := make([]Type, len(nodes))
	for i, n := range nodes {
		types[i] = n.Type()
	}
	return types
}

// ResultAttrs says which of its tuple's results a Result is.
type ResultAttrs struct{ Number int }

func (a ResultAttrs) appendKey(key []byte) []byte { return appendNumbers(key, a.Number) }

// ResultNumber returns which of its tuple's results a Result is.
func (d *Def) ResultNumber() int { return d.Attrs.(ResultAttrs).Number }

// NewResult returns one result of a tuple that nothing else can see yet.
func NewResult(tuple *Node, number int) *Node {
	t := tuple.Results[number]
	return sized(Def{Op: Result, DType: t.DType, Dims: t.Dims, Attrs: ResultAttrs{number}}, tuple)
}

// NewResults builds an operation, and returns a node for each of its results, whether there is one or several.
// Like New, it does not check the operation's shape rule.
func NewResults(def Def, args ...*Node) []*Node {
	n := New(def, args...)
	if !def.IsTuple() {
		return []*Node{n}
	}
	results := make([]*Node, len(def.Results))
	for i := range results {
		results[i] = NewResult(n, i)
	}
	return results
}

// NewBundle returns the tuple whose results are values. It is what replaces another
// tuple in a decomposition or a rewrite, and never reaches a back end.
func NewBundle(values ...*Node) *Node {
	return New(Def{Op: Bundle, Results: TypesOf(values...)}, values...)
}

// Unbundle returns the values of a Bundle, or else n alone.
func Unbundle(n *Node) []*Node {
	if n.Op == Bundle {
		return lists.Clone(n.Args())
	}
	return []*Node{n}
}
