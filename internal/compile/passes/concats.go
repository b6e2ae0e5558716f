package passes

import (
	"context"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func joinsChannels(g *ir.Graph) bool { return g.HasOp(ir.Conv) && g.HasOp(ir.Concat) }

// nestConcats builds a Concat of channels on what already holds its first parts: an earlier Concat, as in a DenseNet,
// or the array that they were split from. The planner can then keep them all in one buffer.
func nestConcats(ctx context.Context, g *ir.Graph) (*ir.Graph, error) {
	ends := make([][]int, len(g.Nodes)) // by ID: how many of its parts each Concat within it has
	latest := map[*ir.Node]*ir.Node{}   // by first part
	for _, n := range g.Nodes {
		if n.Op != ir.Concat || n.Axis() != n.Rank()-1 {
			continue
		}
		parts := n.Args()
		if e := latest[parts[0]]; e != nil && len(e.Args()) < len(parts) && slices.Equal(e.Args(), parts[:len(e.Args())]) {
			ends[n.ID] = ends[e.ID]
		}
		ends[n.ID], latest[parts[0]] = append(slices.Clip(ends[n.ID]), len(parts)), n
	}
	return rewrite.Apply(ctx, g, func(n *ir.Node) *ir.Node {
		own := ends[n.ID]
		if n.Op != ir.Concat || own == nil {
			return nil
		}
		ends[n.ID] = nil // a replacement comes back with the same ID
		if whole, _ := unsplit(n.Args()); whole == nil && len(own) == 1 {
			return nil
		}
		var joined *ir.Node
		first := 0
		for _, end := range own {
			parts := lists.Clone(n.Args()[first:end])
			if joined != nil {
				parts = lists.Insert(parts, 0, joined)
			} else if whole, count := unsplit(parts); whole != nil {
				parts = lists.Replace(parts, 0, count, whole)
			}
			joined, first = ir.NewConcat(n.Axis(), parts...), end
		}
		return joined
	})
}

// unsplit returns the array of which the first so many parts are all the channels in order, or nil.
func unsplit(parts []*ir.Node) (whole *ir.Node, count int) {
	last, covered := parts[0].Rank()-1, 0
	for i, part := range parts {
		if part.Op != ir.Slice || part.Arg(0) != parts[0].Arg(0) || part.Arg(1).Op != ir.Const {
			break
		}
		if s := part.Slicing(); s.Axis != last || s.Step != 1 || int(part.Arg(1).Value.Int()) != covered {
			break
		}
		covered += part.Dims[last]
		if covered == part.Arg(0).Dims[last] {
			return part.Arg(0), i + 1
		}
	}
	return nil, 0
}
