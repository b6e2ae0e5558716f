package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/atomicfile"
	"github.com/tenon-ml/tenon/onnx"
)

func explainCommand() *cobra.Command {
	var page string
	cmd := &cobra.Command{
		Use:   "explain M.onnx",
		Short: "Show the kernels that an ONNX model runs as, and their times",
		Long: "Run an ONNX model and list its fused kernels: the nodes in each, its time, its speed, and its share\n" +
			"of this machine's limit. Or print the model as a StableHLO module whose function main takes its\n" +
			"inputs in order.\n\n" +
			"An input without --input is made up, in the shape that the file declares. A size that is left open\n" +
			"is 1 on the first axis and 128 on the others, or 1 throughout if that fails, or for --stablehlo.",
		Example: "  tenon explain model.onnx --input input_ids=ids.npy --html model.html\n" +
			"  tenon explain model.onnx --stablehlo > model.mlir",
		Args: cobra.MatchAll(cobra.ExactArgs(1), func(cmd *cobra.Command, _ []string) error {
			if page == "" && cmd.Flags().Changed("html") {
				return errors.New("--html needs a file")
			}
			return nil
		}),
	}
	files := inputFlag(cmd)
	asStableHLO := cmd.Flags().Bool("stablehlo", false, "print StableHLO, with the weights as constants")
	cmd.Flags().StringVar(&page, "html", "", "also write a page with the graph and a timeline to `F`")
	cmd.MarkFlagsMutuallyExclusive("html", "stablehlo")
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		if err := checkNotAnInput(page, append(files.paths(), args[0])); err != nil {
			return err
		}
		model, err := onnx.Load(args[0], onnx.Options{})
		if err != nil {
			return err
		}
		given, err := files.load()
		if err != nil {
			return err
		}
		if *asStableHLO {
			return writeStableHLO(cmd, model, given)
		}
		return explain(cmd, model, given, filepath.Base(args[0]), page)
	})
	return cmd
}

func explain(cmd *cobra.Command, model *onnx.Model, given map[string]tenon.Tensor, title, page string) error {
	var e tenon.Explanation
	inputs, err := withSampleInputs(model, given, func(inputs map[string]tenon.Tensor) (err error) {
		e, err = model.Measure(cmd.Context(), inputs)
		return err
	})
	if err != nil {
		return err
	}
	var shapes []string
	for _, port := range model.Inputs() {
		shapes = append(shapes, describeInput(port, inputs))
		if _, ok := given[port.Name]; !ok && hasOpenSize(port) {
			fmt.Fprintf(cmd.ErrOrStderr(), "tenon: taking %s for %s; --input chooses another\n",
				inputs[port.Name].Shape(), printable(port.String()))
		}
	}
	if page != "" {
		write := func(w io.Writer) error { return writePage(w, title, shapes, e) }
		if err := atomicfile.Write(page, write); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), e)
	return err
}

func describeInput(port onnx.Port, inputs map[string]tenon.Tensor) string {
	return fmt.Sprintf("%s %v", port.Name, inputs[port.Name].Shape())
}

func writeStableHLO(cmd *cobra.Command, model *onnx.Model, given map[string]tenon.Tensor) error {
	byName, err := guess{openSize: 1}.inputs(model, given)
	if err != nil {
		return err
	}
	var inputs []tenon.Tensor
	for _, port := range model.Inputs() {
		inputs = append(inputs, byName[port.Name])
	}
	var refusal error
	f := tenon.Compile(func(inputs []tenon.Tensor) (outputs []tenon.Tensor) {
		for i, port := range model.Inputs() {
			byName[port.Name] = inputs[i]
		}
		var results map[string]tenon.Tensor
		results, refusal = model.Apply(byName)
		for _, port := range model.Outputs() {
			outputs = append(outputs, results[port.Name])
		}
		return outputs
	})
	_, err = f.Explain(cmd.Context(), inputs) // so that nothing is printed for a model that refuses
	if err := cmp.Or(refusal, err); err != nil {
		return err
	}
	return f.WriteStableHLO(cmd.Context(), cmd.OutOrStdout(), inputs)
}
