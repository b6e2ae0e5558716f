package checkpoint_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/checkpoint"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/safetensors"
	"github.com/tenon-ml/tenon/tenontest"
	"github.com/tenon-ml/tenon/tokenizer"
)

var Seq, D = tenon.Name("seq"), tenon.Name("d")

type layer struct {
	Weight, Bias tenon.Tensor
	Eps          float64
}

type settings struct {
	Text       string
	Seed       uint64
	Odd        [3]float32
	Root       complex128
	On         bool
	Axes       []tenon.Axis
	Dim        tenon.Dim
	Shape      tenon.Shape
	Type       tenon.DType
	When       time.Time
	Empty, Nil []int
}

// everything is what testdata/version1.safetensors holds. Neither may ever change.
type everything struct {
	settings
	Layers     []layer
	Head, None *layer
	ByKey      map[int]tenon.Tensor
	Loose      map[string]any
	RNG        tenon.RNG
	Hook       func() `checkpoint:"-"`
}

func sample() everything {
	counting := tenon.Arange(tenon.F32, 1, 7, 1).Reshape(2, 3)
	return everything{
		settings: settings{
			"é \"\n\xff", math.MaxUint64, [3]float32{0.1, float32(math.Inf(-1)), 1e-45}, 1 - 2i, true,
			[]tenon.Axis{Seq, -1, tenon.Unnamed}, D.Of(3), tenon.NewShape(tenon.U8, 2, 0).Named(tenon.Unnamed, D), tenon.BF16,
			time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), []int{}, nil,
		},
		Layers: []layer{{Weight: counting.Named(Seq, D), Eps: 1e-5}, {Weight: counting.Cast(tenon.BF16), Bias: tenon.Zeros(tenon.F32, 0)}},
		Head:   &layer{Weight: counting.Cast(tenon.I4).Slice(0, 0, 1), Bias: tenon.Scalar(1 + 2i)},
		ByKey:  map[int]tenon.Tensor{-1: tenon.Scalar(true), 10: counting.Rename(1, D)},
		Loose:  map[string]any{"epoch": 3, "best": tenon.Scalar(0.5), "nothing": nil},
		RNG:    tenon.RNG{State: tenon.Scalar[uint64](1 << 63)},
	}
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func saved(t *testing.T, tree any) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.safetensors")
	mustSucceed(t, checkpoint.Save(t.Context(), path, tree))
	return path
}

func requireLoads[T any](t *testing.T, path string, into, want T) {
	t.Helper()
	mustSucceed(t, checkpoint.Load(path, &into))
	wanted, _ := tenon.Leaves(want)
	// With the same tensors in both, what is left to compare is static.
	into, err := tenon.Map(into, func(got tenon.Tensor) tenon.Tensor {
		same := wanted[0].Tensor
		tenontest.Equal(t, got, same)
		wanted = wanted[1:]
		return same
	})
	if err != nil || !reflect.DeepEqual(into, want) {
		t.Errorf("got %+v, want %+v (%v)", into, want, err)
	}
}

func TestTenonsOwnStructsMayGainFields(t *testing.T) {
	type earlierMessage struct{ Role, Content string }
	chat := []tokenizer.Message{{Role: "user", Content: "Hello"}}
	requireLoads(t, saved(t, []earlierMessage{{"user", "Hello"}}), []tokenizer.Message{{Name: "stale"}}, chat)
	requireLoads(t, saved(t, struct{ Causal bool }{true}), tenon.AttentionOptions{}, tenon.AttentionOptions{Causal: true})

	path := saved(t, nn.NewRMSNorm(D.Of(2)))
	requireError(t, checkpoint.Load(path, new(nn.LayerNorm)), tenon.ErrTree, "Bias: the file has no such field")
	requireError(t, checkpoint.Load(path, new(layer)), tenon.ErrTree, "Bias: the file has no such field")
}

func TestTreesComeBack(t *testing.T) {
	path, x := saved(t, new(sample())), tenon.Scalar(1)
	requireLoads(t, path, everything{}, sample())
	requireLoads(t, path, sample(), sample())
	requireLoads(t, path, nil, new(sample()))
	requireLoads(t, saved(t, x), tenon.Tensor{}, x)
	clashing := map[string]map[string]tenon.Tensor{"a.b": {"c": x}, "a": {"b.c": x.Neg()}, "\xff": {"": x}}
	requireLoads(t, saved(t, clashing), nil, clashing)

	var nan float64
	if mustSucceed(t, checkpoint.Load(saved(t, math.NaN()), &nan)); !math.IsNaN(nan) {
		t.Errorf("NaN came back as %v", nan)
	}
	first, _ := os.ReadFile(path)
	if second, _ := os.ReadFile(saved(t, sample())); !bytes.Equal(first, second) {
		t.Error("equal trees gave different files")
	}
}

