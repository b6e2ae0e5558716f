package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/npy"
	"github.com/tenon-ml/tenon/safetensors"
)

func inspectCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "inspect FILE",
		Short: "List the tensors of a safetensors, GGUF, PyTorch, ONNX, npy or npz file",
		Long: "List the name, type, sizes and bytes of each tensor in a safetensors, GGUF, PyTorch, ONNX, npy or npz\n" +
			"file, or in all the shards that an index.json lists. For ONNX, list the inputs and outputs too,\n" +
			"and any operator that is not supported.",
		Args: cobra.ExactArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			l, err := list(args[0])
			if err != nil {
				return err
			}
			return l.print(cmd.OutOrStdout())
		}),
	}
}

// listing is what a file holds.
type listing struct {
	tensors  []safetensors.Entry
	metadata map[string]string
	notes    []string
}

// list goes by a file's first bytes, since downloads often lose their names.
func list(path string) (listing, error) {
	start, err := firstBytes(path)
	if err != nil {
		return listing{}, err
	}
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case strings.HasPrefix(start, "GGUF"), extension == ".gguf":
		return listGGUF(path)
	case isPyTorch(path, start):
		return listPyTorch(path)
	case strings.HasPrefix(start, "\x93NUMPY"), extension == ".npy" && !strings.HasPrefix(start, zipMagic):
		shape, err := npy.LoadShape(path)
		return listShapes(map[string]tenon.Shape{filepath.Base(path): shape}), err
	case strings.HasPrefix(start, zipMagic), extension == ".npz":
		shapes, err := npy.LoadArchiveShapes(path)
		return listShapes(shapes), err
	case startsAsONNX(start[:min(8, len(start))]), extension == ".onnx":
		return listONNX(path)
	}
	file, err := safetensors.Open(path)
	if err != nil {
		return listing{}, err
	}
	defer file.Close()
	return listing{tensors: file.Entries(), metadata: file.Metadata()}, nil
}

const zipMagic = "PK\x03\x04"

func firstBytes(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, 512))
	return string(start), err
}

func listShapes(shapes map[string]tenon.Shape) (l listing) {
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		s := shapes[name]
		entry := safetensors.Entry{Name: name, DType: s.DType().String(), Sizes: s.Sizes(), Bytes: s.Bytes()}
		l.tensors = append(l.tensors, entry)
	}
	return l
}

func (l listing) print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	total := 0
	for _, t := range l.tensors {
		fmt.Fprintf(table, "%s\t%s\t%v\t%s\n",
			printable(t.Name), strings.ToLower(t.DType), t.Sizes, memory.Format(t.Bytes))
		total += t.Bytes
	}
	noun := "tensors"
	if len(l.tensors) == 1 {
		noun = "tensor"
	}
	fmt.Fprintf(table, "%d %s, %s\n", len(l.tensors), noun, memory.Format(total))
	for _, key := range slices.Sorted(maps.Keys(l.metadata)) {
		fmt.Fprintf(table, "metadata %s: %s\n", printable(key), printable(l.metadata[key]))
	}
	for _, note := range l.notes {
		fmt.Fprintln(table, printable(note))
	}
	return table.Flush()
}
