package selection

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// transposeMasks stores a mask or a bias that several heads share with its queries innermost. The
// kernel's vectors run along the queries, so it would otherwise gather every element for each head.
func (s *selector) transposeMasks(n *ir.Node) *ir.Node {
	if !s.machine.Generates() || n.Dims[n.Rank()-2] < 2*fewestLanes {
		return nil
	}
	a, args := ir.UnpackAttention(&n.Def, n.Args()), lists.Clone(n.Args())
	for i, arg := range args {
		if arg != a.Bias && arg != a.Mask || arg.Op != ir.Broadcast {
			continue
		}
		source := arg.Arg(0)
		query, key := slices.Index(arg.BroadcastTo(), n.Rank()-2), slices.Index(arg.BroadcastTo(), n.Rank()-1)
		isShared := source.Count() < arg.Count()
		if !isShared || query < 0 || key < query || source.Dims[query] == 1 || source.Dims[key] == 1 {
			continue
		}
		order := ir.EndingWith(source.Rank(), query)
		args[i] = ir.NewBroadcast(s.inRowMajor(ir.Permute(source, order)), arg.Dims, ir.Pick(arg.BroadcastTo(), order))
	}
	if slices.Equal(args, n.Args()) {
		return nil
	}
	return ir.New(n.Def, args...)
}
