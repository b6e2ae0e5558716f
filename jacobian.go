package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/autodiff"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Jacobian returns every first derivative of f at a tree: for each tensor of f's result, in the order of [Leaves],
// a tree like at. Each block has the axes of that result and then those of the variable. A name that both have
// stays with the variable's axis.
//
// f is called once, and all the rows or columns are computed together, as by [Vmap]: in forward mode, unless the
// results have fewer elements than the variables. Blocks of integer or Bool tensors are absent, and complex tensors are
// an error. After a failure there is at least one tree, and every block carries the error.
func Jacobian[In, Out any](f func(In) Out, at In) []In { return jacobian("Jacobian", f, at) }

// Hessian returns every second derivative of loss, which is as for [Grad]: the [Jacobian] of its gradient.
// There is a tree for each tensor of at.
func Hessian[P any](loss func(P) Tensor, at P) []P {
	return jacobian("Hessian", func(p P) []Tensor {
		requireFunction(loss != nil)
		_, _, grads := gradient("Hessian", func(p P) (Tensor, struct{}) { return loss(p), struct{}{} }, p)
		// An integer has no gradient, and stands in for it to keep the places of the others.
		rows, present := usableLeaves(&p), usableLeaves(&grads)
		for i, t := range rows {
			if autodiff.Carries(t.node) {
				rows[i], present = present[0], present[1:]
			}
		}
		return rows
	}, at)
}

func jacobian[In, Out any](op string, f func(In) Out, at In) (trees []In) {
	l := linearize(op, f, at)
	if l.err == nil {
		l.err = attempt(op, func() {
			for _, blocks := range l.blocks(op) {
				trees = append(trees, withLeaves(at, blocks))
			}
		})
	}
	if l.err != nil {
		leaves, _ := flatten(&at) // only a count is wanted, and l.err has the cause
		return slices.Repeat([]In{spoilt(at, l.err)}, max(len(l.results), len(leaves), 1))
	}
	return trees
}

// blocks returns the derivative of each result by each variable.
func (l *linearization[Out]) blocks(op string) [][]Tensor {
	blocks := make([][]Tensor, len(l.results))
	for i := range blocks {
		blocks[i] = make([]Tensor, len(l.variables))
	}
	if realElements(l.results) < realElements(l.variables) {
		for i := range l.results {
			for j, rows := range alongBasis(op, l.results, i, l.variables, l.tape.Pull) {
				blocks[i][j] = asBlock(rows, l.results[i], l.variables[j])
			}
		}
		return blocks
	}
	for j := range l.variables {
		for i, columns := range alongBasis(op, l.variables, j, l.results, l.tape.Push) {
			if !columns.absent() {
				blocks[i][j] = asBlock(columns.MoveLast(0), l.results[i], l.variables[j])
			}
		}
	}
	return blocks
}

// realElements counts the elements that have derivatives, and fixes the sizes.
func realElements(tensors []Tensor) (count int) {
	for _, t := range tensors {
		if t.node.DType.Is(dtype.Complex) {
			fault.Raise(ErrDType, "needs real tensors, not %v; use Real and Imag", *t.shape)
		}
		if autodiff.Carries(t.node) {
			count += t.Shape().Count()
		}
	}
	return count
}

// alongBasis gives through each unit vector of from[chosen], and stacks what that makes for each tensor of to.
func alongBasis(op string, from []Tensor, chosen int, to []Tensor, through func([]*ir.Node) []*ir.Node) []Tensor {
	if !autodiff.Carries(from[chosen].node) {
		return nil
	}
	s := from[chosen].Shape()
	return Vmap(func(unit Tensor) []Tensor {
		unit = unit.ReshapeTo(s)
		usable(unit)
		seeds := make([]*ir.Node, len(from))
		seeds[chosen] = unit.node
		derivatives := derivativeTensors(op, to, through(seeds))
		for i, d := range derivatives {
			if !d.absent() {
				derivatives[i] = d.Flatten()
			}
		}
		return derivatives
	}, 0)(Eye(s.DType(), s.Count()))
}

// asBlock gives a matrix the axes of a result and of a variable.
func asBlock(matrix, result, variable Tensor) Tensor {
	if matrix.absent() {
		return matrix
	}
	rows, columns := result.Shape(), variable.Shape()
	for i, d := range rows.dims() {
		if d.named() && indexOfName(columns.dims(), d.name) >= 0 {
			rows.axes[i].name = Unnamed
		}
	}
	s := shapeOf(variable.DType(), lists.Concat(rows.dims(), columns.dims()))
	block := matrix.Cast(s.DType()).ReshapeTo(s)
	usable(block)
	return block
}