func TestVersion1OpensForEver(t *testing.T) {
	requireLoads(t, "testdata/version1.safetensors", everything{}, sample())
}

func requireError(t *testing.T, err, kind error, want string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestAMismatchNamesThePathAndChangesNothing(t *testing.T) {
	path := saved(t, sample())
	for want, change := range map[string]func(*everything){
		"Layers.0.Weight: the tree has {d=2,seq=3,f32}, but": func(e *everything) { e.Layers[0].Weight = e.Layers[0].Weight.Named(D, Seq) },
		"Layers.1.Weight: the tree has {2,3,f32}, but":       func(e *everything) { e.Layers[1].Weight = tenon.Zeros(tenon.F32, 2, 3) },
		"Layers.0.Bias: the tree has a tenon.Tensor":         func(e *everything) { e.Layers[0].Bias = tenon.Scalar(1) },
		"Layers: the tree has 1 elements":                    func(e *everything) { e.Layers = e.Layers[:1] },
		"ByKey: the tree has 1 entries":                      func(e *everything) { delete(e.ByKey, 10) },
		"Loose.epoch: the file has a int":                    func(e *everything) { e.Loose["epoch"] = "3" },
	} {
		into := sample()
		into.Text, into.Layers[0].Eps = "mine", 7
		change(&into)
		requireError(t, checkpoint.Load(path, &into), tenon.ErrTree, want)
		if into.Text != "mine" || into.Layers[0].Eps != 7 {
			t.Errorf("%s: the tree has changed", want)
		}
	}
	path = saved(t, struct{ A, B int }{1, 300})
	requireError(t, checkpoint.Load(path, &struct{ A int }{}), tenon.ErrTree, `the file has the fields ["B"]`)
	requireError(t, checkpoint.Load(path, &struct{ A, B, C int }{}), tenon.ErrTree, "C: the file has no such field")
	requireError(t, checkpoint.Load(path, &struct{ A, B int8 }{}), tenon.ErrTree, "B: the tree has a int8, but the file has 300")
	requireError(t, checkpoint.Load(path, &struct{ A, B tenon.Tensor }{}), tenon.ErrTree, "A: the tree has a tenon.Tensor")
	requireError(t, checkpoint.Load(path, struct{}{}), tenon.ErrTree, "need a pointer")
}

func TestOtherFilesAreRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "other.safetensors")
	var x tenon.Tensor
	requireError(t, checkpoint.Load(path, &x), fs.ErrNotExist, path)
	for want, metadata := range map[string][2]string{
		"format 2, and this release of Tenon reads up to 1": {"2", "null"},
		"no checkpoint's metadata":                          {},
		"is no version":                                     {"one", "null"},
		"is damaged":                                        {"1", "{"},
		"but the metadata says {3,i64}":                     {"1", `{"dtype": "i64", "sizes": [3], "axes": [""], "tensor": "x"}`},
		`no tensor "y"`:                                     {"1", `{"dtype": "i64", "tensor": "y"}`},
	} {
		tensors := map[string]tenon.Tensor{"x": tenon.Scalar(1)}
		mustSucceed(t, safetensors.Save(t.Context(), path, tensors, safetensors.SaveOptions{Metadata: map[string]string{"tenon.checkpoint": metadata[0], "tenon.tree": metadata[1]}}))
		requireError(t, checkpoint.Load(path, &x), nil, want)
	}
}

func TestWhatCannotBeSavedLeavesTheOldFile(t *testing.T) {
	type ring struct{ Next *ring }
	cycle, path := &ring{}, saved(t, 7)
	cycle.Next = cycle
	for want, tree := range map[string]any{
		"hidden: the field is unexported": struct{ hidden int }{1},
		"F: a func() cannot be saved":     struct{ F func() }{func() {}},
		"contains itself":                 cycle,
		"it is nil":                       nil,
		"Reshape":                         tenon.Scalar(1).Reshape(2),
	} {
		requireError(t, checkpoint.Save(t.Context(), path, tree), nil, want)
	}
	requireLoads(t, path, 0, 7)
}

func Example() {
	type Run struct {
		Weight tenon.Tensor
		Epoch  int
	}
	folder, _ := os.MkdirTemp("", "example")
	defer func() { _ = os.RemoveAll(folder) }()
	path := filepath.Join(folder, "run.safetensors")

	err := checkpoint.Save(context.Background(), path, Run{tenon.Ones(tenon.F32, 2, 3).Named(Seq, D), 4})
	var run Run
	fmt.Println(err, checkpoint.Load(path, &run))
	fmt.Println(run.Weight.Shape(), run.Epoch)
	// Output:
	// <nil> <nil>
	// {seq=2,d=3,f32} 4
}
