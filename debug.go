package tenon

import (
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/format"
	"github.com/tenon-ml/tenon/internal/base/lru"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Print writes the caller's line, label, t's shape and its values to standard error, or to the writer of
// [SetDebugOutput]. It returns t, which need not be used.
//
// Inside [Compile], a loop, a branch or [Vmap] it prints each time that the line would run, in program order.
// Elsewhere it evaluates t now. On a device it prints when the call ends, but in a loop, a branch or Vmap there it
// only says, once, that it is left out. An exported function has no prints.
func (t Tensor) Print(label string) Tensor {
	source := here("Print")
	heading := fmt.Sprintf("%v: %s:", source.Line, label)
	now := func() error {
		if t.Err() != nil {
			writeDebug(heading + " " + t.String())
		} else {
			writeValuesOf(heading, *t.shape, t.String())
		}
		return nil
	}
	if t.Err() != nil || !tracingHere() {
		_ = now() // it cannot fail
		return t
	}
	dt, s := t.node.DType, *t.shape.withDims(t.node.Dims)
	show := func(call ir.Invocation) error {
		if call.Context.Value(mutedKey{}) == nil {
			x := call.Args[0]
			writeValuesOf(heading, *s.withDims(x.Dims), format.Whole(dt, x.Dims, x.Bytes))
		}
		return nil
	}
	omit := func() { writeDebug(heading + " <not printed, since a device cannot return it from here>") }
	recordEffect(source, heading+s.String(), &ir.Effect{Omit: omit}, show, now, func() *ir.Node {
		return ir.NewCast(t.node, format.Widest(dt))
	})
	return t
}

// Assert requires every element of the Bool tensor holds to be true, and returns t, which need not be used.
// The failure is an [*Error] of kind [ErrValue], with the caller's line and message.
//
// Inside [Compile], a loop, a branch, [Vmap] or a gradient it fails the whole call, on a device too. Elsewhere it
// evaluates holds now. The result then carries the failure, which is also written where [Tensor.Print] writes.
// An exported function has no assertions.
func (t Tensor) Assert(holds Tensor, message string) Tensor {
	source := here("Assert")
	violation := &fault.Fault{Kind: ErrValue, Message: message, Final: true}
	var all Tensor
	now := func() error {
		ok, err := Item[bool](all)
		if err == nil && !ok {
			return fault.Blame(violation, source)
		}
		return err
	}
	check := func(call ir.Invocation) error {
		if call.Args[0].Bytes[0] == 0 {
			return violation
		}
		return nil
	}
	all = recordSymbolic("Assert", func() Tensor {
		holds.requireKind(dtype.Boolean)
		return newTensor(ir.NewReduce(ir.Min, holds.node, ir.Span(0, holds.Rank())...), Shape{})
	}, t, holds)
	if tracingHere() {
		what := &ir.Effect{Asserts: true, Message: message}
		recordEffect(source, message, what, check, now, func() *ir.Node { usable(all); return all.node })
		return t
	}
	if err := attempt("Assert", func() { effects{{now: now}}.happen("Assert") }); err != nil {
		return failed(err)
	}
	return t
}

// effectRoutines lets equal effects share a lazy plan.
var effectRoutines = sync.OnceValue(func() *lru.Cache[*ir.Routine] {
	const mostKept = 1024
	return lru.New[*ir.Routine](mostKept)
})

// recordEffect logs a run of routine on what arg builds. Routines with one source and name must be alike.
func recordEffect(
	source *fault.Source, name string, what *ir.Effect, run func(ir.Invocation) error, now func() error,
	arg func() *ir.Node,
) {
	log := ownLog()
	// With its number in the key, an effect is not taken for an earlier one of the same line and values.
	key := fmt.Appendf(nil, "%s %d %d %s", source.Op, uintptr(source.Line), log.count, name)
	routine, ok := effectRoutines().Get(key)
	if !ok {
		routine = ir.NewRoutine(run)
		routine.Effect = what
		effectRoutines().Add(key, routine, 1)
	}
	e := effect{now: now}
	e.err = attempt(source.Op, func() {
		e.node = ir.NewEffect(routine, arg())
		ir.Stamp(e.node, source)
	})
	log.add(e)
}

var debugOutput struct {
	sync.Mutex
	w io.Writer
}

// SetDebugOutput sends what [Tensor.Print] writes to w, or to standard error again if w is nil. Each print is one
// call of Write, whose error is ignored, and calls never overlap.
func SetDebugOutput(w io.Writer) {
	debugOutput.Lock()
	defer debugOutput.Unlock()
	debugOutput.w = w
}

func writeDebug(text string) {
	debugOutput.Lock()
	defer debugOutput.Unlock()
	w := debugOutput.w
	if w == nil {
		w = os.Stderr
	}
	_, _ = io.WriteString(w, text+"\n") // a print must not change whether a call succeeds
}

func writeValuesOf(heading string, s Shape, values string) {
	separator := " "
	if s.Rank() > 1 {
		separator = "\n"
	}
	writeDebug(heading + " " + s.String() + separator + values)
}
