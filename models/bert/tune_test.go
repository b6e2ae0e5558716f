package bert_test

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/safetensors"
	"github.com/tenon-ml/tenon/tenontest"
)

type weights = map[string]tenon.Tensor

func rows(t tenon.Tensor) [][]float32 {
	return slices.Collect(slices.Chunk(must(tenon.Data[float32](t)), t.Size(-1)))
}

func TestApplyMatchesSentenceTransformers(t *testing.T) {
	c := readCases("testdata")
	for name, want := range c.Vectors {
		model := load(t, modelFolder(t, name))
		in := must(model.Tokenize(t.Context(), c.Texts))
		checkClose(t, rows(model.Apply(model.Weights(), in, nil).Vectors), want, tolerance)
	}
	out := load(t, "testdata/base").Apply(nil, bert.Input{IDs: tenon.FromSlice(c.IDs, 3, 7)}, nil)
	checkClose(t, rows(out.States), c.Plain, tolerance)
	means := tenon.FromSlice(slices.Concat(c.Plain...), 3, 7, 12).Mean(1)
	checkClose(t, rows(out.Vectors), rows(means), tolerance)
}

func TestGradientsMatchPyTorch(t *testing.T) {
	c := readCases("testdata")
	enginetest.EachBackend(t, func(t *testing.T) {
		model := load(t, "testdata/base")
		in := must(model.Tokenize(t.Context(), c.Texts))
		gradient := tenon.Compile(func(w weights) weights {
			_, grads := tenon.Grad(func(w weights) tenon.Tensor { return model.Apply(w, in, nil).Vectors.Sin().Sum() }, w)
			return grads
		})
		grads := must(gradient.Call(t.Context(), tenon.Donate(model.Weights())))
		if got, want := slices.Sorted(maps.Keys(grads)), slices.Sorted(maps.Keys(c.Gradients)); !slices.Equal(got, want) {
			t.Fatalf("the weights are %q, want %q", got, want)
		}
		for name, want := range c.Gradients {
			tenontest.Within(t, grads[name].Flatten(), tenon.FromSlice(want), tenontest.Tolerance{Abs: 2e-4, Rel: 2e-4})
		}
		checkClose(t, must(model.Embed(t.Context(), c.Texts)), c.Vectors["base"], tolerance) // donating spared the model
	})
}

func TestOtherWeightsServeThroughOptionsOrAFile(t *testing.T) {
	c, other := readCases("testdata"), load(t, modelFolder(t, "sharded-bf16")).Weights()
	folder := modelFolder(t, "base")
	model := must(bert.Load(t.Context(), folder, bert.Options{Weights: other, LongTexts: bert.Truncate}))
	checkClose(t, must(model.Embed(t.Context(), c.Texts)), c.Vectors["sharded-bf16"], tolerance)

	folder = modelFolder(t, "base")
	check(safetensors.Save(t.Context(), filepath.Join(folder, "model.safetensors"), other, safetensors.SaveOptions{}))
	checkClose(t, must(load(t, folder).Embed(t.Context(), c.Texts)), c.Vectors["sharded-bf16"], tolerance)
}

func TestDropoutFollowsTheRNGAndTheConfig(t *testing.T) {
	c, folder := readCases("testdata"), modelFolder(t, "base")
	in, model := bert.Input{IDs: tenon.FromSlice(c.IDs, 3, 7)}, load(t, folder)
	rng, twin := tenon.NewRNG(1), tenon.NewRNG(1)
	first, second := model.Apply(nil, in, &rng).States, model.Apply(nil, in, &rng).States
	tenontest.Equal(t, model.Apply(nil, in, &twin).States, first)
	if must(tenon.Item[bool](first.Equal(second).All())) {
		t.Error("two draws dropped the same elements")
	}
	edit(folder, "config.json", `{"hidden_dropout_prob":0}`)
	checkClose(t, rows(load(t, folder).Apply(nil, in, &rng).States), c.Plain, tolerance)
}

func TestTokenizePadsToTheLongestText(t *testing.T) {
	model := load(t, "testdata/base")
	for words, want := range map[int]int{0: 2, 14: 16, 15: 17, 31: 33, 99: 40} {
		if in := must(model.Tokenize(t.Context(), []string{"", strings.Repeat("fox ", words)})); in.IDs.Size(bert.Seq) != want {
			t.Errorf("%d words gave %v, want a length of %d", words, in.IDs.Shape(), want)
		}
	}
}

func TestApplyRefusesBadArguments(t *testing.T) {
	const bias = "embeddings.LayerNorm.bias"
	model, good := load(t, "testdata/base"), bert.Input{IDs: tenon.Zeros(tenon.I32, 1, 4)}
	for text, test := range map[string]struct {
		weights weights
		in      bert.Input
		want    error
	}{
		`no weight "pooler"`:    {weights{"pooler": tenon.Zeros(tenon.F32, 12)}, good, tenon.ErrTree},
		"sizes [3 4], not [12]": {weights{bias: tenon.Zeros(tenon.F32, 3, 4)}, good, tenon.ErrShape},
		"is i32, not f32":       {weights{bias: tenon.Zeros(tenon.I32, 12)}, good, tenon.ErrDType},
		"Reshape":               {weights{bias: tenon.Zeros(tenon.F32, 12).Reshape(5)}, good, tenon.ErrShape},
		"zero Tensor":           {nil, bert.Input{}, tenon.ErrValue},
		"49":                    {nil, bert.Input{IDs: tenon.Zeros(tenon.I32, 1, 49)}, tenon.ErrIndex},
	} {
		out := model.Apply(test.weights, test.in, nil)
		for _, err := range []error{out.States.Err(), out.Vectors.Err()} {
			if !errors.Is(err, test.want) || !strings.Contains(err.Error(), text) {
				t.Errorf("got %v, want %s", err, text)
			}
		}
	}
}
