package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
)

// A combining function is a Func from an old value and an update to a new value, all of one
// type and of rank 0. Its other nodes are constants and elementwise operations.

// NewCombine returns the combining function that build describes.
func NewCombine(dt dtype.DType, build func(old, update *Node) *Node) *Func {
	params := []*Node{NewParam(dt, nil, 0), NewParam(dt, nil, 1)}
	traced, captures := Close(params, []*Node{build(params[0], params[1])}, func(*Node) bool { return true })
	if len(captures) > 0 {
		fault.Raise(fault.ErrValue, "a Combine may use its two arguments and numbers, but no other tensor")
	}
	return NewFunc(params, traced.Rebuild(params, func(n *Node, args []*Node) *Node {
		switch {
		case n.Count() == 1 && (n.Op == Reshape || n.Op == Broadcast):
			return args[0]
		case n.Count() != 1 || n.Op != Const && n.Op.Class() != Elementwise:
			fault.Raise(fault.ErrValue,
				"a Combine must be elementwise, but this one has a %v of sizes %v", n.Op, n.Dims)
		}
		return resized(n, nil, args)
	}))
}

func resized(n *Node, dims []int, args []*Node) *Node {
	def := n.Def
	def.Dims = dims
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
func (f *Func) Combine(old, update *Node) *Node {
	require(slices.Equal(old.Dims, update.Dims), Param, "arguments differ")
	return f.Rebuild([]*Node{old, update}, func(n *Node, args []*Node) *Node { return resized(n, old.Dims, args) })[0]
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
func (f *Func) Widened() *Func {
	narrow := f.Params[0].DType
	return NewCombine(dtype.F32, func(old, update *Node) *Node {
		widened := map[*Node]*Node{f.Params[0]: old, f.Params[1]: update}
		for _, n := range f.Nodes {
			def, args := n.Def, slices.Clone(n.Args())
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
