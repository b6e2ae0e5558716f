package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/npy"
	"github.com/tenon-ml/tenon/onnx"
)

// inputFiles is the flag --input: the file for each of a model's inputs, by name.
type inputFiles map[string]string

func inputFlag(cmd *cobra.Command) inputFiles {
	files := inputFiles{}
	cmd.Flags().Var(files, "input", "read an input from a file; repeat it for each")
	return files
}

func (inputFiles) Type() string { return "NAME=F.npy" }

func (inputFiles) String() string { return "" }

func (files inputFiles) Set(text string) error {
	name, path, _ := strings.Cut(text, "=")
	if name == "" || path == "" {
		return fmt.Errorf("expected %s", files.Type())
	}
	if _, repeated := files[name]; repeated {
		return fmt.Errorf("input %q is given twice", name)
	}
	files[name] = path
	return nil
}

func (files inputFiles) load() (map[string]tenon.Tensor, error) {
	inputs := map[string]tenon.Tensor{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		var err error
		inputs[name], err = npy.Load(files[name])
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", name, err)
		}
	}
	return inputs, nil
}

// values is load for a model whose inputs need not be tensors of numbers.
func (files inputFiles) values(model *onnx.Model) (map[string]any, error) {
	ports := map[string]onnx.Port{}
	for _, port := range model.Inputs() {
		ports[port.Name] = port
	}
	inputs := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		var err error
		inputs[name], err = readValue(ports[name], files[name])
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", name, err)
		}
	}
	return inputs, nil
}

func (files inputFiles) paths() []string { return slices.Sorted(maps.Values(files)) }
