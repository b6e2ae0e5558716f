package optim

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
)

// Freeze returns a tree without the tensors at or under the given paths, which are those of
// [tenon.Leaves], such as "Embed" or "Blocks.0". Freeze gradients to keep their parameters as they are:
// nothing is then computed for them. Freeze the parameters that an optimiser is made for to save
// its memory too. A path that leads to no tensor is an error.
func Freeze[P any](tree P, paths ...string) P {
	leaves, err := tenon.Leaves(tree)
	if err != nil {
		return tree // whatever walks it next reports that
	}
	for _, path := range paths {
		if !slices.ContainsFunc(leaves, func(leaf tenon.Leaf) bool { return isUnder(leaf.Path, path) }) {
			return spoilt(tree, tenon.Failed("Freeze", fmt.Errorf("there is no tensor at %q: %w", path, tenon.ErrTree)))
		}
	}
	for i, leaf := range leaves {
		if slices.ContainsFunc(paths, func(path string) bool { return isUnder(leaf.Path, path) }) {
			leaves[i].Tensor = tenon.Tensor{}
		}
	}
	return withLeaves(tree, leaves)
}

func isUnder(path, parent string) bool {
	rest, ok := strings.CutPrefix(path, parent)
	return ok && (rest == "" || rest[0] == '.')
}

// withLeaves copies a tree with other tensors in place of those that tenon.Leaves has listed.
func withLeaves[P any](tree P, leaves []tenon.Leaf) P {
	i := -1
	mapped, _ := tenon.Map(tree, func(tenon.Tensor) tenon.Tensor { i++; return leaves[i].Tensor })
	return mapped
}

// mapped is tenon.Map, but leaves a tree that cannot be walked as it is, for the next walk to report.
func mapped[P any](tree P, f func(tenon.Tensor) tenon.Tensor) P {
	if result, err := tenon.Map(tree, f); err == nil {
		return result
	}
	return tree
}

func spoilt[P any](tree P, failure tenon.Tensor) P {
	return mapped(tree, func(tenon.Tensor) tenon.Tensor { return failure })
}

// taggedFrozen lists the paths of the fields with the tag optim:"frozen" on the way to some leaves of a tree.
// It looks nowhere else, since static values may be large or hold a cycle.
func taggedFrozen(tree any, leaves []tenon.Leaf) (paths []string) {
	leadsToLeaf := map[string]bool{"": true}
	for _, leaf := range leaves {
		for i := range len(leaf.Path) {
			if leaf.Path[i] == '.' {
				leadsToLeaf[leaf.Path[:i+1]] = true
			}
		}
	}
	var search func(v reflect.Value, prefix string)
	search = func(v reflect.Value, prefix string) {
		if !leadsToLeaf[prefix] {
			return
		}
		switch v.Kind() {
		case reflect.Pointer, reflect.Interface:
			search(v.Elem(), prefix)
		case reflect.Struct:
			for field, value := range v.Fields() {
				if field.Tag.Get("optim") == "frozen" {
					paths = append(paths, prefix+field.Name)
				} else {
					search(value, prefix+field.Name+".")
				}
			}
		case reflect.Slice, reflect.Array, reflect.Map:
			for key, value := range v.Seq2() {
				search(value, fmt.Sprint(prefix, key, "."))
			}
		}
	}
	search(reflect.ValueOf(tree), "")
	return paths
}

// workingType is the type of a parameter's averages and arithmetic.
func workingType(parameter tenon.Tensor) tenon.DType {
	if parameter.DType() == tenon.F64 {
		return tenon.F64
	}
	return tenon.F32
}

// zerosLike returns the first state for the floats of a tree.
func zerosLike[P any](params P) P {
	return mapped(params, func(t tenon.Tensor) tenon.Tensor {
		if t.Err() == nil && !t.DType().IsFloat() {
			return tenon.Tensor{}
		}
		return tenon.Full(t.SymbolicShape().WithDType(workingType(t)), 0)
	})
}
