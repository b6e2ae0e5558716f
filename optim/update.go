package optim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon"
)

// A rule returns a parameter's next value and replaces its averages. All are of one type, the rate too.
type rule func(parameter, gradient, rate tenon.Tensor, averages []tenon.Tensor) tenon.Tensor

// update applies a rule to each parameter that has a gradient, and replaces the trees that it is pointed to.
func update[P any](params *P, grads P, rate tenon.Tensor, r rule, averages ...*P) error {
	if err := requireRate(rate); err != nil {
		return err
	}
	trees, err := indexAll(append([]*P{params, &grads}, averages...))
	if err != nil {
		return err
	}
	parameters, gradients, states := trees[0], trees[1], trees[2:]
	frozen := taggedFrozen(params, gradients.leaves)
	for _, g := range gradients.leaves {
		if slices.ContainsFunc(frozen, func(path string) bool { return isUnder(g.Path, path) }) {
			continue
		}
		parameter, err := parameters.matching(g, "parameter")
		if err != nil {
			return err
		}
		if err := applyRule(r, parameter, g, rate, states); err != nil {
			return err
		}
	}
	*params = withLeaves(*params, parameters.leaves)
	for i, tree := range averages {
		*tree = withLeaves(*tree, states[i].leaves)
	}
	return nil
}

func applyRule(r rule, parameter *tenon.Tensor, g tenon.Leaf, rate tenon.Tensor, states []index) error {
	if !parameter.DType().IsFloat() {
		return fmt.Errorf("the parameter at %q is %v, not of a float type: %w",
			g.Path, parameter.Shape(), tenon.ErrDType)
	}
	working, averages := workingType(*parameter), make([]tenon.Tensor, len(states))
	for i, state := range states {
		average, err := state.matching(g, "optimiser state")
		if err != nil {
			return err
		}
		averages[i] = average.Cast(working)
	}
	updated := r(parameter.Cast(working), g.Tensor.Cast(working), rate.Cast(working), averages)
	*parameter = updated.Cast(parameter.DType())
	for i, state := range states {
		*state.at[g.Path] = averages[i]
	}
	return parameter.Err()
}

func requireRate(rate tenon.Tensor) error {
	switch {
	case rate.Err() != nil:
		return rate.Err()
	case rate.Rank() != 0:
		return fmt.Errorf("the learning rate must have rank 0, not be %v: %w", rate.Shape(), tenon.ErrShape)
	case !rate.DType().IsFloat():
		return fmt.Errorf("the learning rate must be a float, not %v: %w", rate.DType(), tenon.ErrDType)
	}
	return nil
}

// index is the tensors of a tree, in order and by path.
type index struct {
	leaves []tenon.Leaf
	at     map[string]*tenon.Tensor
}

func indexAll[P any](trees []*P) ([]index, error) {
	indices := make([]index, len(trees))
	for i, tree := range trees {
		leaves, err := tenon.Leaves(tree)
		indices[i] = index{leaves, make(map[string]*tenon.Tensor, len(leaves))}
		for j, leaf := range leaves {
			if indices[i].at[leaf.Path] != nil {
				err = fmt.Errorf("two tensors have the path %q: %w", leaf.Path, tenon.ErrTree)
			}
			indices[i].at[leaf.Path], err = &leaves[j].Tensor, cmp.Or(err, leaf.Tensor.Err())
		}
		if err != nil {
			return nil, err
		}
	}
	return indices, nil
}

// matching returns the tensor that goes with a gradient.
func (x index) matching(g tenon.Leaf, what string) (*tenon.Tensor, error) {
	t := x.at[g.Path]
	if t == nil {
		return nil, fmt.Errorf("the gradient at %q has no %s: %w", g.Path, what, tenon.ErrTree)
	}
	if !sameAxes(g.Tensor.SymbolicShape(), t.SymbolicShape()) {
		return nil, fmt.Errorf("the gradient at %q is %v, but its %s is %v: %w",
			g.Path, g.Tensor.Shape(), what, t.Shape(), tenon.ErrShape)
	}
	return t, nil
}

// sameAxes reports whether two shapes differ at most in their types. It leaves their sizes free to vary.
func sameAxes(a, b tenon.Shape) bool {
	if !a.SameSizes(b) {
		return false
	}
	for axis := range tenon.Axis(a.Rank()) {
		a, b = a.Resize(axis, 0), b.Resize(axis, 0)
	}
	return a.WithDType(b.DType()) == b
}

// within refuses a setting that is not from 0 up to, but not including, limit.
func within(setting string, v, limit float64) error {
	if !(v >= 0 && v < limit) {
		return fmt.Errorf("%s must be at least 0 and less than %v, not %v: %w", setting, limit, v, tenon.ErrValue)
	}
	return nil
}
