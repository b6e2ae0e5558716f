package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// inline runs f as a part of the function that is being traced or differentiated.
func (f *Func[In, Out]) inline(in In) (Out, error) {
	start := ir.Now()
	out, results, own, err := runTraced(f.f, in)
	if err != nil {
		return out, err
	}
	if f.options.Precision != 0 {
		nodes := ir.WithPrecision(start, append(nodesOf(results), own.nodes()...), f.options.Precision)
		for i := range results {
			results[i].node = nodes[i]
		}
		for i := range own {
			own[i].node = nodes[len(results)+i]
		}
		out = withLeaves(out, results)
	}
	return out, attempt("Call", func() { own.happen("Call") }).orNil()
}

// capturesVariable reports whether f now uses a tensor of an enclosing trace or gradient.
// A trace that was cached earlier would hold a constant in its place.
func (f *Func[In, Out]) capturesVariable(in *arguments[In]) bool {
	params, placeholders := placeholdersFor("Call", in.leaves)
	passBlocks(params, placeholders, in.leaves)
	_, results, own, err := runTraced(f.f, withLeaves(in.tree, placeholders))
	if err != nil || len(own) > 0 {
		return true // so that running it again reports the error, or leaves its prints to the outer function
	}
	captures := false
	ir.Walk(nodesOf(results), func(n *ir.Node, _ []*ir.Node) bool {
		captures = captures || n.Watched() || n.Varying != nil || n.Op == ir.Param && !slices.Contains(params, n)
		return !captures && n.Traced()
	}, func(*ir.Node, []*ir.Node) {})
	return captures
}
