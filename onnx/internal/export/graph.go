package export

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// size is always resolved, so that equal sizes are ==.
type size = symbolic.Size

var one = symbolic.Of(1)

// A tensor is a value in the ONNX graph: an input, a node's result or an initializer.
type tensor struct {
	dt    dtype.DType
	sizes []size
	name  string // given when the file is written, except to inputs and outputs

	node    *node
	weight  *ir.Node        // an initializer that is read when the file is written
	numbers []dtype.Literal // an initializer that the exporter made
}

func (t *tensor) rank() int { return len(t.sizes) }

func (t *tensor) isConstant() bool { return t.weight != nil || t.numbers != nil }

// is reports whether t is a single number that equals v.
func (t *tensor) is(v float64) bool { return len(t.numbers) == 1 && t.numbers[0] == t.dt.Literal(v) }

func (t *tensor) madeBy(ops ...string) bool { return t.node != nil && slices.Contains(ops, t.node.op) }

type node struct {
	op              string
	attributes      []attribute
	inputs, outputs []*tensor // an input that is left out is nil
	source          *fault.Source
	name            string // only for a node that may fail, since runtimes quote it
}

// An attribute's value is an int, a float32, a string, a []int or a *graph.
type attribute struct {
	name  string
	value any
}

type graph struct {
	inputs, outputs []*tensor
	nodes           []*node

	outer *graph
	made  map[string]*tensor // by operator, attributes and inputs
}

func (n *node) subgraphs() (graphs []*graph) {
	for _, a := range n.attributes {
		if g, ok := a.value.(*graph); ok {
			graphs = append(graphs, g)
		}
	}
	return graphs
}

// The opsets that a file may have. It gets the lowest that has what it uses.
const (
	usualOpset   = 20 // the first with Gelu
	fourBitOpset = 21
	bitCastOpset = 26
)

// builder makes the ONNX graph for a trace.
type builder struct {
	graph     *graph // that takes new nodes
	opset     int
	source    *fault.Source // of the operation that is being translated
	constants map[string]*tensor
	variables []func() *tensor // each gives a size that varies, as a list of one
}

// add appends a node with results like the given ones.
func (b *builder) add(op string, outputs, inputs []*tensor, attributes ...attribute) *node {
	n := &node{op: op, attributes: attributes, inputs: inputs, source: b.source}
	for _, like := range outputs {
		n.outputs = append(n.outputs, &tensor{dt: like.dt, sizes: like.sizes, node: n})
	}
	b.graph.nodes = append(b.graph.nodes, n)
	return n
}

// emit is add for a node with one result. It shares an equal node, if one is in scope.
func (b *builder) emit(op string, dt dtype.DType, sizes []size, inputs []*tensor, attributes ...attribute) *tensor {
	var key strings.Builder
	fmt.Fprint(&key, op, attributes)
	for _, input := range inputs {
		fmt.Fprintf(&key, " %p", input)
	}
	for g := b.graph; g != nil; g = g.outer {
		if t := g.made[key.String()]; t != nil {
			return t
		}
	}
	t := b.add(op, []*tensor{{dt: dt, sizes: sizes}}, inputs, attributes...).outputs[0]
	b.graph.made[key.String()] = t
	return t
}

// like emits a node whose result has the type and sizes of its first input.
func (b *builder) like(op string, inputs []*tensor, attributes ...attribute) *tensor {
	return b.emit(op, inputs[0].dt, inputs[0].sizes, inputs, attributes...)
}

func list(tensors ...*tensor) []*tensor { return tensors }

// subgraph builds a body, which may use the tensors around it.
func (b *builder) subgraph(inputs []*tensor, build func(inputs []*tensor) []*tensor) *graph {
	g := &graph{outer: b.graph, made: map[string]*tensor{}}
	for _, like := range inputs {
		g.inputs = append(g.inputs, &tensor{dt: like.dt, sizes: like.sizes})
	}
	source := b.source
	b.graph = g
	for _, result := range build(g.inputs) {
		// A body's result must be its own, and have one name.
		g.outputs = append(g.outputs, b.add("Identity", list(result), list(result)).outputs[0])
	}
	b.graph, b.source = g.outer, source
	return g
}

func (b *builder) literals(dt dtype.DType, sizes []size, numbers []dtype.Literal) *tensor {
	key := fmt.Sprint(dt, sizes, numbers)
	if b.constants[key] == nil {
		b.constants[key] = &tensor{dt: dt, sizes: sizes, numbers: append([]dtype.Literal{}, numbers...)}
	}
	return b.constants[key]
}

func (b *builder) literal(dt dtype.DType, number dtype.Literal) *tensor {
	return b.literals(dt, nil, []dtype.Literal{number})
}

func (b *builder) number(dt dtype.DType, v float64) *tensor { return b.literal(dt, dt.Literal(v)) }

func (b *builder) ints(values ...int) *tensor {
	numbers := make([]dtype.Literal, len(values))
	for i, v := range values {
		numbers[i] = dtype.Int(int64(v))
	}
	return b.literals(dtype.I64, []size{symbolic.Of(len(values))}, numbers)
}

func varies(s size) bool { return s.Formula != nil }

