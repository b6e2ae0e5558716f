package autodiff

import (
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
)

func pullTransfer(s *step, g *ir.Node, _ int) *ir.Node {
	if x := s.args[0]; x.Place() != device.Anywhere {
		return ir.NewTransfer(g, x.Place(), x.Split())
	}
	return g
}

func batchTransfer(b *batching) []*ir.Node {
	place, split := b.Destination()
	return one(ir.NewTransfer(b.args[0], place, split.Batched()))
}
