// Package passes has the rewrites that suit every machine.
//
// Every rule is exact for NaN, infinity, -0 and rounding, except that sums and
// contractions may be reordered and a written-out composite may become its kernel.
package passes

import (
	"context"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// BeforeSelection lists the passes that a graph for the CPU goes through first.
// Its products take the given precision, unless they have their own.
func BeforeSelection(precision dtype.DType) []rewrite.Pass {
	return []rewrite.Pass{
		{Name: "inline", Run: func(_ context.Context, g *ir.Graph) (*ir.Graph, error) {
			g = inlineCalls(g)
			for _, n := range g.Nodes {
				n.Inherit(precision)
			}
			return g, nil
		}},
		{Name: "share-scans", Needed: scansTwice, Run: shareScans},
		{Name: "simplify", Needed: needsSharing, Run: simplify},
		{Name: "recognize", Needed: mayHaveComposites, Run: recognize},
		{Name: "share-sorts", Needed: sortsTwice, Run: shareSorts},
		{Name: "group-products", Needed: mayScatterProducts, Run: groupProducts},
		{Name: "channels-last", Needed: func(g *ir.Graph) bool { return g.HasOp(ir.Conv) }, Run: channelsLast},
		{Name: "nest-concats", Needed: joinsChannels, Run: nestConcats},
		{Name: "pool-first", Needed: poolsPointwise, Run: poolFirst},
	}
}

// needsSharing reports whether a pass will look for equal nodes. Other graphs are simplified during selection.
func needsSharing(g *ir.Graph) bool { return mayHaveComposites(g) || sortsTwice(g) }

// AfterSelection leaves a graph as the planner needs it.
var AfterSelection = rewrite.Pass{Name: "finish", Run: func(_ context.Context, g *ir.Graph) (*ir.Graph, error) {
	dropBarriers(g)
	separateOutputs(g)
	return g, nil
}}

// inlineCalls replaces each Checkpoint and CustomGradient by its body.
func inlineCalls(g *ir.Graph) *ir.Graph {
	if !g.HasOp(ir.Checkpoint) && !g.HasOp(ir.CustomGradient) {
		return g
	}
	return ir.NewGraph(ir.InlineCalls(g.Outputs))
}

// canonicalForms replaces what no back end takes as it is.
var canonicalForms = rewrite.NewTable(
	row(op(ir.Scatter), by(widenScatter)),
	row(op(ir.Conv), by(splitTransposed)),
	row(rewrite.Ops([]ir.Op{ir.Gather, ir.Slice}), by(dequantizeRows)),
	row(rewrite.Ops([]ir.Op{ir.Gather, ir.Slice, ir.Reshape}, permutation), by(viewBlocksFirst)),
	row(op(ir.Dot), by(multiplyBlocks)),
)

// Canonical returns the rule that simplifies, and leaves only the forms that back ends take.
// A back end runs it together with its own rules, since each makes work for the other.
func Canonical() rewrite.Rule {
	var m rewrite.Matcher
	return func(n *ir.Node) *ir.Node {
		if simpler := simplifyNode(&m, n); simpler != nil {
			return simpler
		}
		return m.Rewrite(canonicalForms, n)
	}
}

// ForExport prepares g for another compiler: it makes it canonical, shares equal nodes, and
// applies that compiler's lowering. Only constants are empty in the result.
func ForExport(g *ir.Graph, lower rewrite.Rule) *ir.Graph {
	g, _ = rewrite.Apply(context.Background(), inlineCalls(g), Canonical(), lower) // only a context fails it
	return g
}
