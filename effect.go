package tenon

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// No result leads to a print or an assertion, so each goes into a log of its goroutine. When a traced function
// returns, whileTracing takes out what it added. A loop, a branch or a call then gets one more result, a token that
// waits for those effects, and logs that in their place. With no traced function around it, an effect happens at once.

// effect is a print, an assertion or a token.
type effect struct {
	node *ir.Node
	now  func() error // what evaluating node would do, with no plan; nil for a token
	err  *Error       // in place of the others: it could not be recorded

	serial uint64
}

type effects []effect

// effectLog is the effects that one goroutine's open traces have yet to take.
type effectLog struct {
	pending effects
	count   int // since the outermost of those began
}

var (
	effectsLogged atomic.Uint64 // so that a trace during which there was none does not look for its log
	effectLogs    sync.Map      // of *effectLog, by goroutine
)

// goroutine returns the heading of the caller's stack, which has its number.
func goroutine() string {
	var stack [40]byte
	heading, _, _ := bytes.Cut(stack[:runtime.Stack(stack[:], false)], []byte("["))
	return string(heading)
}

// ownLog is for a goroutine that is tracing.
func ownLog() *effectLog {
	log, _ := effectLogs.LoadOrStore(goroutine(), &effectLog{})
	return log.(*effectLog)
}

func (l *effectLog) add(e effect) {
	e.serial = effectsLogged.Add(1)
	l.pending = append(l.pending, e)
	l.count++
}

// takeEffects removes what this goroutine has logged since effectsLogged was mark. The stack of
// a function that has panicked still looks as if it were being traced.
func takeEffects(mark uint64, panicked bool) (taken effects) {
	id := goroutine()
	found, ok := effectLogs.Load(id)
	if !ok {
		return nil
	}
	log := found.(*effectLog)
	if first := slices.IndexFunc(log.pending, func(e effect) bool { return e.serial > mark }); first >= 0 {
		taken, log.pending = lists.Clone(log.pending[first:]), log.pending[:first]
	}
	if len(log.pending) == 0 && (panicked || !tracingHere()) {
		effectLogs.Delete(id)
	}
	return taken
}

func (es effects) nodes() (nodes []*ir.Node) {
	for _, e := range es {
		nodes = append(nodes, e.node)
	}
	return nodes
}

func (es effects) token(source *fault.Source) *ir.Node {
	token := ir.NewToken(es.nodes()...)
	ir.Stamp(token, source)
	return token
}

// after returns a traced function's results, and then a token if it had effects.
func (es effects) after(results []*ir.Node, source *fault.Source) []*ir.Node {
	if len(es) == 0 {
		return results
	}
	return append(slices.Clip(results), es.token(source))
}

// before returns n's value in a node that waits for the effects.
func (es effects) before(n *ir.Node, source *fault.Source) *ir.Node {
	if len(es) == 0 {
		return n
	}
	n = ir.NewBarrier(n, es.nodes()...)
	ir.Stamp(n, source)
	return n
}

// happen hands the effects to the function that is being traced, or else runs them.
func (es effects) happen(op string) {
	if len(es) == 0 {
		return
	}
	if tracingHere() {
		log := ownLog()
		for _, e := range es {
			log.add(e)
		}
		return
	}
	for _, e := range es {
		if err := publicError(op, e.run()); err != nil {
			writeDebug(err.Error()) // the caller may well drop the results that carry it
			panic(err)
		}
	}
}

func (e effect) run() error {
	if e.now != nil {
		return e.now()
	}
	return engine.Eval(context.Background(), []*ir.Node{e.node}, engine.Options{})
}

// withoutToken undoes after for the results of an operation that has so many of its own, and lets the token happen.
func withoutToken(results []*ir.Node, count int, source *fault.Source) []*ir.Node {
	if len(results) > count {
		ir.Stamp(results[count], source)
		effects{{node: results[count]}}.happen(source.Op)
	}
	return results[:count]
}

// mutedKey marks the context of a run that only repeats another, and so must not print.
type mutedKey struct{}

func muted(ctx context.Context) context.Context { return context.WithValue(ctx, mutedKey{}, true) }

// hostPrints takes out the prints that are in no loop or branch, so that a device can return their values.
func (es effects) hostPrints() (rest effects, routines []*ir.Routine, values []*ir.Node) {
	for _, e := range es {
		if e.now != nil && !e.node.Arg(0).Effect().Asserts {
			call := e.node.Arg(0)
			routines, values = append(routines, call.Callback().Routine), append(values, call.Arg(0))
		} else {
			rest = append(rest, e)
		}
	}
	return rest, routines, values
}

// printReturned runs the routines of hostPrints on the values that a call gave.
func printReturned(ctx context.Context, routines []*ir.Routine, values []*ir.Node) error {
	for i, routine := range routines {
		value := values[i]
		t := Tensor{value, new(NewShape(DType(value.DType), value.Dims...))}
		err := t.read("String", t.DType(), func(data []byte) {
			args := []ir.Array{{Type: value.Type(), Bytes: data}}
			_ = routine.Run(ir.Invocation{Context: ctx, Args: args}) // a print cannot fail
		})
		if err != nil {
			return err
		}
	}
	return nil
}
