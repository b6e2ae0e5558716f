package onnx_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

const storedClassical = "testdata/classical.zip"

type values = map[string]any

// storedValue is as tools/reference/onnx_ml_cases.py writes it.
type storedValue struct {
	Tensor       []byte
	Sequence     []storedValue
	Keys, Values *storedValue
}

func (v storedValue) value() any {
	switch {
	case v.Keys != nil:
		if keys, ok := v.Keys.value().(onnx.Strings); ok {
			return mapOf(keys.Data, v.Values)
		}
		return mapOf(must(tenon.Data[int64](v.Keys.value().(tenon.Tensor))), v.Values)
	case len(v.Sequence) > 0:
		list := reflect.Zero(reflect.SliceOf(reflect.TypeOf(v.Sequence[0].value())))
		for _, item := range v.Sequence {
			list = reflect.Append(list, reflect.ValueOf(item.value()))
		}
		return list.Interface()
	case v.Sequence != nil:
		return []tenon.Tensor{}
	case v.Tensor == nil:
		return nil
	}
	proto := must(wire.ReadTensor(v.Tensor))
	if proto.Type != wire.StringType {
		return parseTensor(v.Tensor)
	}
	texts := onnx.Strings{Data: must(proto.Strings())}
	for _, size := range proto.Dims {
		texts.Sizes = append(texts.Sizes, int(size))
	}
	return texts
}

func mapOf[K comparable](keys []K, values *storedValue) map[K]float32 {
	m := map[K]float32{}
	for i, value := range must(tenon.Data[float32](values.value().(tenon.Tensor))) {
		m[keys[i]] = value
	}
	return m
}

// split returns the tensors in a value, and a text of all the rest.
func split(value any) (numbers []tenon.Tensor, rest string) {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Slice:
		rest = v.Type().String()
		for i := range v.Len() {
			more, text := split(v.Index(i).Interface())
			numbers, rest = append(numbers, more...), rest+" "+text
		}
		return numbers, rest
	case reflect.Map:
		byKey := map[string]float32{}
		for key, item := range v.Seq2() {
			byKey[fmt.Sprint(key)] = float32(item.Float())
		}
		keys := slices.Sorted(maps.Keys(byKey))
		var row []float32
		for _, key := range keys {
			row = append(row, byKey[key])
		}
		return []tenon.Tensor{tenon.FromSlice(row)}, fmt.Sprint(keys)
	}
	switch v := value.(type) {
	case tenon.Tensor:
		return []tenon.Tensor{v}, "tensor"
	case onnx.Strings:
		return nil, fmt.Sprintf("%q %v", v.Data, v.Sizes)
	}
	return nil, fmt.Sprint(value)
}

func sameValue(t *testing.T, name string, got, want any) {
	t.Helper()
	gotNumbers, gotRest := split(got)
	wantNumbers, wantRest := split(want)
	if gotRest != wantRest {
		t.Errorf("%s: got %s, want %s", name, gotRest, wantRest)
	} else if len(wantNumbers) > 0 {
		agree(t, name, gotNumbers, wantNumbers, 1e-4, 2e-5)
	}
}

type storedRun struct{ Inputs, Outputs map[string]storedValue }

func (r storedRun) inputs() values {
	inputs := values{}
	for name, v := range r.Inputs {
		inputs[name] = v.value()
	}
	return inputs
}

func readRuns(folder string) (runs []storedRun) {
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join(folder, "runs.json"))), &runs); err != nil {
		panic(err)
	}
	return runs
}

func checkValueCase(t *testing.T, folder string) {
	name := filepath.Base(folder)
	model, err := loadFolder(folder)
	if err != nil {
		t.Errorf("%s: %v", name, err)
		return
	}
	for i, run := range readRuns(folder) {
		got, err := model.RunValues(t.Context(), run.inputs())
		if err != nil || len(got) != len(run.Outputs) {
			t.Errorf("%s: %d outputs for %d: %v", name, len(got), len(run.Outputs), err)
			return
		}
		for output, want := range run.Outputs {
			sameValue(t, fmt.Sprintf("%s, run %d, %s", name, i, output), got[output], want.value())
		}
	}
}

func checkClassical(t *testing.T, archive string) {
	parent := t.TempDir()
	unpack(archive, parent)
	folders := must(filepath.Glob(filepath.Join(parent, "*")))
	if len(folders) == 0 {
		t.Fatalf("no cases in %s", archive)
	}
	for _, folder := range folders {
		checkValueCase(t, folder)
	}
}

func TestClassicalModelsMatchTheirReferences(t *testing.T) { checkClassical(t, storedClassical) }
