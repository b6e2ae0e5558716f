package tenon

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// traceTree is a tree that goes into a traced function or comes out of one.
type traceTree struct {
	leaves    []Tensor
	structure []byte // all but the leaves
}

func takeApart(root treeRef) *traceTree {
	leaves, structure, err := tensorTrees.FlattenKey(root, nil, nil)
	if err != nil {
		panic(err)
	}
	usable(leaves...)
	return &traceTree{leaves, structure}
}

func (t *traceTree) nodes() []*ir.Node { return nodesOf(t.leaves) }

// with returns the tree's tensors with other values.
func (t *traceTree) with(nodes []*ir.Node, source *fault.Source) []Tensor {
	leaves := make([]Tensor, len(nodes))
	for i, n := range nodes {
		ir.Stamp(n, source)
		leaves[i] = Tensor{n, t.leaves[i].shape}
	}
	return leaves
}

// match returns the nodes of a tree that must be like t. Fully named axes may come in another order.
func (t *traceTree) match(root treeRef, ours, theirs string) []*ir.Node {
	other := takeApart(root)
	if !bytes.Equal(t.structure, other.structure) {
		fault.Raise(ErrTree, "%s and %s differ in a length, a key, an absent tensor or a value that is not a tensor",
			ours, theirs)
	}
	nodes := other.nodes()
	for i, leaf := range other.leaves {
		want, got := *t.leaves[i].shape, *leaf.shape
		if order := positionsByName(want, got); order != nil {
			nodes[i], got = ir.Permute(leaf.node, order), got.permuted(order)
		}
		if got.dtype == want.dtype && slices.Equal(got.Names(), want.Names()) && got.SameSizes(want) {
			continue
		}
		kind, where := ErrShape, ""
		if got.dtype != want.dtype {
			kind = ErrDType
		}
		if _, paths, _ := tensorTrees.FlattenPaths(root); paths[i] != "" {
			where = " at " + paths[i]
		}
		fault.Raise(kind, "%s has %v%s, but %s has %v", ours, want, where, theirs, *leaf.shape)
	}
	return nodes
}

// positionsByName returns where each of want's axes is in got, or nil unless both have just the same names.
func positionsByName(want, got Shape) (order []int) {
	for _, d := range want.dims() {
		order = append(order, indexOfName(got.dims(), d.name))
	}
	if want.rank != got.rank || slices.Contains(order, -1) {
		return nil
	}
	return order
}

// spoilt returns a copy of a tree whose every tensor carries err. If it has none, as when the
// function that should have made it failed, the error goes wherever the type has room for a tensor.
func spoilt[T any](root T, err *Error) T {
	spoil(&root, err)
	return root
}

func spoil(root treeRef, err *Error) {
	if leaves, walkErr := tensorTrees.Flatten(root); walkErr == nil && len(leaves) > 0 {
		tensorTrees.Replace(root, slices.Repeat([]Tensor{failed(err)}, len(leaves)))
		return
	}
	filled := reflect.ValueOf(root).Elem()
	filled.SetZero()
	fillTensors(filled, reflect.ValueOf(failed(err)), nil)
}

// fillTensors gives an empty slice, map or pointer one element. Within stops it at a type that contains itself.
func fillTensors(v, tensor reflect.Value, within []reflect.Type) {
	t := v.Type()
	if !v.CanSet() || slices.Contains(within, t) {
		return
	}
	within = append(within, t)
	element := func() reflect.Value {
		pointer := reflect.New(t.Elem())
		fillTensors(pointer.Elem(), tensor, within)
		return pointer
	}
	switch kind := t.Kind(); {
	case tensor.Type().AssignableTo(t):
		v.Set(tensor)
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fillTensors(field, tensor, within)
		}
	case kind == reflect.Array:
		for i := range v.Len() {
			fillTensors(v.Index(i), tensor, within)
		}
	case kind == reflect.Pointer:
		v.Set(element())
	case kind == reflect.Slice:
		v.Set(reflect.Append(v, element().Elem()))
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(reflect.Zero(t.Key()), element().Elem())
	}
}
