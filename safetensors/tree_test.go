package safetensors_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/safetensors"
)

type linear struct {
	Weight tenon.Tensor `safetensors:"weight" axes:"out,in"`
	Bias   tenon.Tensor `safetensors:"bias,optional" axes:"out"`
}

type model struct {
	Layers []linear     `safetensors:"h" axes:"out=head*chan,in=d"`
	Head   *linear      `safetensors:"head,optional"`
	Cache  tenon.Tensor `safetensors:"-"`
	Steps  int
}

var sizes = safetensors.LoadOptions{Sizes: map[tenon.Axis]int{tenon.Name("head"): 2, tenon.Name("d"): 1}}

func counting(sizes ...int) tenon.Tensor {
	return tenon.Arange(tenon.F32, 0, float64(tenon.NewShape(tenon.F32, sizes...).Count()), 1).Reshape(sizes...)
}

func fileOf(t *testing.T, tree any) *safetensors.File {
	t.Helper()
	return save(t, filepath.Join(t.TempDir(), "f.safetensors"), tree, nil)
}

func TestTagsNameAndSplitAxes(t *testing.T) {
	f := fileOf(t, tensors{
		"m.h.0.weight": counting(6, 1), "m.h.0.beta": counting(6), "m.h.1.weight": counting(2, 1), "m.unused": counting(1),
	})
	opts := sizes
	opts.Prefix, opts.Rename = "m", strings.NewReplacer("beta", "bias").Replace
	m := load(t, f, model{Steps: 7}, opts)
	if len(m.Layers) != 2 || m.Layers[1].Bias != (tenon.Tensor{}) || m.Head != nil || m.Steps != 7 {
		t.Fatalf("got %+v", m)
	}
	checkTensor(t, m.Layers[0].Weight, "{head=2,chan=3,d=1,f32}", 0, 1, 2, 3, 4, 5)
	checkTensor(t, m.Layers[0].Bias, "{head=2,chan=3,f32}", 0, 1, 2, 3, 4, 5)

	m.Layers[0].Weight, m.Cache, m.Head = m.Layers[0].Weight.Permute(), counting(1), &linear{Weight: counting(1, 2)}
	f = fileOf(t, m)
	const want = "[{h.0.bias F32 [6] 24} {h.0.weight F32 [6 1] 24} {h.1.weight F32 [2 1] 8} {head.weight F32 [1 2] 8}]"
	if got := fmt.Sprint(f.Entries()); got != want {
		t.Errorf("saved %s", got)
	}
	checkTensor(t, must(f.Tensor("h.0.weight")), "{6,1,f32}", 0, 1, 2, 3, 4, 5)
	checkTensor(t, load(t, f, model{}, sizes).Head.Weight, "{out=1,in=2,f32}", 0, 1)
}

func TestOneErrorListsEveryFault(t *testing.T) {
	f := fileOf(t, tensors{
		"h.0.weight": counting(6, 2), "h.0.bias": counting(5), "h.2.weight": counting(6), "h.9.weight": counting(6, 1),
		"head.bias": counting(1),
	})
	var m model
	checkError(t, f.Load(&m, sizes), `"h.0.weight" has sizes [6 2], not [head=2*chan d=1]; `+
		`"h.0.bias" has sizes [5], not [head=2*chan]; "h.2.weight" has sizes [6], not [head=2*chan d=1]; `+
		`missing "h.1.weight", "head.weight"`)
	if m.Layers != nil || m.Head != nil {
		t.Errorf("a failed Load left %+v", m)
	}
	checkError(t, f.Load(&m, safetensors.LoadOptions{Prefix: "x"}), `missing "x.h.0"`)
	checkError(t, f.Load(&m, safetensors.LoadOptions{Rename: func(string) string { return "x" }}), `both stand for "x"`)
}

func TestAnyTreeIsACheckpoint(t *testing.T) {
	type state struct {
		Pair    [2]tenon.Tensor
		ByIndex map[int]*tenon.Tensor
		Any     any
		Nested  map[string][]tenon.Tensor
	}
	filled := func(v float64) state {
		x := tenon.Full(tenon.NewShape(tenon.F32, 1).Named(tenon.Name("d")), v)
		return state{[2]tenon.Tensor{x, x}, map[int]*tenon.Tensor{3: &x}, []any{x}, map[string][]tenon.Tensor{"k": {x}}}
	}
	f, old := fileOf(t, filled(5)), filled(0)
	leaves := must(tenon.Leaves(load(t, f, old, safetensors.LoadOptions{})))
	if len(leaves) != 5 {
		t.Fatalf("got %v", leaves)
	}
	for i, leaf := range leaves {
		checkTensor(t, leaf.Tensor, "{d=1,f32}", 5)
		checkTensor(t, must(f.Tensor(leaf.Path)), "{1,f32}", 5)
		checkTensor(t, must(tenon.Leaves(old))[i].Tensor, "{d=1,f32}", 0)
	}
	old.Nested = nil
	checkTensor(t, load(t, f, old, safetensors.LoadOptions{}).Nested["k"][0], "{1,f32}", 5)
	old.Pair[1] = counting(2)
	checkError(t, f.Load(&old, safetensors.LoadOptions{}), `"Pair.1" has sizes [1], not [2]`)
}

func TestLoadRefusesWhatIsNoTree(t *testing.T) {
	type cycle struct {
		X    tenon.Tensor
		Next *cycle
	}
	loop := &cycle{}
	loop.Next = loop
	misspelt := struct {
		X tenon.Tensor `safetensors:"x,optinal"`
	}{}
	f := fileOf(t, tensors{})
	for _, into := range []any{nil, model{}, (*model)(nil), new(int), &struct{ x tenon.Tensor }{}, &misspelt, loop} {
		if err := f.Load(into, sizes); !errors.Is(err, tenon.ErrTree) {
			t.Errorf("%T gave %v", into, err)
		}
	}
}

func TestAFailedSaveLosesNothing(t *testing.T) {
	path := write(t, filepath.Join(t.TempDir(), "f"), "old")
	for want, tree := range map[string]any{
		"has no type c128":         tensors{"a": tenon.Zeros(tenon.C128)},
		"cannot be named":          tensors{"__metadata__": counting(1)},
		`two tensors are named "a`: map[string]any{"a.0": counting(1), "a": []tenon.Tensor{counting(1)}},
		"Reshape":                  tensors{"a": counting(2).Reshape(3)},
		"Take":                     tensors{"a": counting(2), "b": counting(2).Take(0, tenon.FromSlice([]int{5}))},
		`tensor "weight"`:          linear{Weight: counting(2)},
	} {
		checkError(t, safetensors.Save(t.Context(), path, tree, safetensors.SaveOptions{}), want)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	checkError(t, safetensors.Save(ctx, path, tensors{}, safetensors.SaveOptions{}), "canceled")
	if string(must(os.ReadFile(path))) != "old" || len(must(os.ReadDir(filepath.Dir(path)))) != 1 {
		t.Error("the folder has changed")
	}
}
