// Package export turns the trace of a compiled function into an ONNX model.
//
// Each node of the trace becomes a view of a tensor of the ONNX graph, so that permutations and broadcasts
// are written only where an operator needs them. Sizes that vary become arithmetic on the inputs' shapes.
package export

import (
	"context"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/traced"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// Request is a function to export.
type Request struct {
	Function, Argument any // as for [traced.Record]
	Inputs             []Input
	Variables          []Variable
	// These replace the names that inputs and outputs get from their paths.
	InputNames, OutputNames map[string]string
	ExternalData            bool
}

// Input is a tensor of the argument.
type Input struct {
	Path      string
	Sizes     []int
	Variables []int // for each axis, or -1 if it is fixed
}

// Write writes the function to a file. Its errors are faults, except for those of the file and the context.
func Write(ctx context.Context, path string, r Request) error {
	t, err := r.trace(ctx)
	var m *model
	if err == nil {
		m, err = r.build(t)
	}
	if err == nil {
		err = m.write(ctx, path, r.ExternalData)
	}
	return traced.PublicError("Export", err)
}

// Error returns a *tenon.Error for a bad argument.
func Error(format string, args ...any) error {
	return traced.PublicError("Export", fault.New(fault.ErrValue, format, args...))
}

// model is a finished graph.
type model struct {
	graph     *graph
	opset     int
	axisNames map[size]string
}

func (r *Request) build(t *trace) (m *model, err error) {
	b := &builder{graph: &graph{made: map[string]*tensor{}}, opset: usualOpset, constants: map[string]*tensor{}}
	defer func() {
		failure := recover()
		if f, ok := failure.(*fault.Fault); ok {
			err = fault.Blame(f, b.source)
		} else if failure != nil {
			panic(failure)
		}
	}()
	if len(t.Outputs) == 0 {
		fault.Raise(fault.ErrValue, "the function returns no tensor")
	}
	inputNames, outputNames := r.portNames(t.OutputPaths)
	main := b.graph
	var args []*value
	for i, param := range t.Inputs {
		b.requireType(param.DType)
		input := &tensor{dt: param.DType, sizes: sizesOf(param), name: inputNames[i]}
		b.graph.inputs = append(b.graph.inputs, input)
		args = append(args, whole(b.convert(input, carrier(input.dt))).as(input.dt))
	}
	for variable := range r.Variables {
		b.variables = append(b.variables, func() *tensor { return r.readVariable(b, main.inputs, variable) })
	}
	for i, result := range b.translate(t.Inputs, args, t.Outputs) {
		b.source = t.Outputs[i].Source
		b.requireType(t.Outputs[i].DType)
		y := b.convert(b.guarded(b.dense(result), t.guards), t.Outputs[i].DType)
		if y.node == nil || y.name != "" {
			y = b.add("Identity", list(y), list(y)).outputs[0]
		}
		y.name = outputNames[i]
		main.outputs = append(main.outputs, y)
	}
	tidy(main)
	return &model{main, b.opset, r.axisNames(t)}, nil
}

// readVariable returns the size of the first axis that has a variable.
func (r *Request) readVariable(b *builder, inputs []*tensor, variable int) *tensor {
	i := slices.IndexFunc(r.Inputs, func(input Input) bool { return slices.Contains(input.Variables, variable) })
	axis := slices.Index(r.Inputs[i].Variables, variable)
	attributes := []attribute{{"start", axis}, {"end", axis + 1}}
	return b.emit("Shape", dtype.I64, []size{one}, list(inputs[i]), attributes...)
}

// guarded returns x by way of a node that fails, unless the sizes pass the guards.
func (b *builder) guarded(x *tensor, guards []symbolic.Guard) *tensor {
	if len(guards) == 0 {
		return x
	}
	shape := b.shape(x.sizes...) // if this is empty, the sums below still wait for the checks
	for _, guard := range guards {
		left, right, relation := guard.Sides()
		var fails *tensor
		switch relation {
		case "==":
			fails = b.apply("Not", b.apply("Equal", b.count(left), b.count(right)))
		case "!=":
			fails = b.apply("Equal", b.count(left), b.count(right))
		case "<":
			fails = b.apply("LessOrEqual", b.count(right), b.count(left))
		default:
			fails = b.apply("Less", b.count(right), b.count(left))
		}
		shape = b.apply("Add", shape, b.zeroUnless(fails, "requires "+guard.String()))
	}
	return b.reshapeTo(x, x.sizes, shape)
}

// portNames returns the names of the inputs and of the outputs.
func (r *Request) portNames(outputPaths []string) (inputs, outputs []string) {
	taken := map[string]bool{}
	name := func(kind string, paths []string, chosen map[string]string) (names []string) {
		for path := range chosen {
			if !slices.Contains(paths, path) {
				fault.Raise(fault.ErrValue, "there is no %s %q to name; there are %q", kind, path, paths)
			}
		}
		for _, path := range paths {
			name, isChosen := chosen[path]
			switch {
			case isChosen:
			case path == "":
				name = kind
			case '0' <= path[0] && path[0] <= '9', taken[path]: // a place in a slice, or a state that is passed on
				name = kind + "." + path
			default:
				name = path
			}
			if name == "" || !utf8.ValidString(name) {
				fault.Raise(fault.ErrValue, "the name %q of an %s is empty or not UTF-8", name, kind)
			}
			if taken[name] {
				fault.Raise(fault.ErrValue, "two of the inputs and outputs have the name %q", name)
			}
			taken[name] = true
			names = append(names, name)
		}
		return names
	}
	var inputPaths []string
	for _, input := range r.Inputs {
		inputPaths = append(inputPaths, input.Path)
	}
	return name("input", inputPaths, r.InputNames), name("output", outputPaths, r.OutputNames)
}

// axisNames names the sizes of the inputs and outputs that vary. To ONNX equal names mean equal sizes,
// so a size that is not a variable has its axis's name only if no other size does.
func (r *Request) axisNames(t *trace) map[size]string {
	names, taken := map[size]string{}, map[string]bool{}
	for _, v := range r.Variables {
		taken[v.Name] = true
	}
	for i, s := range t.variables {
		if s.Resolved() == s {
			names[s] = r.Variables[i].Name
		}
	}
	for i, port := range slices.Concat(t.Outputs, t.Inputs) {
		for axis, s := range sizesOf(port) {
			if !varies(s) || names[s] != "" {
				continue
			}
			name := s.String()
			if i < len(t.Outputs) && t.OutputAxes[i][axis] != "" && !taken[t.OutputAxes[i][axis]] {
				name = t.OutputAxes[i][axis]
			}
			names[s] = unusedName(name, taken)
		}
	}
	return names
}

// unusedName returns a name that is not taken, with a number if need be, and takes it.
func unusedName(wanted string, taken map[string]bool) string {
	name := wanted
	for number := 2; taken[name]; number++ {
		name = wanted + "_" + strconv.Itoa(number)
	}
	taken[name] = true
	return name
}
