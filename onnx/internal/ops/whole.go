package ops

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// whole is a classical model as one function from a list of tensors to another. Such a model takes a microsecond or
// two for a row, which is less than it takes to pass values through a stage. Others gain nothing, and their
// weights would be packed twice if a run ever needed stages.
type whole struct {
	program *Program
	call    *tenon.Func[[]tensor, []tensor]
	inputs  []valueKind
	outputs atomic.Pointer[[]value] // with only their kinds and keys, which are the same in every trace

	needsStages atomic.Bool
}

// mostNodesInWhole keeps tracing short, since it has no context.
const mostNodesInWhole = 256

// newWhole returns nil for a program that must run as stages.
func newWhole(p *Program, m *wire.Model, options []tenon.Option) *whole {
	g := p.graphs[0]
	isClassical := func(n *node) bool { return strings.HasPrefix(n.op, "ai.onnx.ml.") }
	mayTakeLong := func(n *node) bool {
		isUnknown := func(slot int) bool { return slot != absent && g.constants[slot] == nil }
		return n.neverConstant || !n.constant && !slices.ContainsFunc(n.inputs, isUnknown)
	}
	if len(g.nodes) > mostNodesInWhole || !slices.ContainsFunc(g.nodes, isClassical) ||
		slices.ContainsFunc(g.nodes, mayTakeLong) {
		return nil
	}
	w := &whole{program: p}
	for _, input := range m.Graph.Inputs {
		kind := tensorKind
		if input.Type == wire.StringType {
			kind = stringKind
		}
		if input.NotTensor || p.HasDefault(input.Name) {
			return nil
		}
		w.inputs = append(w.inputs, kind)
	}
	w.call = tenon.Compile(w.trace, options...)
	return w
}

// trace gives no tensors if it fails, and leaves it to the stages to go on or to say why.
func (w *whole) trace(inputs []tensor) (outputs []tensor) {
	g := w.program.graphs[0]
	f := (&evaluation{mode: tracing, program: w.program, ctx: context.Background()}).newFrame(g)
	for i, slot := range g.inputs {
		f.slots[slot] = &value{kind: w.inputs[i], tensor: inputs[i]}
	}
	var kinds []value
	err := attempt(func() {
		for _, v := range f.results() {
			if v.kind != tensorKind && v.kind != stringKind && v.kind != rowsKind {
				check(errEndOfStage)
			}
			outputs = append(outputs, (&value{tensor: v.tensor, host: v.host}).asTensor())
			kinds = append(kinds, value{kind: v.kind, keys: v.keys, ready: true})
		}
	})
	if err != nil {
		w.needsStages.Store(errors.Is(err, tenon.ErrTraced))
		return nil
	}
	w.outputs.Store(&kinds)
	return outputs
}

// run returns nil if the stages must do it.
func (w *whole) run(e *evaluation, inputs []Input) []any {
	if w == nil || w.needsStages.Load() || len(inputs) != len(w.inputs) {
		return nil
	}
	tensors := make([]tensor, len(inputs))
	for _, input := range inputs {
		t, ok := input.Value.(tensor)
		if !ok {
			t = e.imported(input.Value).tensor
		}
		tensors[slices.Index(w.program.graphs[0].inputs, w.program.slots[input.Name])] = t
	}
	results := must(w.call.Call(e.ctx, tensors))
	if len(results) == 0 {
		return nil
	}
	outputs, kinds := make([]any, len(results)), *w.outputs.Load()
	for i, t := range results {
		if kinds[i].kind == tensorKind {
			outputs[i] = t
			continue
		}
		v := kinds[i]
		v.tensor = t
		outputs[i] = e.exported(&v)
	}
	return outputs
}
