package passes

import (
	"context"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// twinScans returns the pairs of Scans that go through the same carries, and differ at most in what they stack.
// A gradient makes them: it runs a Scan again to save what the way back needs.
func twinScans(g *ir.Graph) (pairs [][2]*ir.Node) {
	single := map[*ir.Node][]*ir.Node{} // by their first argument
	for _, n := range g.Nodes {
		if n.Op != ir.Scan || n.Carried() == 0 {
			continue
		}
		first := n.Arg(0)
		at := slices.IndexFunc(single[first], func(earlier *ir.Node) bool { return areTwins(earlier, n) })
		if at < 0 {
			single[first] = append(single[first], n)
			continue
		}
		pairs = append(pairs, [2]*ir.Node{single[first][at], n})
		single[first] = slices.Delete(single[first], at, at+1)
	}
	return pairs
}

func areTwins(a, b *ir.Node) bool {
	carryKey := func(n *ir.Node) string {
		body := n.LoopBody()
		return string(ir.NewFunc(body.Params, body.Outputs[:n.Carried()]).AppendKey(nil))
	}
	return a.Scanning() == b.Scanning() && a.Precision == b.Precision && slices.Equal(a.Args(), b.Args()) &&
		!b.HasEffects() && carryKey(a) == carryKey(b)
}

func scansTwice(g *ir.Graph) bool { return g.HasOp(ir.Scan) && len(twinScans(g)) > 0 }

// shareScans makes one Scan of each pair of twins.
func shareScans(ctx context.Context, g *ir.Graph) (*ir.Graph, error) {
	type share struct {
		joined  ir.Def
		results []int
	}
	shares := map[int]share{} // by ID
	for _, pair := range twinScans(g) {
		a, b, carried := pair[0].LoopBody(), pair[1].LoopBody(), pair[0].Carried()
		params := ir.ParamsLike(a.Params...)
		outputs := lists.Concat(a.Inline(params...), b.Inline(params...)[carried:])
		joined := pair[0].ScanWith(ir.NewFunc(params, outputs))
		shares[pair[0].ID] = share{joined, ir.Span(0, len(a.Outputs))}
		shares[pair[1].ID] = share{joined, lists.Concat(ir.Span(0, carried), ir.Span(len(a.Outputs), len(outputs)))}
	}
	return rewrite.Consume(ctx, g, func(n *ir.Node) *ir.Node {
		s, ok := shares[n.ID]
		if !ok || n.Op != ir.Scan || n.LoopBody() == s.joined.LoopBody() {
			return nil
		}
		return ir.NewBundle(ir.Pick(ir.NewResults(s.joined, n.Args()...), s.results)...)
	})
}
