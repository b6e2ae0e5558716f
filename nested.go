package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// inline runs f as a part of the function that is being traced or differentiated.
func (f *function) inline(in, out treeRef) error {
	start := ir.Now()
	results, own, err := runTraced(f.f, in, out)
	if err != nil {
		return err
	}
	if f.options.Precision != 0 {
		nodes := ir.WithPrecision(start, append(nodesOf(results), own.nodes()...), f.options.Precision)
		for i := range results {
			results[i].node = nodes[i]
		}
		for i := range own {
			own[i].node = nodes[len(results)+i]
		}
		tensorTrees.Replace(out, results)
	}
	return attempt("Call", func() { own.happen("Call") }).orNil()
}

// capturesVariable reports whether f now uses a tensor of an enclosing trace or gradient.
// A trace that was cached earlier would hold a constant in its place.
func (f *function) capturesVariable(in *arguments) bool {
	params, placeholders := placeholdersFor("Call", in.leaves)
	passBlocks(params, placeholders, in.leaves)
	results, own, err := runTraced(f.f, copyWithLeaves(in.tree, placeholders), f.f.newResult())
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
