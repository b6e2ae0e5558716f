package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain M.onnx",
		Short: "Show the kernels that an ONNX model runs as",
		Long: "List the fused kernels of an ONNX model, or print it as a StableHLO module whose function main\n" +
			"takes the model's inputs in order. An input without --input has the shape that the file\n" +
			"declares, with 1 for each size that is left open.",
		Example: "  tenon explain model.onnx --input input_ids=ids.npy\n  tenon explain model.onnx --stablehlo > model.mlir",
		Args:    cobra.ExactArgs(1),
	}
	files, asStableHLO := inputFlag(cmd), cmd.Flags().Bool("stablehlo", false, "print StableHLO, with the weights as constants")
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		model, err := onnx.Load(args[0], onnx.Options{})
		if err != nil {
			return err
		}
		return explain(cmd, model, files, *asStableHLO)
	})
	return cmd
}

func explain(cmd *cobra.Command, model *onnx.Model, files inputFiles, asStableHLO bool) error {
	given, err := files.load()
	if err != nil {
		return err
	}
	inputs, err := sampleInputs(model, given)
	if err != nil {
		return err
	}
	var refusal error
	f := tenon.Compile(func(inputs []tenon.Tensor) (outputs []tenon.Tensor) {
		for i, port := range model.Inputs() {
			given[port.Name] = inputs[i]
		}
		var results map[string]tenon.Tensor
		results, refusal = model.Apply(given)
		for _, port := range model.Outputs() {
			outputs = append(outputs, results[port.Name])
		}
		return outputs
	})
	kernels, err := f.Explain(cmd.Context(), inputs)
	if err := cmp.Or(refusal, err); err != nil {
		return err
	}
	if asStableHLO {
		return f.WriteStableHLO(cmd.Context(), cmd.OutOrStdout(), inputs)
	}
	if kernels, err = kernels.Measure(cmd.Context()); err != nil {
		return err
	}
	for i := range kernels.Kernels {
		kernels.Kernels[i].Lines = nil // they are the importer's
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), kernels)
	return err
}

// sampleInputs returns a tensor for each of the model's inputs, in order.
func sampleInputs(model *onnx.Model, given map[string]tenon.Tensor) (inputs []tenon.Tensor, _ error) {
	for _, port := range model.Inputs() {
		if t, ok := given[port.Name]; ok {
			inputs = append(inputs, t)
			continue
		}
		if port.DType == 0 || port.Sizes == nil {
			return nil, fmt.Errorf("the file does not give the shape of the input %v; use --input", port)
		}
		sizes := slices.Clone(port.Sizes)
		for axis, size := range sizes {
			if size == tenon.Auto {
				sizes[axis] = openSize(model, given, port.Names[axis])
			}
		}
		inputs = append(inputs, tenon.Zeros(port.DType, sizes...))
	}
	return inputs, nil
}

// openSize returns the size of the axis that has this name in a given input, or else 1.
func openSize(model *onnx.Model, given map[string]tenon.Tensor, name string) int {
	for _, port := range model.Inputs() {
		if axis := slices.Index(port.Names, name); name != "" && axis >= 0 && axis < given[port.Name].Rank() {
			return given[port.Name].Size(tenon.Axis(axis))
		}
	}
	return 1
}
