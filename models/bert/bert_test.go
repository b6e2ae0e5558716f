package bert_test

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/models/bert"
)

// cases is what tools/reference/bert_cases.py writes.
type cases struct {
	Texts                  []string
	Tokens                 []int // of each text, for the base model
	Vectors, Averaged      map[string][][]float32
	Activations, Gradients map[string][]float32
	IDs, Types, Lengths    []int32
	Padded, Plain          [][]float32
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func readCases(folder string) (c cases) {
	check(json.Unmarshal(must(os.ReadFile(filepath.Join(folder, "cases.json"))), &c))
	return c
}

// modelFolder lays a variation's files over those of the base model.
func modelFolder(t *testing.T, variation string) string {
	folder := t.TempDir()
	check(os.CopyFS(folder, os.DirFS(filepath.Join("testdata", variation))))
	for _, file := range must(os.ReadDir("testdata/base")) {
		path := filepath.Join(folder, file.Name())
		_, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) && (variation != "sharded-bf16" || file.Name() != "model.safetensors") {
			check(os.WriteFile(path, must(os.ReadFile("testdata/base/"+file.Name())), 0o666))
		}
	}
	return folder
}

// edit sets the fields of a JSON object, or replaces the file by anything else.
func edit(folder, file, text string) {
	path, fields := filepath.Join(folder, file), map[string]any{}
	old, _ := os.ReadFile(path)
	if json.Unmarshal(old, &fields) == nil && json.Unmarshal([]byte(text), &fields) == nil {
		text = string(must(json.Marshal(fields)))
	}
	check(os.WriteFile(path, []byte(text), 0o666))
}

