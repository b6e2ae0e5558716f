package export

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// uses counts the readers of each tensor.
type uses map[*tensor]int

// prune drops the nodes that no output needs, and counts the uses in what is left.
func (u uses) prune(g *graph) {
	for _, output := range g.outputs {
		u[output]++
	}
	var live []*node
	for _, n := range slices.Backward(g.nodes) {
		if !slices.ContainsFunc(n.outputs, func(t *tensor) bool { return u[t] > 0 && t.node == n }) {
			continue
		}
		live = append(live, n)
		for _, input := range n.inputs {
			u[input]++
		}
		for _, body := range n.subgraphs() {
			u.prune(body)
		}
	}
	slices.Reverse(live)
	g.nodes = live
}

// eachNode visits the nodes of g and of its bodies, in order.
func eachNode(g *graph, visit func(n *node)) {
	for _, n := range g.nodes {
		for _, body := range n.subgraphs() {
			eachNode(body, visit)
		}
		visit(n)
	}
}

// tidy lays out the weights as they are used, and gives operators the scales and biases that they take.
func tidy(g *graph) {
	u := uses{}
	u.prune(g)
	eachNode(g, func(n *node) {
		u.foldView(n)
		u.absorb(n)
	})
	uses{}.prune(g)
}

const (
	// mostCopiedBytes is the size of a weight that may be stored in more than one layout.
	mostCopiedBytes = 64 << 10
	// mostTransposedBytes bounds the memory of an export. A runtime transposes a larger weight when it loads it.
	mostTransposedBytes = 256 << 20
)

func (u uses) foldView(n *node) {
	isTranspose := n.op == "Transpose"
	if !isTranspose && !slices.Contains(reshapes, n.op) {
		return
	}
	x, y := n.inputs[0], n.outputs[0]
	switch {
	case x.weight == nil || y.name != "" || slices.ContainsFunc(y.sizes, varies):
		return
	case u[x] > 1 && x.weight.Bytes() > mostCopiedBytes:
		return
	case !isTranspose:
		y.weight = x.weight // whose elements are in the same order
	case x.weight.Bytes() > mostTransposedBytes:
		return
	default:
		y.weight = ir.Permute(ir.NewReshape(x.weight, symbolic.Values(x.sizes)), n.attributes[0].value.([]int))
	}
	y.node = nil
}

// absorb merges an elementwise operator with a constant into the node before it, if nothing else reads that.
func (u uses) absorb(n *node) {
	if !slices.Contains([]string{"Add", "Sub", "Mul", "Div"}, n.op) {
		return
	}
	x, constant := n.inputs[0], n.inputs[1]
	if x.node == nil || u[x] > 1 || !constant.isConstant() || !slices.Equal(x.sizes, n.outputs[0].sizes) {
		return
	}
	before := x.node
	become := func(op string, inputs ...*tensor) {
		n.op, n.attributes, n.source, n.inputs = op, before.attributes, before.source, inputs
	}
	isConv := before.op == "Conv" || before.op == "ConvTranspose"
	if n.op == "Sub" && isConv && constant.weight != nil { // runtimes fold only sums into a convolution
		constant = &tensor{dt: constant.dt, sizes: constant.sizes, weight: ir.Apply(ir.Neg, constant.weight)}
		n.op, n.inputs = "Add", list(x, constant)
	}
	features := vectorAlong(constant, x, x.rank()-1)
	switch channels := vectorAlong(constant, x, 1); {
	case n.op == "Add" && isConv && len(before.inputs) == 2 && channels != nil:
		become(before.op, before.inputs[0], before.inputs[1], channels)
	case n.op == "Div" && before.op == "Mul" && before.inputs[1] == constant && before.inputs[0].madeBy("AveragePool"):
		before = before.inputs[0].node
		become(before.op, before.inputs...)
	case n.op == "Div" && before.op == "ReduceSum" && isCount(constant, before.inputs[0], x):
		become("ReduceMean", before.inputs...)
	case features == nil:
	case n.op == "Add" && before.op == "MatMul" && x.rank() == 2 && x.dt.Is(dtype.Float):
		become("Gemm", before.inputs[0], before.inputs[1], features)
	case before.op != "LayerNormalization" || len(before.inputs) > 2:
	case n.op == "Mul" && before.inputs[1].numbers != nil:
		become(before.op, before.inputs[0], features)
	case n.op == "Add":
		become(before.op, before.inputs[0], before.inputs[1], features)
	}
}

// isCount reports whether a constant is the number of terms in each of sums.
func isCount(constant, terms, sums *tensor) bool {
	count := one
	for axis, s := range terms.sizes {
		if s != sums.sizes[axis] {
			count = count.Mul(s)
		}
	}
	return terms.dt.Is(dtype.Float) && !varies(count) && constant.is(float64(count.Value))
}

// vectorAlong returns a weight with one axis, if it has one element for each along that axis of x, and no others.
func vectorAlong(constant, x *tensor, axis int) *tensor {
	at := axis - (x.rank() - constant.rank())
	if constant.weight == nil || at < 0 || axis >= x.rank() ||
		constant.sizes[at] != x.sizes[axis] || symbolic.Product(constant.sizes) != x.sizes[axis] {
		return nil
	}
	if constant.rank() == 1 {
		return constant
	}
	return &tensor{dt: constant.dt, sizes: x.sizes[axis : axis+1], weight: constant.weight}
}