// shape returns sizes as a list of I64.
func (b *builder) shape(sizes ...size) *tensor {
	if !slices.ContainsFunc(sizes, varies) {
		return b.ints(symbolic.Values(sizes)...)
	}
	by := func(op string) func(x, y *tensor) *tensor {
		return func(x, y *tensor) *tensor { return b.apply(op, x, y) }
	}
	arithmetic := symbolic.Arithmetic[*tensor]{
		Constant: func(value int) *tensor { return b.ints(value) },
		Variable: func(number int) *tensor { return b.variables[number]() },
		Add:      by("Add"),
		Mul:      by("Mul"),
		Div:      by("Div"),
	}
	var parts []*tensor
	for _, s := range sizes {
		parts = append(parts, arithmetic.Of(s))
	}
	return b.concat(0, parts...)
}

// count returns a size as an I64 of rank 0.
func (b *builder) count(s size) *tensor { return b.reshape(b.shape(s), nil) }

// positions returns 0, 1, 2 and so on.
func (b *builder) positions(count size) *tensor {
	start, step := b.number(dtype.I64, 0), b.number(dtype.I64, 1)
	return b.emit("Range", dtype.I64, []size{count}, list(start, b.count(count), step))
}

func resized(sizes []size, axis int, to size) []size {
	sizes = slices.Clone(sizes)
	sizes[axis] = to
	return sizes
}

func (b *builder) concat(axis int, parts ...*tensor) *tensor {
	if len(parts) == 1 {
		return parts[0]
	}
	total := symbolic.Of(0)
	for _, part := range parts {
		total = total.Add(part.sizes[axis])
	}
	return b.emit("Concat", parts[0].dt, resized(parts[0].sizes, axis, total), parts, attribute{"axis", axis})
}

// take is ONNX's Gather.
func (b *builder) take(x *tensor, axis int, indices *tensor) *tensor {
	sizes := slices.Concat(x.sizes[:axis], indices.sizes, x.sizes[axis+1:])
	return b.emit("Gather", x.dt, sizes, list(x, indices), attribute{"axis", axis})
}

// zeroUnless returns an I64 of 0 for each element of bad. The run fails if one is true, at a node with that name.
func (b *builder) zeroUnless(bad *tensor, name string) *tensor {
	zeros := b.take(b.ints(0), 0, b.convert(bad, dtype.I64))
	zeros.node.name = name
	return zeros
}

func (b *builder) transpose(x *tensor, order []int) *tensor {
	if x.madeBy("Transpose") {
		order = ir.Pick(x.node.attributes[0].value.([]int), order)
		x = x.node.inputs[0]
	}
	if slices.IsSorted(order) {
		return x
	}
	return b.emit("Transpose", x.dt, ir.Pick(x.sizes, order), list(x), attribute{"perm", order})
}

var reshapes = []string{"Reshape", "Squeeze", "Unsqueeze"}

func (b *builder) reshape(x *tensor, sizes []size) *tensor {
	if x.madeBy(reshapes...) && !slices.Equal(x.sizes, sizes) {
		x = x.node.inputs[0]
	}
	switch {
	case slices.Equal(x.sizes, sizes):
		return x
	case x.numbers != nil:
		return b.literals(x.dt, sizes, x.numbers)
	}
	if axes, ok := addedOnes(x.sizes, sizes); ok {
		return b.emit("Unsqueeze", x.dt, sizes, list(x, b.ints(axes...)))
	}
	if axes, ok := addedOnes(sizes, x.sizes); ok {
		return b.emit("Squeeze", x.dt, sizes, list(x, b.ints(axes...)))
	}
	if pattern, ok := reshapePattern(x.sizes, sizes); ok {
		return b.emit("Reshape", x.dt, sizes, list(x, b.ints(pattern...)))
	}
	return b.reshapeTo(x, sizes, b.shape(sizes...))
}

func (b *builder) reshapeTo(x *tensor, sizes []size, shape *tensor) *tensor {
	return b.emit("Reshape", x.dt, sizes, list(x, shape), attribute{"allowzero", 1})
}

// addedOnes returns the axes of size 1 that make long of short.
func addedOnes(short, long []size) (axes []int, ok bool) {
	for axis, s := range long {
		switch {
		case len(short) > 0 && short[0] == s:
			short = short[1:]
		case s == one:
			axes = append(axes, axis)
		default:
			return nil, false
		}
	}
	return axes, len(short) == 0
}

// reshapePattern returns a constant shape for Reshape, in which 0 keeps a size and -1 takes what is left.
// It never has both, since nothing is left to go by when a kept size is 0.
func reshapePattern(from, to []size) (pattern []int, ok bool) {
	varying, kept := 0, 0
	for axis, s := range to {
		switch {
		case s == symbolic.Of(0):
			return nil, false
		case !varies(s):
			pattern = append(pattern, s.Value)
			continue
		case axis < len(from) && from[axis] == s:
			pattern = append(pattern, 0)
			kept++
		default:
			pattern = append(pattern, -1)
		}
		varying++
	}
	return pattern, varying == kept || varying == 1
}

func (b *builder) expand(x *tensor, sizes []size) *tensor {
	if slices.Equal(x.sizes, sizes) {
		return x
	}
	return b.emit("Expand", x.dt, sizes, list(x, b.shape(sizes...)))
}
