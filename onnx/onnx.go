// Package onnx runs ONNX models, with no shared library.
//
//	model, err := onnx.Load("model.onnx", onnx.Options{})
//	outputs, err := model.Run(ctx, map[string]tenon.Tensor{"input": x})
//
// One loaded model serves every batch size and length. It is also a plain function of tensors,
// [Model.Apply], which can be part of a larger compiled function, or be differentiated.
// docs/onnx.md lists the operators and the limits.
package onnx

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/ops"
	"github.com/tenon-ml/tenon/onnx/internal/weights"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// Options adjust [Load] and [Parse]. The zero value is ready to use.
type Options struct {
	// Named gives the axes of the outputs the names that the file declares for them.
	Named bool
	// Compile is passed to [tenon.Compile] for [Model.Run].
	Compile []tenon.Option
}

// Model is a loaded model. It never changes, and is safe to use from many goroutines.
type Model struct {
	program         *ops.Program
	inputs, outputs []*port
	accepted        map[string]*port // the inputs and the weights
	metadata        map[string]string
	named           bool
}

// Load reads a model, and checks every node. If operators are not supported, the error
// lists them all and matches [errors.ErrUnsupported].
//
// Weights are read when they are first needed. If a file has been overwritten or cut by then, the call gives
// an error that names it. External data must lie within the model's folder.
func Load(path string, o Options) (*Model, error) {
	store, data, err := weights.Open(path)
	if err != nil {
		return nil, fmt.Errorf("onnx: %w", err)
	}
	defer store.Close()
	m, err := newModel(data, store, o)
	if err != nil {
		return nil, fmt.Errorf("onnx: %s: %w", path, err)
	}
	return m, nil
}

// Parse is [Load] for a model in memory, such as an embedded file. The caller no longer writes to data.
func Parse(data []byte, o Options) (*Model, error) {
	m, err := newModel(data, &weights.Store{}, o)
	if err != nil {
		return nil, fmt.Errorf("onnx: %w", err)
	}
	return m, nil
}

func newModel(data []byte, store *weights.Store, o Options) (*Model, error) {
	file, err := wire.ReadModel(data)
	if err != nil {
		return nil, err
	}
	m := &Model{accepted: map[string]*port{}, metadata: file.Metadata, named: o.Named}
	m.program, err = ops.Load(file, store, o.Compile)
	if err != nil {
		return nil, err
	}
	for _, t := range file.Graph.Initializers {
		if weight := m.program.Weight(t.Name); weight != (tenon.Tensor{}) {
			m.accepted[t.Name] = portFor(t.Name, weight.Shape())
		}
	}
	for _, info := range file.Graph.Inputs {
		port, err := declaredPort(info)
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", info.Name, err)
		}
		if !m.program.HasDefault(info.Name) {
			m.inputs = append(m.inputs, port)
		}
		m.accepted[info.Name] = port
	}
	for i, info := range file.Graph.Outputs {
		port, err := declaredPort(info)
		if err != nil {
			return nil, fmt.Errorf("output %q: %w", info.Name, err)
		}
		port.setKeys(m.program.Keys(i))
		m.outputs = append(m.outputs, port)
	}
	return m, nil
}

// Inputs describes the inputs that must be given, in the file's order.
func (m *Model) Inputs() []Port { return clonePorts(m.inputs) }

// Outputs describes the outputs, in the file's order. Their sizes are only what the file claims.
func (m *Model) Outputs() []Port { return clonePorts(m.outputs) }

// Metadata returns the file's metadata_props, where exporters put such things as class names.
func (m *Model) Metadata() map[string]string { return maps.Clone(m.metadata) }

// Weights returns the main graph's initializers of numbers. A tensor of the same shape,
// passed among the inputs under one's name, takes its place.
func (m *Model) Weights() map[string]tenon.Tensor {
	found := map[string]tenon.Tensor{}
	for name := range m.accepted {
		if t := m.program.Weight(name); t != (tenon.Tensor{}) {
			found[name] = t
		}
	}
	return found
}

