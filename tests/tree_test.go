package tenon_test

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
)

type layer struct {
	Weight, Bias tenon.Tensor
	Name         string
}

type network struct {
	layer
	Blocks  []*layer
	Heads   map[string][1]tenon.Tensor
	Extra   any
	Missing *layer
	Forward *tenon.Func[tenon.Tensor, tenon.Tensor]
	depth   int
}

func newNetwork() network {
	return network{
		layer:  layer{Weight: vector(1), Name: "embedded"},
		Blocks: []*layer{{Weight: vector(2), Bias: vector(3)}, nil},
		Heads:  map[string][1]tenon.Tensor{"b": {vector(5)}, "a": {vector(4)}},
		Extra:  vector(6),
		depth:  7,
	}
}

func expectLeaves(t *testing.T, tree any, want ...float32) (paths []string) {
	t.Helper()
	leaves, err := tenon.Leaves(tree)
	mustSucceed(t, err)
	var tensors []tenon.Tensor
	for _, leaf := range leaves {
		paths, tensors = append(paths, leaf.Path), append(tensors, leaf.Tensor)
	}
	expectValues(t, tenon.Concat(0, tensors...), want...)
	return paths
}

func TestLeavesComeInOrderWithPaths(t *testing.T) {
	paths := expectLeaves(t, newNetwork(), 1, 2, 3, 4, 5, 6)
	if want := []string{"layer.Weight", "Blocks.0.Weight", "Blocks.0.Bias", "Heads.a.0", "Heads.b.0", "Extra"}; !slices.Equal(paths, want) {
		t.Errorf("got %v, want %v", paths, want)
	}
}

func TestMapAndCallCopyATree(t *testing.T) {
	negated := func(n network) network {
		n, err := tenon.Map(n, tenon.Tensor.Neg)
		mustSucceed(t, err)
		return n
	}
	original := newNetwork()
	for _, result := range []network{negated(original), mustCall(t, tenon.Compile(negated), original)} {
		expectLeaves(t, result, -1, -2, -3, -4, -5, -6)
		if result.Name != "embedded" || result.depth != 7 || result.Bias != (tenon.Tensor{}) || result.Missing != nil || result.Blocks[1] != nil {
			t.Errorf("the static values changed: %+v", result)
		}
	}
	expectLeaves(t, original, 1, 2, 3, 4, 5, 6)
}

func TestTreeMayHoldACompiledFunction(t *testing.T) {
	n := newNetwork()
	n.Forward = tenon.Compile(tenon.Tensor.Neg)
	mustCall(t, n.Forward, vector(1))
	mustSucceed(t, tenon.Eval(t.Context(), n))
	forward := tenon.Compile(func(n network) tenon.Tensor { return mustCall(t, n.Forward, n.Weight) })
	expectValues(t, mustCall(t, forward, n), -1)
	n.Forward = tenon.Compile(tenon.Tensor.Log)
	expectValues(t, mustCall(t, forward, n), 0)
}

func TestBadTreesAreErrors(t *testing.T) {
	type ring struct {
		Weight     tenon.Tensor
		Prev, Next *ring
	}
	cycle := &ring{Weight: vector(1)}
	cycle.Prev, cycle.Next = cycle, cycle
	for cause, tree := range map[string]any{
		"tensor at weight is":          struct{ weight tenon.Tensor }{vector(1)},
		"tensor at 0.inner.Weight is":  []struct{ inner *layer }{{&layer{Weight: vector(1)}}},
		"tensor at layer.Weight is":    struct{ *layer }{&layer{Weight: vector(1)}},
		"tensor at start is":           seq.At(tenon.Scalar(0)),
		"unexported field or is a map": map[tenon.Tensor]int{vector(1): 1},
		"contains itself":              cycle,
	} {
		_, leavesErr := tenon.Leaves(tree)
		_, mapErr := tenon.Map(tree, tenon.Tensor.Neg)
		_, inErr := tenon.Compile(func(any) int { return 0 }).Call(t.Context(), tree)
		_, outErr := tenon.Compile(func(int) any { return tree }).Call(t.Context(), 0)
		for _, err := range []error{tenon.Eval(t.Context(), tree), leavesErr, mapErr, inErr, outErr} {
			expectError(t, err, tenon.ErrTree, "tree_test.go", cause)
		}
	}
	_, err := tenon.Compile(func([]func()) int { return 0 }).Call(t.Context(), []func(){nil, func() {}})
	expectError(t, err, tenon.ErrTree, "the function at 1 cannot be compared")
}
