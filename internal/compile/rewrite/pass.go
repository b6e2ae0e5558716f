package rewrite

import (
	"context"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/dump"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Pass turns a graph into an equal one.
type Pass struct {
	Name string
	// Needed spares most graphs a pass that would find nothing. If it is nil, all need it.
	Needed func(g *ir.Graph) bool
	Run    func(ctx context.Context, g *ir.Graph) (*ir.Graph, error)
}

// Verify has every pass's result checked, as it is while anything is dumped. Tests set it.
var Verify atomic.Bool

// Run takes g through the passes in order.
func Run(ctx context.Context, g *ir.Graph, passes ...Pass) (_ *ir.Graph, err error) {
	for _, pass := range passes {
		if pass.Needed == nil || pass.Needed(g) {
			if g, err = pass.Run(ctx, g); err != nil {
				return nil, err
			}
			if err := verify(pass.Name, g); err != nil {
				return nil, err
			}
		}
		dump.Stage(pass.Name, g)
	}
	return g, nil
}

func verify(pass string, g *ir.Graph) error {
	if !Verify.Load() && !dump.Enabled() {
		return nil
	}
	if err := g.Verify(); err != nil {
		return fault.New(fault.ErrBackend, "internal error in the compiler: after pass %s, %v", pass, err)
	}
	return nil
}
