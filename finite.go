package tenon

import (
	"context"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// CheckFinite turns on or off, for the whole process, the search for NaN and infinity. While it is on, a call or an
// evaluation whose results have one fails with an [*Error] of kind [ErrValue]. That names the line and the
// operation where it arose, or the argument or the tensor that it came in with.
//
// Only values that reach a result count, and a NaN that ArgMax, ArgMin, a sort or a cast turns into an integer.
// An infinity that was written as a number, or a -Inf that came in, is taken for a mask. Every size gets a trace of
// its own, and nothing is updated in place.
func CheckFinite(on bool) {
	if !on {
		finiteCheck.Store(nil)
		return
	}
	finiteCheck.Store(&finiteChecker{engine.EvalFinite, engine.Swallowed, engine.RequireFinite})
}

// finiteChecker keeps the search out of a program that never calls CheckFinite.
type finiteChecker struct {
	eval      func(ctx context.Context, roots []*ir.Node, o engine.Options) error
	swallowed func(roots []*ir.Node) []*ir.Node
	require   func(p engine.Program, outputs []*ir.Node, arguments []string) engine.Program
}

var finiteCheck atomic.Pointer[finiteChecker]

// evalChecked evaluates nodes if CheckFinite is on.
func evalChecked(ctx context.Context, o engine.Options, nodes ...*ir.Node) error {
	if check := finiteCheck.Load(); check != nil {
		return check.eval(ctx, append([]*ir.Node(nil), nodes...), o) // the caller's list stays on its stack
	}
	return nil
}

// argumentNames describes each leaf of a call's argument.
func argumentNames(in treeRef) []string {
	_, names := leavesAt(in)
	for i, path := range names {
		names[i] = "the argument"
		if path != "" {
			names[i] += " at " + path
		}
	}
	return names
}
