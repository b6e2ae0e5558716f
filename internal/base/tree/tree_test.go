package tree

import (
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tenon-ml/tenon/internal/base/fault"
)

type (
	leaf    struct{ id int }
	defined leaf
	sealed  struct {
		_    Opaque
		leaf leaf
	}
	link struct {
		Leaf leaf
		Next *link
	}
)

var walker Walker[leaf]

func TestReplaceMirrorsFlatten(t *testing.T) {
	opaque := &sealed{leaf: leaf{99}}
	for i, build := range []func(a, b leaf) any{
		func(a, b leaf) any { return []leaf{a, {}, b} },
		func(a, b leaf) any { return [2]*leaf{&a, &b} },
		func(a, b leaf) any { return []any{nil, defined(a), "text", opaque, (*link)(nil), []leaf(nil), &b} },
		func(a, b leaf) any { return &link{a, &link{b, nil}} },
		func(a, b leaf) any { return map[int]leaf{10: b, -2: a} },
		func(a, b leaf) any { return map[uint8]any{200: b, 3: a} },
		func(a, b leaf) any { return map[float64][]leaf{0.5: {b}, -1: {a}} },
		func(a, b leaf) any { return map[[2]bool]leaf{{true}: b, {false}: a} },
		func(a, b leaf) any { return struct{ link }{link{a, &link{Leaf: b}}} },
	} {
		original := build(leaf{1}, leaf{2})
		if leaves, err := walker.Flatten(original); err != nil || !slices.Equal(leaves, []leaf{{1}, {2}}) {
			t.Errorf("tree %d: got %v, %v", i, leaves, err)
		}
		replaced := original
		walker.Replace(&replaced, []leaf{{3}, {4}})
		if !reflect.DeepEqual(replaced, build(leaf{3}, leaf{4})) || !reflect.DeepEqual(original, build(leaf{1}, leaf{2})) {
			t.Errorf("tree %d: got %v, and the original is %v", i, replaced, original)
		}
	}
}

func TestReplaceCopiesStaticContainersButNotPointers(t *testing.T) {
	type cyclic map[int]cyclic
	original := struct {
		Sizes []int
		Err   error
		Cycle cyclic
	}{[]int{1}, io.EOF, cyclic{}}
	original.Cycle[0] = original.Cycle
	replaced := original
	walker.Replace(&replaced, nil)
	replaced.Sizes[0], replaced.Cycle[1] = 2, nil
	if original.Sizes[0] != 1 || len(original.Cycle) != 1 || !errors.Is(replaced.Err, io.EOF) {
		t.Error("the copy shares containers, or has lost its sentinel")
	}
}

func TestKeysDifferExactlyWithStaticValues(t *testing.T) {
	first, second := &sealed{}, &sealed{}
	trees := func(l leaf) []any {
		return []any{
			nil, l, leaf{}, defined(l), &l, 0, int8(0), false, true, "", 0.0, math.Copysign(0, -1), math.NaN(), 1i, 1 + 0i,
			[]string{"ab", ""}, []string{"a", "b"}, []leaf(nil), []leaf{}, []leaf{l, {}}, []leaf{{}, l}, [][]leaf{{l}, {}}, [][]leaf{{}, {l}},
			map[string]int(nil), map[string]int{}, map[string]int{"a": 1, "b": 2, "c": 3}, map[string]int{"a": 2, "b": 1, "c": 3},
			struct{ hidden int }{1}, struct{ hidden int }{2}, first, second, (func())(nil), time.Unix(0, 0).UTC(),
		}
	}
	keyOf := func(tree any) string {
		_, key, err := walker.FlattenKey(&tree, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		return string(key)
	}
	for i, a := range trees(leaf{1}) {
		for j, b := range trees(leaf{2}) {
			if equal := keyOf(a) == keyOf(b); equal != (i == j) {
				t.Errorf("the keys of %#v and %#v: equal is %v", a, b, equal)
			}
		}
	}
}

func TestCyclesEnd(t *testing.T) {
	pointers, slice, entries := &link{}, []any{nil, nil}, map[int]any{}
	pointers.Next, slice[0], slice[1], entries[0] = pointers, slice, slice, entries
	for _, cycle := range []any{pointers, slice, entries} {
		if _, err := walker.Flatten(cycle); !errors.Is(err, fault.ErrTree) {
			t.Errorf("a %T gave %v", cycle, err)
		}
	}
	if _, err := walker.Flatten(struct{ parent *link }{pointers}); err != nil {
		t.Errorf("a hidden cycle with no leaves gave %v", err)
	}
}

func TestWalkingAStructAllocatesNothing(t *testing.T) {
	root := &struct {
		A, B leaf
		C    [2]struct{ D leaf }
		Name string
	}{A: leaf{1}, B: leaf{2}}
	leaves, key := make([]leaf, 0, 2), make([]byte, 0, 64)
	if count := testing.AllocsPerRun(10, func() {
		leaves, key, _ = walker.FlattenKey(root, leaves[:0], key[:0])
		walker.Replace(root, leaves)
	}); count != 0 || len(leaves) != 2 {
		t.Errorf("%v allocations for %d leaves", count, len(leaves))
	}
}
