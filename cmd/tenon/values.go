package main

import (
	"archive/zip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/npy"
	"github.com/tenon-ml/tenon/onnx"
)

// extensionFor says which kind of file holds the value of a model's input or output.
func extensionFor(port onnx.Port) string {
	switch {
	case port.Keys != nil: // a table, with a column for each key
		return ".npy"
	case strings.Contains(port.Type, "map("):
		return ".json"
	case strings.Contains(port.Type, "seq("):
		return ".npz"
	}
	return ".npy"
}

// itemName is the one that numpy.savez gives to an array without a name.
func itemName(i int) string { return fmt.Sprint("arr_", i) }

func readValue(port onnx.Port, path string) (any, error) {
	switch extension := extensionFor(port); {
	case extension == ".npz":
		return readSequence(path)
	case extension == ".json" && strings.Contains(port.Type, "map(string"):
		return readMaps[string](port, path)
	case extension == ".json":
		return readMaps[int64](port, path)
	case strings.Contains(port.Type, "string"):
		texts, sizes, err := npy.LoadStrings(path)
		return onnx.Strings{Data: texts, Sizes: sizes}, err
	}
	return npy.Load(path)
}

func readSequence(path string) ([]tenon.Tensor, error) {
	arrays, err := npy.LoadArchive(path)
	items := make([]tenon.Tensor, len(arrays))
	for i := range items {
		var ok bool
		items[i], ok = arrays[itemName(i)]
		if !ok {
			return nil, fmt.Errorf("%s has no array %s, as numpy.savez(file, *arrays) writes", path, itemName(i))
		}
	}
	return items, err
}

func readMaps[K string | int64](port onnx.Port, path string) (any, error) {
	switch {
	case strings.Contains(port.Type, "seq("):
		return readJSON[[]map[K]float32](path)
	case port.DType == tenon.F32:
		return readJSON[map[K]float32](path)
	case port.DType == tenon.F64:
		return readJSON[map[K]float64](path)
	case port.DType == tenon.I64:
		return readJSON[map[K]int64](path)
	}
	return readJSON[map[K]string](path)
}

func readJSON[T any](path string) (value T, err error) {
	err = textfile.ReadJSON(path, &value)
	return value, err
}

// tabulated turns a classifier's maps into the tensor that Run gives for them. Any other value stays as it is.
func tabulated(port onnx.Port, value any) any {
	if port.Keys == nil {
		return value
	}
	if rows, ok := value.([]map[string]float32); ok {
		return tableOf(rows, port.Keys)
	}
	return tableOf(value.([]map[int64]float32), port.Keys)
}

func tableOf[K comparable](rows []map[K]float32, keys []string) tenon.Tensor {
	columns, table := map[string]int{}, make([]float32, len(rows)*len(keys))
	for column, key := range keys {
		columns[key] = column
	}
	for i, row := range rows {
		for key, number := range row {
			table[i*len(keys)+columns[fmt.Sprint(key)]] = number
		}
	}
	return tenon.Wrap(table, len(rows), len(keys))
}

func writeValue(ctx context.Context, w io.Writer, value any) error {
	switch value := value.(type) {
	case tenon.Tensor:
		return npy.Write(ctx, w, value)
	case onnx.Strings:
		return npy.WriteStrings(w, value.Data, value.Sizes)
	case []tenon.Tensor:
		return writeSequence(ctx, w, value)
	case []onnx.Strings:
		return writeSequence(ctx, w, value)
	}
	return json.NewEncoder(w).Encode(value)
}

func writeSequence[T any](ctx context.Context, w io.Writer, items []T) error {
	archive := zip.NewWriter(w)
	for i, item := range items {
		member, err := archive.Create(itemName(i) + ".npy")
		if err != nil {
			return err
		}
		if err := writeValue(ctx, member, item); err != nil {
			return err
		}
	}
	return archive.Close()
}

// describeValue gives the type and the sizes, with a tab between them.
func describeValue(port onnx.Port, value any) string {
	switch value := value.(type) {
	case nil:
		return port.Type + "\tempty"
	case onnx.Strings:
		return fmt.Sprintf("string\t%v", value.Sizes)
	case tenon.Tensor:
		if port.Keys != nil {
			return fmt.Sprintf("%v\t%v, for %q", value.DType(), value.Shape().Sizes(), port.Keys)
		}
		return fmt.Sprintf("%v\t%v", value.DType(), value.Shape().Sizes())
	}
	return fmt.Sprintf("%s\t[%d]", port.Type, reflect.ValueOf(value).Len())
}
