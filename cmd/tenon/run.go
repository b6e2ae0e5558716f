package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon/internal/base/atomicfile"
	"github.com/tenon-ml/tenon/onnx"
)

func runCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "run M.onnx",
		Short: "Run an ONNX model on arrays in files",
		Long: "Run an ONNX model, list the names and shapes of its outputs, and write output number i to DIR/i.npy.\n" +
			"Strings are .npy files too, a sequence is an .npz, and a map is JSON.\n" +
			"\"tenon inspect M.onnx\" lists the inputs that it takes.",
		Example: "  tenon run model.onnx --input input_ids=ids.npy --input attention_mask=mask.npy --out results",
		Args: cobra.MatchAll(cobra.ExactArgs(1), func(cmd *cobra.Command, _ []string) error {
			if out == "" && cmd.Flags().Changed("out") {
				return errors.New("--out needs a folder")
			}
			return nil
		}),
	}
	files := inputFlag(cmd)
	cmd.Flags().StringVar(&out, "out", "", "write the outputs to `DIR`, which is made if need be")
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error { return runModel(cmd, args[0], files, out) })
	return cmd
}

func runModel(cmd *cobra.Command, path string, files inputFiles, out string) error {
	options, err := deviceOptions(cmd)
	if err != nil {
		return err
	}
	model, err := onnx.Load(path, onnx.Options{Compile: options})
	if err != nil {
		return err
	}
	inputs, err := files.values(model)
	if err != nil {
		return err
	}
	ports := model.Outputs()
	places := make([]string, len(ports))
	for i := range places {
		places[i] = strconv.Itoa(i)
		if out == "" {
			continue
		}
		places[i] = filepath.Join(out, places[i]+extensionFor(ports[i]))
		if err := checkNotAnInput(places[i], append(files.paths(), path)); err != nil {
			return err
		}
	}
	outputs, err := model.RunValues(cmd.Context(), inputs)
	if err != nil {
		return err
	}
	var paths []string
	var written []onnx.Port
	values := map[string]any{}
	for i, port := range ports {
		values[port.Name] = tabulated(port, outputs[port.Name])
		if values[port.Name] == nil {
			places[i] = "-" // an empty optional value has no file
			continue
		}
		paths, written = append(paths, places[i]), append(written, port)
	}
	if out != "" {
		if err := os.MkdirAll(out, 0o777); err != nil {
			return err
		}
		err := atomicfile.WriteAll(paths, func(i int, w io.Writer) error {
			if err := writeValue(cmd.Context(), w, values[written[i].Name]); err != nil {
				return fmt.Errorf("output %q: %w", written[i].Name, err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for i, port := range ports {
		described := describeValue(port, values[port.Name])
		fmt.Fprintf(table, "%s\t%s\t%s\n", printable(places[i]), printable(port.Name), described)
	}
	return table.Flush()
}
