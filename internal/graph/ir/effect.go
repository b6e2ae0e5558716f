package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// An effect is a Callback that runs for what it does: a print or an assertion. Its one result means nothing, and only
// a Barrier takes it, so that some output leads to it. Effects run in the order of their graph. Neither they nor
// the operations whose bodies have them are pruned or folded, and a derivative that repeats work leaves them out.

// Effect describes a Routine to a device, which cannot run it.
type Effect struct {
	// Asserts means that the argument is a Bool, and that the routine fails with Message if that is false.
	Asserts bool
	Message string
	// Omit is called when any other effect is left out of a device's program.
	Omit func()
}

// NewEffect returns the result of a routine that has an Effect.
func NewEffect(routine *Routine, arg *Node) *Node {
	return NewCallback(routine, []SizedType{{DType: dtype.Bool}}, arg)[0]
}

// NewToken returns a Bool of rank 0 that comes after effects, in their order.
func NewToken(effects ...*Node) *Node {
	return NewBarrier(NewConst(dtype.Bool, nil, dtype.Int(0)), effects...)
}

// Effect returns nil unless the operation is itself an effect.
func (d *Def) Effect() *Effect {
	if d.Op != Callback {
		return nil
	}
	return d.Callback().Routine.Effect
}

// HasEffects reports whether running the operation may run an effect.
func (d *Def) HasEffects() bool { return d.IsTuple() && d.tupleHasEffects() }

func (d *Def) tupleHasEffects() bool {
	return d.Effect() != nil || slices.ContainsFunc(d.bodiesRun(), func(body *Func) bool { return body.effects })
}

// bodiesRun leaves out the body that only a gradient runs.
func (d *Def) bodiesRun() []*Func {
	if d.Op == CustomGradient {
		return d.Bodies[:1]
	}
	return d.Bodies
}

// WithoutEffects returns nodes with the values of roots, from which no effect can be reached.
func WithoutEffects(roots []*Node) []*Node {
	return copyChanged(roots, hasArgs, func(n *Node, args []*Node, changed bool) *Node {
		if !changed && !n.HasEffects() {
			return nil
		}
		return CopyWithoutEffects(n, args)
	})
}

// CopyWithoutEffects returns n's operation on args. It has no effect in its bodies, and waits for none.
func CopyWithoutEffects(n *Node, args []*Node) *Node {
	def := n.Def
	if n.Op == Barrier {
		args = slices.DeleteFunc(lists.Clone(args), isEffectResult)
	}
	if n.HasEffects() {
		def.Bodies = lists.Clone(def.Bodies)
		for i, body := range def.bodiesRun() {
			def.Bodies[i] = body.WithoutEffects()
		}
	}
	return New(def, args...)
}

// WithoutEffects returns a function with the same values as f.
func (f *Func) WithoutEffects() *Func {
	if !f.effects {
		return f
	}
	params := ParamsLike(f.Params...)
	return NewFunc(params, f.Rebuild(params, CopyWithoutEffects))
}

func isEffectResult(n *Node) bool {
	args := n.Args()
	return n.Op == Result && len(args) > 0 && args[0].Effect() != nil
}
