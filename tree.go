package tenon

import (
	"reflect"

	"github.com/tenon-ml/tenon/internal/base/tree"
	"github.com/tenon-ml/tenon/internal/graph/bounded"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

var tensorTrees tree.Walker[Tensor]

// Leaf is a tensor in a tree, and the way to it.
type Leaf struct {
	// Path joins field names, indices and map keys with dots: "Layers.0.Weight".
	Path   string
	Tensor Tensor
}

// Leaves lists the tensors in a tree: a Tensor, or a struct, pointer, slice, array
// or map of trees. Fields and elements come in order, and map entries by sorted key.
// A zero Tensor is absent and not listed. A tensor in an unexported field is an [ErrTree].
func Leaves(tree any) ([]Leaf, error) {
	tensors, paths, err := tensorTrees.FlattenPaths(tree)
	if err != nil {
		return nil, publicError("Leaves", err)
	}
	leaves := make([]Leaf, len(tensors))
	for i, t := range tensors {
		leaves[i] = Leaf{paths[i], t}
	}
	return leaves, nil
}

// Map returns a copy of a tree with f applied to each of its tensors, in the order of
// [Leaves]. It recovers a panic of [Tensor.Size] in f, and returns that error.
func Map[T any](tree T, f func(Tensor) Tensor) (mapped T, err error) {
	if f == nil {
		return mapped, newError("Map", errNilFunction)
	}
	leaves, err := flatten(&tree)
	if err != nil {
		return mapped, publicError("Map", err)
	}
	err = attempt("Map", func() {
		for i, t := range leaves {
			leaves[i] = f(t)
		}
		mapped = withLeaves(tree, leaves)
	}).orNil()
	return mapped, err
}

// treeRef points to a tree of any type. Code that takes one is compiled once, and not for each type.
type treeRef = any

// treeFunc is a function of trees, without their types. It stores its result in out.
type treeFunc struct {
	apply   func(in, out treeRef) // nil if the function was
	outType reflect.Type
}

func untyped[In, Out any](f func(In) Out) treeFunc {
	erased := treeFunc{outType: reflect.TypeFor[Out]()}
	if f != nil {
		erased.apply = func(in, out treeRef) { *out.(*Out) = f(*in.(*In)) }
	}
	return erased
}

func (f treeFunc) newResult() treeRef { return reflect.New(f.outType).Interface() }

func assignTree(to, from treeRef) { reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem()) }

// copyWithLeaves is withLeaves for a treeRef.
func copyWithLeaves(root treeRef, leaves []Tensor) treeRef {
	copied := reflect.New(reflect.TypeOf(root).Elem()).Interface()
	assignTree(copied, root)
	tensorTrees.Replace(copied, leaves)
	return copied
}

// withLeaves copies a tree that Flatten has accepted, with other tensors in it.
func withLeaves[T any](root T, leaves []Tensor) T {
	replaceLeaves(&root, leaves)
	return root
}

// Generic functions reach tensorTrees only through these two, or each package that called one would compile the Walker.
//
//go:noinline
func flatten(root treeRef) ([]Tensor, error) { return tensorTrees.Flatten(root) }

//go:noinline
func replaceLeaves(root treeRef, leaves []Tensor) { tensorTrees.Replace(root, leaves) }

// nodesIn returns the nodes that evaluating trees stores, or the first error that one of them carries.
func nodesIn(op string, trees []any) ([]*ir.Node, error) { return appendNodesIn(nil, op, trees) }

// appendNodesIn is nodesIn in the storage of an empty list.
func appendNodesIn(nodes []*ir.Node, op string, trees []any) ([]*ir.Node, error) {
	for _, root := range trees {
		if t, ok := root.(Tensor); ok && t.node != nil {
			nodes = append(nodes, t.node)
			continue
		}
		leaves, err := tensorTrees.Flatten(root)
		if err != nil {
			return nil, publicError(op, err)
		}
		if nodes, err = appendNodes(nodes, leaves); err != nil {
			return nil, err
		}
	}
	for i, n := range nodes {
		nodes[i] = storedNode(bounded.Fixed(n))
	}
	return nodes, nil
}

func appendNodes(nodes []*ir.Node, leaves []Tensor) ([]*ir.Node, error) {
	for _, t := range leaves {
		if t.node == nil {
			return nil, t.shape.err
		}
		nodes = append(nodes, t.node)
	}
	return nodes, nil
}
