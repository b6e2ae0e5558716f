package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/traced"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// These let package linalg add operations of its own, which other programs then need not link.
func init() {
	traced.Apply = applyNodes
	traced.Formula = traceFormula
}

func applyNodes(op string, args, results any, build func([]*ir.Node, []ir.SizedType) []*ir.Node) any {
	operands, shapes := args.([]Tensor), results.([]Shape)
	return recordAllSymbolic(op, len(shapes), func() []Tensor {
		types := make([]ir.SizedType, len(shapes))
		for i, s := range shapes {
			s.usable()
			types[i] = ir.SizedType{DType: s.dtype.checked(), Sizes: s.symbolicSizes()}
		}
		tensors := make([]Tensor, len(shapes))
		for i, node := range build(nodesOf(operands), types) {
			tensors[i] = newTensor(node, shapes[i])
		}
		return tensors
	}, operands...)
}

func traceFormula(f any, args []*ir.Node) []*ir.Node {
	var params, copies, outputs []*ir.Node
	placeholders := make([]Tensor, len(args))
	for i, arg := range args {
		if arg == nil {
			continue
		}
		param := ir.ParamLike(arg, len(params))
		param.Source = here("")
		params, copies = append(params, param), append(copies, arg)
		s := NewShape(DType(arg.DType), arg.Dims...)
		s.takeSizes(param)
		placeholders[i] = newTensor(param, s)
	}
	var results []Tensor
	whileTracing(func() { results = f.(func([]Tensor) []Tensor)(placeholders) })
	for _, t := range results {
		if !t.absent() {
			usable(t)
			outputs = append(outputs, t.node)
		}
	}
	body := ir.NewFunc(params, outputs)
	for _, n := range body.Nodes[len(params):] {
		inputs := lists.Clone(n.Args())
		for i, input := range inputs {
			inputs[i] = copies[input.ID]
		}
		copies = append(copies, ir.New(n.Def, inputs...))
	}
	nodes, rest := make([]*ir.Node, len(results)), body.Outputs
	for i, t := range results {
		if !t.absent() {
			nodes[i], rest = copies[rest[0].ID], rest[1:]
		}
	}
	return nodes
}
