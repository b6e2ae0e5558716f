package export_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/internal/testing/onnxtest"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/onnx"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
	"github.com/tenon-ml/tenon/tenontest"
)

func expectError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want %v with %q", err, kind, words)
	}
}

func operatorsOf(t *testing.T, f func(tensor) tensor, example tensor) string {
	path := filepath.Join(t.TempDir(), "model.onnx")
	options := onnx.ExportOptions{Varying: []onnx.VaryingAxis{{Axis: 0, Name: "batch"}}}
	if err := onnx.Export(t.Context(), path, tenon.Compile(f), example, options); err != nil {
		t.Fatal(err)
	}
	checkAt(t, onnxtest.Importer, path, f, example)
	var operators []string
	for _, n := range must(wire.ReadModel(must(os.ReadFile(path)))).Graph.Nodes {
		operators = append(operators, n.Op)
	}
	return strings.Join(operators, " ")
}

func TestLayersBecomeTheirUsualOperators(t *testing.T) {
	rng := tenon.NewRNG(1)
	norm, linear := nn.NewLayerNorm(d.Of(4)), nn.NewLinear(&rng, d.Of(4), wide.Of(5))
	norm.Weight, norm.Bias = noise(4).Named(d), noise(4).Abs().Named(d)
	for _, c := range []struct {
		want    string
		f       func(tensor) tensor
		example tensor
	}{
		{"LayerNormalization MatMul Add Gelu Softmax",
			func(x tensor) tensor { return linear.Apply(norm.Apply(x)).Gelu().Softmax(wide) }, sample(2, 3)},
		{"Gather", func(ids tensor) tensor { return noise(9, 4).Take(0, ids) }, tenon.FromSlice([]int64{-1, 2}, 2, 1)},
		{"Conv Relu MaxPool Conv AveragePool Reshape Gemm", func(x tensor) tensor {
			o := tenon.ConvOptions{Padding: []int{1}}
			x = x.Conv(noise(6, 3, 3, 3), o).Add(noise(6, 1, 1)).Relu()
			x = x.MaxPool([]int{3, 3}, tenon.PoolOptions{Stride: []int{2}, Padding: []int{1}})
			x = x.Conv(noise(6, 1, 3, 3), tenon.ConvOptions{Groups: 6, Padding: []int{1}})
			return x.AvgPool([]int{2, 2}, tenon.PoolOptions{}).Reshape(tenon.Auto, 24).MatMul(noise(24, 5)).Add(noise(5))
		}, noise(2, 3, 8, 8)},
	} {
		if got := operatorsOf(t, c.f, c.example); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestQuantisedWeightsStaySmall(t *testing.T) {
	for _, format := range graphtest.BlockFormats {
		weights := noise(512, 16).Quantize(format, 0)
		path := filepath.Join(t.TempDir(), "model.onnx")
		f := func(x tensor) tensor { return x.MatMul(weights) }
		if err := onnx.Export(t.Context(), path, tenon.Compile(f), noise(2, 512), onnx.ExportOptions{}); err != nil {
			t.Fatal(err)
		}
		exact := tenon.FromSlice(must(tenon.Data[float32](weights)), 512, 16)
		checkAt(t, onnxtest.Importer, path, func(x tensor) tensor { return x.MatMul(exact) }, noise(2, 512))
		if size := must(os.Stat(path)).Size(); size > int64(exact.Shape().Bytes()/2) {
			t.Errorf("%v takes %d bytes", format, size)
		}
	}
}

type step struct {
	State tensor
	Extra map[string]tensor
}

func TestNamesComeFromPathsAndAxes(t *testing.T) {
	const odd = "x\"\n/ü: 1"
	f := tenon.Compile(func(in step) step {
		joined := tenon.Concat(seq, in.State, in.State)
		keys := joined.Rename(seq, key).Pad(key, 1, 0, tenon.PadOptions{})
		return step{in.State, map[string]tensor{"add_1": joined.Add(joined), "keys": keys}}
	})
	path, o := filepath.Join(t.TempDir(), "model.onnx"), bothVary
	example := step{sample(2, 3), map[string]tensor{odd: noise(1)}}
	o.OutputNames = map[string]string{"Extra.add_1": "concat_1"}
	if err := onnx.Export(t.Context(), path, f, example, o); err != nil {
		t.Fatal(err)
	}
	model := must(onnx.Load(path, onnx.Options{}))
	got := fmt.Sprint(model.Inputs(), model.Outputs())
	want := fmt.Sprintf(`["State" {batch,seq,4,f32} %q {1,f32}] `, "Extra."+odd) +
		`["output.State" {batch,seq,4,f32} "concat_1" {batch,2*seq,4,f32} "Extra.keys" {batch,key,4,f32}]`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	type axes = []onnx.VaryingAxis
	f := tenon.Compile(func(in []tensor) tensor { return in[0] })
	folder := t.TempDir()
	for words, o := range map[string]onnx.ExportOptions{
		"no input has an axis key": {Varying: axes{{Axis: key}}},
		"needs a Name":             {Varying: axes{{Axis: 0}}},
		`no input "2"`:             {Varying: axes{{Axis: batch, Inputs: []string{"2"}}}},
		"use Inputs":               {Varying: axes{{Axis: seq}}},
		"is both":                  {Varying: axes{{Axis: batch}, {Axis: 0, Name: "rows"}}},
		"no size above 1":          {Varying: axes{{Axis: batch, Min: 9, Max: 8}}},
		"negative":                 {Varying: axes{{Axis: batch, MultipleOf: -1}}},
		`no output "y"`:            {OutputNames: map[string]string{"y": "z"}},
		"have the name":            {InputNames: map[string]string{"0": "x", "1": "x"}},
		"not UTF-8":                {InputNames: map[string]string{"0": "\xff"}},
	} {
		err := onnx.Export(t.Context(), filepath.Join(folder, "m"), f, []tensor{sample(2, 3), sample(2, 4)}, o)
		expectError(t, err, tenon.ErrValue, words)
	}
	var missing *tenon.Func[tensor, tensor]
	expectError(t, onnx.Export(t.Context(), "m", missing, noise(1), onnx.ExportOptions{}), tenon.ErrValue, "Compile")
	if left := must(os.ReadDir(folder)); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestWhatCannotBeExportedIsNamed(t *testing.T) {
	var line int
	_, err := exported(t, func(x tensor) tensor {
		_, _, line, _ = runtime.Caller(0)
		y := tenon.Complex(x, x).Tanh()
		return y.Abs()
	}, bothVary)
	expectError(t, err, errors.ErrUnsupported, fmt.Sprintf("export_test.go:%d: Tanh: cannot be exported", line+1))
	_, err = exported(t, func(x tensor) tensor { return x.RFFT(d) }, bothVary)
	expectError(t, err, errors.ErrUnsupported, "RFFT: cannot be exported to ONNX: ONNX's operators take no c64")
}

// failingReader stands for a file of weights that has been cut.
type failingReader struct{}

func (failingReader) ReadAt([]byte, int64) (int, error) { return 0, io.ErrUnexpectedEOF }

func TestAnExportReplacesAnotherWholeOrNotAtAll(t *testing.T) {
	const width = 8 << 10
	folder := t.TempDir()
	path, x := filepath.Join(folder, "model.onnx"), noise(1, 4)
	by := func(w tensor) func(tensor) tensor { return func(x tensor) tensor { return x.MatMul(w) } }
	export := func(ctx context.Context, w tensor, external bool) error {
		return onnx.Export(ctx, path, tenon.Compile(by(w)), x, onnx.ExportOptions{ExternalData: external})
	}
	files := func() []string { return must(filepath.Glob(filepath.Join(folder, "*"))) }
	first, second := noise(4, width), noise(4, width).Neg()
	if err := export(t.Context(), first, true); err != nil || len(files()) != 2 {
		t.Fatalf("wrote %v (%v)", files(), err)
	}
	before, inUse := files(), must(onnx.Load(path, onnx.Options{}))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, external := range []bool{false, true} {
		expectError(t, export(cancelled, second, external), context.Canceled, "")
		cut := tenon.FromReaderAt(failingReader{}, first.Shape(), nil)
		expectError(t, export(t.Context(), cut, external), io.ErrUnexpectedEOF, "")
	}
	if !slices.Equal(files(), before) {
		t.Errorf("failures turned %v into %v", before, files())
	}
	checkAt(t, onnxtest.Importer, path, by(first), x)

	for i, external := range []bool{true, false} {
		if err := export(t.Context(), second, external); err != nil || len(files()) != 2-i {
			t.Errorf("left %v (%v)", files(), err)
		}
		checkAt(t, onnxtest.Importer, path, by(second), x)
	}
	tenontest.Close(t, must(inUse.Run(t.Context(), onnxtest.Tensors{"input": x}))["output"], by(first)(x))
}
