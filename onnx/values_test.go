package onnx_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
	"github.com/tenon-ml/tenon/tenontest"
)

// mlNode takes attributes that are each a string, an int, or a slice of those or of float32.
func mlNode(line string, attributes values) []byte {
	fields := [][]byte{text(7, "ai.onnx.ml")}
	for name, value := range attributes {
		var body []byte
		switch value := value.(type) {
		case string:
			body = slices.Concat(text(4, value), integer(20, int(wire.KindString)))
		case int:
			body = slices.Concat(integer(3, value), integer(20, int(wire.KindInt)))
		case []float32:
			body = slices.Concat(message(7, floatBytes(value...)), integer(20, int(wire.KindFloats)))
		case []int:
			body = integer(20, int(wire.KindInts))
			for _, n := range value {
				body = append(body, integer(8, n)...)
			}
		case []string:
			body = integer(20, int(wire.KindStrings))
			for _, s := range value {
				body = append(body, text(9, s)...)
			}
		}
		fields = append(fields, message(5, text(1, name), body))
	}
	return node(line, fields...)
}

func parseML(graph ...[]byte) (*onnx.Model, error) {
	return onnx.Parse(append(modelOf(graph...), opsetImport(8, "ai.onnx.ml", 3)...), onnx.Options{})
}

func TestALinearClassifierWithNoDeclaredOutputShapes(t *testing.T) {
	model := must(parseML(input("x", 2, 3), output("label"), output("p"), mlNode("LinearClassifier x > label p", values{
		"classlabels_ints": []int{0, 1, 2}, "post_transform": "SOFTMAX",
		"intercepts": []float32{1.6273003, -1.1755359, 0.16007589},
		"coefficients": []float32{
			-0.22853537, 0.42514873, 0.28241584, -1.1592968, 0.8333426, -0.59043497, -1.0560789, -0.9004751, -0.39054534,
		},
	})))
	x := vector(-1.0928943, 1.4569619, -0.05318422, -0.05390203, 0.5115364, -0.420857).Reshape(2, 3)
	got := must(model.Run(t.Context(), tensors{"x": x}))
	tenontest.Equal(t, got["label"], tenon.Zeros(tenon.I64, 2))
	want := vector(0.7122683, 0.22678158, 0.06095011, 0.7837807, 0.08890909, 0.1273102).Reshape(2, 3)
	tenontest.Within(t, got["p"], want, tenontest.Tolerance{Abs: 1e-6})
}

func TestRunGivesAClassifiersMapsAsATensor(t *testing.T) {
	parent := t.TempDir()
	unpack(storedClassical, parent)
	folder := filepath.Join(parent, "forest_names")
	model, run := must(loadFolder(folder)), readRuns(folder)[0]
	port := model.Outputs()[1]
	if got := fmt.Sprint(port, port.Keys); got != `"output_probability" seq(map(string,float)) {?,3,f32} [high low mid]` {
		t.Errorf("the output is %s", got)
	}
	rows, _ := split(run.Outputs[port.Name].value())
	x, want := run.inputs()["X"].(tenon.Tensor), tenon.Stack(0, rows...)

	var running sync.WaitGroup
	for _, copies := range []int{1, 2, 3, 700, 701} { // the last are shared among threads
		running.Go(func() {
			in := tensors{"X": x.Tile(0, copies)}
			for _, got := range []tensors{must(model.Run(t.Context(), in)), must(compiled(t.Context(), model)(in))} {
				if len(got) != 1 {
					t.Errorf("got %d outputs, though the labels are strings", len(got))
				}
				tenontest.Within(t, got[port.Name], want.Tile(0, copies), tenontest.Tolerance{Abs: 1e-6})
			}
		})
	}
	running.Wait()
}

