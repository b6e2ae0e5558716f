// Package bounded turns a trace whose sizes vary into an ordinary one, in which each such axis is at a bound.
//
// The real elements come first along the axis, and padding follows that may hold anything. Most operations never
// notice. The others get a mask, a start or a count from the real sizes, which are new inputs. So the passes and the
// planner see only exact shapes, and the planner then works out which parts of each step a run may skip.
package bounded

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// Function is a finished trace. It never changes.
type Function struct {
	Table  *symbolic.Table
	Guards []symbolic.Guard

	params, outputs []*ir.Node
	nodes           int
}

// New ends the trace from params to outputs. It returns nil if that uses a device,
// or the sizes or inputs of another trace.
func New(table *symbolic.Table, params, outputs []*ir.Node) *Function {
	for _, output := range outputs {
		ir.Settle(output)
		if output.DType.Bits() < 8 {
			ir.FixAll(output) // its rows would not start on bytes
		}
	}
	f := &Function{Table: table, Guards: table.Close(), params: params, outputs: outputs}
	own := true
	ir.Walk(outputs, func(n *ir.Node, _ []*ir.Node) bool {
		foreign := n.Varying != nil && n.Varying.Table != table || n.Op == ir.Param && !slices.Contains(params, n)
		own = own && !foreign && !n.Place().Remote()
		return own
	}, func(*ir.Node, []*ir.Node) { f.nodes++ })
	if !own {
		return nil
	}
	return f
}

// Footprint returns about how much memory the trace takes.
func (f *Function) Footprint() int {
	const bytesPerNode = 512
	return f.nodes * bytesPerNode
}

// Graph is a Function for some bounds of its variables.
type Graph struct {
	// Params are the function's own, and then those of Lengths and Numbers.
	Params, Outputs []*ir.Node
	Lengths         []Length
	Numbers         []Number
	// These have the ir.Length of each axis of the function's arguments and results, or nil for one with no padding.
	OfArguments, OfResults [][]ir.Length
}

// Length is the real size of axes that have padding. The first is ir.Length 1.
type Length struct {
	symbolic.Size
	Bound int
	Param int // and the next one: see ir.NewLengthParams
}

// Number is any other size that the function reads. Its Param is an I64 of rank 0.
type Number struct {
	symbolic.Size
	Param int
}

// Within returns the graph for values of the variables up to bounds, which pass the guards.
func (f *Function) Within(bounds []int) *Graph {
	g := &Graph{Params: make([]*ir.Node, len(f.params))}
	l := newLowering(g, bounds)
	for i, param := range f.params {
		def := param.Def
		def.Dims, def.Varying = l.dims(param), nil
		l.lowered[param] = ir.New(def)
		l.lowered[param].Source = param.Source
		g.Params[i] = l.lowered[param]
	}
	for _, param := range f.params {
		g.OfArguments = append(g.OfArguments, l.lengths(param))
	}
	l.lower(f.outputs)
	for _, output := range f.outputs {
		g.Outputs = append(g.Outputs, l.realPart(output))
		g.OfResults = append(g.OfResults, l.lengths(output))
	}
	return g
}

// Fixed returns a node with n's value in the call that is being traced, if that depends on sizes alone.
// It guards those. For any other node it returns n.
func Fixed(n *ir.Node) *ir.Node {
	if n.Varying == nil {
		return n
	}
	var varying []*ir.Node
	usesInput := false
	ir.Walk([]*ir.Node{n}, func(n *ir.Node, _ []*ir.Node) bool {
		usesInput = usesInput || n.Op == ir.Param
		return !usesInput && n.Traced()
	}, func(n *ir.Node, _ []*ir.Node) { varying = append(varying, n) })
	if usesInput {
		return n
	}
	for _, each := range varying {
		if len(each.Bodies) > 0 && each.Varying != nil {
			each.Varying.Table.FixAll()
		}
		ir.FixAll(each)
		if each.Varying != nil {
			for _, number := range each.Varying.Numbers {
				number.Int()
			}
		}
	}
	l := newLowering(nil, nil)
	l.lower([]*ir.Node{n})
	return l.lowered[n]
}
