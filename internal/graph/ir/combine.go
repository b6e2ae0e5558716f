package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// A combining function is a Func from an old value and an update to a new value, all of one
// type and of rank 0. Its other nodes are constants and elementwise operations.

// Combiner is a combining function that may have further params, of rank 0, which stand for Captures.
// Only one without them can be the body of a Scatter.
type Combiner struct {
	*Func
	Captures []*Node
}

// NewCombiner returns the combining function that build describes. It captures whatever build uses that
// is neither a constant nor made from the two arguments.
func NewCombiner(dt dtype.DType, build func(old, update *Node) *Node) Combiner {
	start := Now()
	params := []*Node{NewParam(dt, nil, 0), NewParam(dt, nil, 1)}
	results := []*Node{build(params[0], params[1])}
	traced, captures := Close(params, results, insideCombine(start, params, results))
	for i, capture := range captures {
		if capture.Count() != 1 {
			fault.Raise(fault.ErrValue,
				"a Combine must be elementwise, but this one uses a tensor of sizes %v", capture.Dims)
		}
		captures[i] = NewReshape(capture, nil)
		params = append(params, NewParam(capture.DType, nil, len(params)))
	}
	return Combiner{NewFunc(params, traced.Rebuild(params, func(n *Node, args []*Node) *Node {
		switch {
		case !isScalarStep(n):
			fault.Raise(fault.ErrValue,
				"a Combine must be elementwise, but this one has a %v of sizes %v", n.Op, n.Dims)
		case n.Op == Reshape || n.Op == Broadcast:
			return args[0]
		}
		return resized(n, nil, args)
	})), captures}
}

// isScalarStep reports whether n can be part of a combining function.
func isScalarStep(n *Node) bool {
	allowed := n.Op == Const || n.Op == Scalar || n.Op == Reshape || n.Op == Broadcast || n.Op.Class() == Elementwise
	return allowed && n.Count() == 1
}

// insideCombine picks the nodes that depend on params, which were made after start, and those made of numbers alone.
func insideCombine(start Moment, params, results []*Node) func(*Node) bool {
	dependent, constant := map[*Node]bool{params[0]: true, params[1]: true}, map[*Node]bool{}
	Walk(results, func(n *Node, _ []*Node) bool {
		// An earlier Alias of a number may be what a gradient is taken by.
		return !dependent[n] && (n.Since(start) || isScalarStep(n) && n.Op != Reshape)
	}, func(n *Node, args []*Node) {
		dependent[n] = slices.ContainsFunc(args, func(arg *Node) bool { return dependent[arg] })
		isNumber := n.Op == Const || n.Op == Scalar
		ofConstants := len(args) > 0 && !slices.ContainsFunc(args, func(arg *Node) bool { return !constant[arg] })
		constant[n] = isScalarStep(n) && (isNumber || ofConstants)
	})
	return func(n *Node) bool { return dependent[n] || constant[n] }
}

// NewCombine is NewCombiner for a function that captures nothing.
func NewCombine(dt dtype.DType, build func(old, update *Node) *Node) *Func {
	c := NewCombiner(dt, build)
	require(len(c.Captures) == 0, Scatter, "a combining function captures")
	return c.Func
}

func resized(n *Node, dims []int, args []*Node) *Node {
	def := n.Def
	def.Dims, def.Varying = dims, nil
	return New(def, args...)
}

// CombineBy returns the combining function that applies one operation.
func CombineBy(op Op, dt dtype.DType) *Func {
	return NewCombine(dt, func(old, update *Node) *Node { return Apply(op, old, update) })
}

// Overwriting returns the combining function that gives the update.
func Overwriting(dt dtype.DType) *Func {
	return NewCombine(dt, func(_, update *Node) *Node { return update })
}

// Overwrites reports whether a combining function gives the update.
func (f *Func) Overwrites() bool { return f.Outputs[0] == f.Params[1] }

// Known returns the operation of a combining function that is just Add, Mul, Max, Min, And, Or or Xor.
func (f *Func) Known() (op Op, ok bool) {
	result := f.Outputs[0]
	known := slices.Contains([]Op{Add, Mul, Max, Min, And, Or, Xor}, result.Op)
	if known && len(f.Nodes) == 3 && result.Arg(0) != result.Arg(1) {
		return result.Op, true
	}
	return Invalid, false
}

// Combine applies a combining function to each pair of elements of two nodes of one shape.
func (c Combiner) Combine(old, update *Node) *Node {
	require(slices.Equal(old.Dims, update.Dims), Param, "arguments differ")
	args := []*Node{old, update}
	for _, capture := range c.Captures {
		args = append(args, NewBroadcast(capture, old.Dims, nil))
	}
	return c.Rebuild(args, func(n *Node, args []*Node) *Node { return resized(n, old.Dims, args) })[0]
}

// Rounds reports whether a combining function does arithmetic on floats narrower than F32.
// One that reads their bits is tied to its type, and does not count.
func (f *Func) Rounds() bool {
	dt := f.Params[0].DType
	op, _ := f.Known()
	if dt.Accumulator() == dt || f.Overwrites() || op == Max || op == Min {
		return false
	}
	return !slices.ContainsFunc(f.Nodes, func(n *Node) bool { return n.Op == BitCast && n.DType.Bits() == dt.Bits() })
}

// Widened returns a combining function that Rounds, with F32 in place of its type.
func (f *Func) Widened() *Func { return Combiner{Func: f}.Widened().Func }

// Widened is [Func.Widened], and widens the captures of the same type.
func (c Combiner) Widened() Combiner {
	f, narrow := c.Func, c.Params[0].DType
	return NewCombiner(dtype.F32, func(old, update *Node) *Node {
		widened := map[*Node]*Node{f.Params[0]: old, f.Params[1]: update}
		for i, capture := range c.Captures {
			if capture.DType == narrow {
				capture = Widen(capture)
			}
			widened[f.Params[2+i]] = capture
		}
		for _, n := range f.Nodes {
			def, args := n.Def, lists.Clone(n.Args())
			if def.DType == narrow {
				def.DType = dtype.F32
			}
			for i, arg := range args {
				args[i] = widened[arg]
			}
			if n.Op == Cast {
				widened[n] = NewCast(args[0], def.DType)
			} else if n.Op != Param {
				widened[n] = New(def, args...)
			}
		}
		return widened[f.Outputs[0]]
	})
}
