package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/weights"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// attributes is a node as its operator sees it at load. Whatever the operator leaves unread fails the load.
type attributes struct {
	opset  int64
	node   *node
	scope  *scope
	unread map[string]*wire.Attribute
}

func (a *attributes) has(name string) bool { return a.unread[name] != nil }

// require fails unless the attribute is there.
func (a *attributes) require(name string) *attributes {
	if !a.has(name) {
		fail("the attribute %s is missing", name)
	}
	return a
}

// take returns an attribute, or nil.
func (a *attributes) take(name string, kind wire.Kind) *wire.Attribute {
	found := a.unread[name]
	if found != nil && found.Kind != kind {
		fail("the attribute %s is %v, not %v", name, found.Kind, kind)
	}
	delete(a.unread, name)
	return found
}

// ignore accepts attributes that cannot change the result.
func (a *attributes) ignore(names ...string) {
	for _, name := range names {
		delete(a.unread, name)
	}
}

// last gives the zero that a writer may leave out.
func last[T any](list []T) (v T) {
	if len(list) > 0 {
		v = list[len(list)-1]
	}
	return v
}

func (a *attributes) int(name string, otherwise int) int {
	if found := a.take(name, wire.KindInt); found != nil {
		return saturated(last(found.Ints))
	}
	return otherwise
}

func (a *attributes) flag(name string) bool { return a.int(name, 0) != 0 }

// count reads a number that must be positive. With no default, which is 0, it is required.
func (a *attributes) count(name string, otherwise int) int {
	if otherwise == 0 {
		a.require(name)
	}
	n := a.int(name, otherwise)
	if n < 1 {
		fail("the attribute %s is %d, but must be positive", name, n)
	}
	return n
}

// float gives a default the precision that it would have in a file.
func (a *attributes) float(name string, otherwise float32) float64 {
	if found := a.take(name, wire.KindFloat); found != nil {
		return float64(last(found.Floats))
	}
	return float64(otherwise)
}

// ints returns nil only if the attribute is absent.
func (a *attributes) ints(name string) []int {
	if found := a.take(name, wire.KindInts); found != nil {
		return mapped(found.Ints, saturated)
	}
	return nil
}

func (a *attributes) floats(name string) []float64 {
	if found := a.take(name, wire.KindFloats); found != nil {
		return mapped(found.Floats, func(v float32) float64 { return float64(v) })
	}
	return nil
}

func (a *attributes) strings(name string) []string {
	if found := a.take(name, wire.KindStrings); found != nil {
		return found.Strings
	}
	return nil
}

func (a *attributes) text(name, otherwise string) string {
	if found := a.take(name, wire.KindString); found != nil {
		return last(found.Strings)
	}
	return otherwise
}

// choice reads a string that is one of choices, and by default the first.
func (a *attributes) choice(name string, choices ...string) string {
	chosen := a.text(name, choices[0])
	if !slices.Contains(choices, chosen) {
		fail("the attribute %s is %q, not one of %q", name, chosen, choices)
	}
	return chosen
}

// fixed refuses an attribute unless it has the one value that is supported.
func (a *attributes) fixed(name string, supported int) {
	if v := a.int(name, supported); v != supported {
		fail("the attribute %s is %d, and only %d is supported", name, v, supported)
	}
}

func (a *attributes) dtype(name string, otherwise tenon.DType) tenon.DType {
	if number := a.int(name, 0); number != 0 {
		if narrow := weights.NarrowType(int64(number)); narrow != nil {
			fail("the element type %s is not supported for the attribute %s", narrow.Name, name)
		}
		return must(weights.DType(int64(number)))
	}
	return otherwise
}

func (a *attributes) tensor(name string) tensor { return a.tensorOfKind(name, wire.KindTensor) }

// tensorOfKind also gives the node's outputs the tensor's type, if that is narrow.
func (a *attributes) tensorOfKind(name string, kind wire.Kind) tensor {
	found := a.require(name).take(name, kind)
	if found.Tensor == nil {
		fail("the attribute %s holds no tensor", name)
	}
	a.node.narrow = weights.NarrowType(found.Tensor.Type)
	return must(a.scope.loader.store.Tensor(found.Tensor))
}

func (a *attributes) graph(name string) *graph {
	found := a.require(name).take(name, wire.KindGraph)
	if found.Graph == nil {
		fail("the attribute %s holds no graph", name)
	}
	g := a.scope.subgraph(found.Graph)
	for _, captured := range g.captures {
		a.node.captured = append(a.node.captured, captured.outer)
	}
	a.followNarrowOutOf(g)
	a.node.neverConstant = true
	return g
}

// intsOrInput reads a list that was an attribute until it became an input at some opset.
func (a *attributes) intsOrInput(name string, input int, since int64) func(c *call) []int {
	if a.opset >= since {
		return func(c *call) []int { return c.ints(input) }
	}
	if len(a.node.inputs) > input {
		fail("%s is an attribute, not an input, before opset %d", name, since)
	}
	list := a.ints(name)
	return func(*call) []int { return list }
}

// sizesOrInput is intsOrInput for a list that may hold sizes that vary.
func (a *attributes) sizesOrInput(name string, input int, since int64) func(c *call) []tenon.Size {
	if a.opset >= since {
		return func(c *call) []tenon.Size { return c.sizeList(input) }
	}
	read := a.intsOrInput(name, input, since)
	return func(c *call) []tenon.Size { return fixedSizes(read(c)) }
}

// takeInt64s reads integers that are data, and so must not be cut to the size of an int.
func (a *attributes) takeInt64s(name string, single bool) []int64 {
	if single {
		return a.take(name, wire.KindInt).Ints
	}
	return a.take(name, wire.KindInts).Ints
}