func TestStringsTakeTheDeclaredSizes(t *testing.T) {
	model := must(parseML(port(11, "s", wire.StringType, "rows", 2), node("Transpose s > y"), output("y")))
	for _, given := range []any{
		[]string{"a", "b", "c", "d"}, [][]string{{"a", "b"}, {"c", "d"}},
		onnx.Strings{Data: []string{"a", "b", "c", "d"}, Sizes: []int{2, 2}},
	} {
		if got := fmt.Sprint(must(model.RunValues(t.Context(), values{"s": given}))["y"]); got != "{[a c b d] [2 2]}" {
			t.Errorf("%#v gives %s", given, got)
		}
	}
	for want, given := range (values{
		"got 3 strings":       []string{"a", "b", "c"},
		"row 1 has 1 strings": [][]string{{"a", "b"}, {"c"}},
		"sizes [1 3]":         [][]string{{"a", "b", "c"}},
		"got a []int":         []int{1, 2},
		"RunValues takes":     vector(1, 2),
		"missing inputs":      nil,
	}) {
		_, err := model.RunValues(t.Context(), values{"s": given})
		expectError(t, err, want)
	}
}

func TestStringsAreNotNumbers(t *testing.T) {
	for want, n := range map[string][]byte{
		"needs numbers, not strings":            node("Neg s > y"),
		"does not go with the others":           node("Concat s x > y", intAttribute("axis", 0)),
		`"a" is not a number`:                   node("Cast s > y", intAttribute("to", f32)),
		"element 0 is none of the 1 categories": mlNode("OneHotEncoder s > y", values{"cats_strings": []string{"b"}, "zeros": 0}),
		"its keys are i64":                      mlNode("OneHotEncoder s > y", values{"cats_int64s": []int{0}}),
	} {
		model := must(parseML(port(11, "s", wire.StringType, 1), input("x", 1), n, output("y")))
		_, err := model.RunValues(t.Context(), values{"s": []string{"a"}, "x": vector(1)})
		expectError(t, err, want)
	}
	model := parse(input("x", 1), node("Cast x > y", intAttribute("to", wire.StringType)), output("y"))
	_, err := model.Run(t.Context(), tensors{"x": vector(1)})
	expectError(t, err, "use RunValues")
}

func TestMalformedTreesAreRefused(t *testing.T) {
	stump := func(changes values) (*onnx.Model, error) {
		attributes := values{
			"nodes_treeids": []int{0, 0, 0}, "nodes_nodeids": []int{0, 1, 2}, "nodes_featureids": []int{1, 0, 0},
			"nodes_modes": []string{"BRANCH_LEQ", "LEAF", "LEAF"}, "nodes_values": []float32{0.5, 0, 0},
			"nodes_truenodeids": []int{1, 0, 0}, "nodes_falsenodeids": []int{2, 0, 0}, "n_targets": 2,
			"target_treeids": []int{0, 0}, "target_nodeids": []int{1, 2}, "target_ids": []int{0, 0},
			"target_weights": []float32{3, 4}, "base_values": []float32{10, 20},
		}
		for name, value := range changes {
			attributes[name] = value
		}
		return parseML(input("x", "rows", "features"), mlNode("TreeEnsembleRegressor x > y", attributes), output("y"))
	}
	model := must(stump(nil))
	got := must(model.Run(t.Context(), tensors{"x": vector(0, 0.5, 0, 1).Reshape(2, 2)}))
	tenontest.Equal(t, got["y"], vector(13, 20, 14, 20).Reshape(2, 2))
	tenontest.Equal(t, must(model.Run(t.Context(), tensors{"x": tenon.Zeros(tenon.F32, 0, 2)}))["y"], tenon.Zeros(tenon.F32, 0, 2))
	_, err := model.Run(t.Context(), tensors{"x": vector(0).Reshape(1, 1)})
	if expectError(t, err, "use 2 features"); !errors.Is(err, tenon.ErrShape) {
		t.Errorf("%v is not an ErrShape", err)
	}
	for want, changes := range map[string]values{
		"a cycle":                     {"nodes_falsenodeids": []int{0, 0, 0}},
		"node 7, which is not there":  {"nodes_truenodeids": []int{7, 0, 0}},
		"node 9, which is not there":  {"target_nodeids": []int{1, 9}},
		"has node 1 twice":            {"nodes_nodeids": []int{0, 1, 1}},
		"feature -1":                  {"nodes_featureids": []int{-1, 0, 0}},
		"target or class 2":           {"target_ids": []int{0, 2}},
		"nodes_values has 1 elements": {"nodes_values": []float32{0}},
		`the mode "TWIG"`:             {"nodes_modes": []string{"TWIG", "LEAF", "LEAF"}},
		"the limit is":                {"n_targets": 1 << 30},
	} {
		_, err := stump(changes)
		expectError(t, err, want)
	}
}
