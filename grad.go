package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/autodiff"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Grad returns loss(at), which must be a float of one element, and its gradient: a tree like at.
//
// Each tensor of at becomes a fresh variable, and what loss captures is constant. Integer and
// Bool tensors get absent gradients, and a variable that the loss does not use gets zeros. A
// loss that uses none is an error. The gradient of a complex z is ∂L/∂Re(z) + i ∂L/∂Im(z).
//
// The results are lazy: [Eval] them together, or call Grad inside [Compile], so that they share
// the forward pass. Reading values inside loss does not change the gradient. After a failure
// the value and every gradient carry the error.
func Grad[P any](loss func(P) Tensor, at P) (value Tensor, grads P) {
	var withAux func(P) (Tensor, struct{})
	if loss != nil {
		withAux = func(p P) (Tensor, struct{}) { return loss(p), struct{}{} }
	}
	value, _, grads = gradient("Grad", withAux, at)
	return value, grads
}

// GradAux is [Grad] for a loss with a second result, such as predictions or running statistics,
// which it passes out without differentiating it.
func GradAux[P, A any](loss func(P) (Tensor, A), at P) (value Tensor, aux A, grads P) {
	return gradient("GradAux", loss, at)
}

func gradient[P, A any](op string, loss func(P) (Tensor, A), at P) (value Tensor, aux A, grads P) {
	err := attempt(op, func() {
		requireFunction(loss != nil)
		scope := ir.OpenScope()
		defer scope.Close()
		variables := variablesFor(op, scope, &at)
		whileTracing(func() { value, aux = loss(withLeaves(at, variables)) }).happen(op)
		requireLoss(value)
		autodiff.RequireReach(scope.Start, nodesOf(variables), value.node)
		tape := autodiff.Record(scope.Start, nodesOf(variables), []*ir.Node{value.node})
		grads = withLeaves(at, derivativeTensors(op, variables, tape.Pull([]*ir.Node{ir.Like(value.node, 1)})))
	})
	if err != nil {
		return failed(err), spoilt(aux, err), spoilt(at, err)
	}
	return value, aux, grads
}

func requireLoss(value Tensor) {
	if value.absent() {
		fault.Raise(ErrValue, "the loss is the zero Tensor")
	}
	usable(value)
	if value.node.Count() != 1 {
		fault.Raise(ErrShape, "the loss must be one number, not %v; use Sum or Mean", *value.shape)
	}
	value.requireKind(dtype.Float)
}

// VJP returns f(at), and a function that takes a cotangent for that result back to one for at:
// the product of a vector and the Jacobian. It may be called many times.
//
// A cotangent is a tree like the result, with the same shapes and types, in which an absent tensor
// stands for zeros. Variables and failures are as for [Grad].
func VJP[In, Out any](f func(In) Out, at In) (Out, func(cotangent Out) In) {
	l := linearize("VJP", f, at)
	return l.out, func(cotangent Out) (pulled In) {
		err := l.err
		if err == nil {
			err = attempt("VJP", func() {
				cotangents := derivativesIn("cotangent", &cotangent, &l.out)
				pulled = withLeaves(at, derivativeTensors("VJP", l.variables, l.tape.Pull(cotangents)))
			})
		}
		if err != nil {
			return spoilt(at, err)
		}
		return pulled
	}
}

// JVP returns f(at) and its derivative in the direction of tangent: the product of the Jacobian and
// a vector, by forward mode. The tangent is a tree like at, with the same shapes and types, in which
// an absent tensor stands for zeros. Integer and Bool results get absent tangents.
func JVP[In, Out any](f func(In) Out, at, tangent In) (out, outTangent Out) {
	l := linearize("JVP", f, at)
	if l.err == nil {
		l.err = attempt("JVP", func() {
			pushed := l.tape.Push(derivativesIn("tangent", &tangent, &at))
			outTangent = withLeaves(l.out, derivativeTensors("JVP", l.results, pushed))
		})
	}
	if l.err != nil {
		return spoilt(l.out, l.err), spoilt(l.out, l.err)
	}
	return l.out, outTangent
}

// StopGradient returns t as a constant: no gradient passes through it, in either mode.
func StopGradient(t Tensor) Tensor {
	return recordSymbolic("StopGradient", func() Tensor {
		if !t.node.Traced() && !t.node.Watched() {
			return t
		}
		return t.with(ir.NewStopGradient(t.node))
	}, t)
}

// linearization is one call of a function, ready for derivatives in either direction.
type linearization[Out any] struct {
	out                Out
	variables, results []Tensor
	tape               *autodiff.Tape
	err                *Error
}

func linearize[In, Out any](op string, f func(In) Out, at In) (l linearization[Out]) {
	l.err = attempt(op, func() {
		requireFunction(f != nil)
		scope := ir.OpenScope()
		defer scope.Close()
		l.variables = variablesFor(op, scope, &at)
		whileTracing(func() { l.out = f(withLeaves(at, l.variables)) }).happen(op)
		l.results = usableLeaves(&l.out)
		l.tape = autodiff.Record(scope.Start, nodesOf(l.variables), nodesOf(l.results))
	})
	if l.err != nil {
		l.out = spoilt(l.out, l.err)
	}
	return l
}

func variablesFor(op string, scope *ir.Scope, at treeRef) []Tensor {
	variables, source := usableLeaves(at), here(op)
	for i, t := range variables {
		if autodiff.Carries(t.node) {
			variables[i] = t.with(scope.Variable(t.node)).stamped(source)
		}
	}
	return variables
}

// derivativeTensors returns the derivative of each leaf, where nil stands for zeros.
func derivativeTensors(op string, leaves []Tensor, derivatives []*ir.Node) []Tensor {
	tensors, source := make([]Tensor, len(leaves)), here(op)
	for i, t := range leaves {
		switch {
		case !autodiff.Carries(t.node):
		case derivatives[i] == nil:
			tensors[i] = t.with(t.number(0)).stamped(source)
		default:
			tensors[i] = t.with(derivatives[i]).stamped(source)
		}
	}
	return tensors
}

// derivativesIn returns the node that a tree of derivatives holds for each leaf of values, or nil for none.
func derivativesIn(what string, derivatives, values treeRef) []*ir.Node {
	leaves, paths := leavesAt(values)
	nodes := make([]*ir.Node, len(leaves))
	given, givenPaths := leavesAt(derivatives)
	usable(given...)
	i := -1
	for j, d := range given {
		skipped := slices.Index(paths[i+1:], givenPaths[j])
		place := what
		if givenPaths[j] != "" {
			place += " at " + givenPaths[j]
		}
		if skipped < 0 {
			fault.Raise(ErrTree, "the %s has no tensor to go with it", place)
		}
		i += skipped + 1
		if autodiff.Carries(leaves[i].node) {
			nodes[i] = d.laidOutLike(leaves[i], place)
		}
	}
	return nodes
}

// laidOutLike returns t's node with the axes of like, which t must have, by name in any order or by position.
func (t Tensor) laidOutLike(like Tensor, what string) *ir.Node {
	if t.DType() != like.DType() {
		fault.Raise(ErrDType, "the %s is %v, but must be %v; use Cast", what, *t.shape, *like.shape)
	}
	if t.Rank() != like.Rank() || t.node.Count() != like.node.Count() {
		fault.Raise(ErrShape, "the %s is %v, but must be %v", what, *t.shape, *like.shape)
	}
	return t.spread(like.shape)
}