// Run computes the outputs, and stops when ctx does. One compilation serves a range of input
// sizes. The model is compiled in stretches if some shape depends on the data.
//
// An input's axes go by position, except that one whose names are those that the file declares,
// in another order, goes by name.
//
// Run gives every output that can be a tensor. A classifier's sequence of maps comes as one with a row for each map,
// and a column for each of [Port.Keys]. Strings and other sequences are left out; [Model.RunValues] gives those too.
func (m *Model) Run(ctx context.Context, inputs map[string]tenon.Tensor) (map[string]tenon.Tensor, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	return m.tensors(call(m, inputs, func(in []ops.Input) ([]any, error) { return m.program.Run(ctx, in) }))
}

// Measure returns the kernels that [Model.Run] runs for inputs, timed as by [tenon.Explanation.Measure], with the
// nodes' names as their labels. If the model runs in stretches, each comes once, and the nodes between them not at all.
func (m *Model) Measure(ctx context.Context, inputs map[string]tenon.Tensor) (e tenon.Explanation, err error) {
	if ctx == nil {
		return e, errNilContext
	}
	_, err = call(m, inputs, func(in []ops.Input) (_ []any, err error) {
		e, err = m.program.Measure(ctx, in)
		return nil, err
	})
	return e, err
}

var errNilContext = errors.New("onnx: the context is nil")

// Apply is [Model.Run] as a plain function: it only records the operations, and so can be used
// inside [tenon.Compile] and the other transforms. There, a shape that depends on the data is
// a [tenon.ErrTraced]. So that no draw is repeated, a random operator without a seed is a [tenon.ErrValue] there.
func (m *Model) Apply(inputs map[string]tenon.Tensor) (map[string]tenon.Tensor, error) {
	return m.tensors(call(m, inputs, func(in []ops.Input) ([]any, error) { return m.program.Apply(in) }))
}

// call checks the inputs, and gives them to f.
func call[V comparable](m *Model, inputs map[string]V, f func([]ops.Input) ([]any, error)) ([]any, error) {
	if m == nil || m.program == nil {
		return nil, errors.New("onnx: the Model was not made by Load or Parse")
	}
	checked, err := check(m, inputs)
	if err != nil {
		return nil, fmt.Errorf("onnx: %w", err)
	}
	results, err := f(checked)
	if err != nil {
		return nil, fmt.Errorf("onnx: %w", err)
	}
	return results, nil
}

// tensors names those of a call's results that can be tensors.
func (m *Model) tensors(results []any, err error) (map[string]tenon.Tensor, error) {
	if err != nil {
		return nil, err
	}
	outputs := make(map[string]tenon.Tensor, len(results))
	for i, result := range results {
		t, ok := result.(tenon.Tensor)
		if rows, areRows := result.(ops.Rows); areRows {
			t, ok = rows.Values, true
		}
		if ok && m.named {
			t = m.outputs[i].named(t)
		}
		if ok {
			outputs[m.outputs[i].Name] = t
		}
	}
	if len(outputs) == 0 && slices.ContainsFunc(m.outputs, func(p *port) bool { return !p.isOptional() }) {
		return nil, fmt.Errorf("onnx: %w: none of the outputs %v is a tensor of numbers; use RunValues",
			tenon.ErrDType, m.outputs)
	}
	return outputs, nil
}

// check returns the inputs in the file's order of axes, without names. Of several problems, it gives that of the
// first name in the alphabet.
func check[V comparable](m *Model, inputs map[string]V) ([]ops.Input, error) {
	checked := make([]ops.Input, 0, len(inputs))
	var absent V
	var problem error
	var culprit string
	for name, given := range inputs {
		var accepted any
		var err error
		switch port, ok := m.accepted[name]; {
		case !ok:
			err = fmt.Errorf("%w: the model has no input %q; it takes %v", tenon.ErrValue, name, m.inputs)
		case given == absent:
			continue
		default:
			accepted, err = port.acceptValue(given, port.declared.Containers)
			if err != nil {
				err = fmt.Errorf("input %q: %w", name, err)
			}
		}
		if err != nil && (problem == nil || name < culprit) {
			problem, culprit = err, name
		}
		checked = append(checked, ops.Input{Name: name, Value: accepted})
	}
	if problem != nil {
		return nil, problem
	}
	var missing []*port
	for _, port := range m.inputs {
		switch {
		case inputs[port.Name] != absent:
		case port.isOptional():
			checked = append(checked, ops.Input{Name: port.Name})
		default:
			missing = append(missing, port)
		}
	}
	if missing != nil {
		return nil, fmt.Errorf("%w: missing inputs %v", tenon.ErrValue, missing)
	}
	return checked, nil
}
