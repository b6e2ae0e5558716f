package ir

import (
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// Func is a closed graph that a node applies: a combining function, a branch or a loop's body.
// It holds no data and never changes. Its first nodes are its Params, used or not.
type Func struct {
	Graph
	Params []*Node

	key   Digest          // equal for equal structures
	table *symbolic.Table // if some node is Varying

	effects bool // some node HasEffects
}

// Moment orders nodes against the start of a trace.
type Moment uint64

var clock atomic.Uint64

// Now returns a moment that is after every node so far.
func Now() Moment { return Moment(clock.Add(1)) }

// Since reports whether n was built after m.
func (n *Node) Since(m Moment) bool { return n.born >= m }

// ParamsLike returns a Param with the type and dimensions of each node.
func ParamsLike(nodes ...*Node) []*Node {
	params := make([]*Node, len(nodes))
	for i, n := range nodes {
		params[i] = ParamLike(n, i)
		params[i].Source = n.Source
		if n.place.Remote() {
			params[i].Put(n.place, n.split)
		}
	}
	return params
}

// NewFunc copies the graph from params to results, which needs no other Param and no data.
func NewFunc(params, results []*Node) *Func {
	f, captures := Close(params, results, func(*Node) bool { return true })
	require(len(captures) == 0, Param, "a function needs a value that it was not given")
	return f
}

// Close copies the graph from params to results. Where that reaches data, another function's
// Param, or a node that is not inside, it captures the node: the function takes it after params.
func Close(params, results []*Node, inside func(*Node) bool) (f *Func, captures []*Node) {
	type operation struct {
		node *Node
		args []*Node
	}
	f = &Func{}
	copies := make(map[*Node]*Node, len(params))
	addParam := func(n *Node) {
		copies[n] = f.Add(ParamLike(n, len(f.Nodes)))
		copies[n].Source = n.Source
	}
	for _, param := range params {
		addParam(param)
	}
	for _, result := range results {
		Settle(result)
	}
	var operations []operation
	Walk(results, func(n *Node, args []*Node) bool {
		if copies[n] != nil {
			return false
		}
		operates := len(args) > 0 || n.Op == Const || n.Op == Scalar || n.Op == Iota || n.Op == Extent
		if operates && inside(n) {
			return true
		}
		addParam(n)
		captures = append(captures, n)
		return false
	}, func(n *Node, args []*Node) { operations = append(operations, operation{n, args}) })

	f.Params = lists.Clone(f.Nodes)
	for _, o := range operations {
		def := o.node.Def
		if def.Op == Scalar {
			def.Op = Const
		}
		copies[o.node] = f.Add(New(def, lookUp(copies, o.args)...))
		copies[o.node].Source = o.node.Source
	}
	f.Outputs = lookUp(copies, results)
	f.seal()
	return f, captures
}

func lookUp(copies map[*Node]*Node, nodes []*Node) []*Node {
	found := make([]*Node, len(nodes))
	for i, n := range nodes {
		found[i] = copies[n]
	}
	return found
}

// Walk calls enter once for each node that it reaches from roots. If that returns true, it walks
// the node's arguments and then calls leave. Both see the same arguments, whatever is evaluated meanwhile.
func Walk(roots []*Node, enter func(n *Node, args []*Node) bool, leave func(n *Node, args []*Node)) {
	type visit struct {
		node *Node
		args []*Node
		next int
	}
	seen := map[*Node]bool{}
	for stack := []visit{{args: roots}}; len(stack) > 0; {
		top := &stack[len(stack)-1]
		if top.next == len(top.args) {
			stack = stack[:len(stack)-1]
			if top.node != nil {
				leave(top.node, top.args)
			}
			continue
		}
		n := top.args[top.next]
		top.next++
		if !seen[n] {
			seen[n] = true
			if args := n.Args(); enter(n, args) {
				stack = append(stack, visit{node: n, args: args})
			}
		}
	}
}

// AppendKey appends bytes that are equal exactly when two functions have the same structure.
func (f *Func) AppendKey(key []byte) []byte { return append(key, f.key[:]...) }

func (f *Func) seal() {
	var key []byte
	for _, n := range f.Nodes {
		key = AppendInts(n.AppendKey(key), ids(n.Args()))
		n.settled = n.Varying == nil || n.Varying.Sizes != nil
		f.effects = f.effects || n.HasEffects()
		if n.Varying != nil {
			f.table = n.Varying.Table
		}
	}
	f.key = DigestOf(AppendInts(key, ids(f.Outputs)))
}

func ids(nodes []*Node) []int {
	numbers := make([]int, len(nodes))
	for i, n := range nodes {
		numbers[i] = n.ID
	}
	return numbers
}

// Inline returns the function's results for args, as new nodes.
//
//go:noinline
func (f *Func) Inline(args ...*Node) []*Node {
	return f.Rebuild(args, func(n *Node, args []*Node) *Node { return New(n.Def, args...) })
}

// Rebuild is Inline, with build making each node's stand-in from those of its arguments.
func (f *Func) Rebuild(args []*Node, build func(n *Node, args []*Node) *Node) []*Node {
	require(len(args) == len(f.Params), Param, "wrong number of arguments")
	copies := append(make([]*Node, 0, len(f.Nodes)), args...)
	for _, n := range f.Nodes[len(args):] {
		built := build(n, Pick(copies, ids(n.Args())))
		if n.Source != nil {
			Stamp(built, n.Source)
		}
		copies = append(copies, built)
	}
	return Pick(copies, ids(f.Outputs))
}
