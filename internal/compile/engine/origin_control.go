package engine

import (
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// How the search for the origin of a NaN goes through bodies.

func (s *search) call(body *ir.Func, args []blamed) []blamed {
	values := append(make([]blamed, 0, len(body.Nodes)), args...)
	pick := func(nodes []*ir.Node) (picked []blamed) {
		for _, n := range nodes {
			picked = append(picked, values[n.ID])
		}
		return picked
	}
	for _, n := range body.Nodes[len(args):] {
		values = append(values, s.apply(n, pick(n.Args())))
	}
	return pick(body.Outputs)
}

// control goes into a branch or a loop only if one of its results is not finite.
func (s *search) control(n *ir.Node, args []blamed) (results []blamed) {
	whole := ir.CopyWithoutEffects(n, valuesOf(onOnePlace(args)))
	values := ir.NewResults(whole.Def, whole.Args()...)
	s.must(Eval(s.ctx, values, s.options))
	switch {
	case !slices.ContainsFunc(values, func(value *ir.Node) bool { return !s.isFinite(value) }):
		for _, value := range values {
			results = append(results, blamed{value: value})
		}
		return results
	case n.Op == ir.Cond:
		return s.call(n.Bodies[1-s.greatest(args[0].value)], args[1:])
	case n.Op == ir.While:
		state, captures := args[:n.Carried()], args[n.Carried():]
		for step := 0; s.greatest(s.call(n.Bodies[0], lists.Concat(state, captures))[0].value) != 0; step++ {
			state = s.step(n, step, lists.Concat(state, captures))
		}
		return state
	}
	return s.scan(n, args)
}

func (s *search) step(loop *ir.Node, step int, args []blamed) []blamed {
	outer := s.within
	defer func() { s.within = outer }()
	s.within = fmt.Sprintf(" at step %d of a loop%s", step, outer)
	if loop.Source != nil && loop.Source.Line != 0 {
		s.within = fmt.Sprintf(" at step %d of the loop at %v%s", step, loop.Source.Line, outer)
	}
	return s.call(loop.LoopBody(), args)
}

func (s *search) scan(n *ir.Node, args []blamed) []blamed {
	scan := n.Scanning()
	carry, xs, captures := args[:scan.Carried], args[scan.Carried:n.FirstCapture()], args[n.FirstCapture():]
	ys := make([][]blamed, scan.Length)
	for step := range scan.Length {
		if scan.Reverse {
			step = scan.Length - 1 - step
		}
		results := s.step(n, step, lists.Concat(carry, slicesAt(xs, step), captures))
		carry, ys[step] = results[:scan.Carried], results[scan.Carried:]
	}
	results := lists.Clone(carry)
	for i, result := range n.Results[scan.Carried:] {
		results = append(results, stacked(ys, i, result))
	}
	return results
}

func slicesAt(xs []blamed, step int) (sliced []blamed) {
	at := ir.NewScalar(dtype.I64, nil, dtype.Int(int64(step))) // so that all steps share their plans
	slice := func(x *ir.Node) *ir.Node {
		if x == nil {
			return nil
		}
		return ir.NewReshape(ir.NewSlice(x, 0, at, 1, 1), x.Dims[1:])
	}
	for _, x := range xs {
		sliced = append(sliced, blamed{value: slice(x.value), blame: slice(x.blame)})
	}
	return sliced
}

// stacked joins one of the outputs of every step.
func stacked(ys [][]blamed, number int, result ir.Type) blamed {
	if ir.Product(result.Dims) == 0 {
		return blamed{value: ir.NewConst(result.DType, result.Dims, dtype.Literal{})}
	}
	var values, blames []*ir.Node
	row := ir.Resized(result.Dims, 0, 1)
	for _, y := range ys {
		values = append(values, ir.NewReshape(y[number].value, row))
		blames = append(blames, ir.NewReshape(y[number].blameOrNone(), row))
	}
	return blamed{value: ir.NewConcat(0, values...), blame: ir.NewConcat(0, blames...)}
}
