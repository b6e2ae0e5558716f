package onnx

import (
	"cmp"
	"context"
	"slices"
	"unicode/utf8"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/export"
)

// ExportOptions adjust [Export]. With the zero value, the file takes only the sizes of the example.
type ExportOptions struct {
	// Varying lists the axes that may have other sizes.
	Varying []VaryingAxis

	// InputNames and OutputNames map paths, as [tenon.Leaves] gives them, to names in the file. Any other tensor is
	// named by its path. One that is alone has the path "", and is "input" or "output" by default.
	InputNames, OutputNames map[string]string

	// ExternalData puts the weights in a second file beside the first, as it does anyway past 2 GB.
	ExternalData bool
}

// VaryingAxis is an axis of the inputs whose size an exported model leaves open.
type VaryingAxis struct {
	// Axis is a name or a position. It varies in every input that has it.
	Axis tenon.Axis
	// Inputs, if given, has the paths of the only inputs that are meant.
	Inputs []string
	// Name is the axis's name in the file. An axis that is given by position needs one.
	// Axes with one name have one size, and the limits of them all.
	Name string

	// Min, Max and MultipleOf, if not 0, narrow the sizes that the file must serve, which are otherwise all from 1 on.
	Min, Max, MultipleOf int
}

// Export writes f, with the tensors that it captures, as an ONNX file. The example gives the inputs' types and
// sizes, and its values do not matter. The file appears whole or not at all.
//
// An operation that ONNX cannot express is an error that matches [errors.ErrUnsupported], and names its line.
// So is code that depends on the size of a varying axis, as [tenon.Tensor.Size] does. At sizes where f fails, such
// as a text that is longer than its table of positions, so does the file.
func Export[In, Out any](ctx context.Context, path string, f *tenon.Func[In, Out], example In, o ExportOptions) error {
	if ctx == nil {
		return export.Error("the context is nil")
	}
	leaves, err := tenon.Leaves(&example)
	if err != nil {
		return err
	}
	r := export.Request{
		Function: f, Argument: &example,
		InputNames: o.InputNames, OutputNames: o.OutputNames, ExternalData: o.ExternalData,
	}
	for _, leaf := range leaves {
		if err := leaf.Tensor.Err(); err != nil {
			return err
		}
		fixed := slices.Repeat([]int{-1}, leaf.Tensor.Rank())
		r.Inputs = append(r.Inputs, export.Input{Path: leaf.Path, Sizes: leaf.Tensor.Shape().Sizes(), Variables: fixed})
	}
	for _, axis := range o.Varying {
		if err := axis.addTo(&r, leaves); err != nil {
			return err
		}
	}
	return export.Write(ctx, path, r)
}

// addTo gives the axis a variable, in each input that has it.
func (a VaryingAxis) addTo(r *export.Request, leaves []tenon.Leaf) error {
	variable, err := a.variableIn(r)
	if err != nil {
		return err
	}
	v, found := &r.Variables[variable], []string{}
	for i, leaf := range leaves {
		position, ok := leaf.Tensor.Shape().Lookup(a.Axis)
		if !ok || len(a.Inputs) > 0 && !slices.Contains(a.Inputs, leaf.Path) {
			continue
		}
		input := r.Inputs[i]
		if other := input.Variables[position]; other >= 0 && other != variable {
			return export.Error("axis %v of input %q is both %q and %q",
				a.Axis, leaf.Path, r.Variables[other].Name, v.Name)
		}
		if v.Example >= 0 && v.Example != input.Sizes[position] {
			return export.Error("axis %q has the size %d in input %q, and %d in another; use Inputs to tell them apart",
				v.Name, input.Sizes[position], leaf.Path, v.Example)
		}
		v.Example, input.Variables[position] = input.Sizes[position], variable
		found = append(found, leaf.Path)
	}
	for _, path := range a.Inputs {
		if !slices.Contains(found, path) {
			return export.Error("there is no input %q with an axis %v", path, a.Axis)
		}
	}
	if len(found) == 0 {
		return export.Error("no input has an axis %v", a.Axis)
	}
	return nil
}

// variableIn finds or adds the variable that has the axis's name, and narrows it to the axis's limits.
func (a VaryingAxis) variableIn(r *export.Request) (int, error) {
	if a.Name == "" && a.Axis <= tenon.Unnamed {
		return 0, export.Error("the varying axis %v needs a Name", a.Axis)
	}
	name := cmp.Or(a.Name, a.Axis.String())
	if min(a.Min, a.Max, a.MultipleOf) < 0 || !utf8.ValidString(name) {
		return 0, export.Error("axis %q has a negative limit, or a name that is not UTF-8", name)
	}
	variable := slices.IndexFunc(r.Variables, func(v export.Variable) bool { return v.Name == name })
	if variable < 0 {
		variable = len(r.Variables)
		r.Variables = append(r.Variables, export.Variable{Name: name, Example: -1, Min: 1, MultipleOf: 1})
	}
	v := &r.Variables[variable]
	v.Min = max(v.Min, a.Min)
	v.Max = min(cmp.Or(v.Max, a.Max), cmp.Or(a.Max, v.Max))
	if a.MultipleOf > 0 && v.MultipleOf > 1 && a.MultipleOf != v.MultipleOf {
		return 0, export.Error("axis %q has both %d and %d for MultipleOf; give one", name, v.MultipleOf, a.MultipleOf)
	}
	v.MultipleOf = max(v.MultipleOf, a.MultipleOf)
	return variable, nil
}