// load returns a model that cuts long texts, as the references' models do.
func load(t *testing.T, name string) *bert.Model {
	t.Helper()
	model, err := bert.Load(t.Context(), name, bert.Options{LongTexts: bert.Truncate})
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// checkClose returns the largest difference.
func checkClose(t *testing.T, got, want [][]float32, limit float64) (worst float64) {
	t.Helper()
	if len(want) == 0 || !slices.EqualFunc(got, want, func(a, b []float32) bool { return len(a) == len(b) }) {
		t.Errorf("got %v, want %v", got, want)
		return math.Inf(1)
	}
	for i := range want {
		for j := range want[i] {
			difference := math.Abs(float64(got[i][j] - want[i][j]))
			if worst = max(worst, difference); !(difference <= limit) {
				t.Errorf("row %d, element %d: got %v, want %v", i, j, got[i][j], want[i][j])
				break
			}
		}
	}
	return worst
}

const tolerance = 5e-5

func TestEmbedMatchesSentenceTransformers(t *testing.T) {
	c := readCases("testdata")
	enginetest.EachBackend(t, func(t *testing.T) {
		for name, want := range c.Vectors {
			t.Run(name, func(t *testing.T) {
				model := load(t, modelFolder(t, name))
				checkClose(t, must(model.Embed(t.Context(), c.Texts)), want, tolerance)
				if model.Width() != len(want[0]) {
					t.Errorf("Width is %d, want %d", model.Width(), len(want[0]))
				}
			})
		}
	})
}

func TestActivations(t *testing.T) {
	c, folder := readCases("testdata"), modelFolder(t, "base")
	for name, want := range c.Activations {
		t.Run(name, func(t *testing.T) {
			edit(folder, "config.json", `{"hidden_act":"`+name+`"}`)
			checkClose(t, must(load(t, folder).Embed(t.Context(), c.Texts[:1])), [][]float32{want}, 1e-5)
		})
	}
}

func TestEncodeMatchesTransformers(t *testing.T) {
	c := readCases("testdata")
	enginetest.EachBackend(t, func(t *testing.T) {
		model, ids := load(t, "testdata/base"), tenon.FromSlice(c.IDs, 3, 7)
		for _, test := range []struct {
			in   bert.Input
			want [][]float32
		}{
			{bert.Input{IDs: ids}, c.Plain},
			{bert.Input{IDs: ids.Named(bert.Batch, bert.Seq).Permute()}, c.Plain},
			{bert.Input{IDs: ids, TypeIDs: tenon.FromSlice(c.Types, 3, 7), Lengths: tenon.FromSlice(c.Lengths)}, c.Padded},
		} {
			states := must(model.Encode(t.Context(), test.in))
			if got := states.Shape().String(); got != "{batch=3,seq=7,d=12,f32}" {
				t.Fatalf("the states are %s", got)
			}
			rows := func(x tenon.Tensor) [][]float32 {
				return slices.Collect(slices.Chunk(must(tenon.Data[float32](x)), 12))
			}
			// Only Apply computes the states of padding.
			checkClose(t, rows(model.Apply(nil, test.in, nil).States), test.want, tolerance)
			want := tenon.FromSlice(slices.Concat(test.want...), 3, 7, 12).Named(bert.Batch, bert.Seq, bert.D)
			if test.in.Lengths != (tenon.Tensor{}) {
				states, want = withoutPadding(states, test.in), withoutPadding(want, test.in)
			}
			checkClose(t, rows(states), rows(want), tolerance)
		}
	})
}

func TestEncodeRefusesBadInput(t *testing.T) {
	model := load(t, "testdata/base")
	for name, test := range map[string]struct {
		in   bert.Input
		want error
	}{
		"no ids":        {bert.Input{}, tenon.ErrValue},
		"no batch axis": {bert.Input{IDs: tenon.Zeros(tenon.I32, 4)}, tenon.ErrShape},
		"too long":      {bert.Input{IDs: tenon.Zeros(tenon.I32, 1, 49)}, tenon.ErrIndex},
		"unknown id":    {bert.Input{IDs: tenon.FromSlice([]int{5000}, 1, 1)}, tenon.ErrIndex},
	} {
		if _, err := model.Encode(t.Context(), test.in); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

func TestManyTextsFromManyGoroutines(t *testing.T) {
	c, model := readCases("testdata"), load(t, "testdata/base")
	var group sync.WaitGroup
	for _, times := range []int{1, 2, 30, 31} {
		group.Go(func() {
			got, err := model.Embed(t.Context(), slices.Repeat(c.Texts, times))
			if err != nil {
				t.Error(err)
			}
			checkClose(t, got, slices.Repeat(c.Vectors["base"], times), tolerance)
		})
	}
	group.Wait()
	if got, err := model.Embed(t.Context(), nil); len(got) != 0 || err != nil {
		t.Errorf("no texts gave %v, %v", got, err)
	}
}

func TestEmbedStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := load(t, "testdata/base").Embed(ctx, []string{"a"}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestLoadNamesWhatItRefuses(t *testing.T) {
	weights := string(must(os.ReadFile("testdata/base/model.safetensors")))
	const modules = `[{"type":"sentence_transformers.models.Transformer"},{"type":"sentence_transformers.models.LSTM"}]`
	for _, test := range []struct{ file, text, want string }{
		{"config.json", `{"model_type":"albert","hidden_size":[1]}`, `unsupported architecture "albert"`},
		{"config.json", `{"model_type":null,"architectures":["GPT2Model"]}`, `unsupported architecture "GPT2Model"`},
		{"config.json", `{"position_embedding_type":"relative_key"}`, `unsupported position_embedding_type "relative_key"`},
		{"config.json", `{"auto_map":{"AutoModel":"own.Bert"}}`, `unsupported custom architecture "own.Bert"`},
		{"config.json", `{"is_decoder":true}`, `unsupported setting "is_decoder"`},
		{"config.json", `{"hidden_act":"mish"}`, `unsupported hidden_act "mish"`},
		{"config.json", `{"num_attention_heads":0}`, "num_attention_heads is 0"},
		{"config.json", `{"num_attention_heads":5}`, "12 is not a multiple of num_attention_heads 5"},
		{"config.json", `{"num_hidden_layers":1000000000}`, "num_hidden_layers is 1000000000"},
		{"config.json", `{"num_hidden_layers":3}`, `missing "encoder.layer.2.attention.output.LayerNorm.bias", `},
		{"config.json", `{"intermediate_size":21}`, `"encoder.layer.1.output.dense.weight" has sizes [12 20], not [12 21]`},
		{"config.json", `{`, "config.json: invalid JSON on line 1"},
		{"model.safetensors", weights[:len(weights)/2], "model.safetensors: cut off"},
		{"modules.json", modules, `unsupported module "sentence_transformers.models.LSTM"`},
		{"modules.json", `[]`, "no Pooling module"},
		{"1_Pooling/config.json", `{"pooling_mode":"median"}`, `unsupported pooling_mode "median"`},
		{"2_Dense/config.json", `{"activation_function":"torch.nn.Mish"}`, `unsupported activation_function "torch.nn.Mish"`},
		{"2_Dense/config.json", `{"use_residual":true}`, `unsupported setting "use_residual"`},
		{"3_Dense/config.json", `{"bias":true}`, `missing "linear.bias"`},
		{"4_Normalize/config.json", `{"module_input_name":"token_embeddings"}`, `unsupported input or output "token_embeddings"`},
		{"sentence_bert_config.json", `{"max_seq_length":-1}`, "leaves no room"},
		{"tokenizer_config.json", `{"truncation_side":"left"}`, `unsupported truncation_side "left"`},
		{"config_sentence_transformers.json", `{"default_prompt_name":"x"}`, `"x" is not among the prompts`},
	} {
		folder := modelFolder(t, "dense-prompt")
		edit(folder, test.file, test.text)
		_, err := bert.Load(t.Context(), folder, bert.Options{})
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "\n") ||
			errors.Is(err, errors.ErrUnsupported) != strings.HasPrefix(test.want, "unsupported") {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
}
