package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/base/lru"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Lazy code records an operation each time that it runs, and for one of many nodes that takes longer than running
// it on small tensors. So such a formula is recorded once for each type and sizes, and then stands as one call.

const mostFormulaNodes = 8 << 10 // in all the bodies that are kept

var formulas = lru.New[*ir.Def](mostFormulaNodes)

// memoized returns build(x). The name and the settings must tell build apart from any other, whose result may depend
// on nothing else but x's type and sizes. Settings become constants of the plan, so each gets a plan of its own.
func memoized(name string, settings []int, x *ir.Node, build func(x *ir.Node) *ir.Node) *ir.Node {
	if !mayMemoize(x) {
		return build(x)
	}
	var storage [96]byte
	key := append(append(storage[:0], name...), 0, byte(x.DType))
	key = ir.AppendInts(ir.AppendInts(key, x.Dims), settings)
	call, ok := formulas.Get(key)
	if !ok {
		params := []*ir.Node{ir.NewParam(x.DType, x.Dims, 0)}
		body := ir.NewFunc(params, ir.InlineCalls([]*ir.Node{build(params[0])}))
		for _, n := range body.Nodes {
			n.Source = nil // each call has its own
		}
		call = &ir.Def{Op: ir.Checkpoint, Results: ir.TypesOf(body.Outputs...), Bodies: []*ir.Func{body}}
		formulas.Add(lists.Clone(key), call, len(body.Nodes))
	}
	return ir.NewResult(ir.New(*call, x), 0)
}

// mayMemoize leaves out traces, which are recorded only once, and the transforms, which work best on plain nodes.
func mayMemoize(x *ir.Node) bool {
	return tracesOpen.Load() == 0 && !x.Traced() && !x.Watched() && !x.Place().Remote()
}

// memoized is the function of that name for a formula on tensors without names.
func (t Tensor) memoized(name string, settings []int, build func(x Tensor) Tensor) Tensor {
	if !mayMemoize(t.node) {
		return build(t.positional())
	}
	y := memoized(name, settings, t.node, func(x *ir.Node) *ir.Node {
		y := build(t.positional().with(x))
		usable(y)
		return y.node
	})
	return newTensor(y, unnamedShape(DType(y.DType), y.Dims)).stamped(here(name))
}

// inFloatMemoized is inFloat for a long formula that has no settings.
func (t Tensor) inFloatMemoized(name string, f func(x *ir.Node) *ir.Node) Tensor {
	return t.inFloat(name, func(x *ir.Node) *ir.Node { return memoized(name, nil, x, f) })
}
