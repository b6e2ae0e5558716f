package models_test

import (
	"encoding/json"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/lora"
	"github.com/tenon-ml/tenon/models/vision"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/optim"
	"github.com/tenon-ml/tenon/safetensors"
	"github.com/tenon-ml/tenon/tenontest"
)

// An adapterCase is what tools/reference/lora_cases.py writes.
type adapterCase struct {
	Source, Model string
	AllLinear     bool
	Adapter       struct {
		Config  map[string]any
		Tensors map[string][]int
	}
	Loss, Gradient float64
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func adapterCases(t *testing.T) (cases map[string]adapterCase) {
	check(t, textfile.ReadJSON("testdata/lora.json", &cases))
	return cases
}

var taskClasses = map[any]string{
	"SEQ_CLS": "ForSequenceClassification", "TOKEN_CLS": "ForTokenClassification", "QUESTION_ANS": "ForQuestionAnswering",
	"FEATURE_EXTRACTION": "Model",
}

// base writes the model, and returns its name and a sequence of its tokens.
func (c adapterCase) base(t *testing.T) (name string, ids []int32) {
	source := filepath.Dir(c.Source)
	copyInto := func(folder, from string, files ...string) string {
		for _, file := range files {
			check(t, os.WriteFile(filepath.Join(folder, file), must(os.ReadFile(filepath.Join(from, file))), 0o600))
		}
		return folder
	}
	if strings.HasPrefix(source, "bert") {
		var all struct{ Models map[string]modeltest.Case }
		check(t, textfile.ReadJSON(c.Source, &all))
		class := `{"architectures":["Some` + taskClasses[c.Adapter.Config["task_type"]] + `"]}`
		folder := all.Models[c.Model].Folder(t, tenon.F32, class)
		return copyInto(folder, source+"/base", "tokenizer.json", "tokenizer_config.json"), nil
	}
	model := modeltest.Read(t, source)[c.Model]
	if model.Appended != nil {
		name = filepath.Join(t.TempDir(), "model.gguf")
		check(t, os.WriteFile(name, model.GGUF(t), 0o600))
		return name, model.IDs
	}
	name = model.Folder(t, tenon.F32, `{"decoder_start_token_id":0}`)
	if strings.HasPrefix(source, "vision") {
		copyInto(name, source, "preprocessor_config.json", "tokenizer.json", "tokenizer_config.json")
	}
	return name, model.IDs
}

// load writes the adapter as PEFT does, with the fields of a JSON object laid over its config, and reads it.
func (c adapterCase) load(t *testing.T, changes string) (lora.Adapter, error) {
	folder, config, weights := t.TempDir(), maps.Clone(c.Adapter.Config), map[string]tenon.Tensor{}
	check(t, json.Unmarshal([]byte(changes), &config))
	check(t, os.WriteFile(filepath.Join(folder, "adapter_config.json"), must(json.Marshal(config)), 0o600))
	for name, sizes := range c.Adapter.Tensors {
		weights["base_model.model."+name] = modeltest.Seeded(name, sizes...)
	}
	path := filepath.Join(folder, "adapter_model.safetensors")
	check(t, safetensors.Save(t.Context(), path, weights, safetensors.SaveOptions{}))
	return lora.Load(t.Context(), folder, lora.Options{})
}

func examplesOf(ids []int32) []lm.Example {
	late := make([]bool, 40)
	for i := 30; i < len(late); i++ {
		late[i] = true
	}
	return []lm.Example{{IDs: ids[:40], Targets: late}, {IDs: ids[40:57]}}
}

var texts = []int32{2, 5, 9, 14, 7, 3, 2, 11, 4, 20, 8, 3}

func probed(out tenon.Tensor) tenon.Tensor {
	return out.Flatten().Mul(modeltest.Seeded("probe", out.Shape().Sizes()...).Flatten()).Sum()
}

// lossOf is the references' loss, with an adapter on top of any that the model has.
func lossOf(m *models.Model, a lora.Adapter, ids []int32) tenon.Tensor {
	if m.Language != nil {
		return m.Language.Loss(a, must(m.Language.NewBatch(examplesOf(ids)...)), nil)
	}
	out := m.Text.ApplyAdapter(a, bert.Input{IDs: tenon.Wrap(texts, 2, 6)}, nil)
	if m.Tasks[0] == "embed" {
		return probed(out.States)
	}
	return probed(out.Logits)
}

// inferredLoss is lossOf by the compiled functions that generate.
func inferredLoss(t *testing.T, m *models.Model, ids []int32) tenon.Tensor {
	switch {
	case m.Seq2Seq != nil:
		return probed(must(m.Seq2Seq.Logits(t.Context(), texts[:6], texts[6:])))
	case m.Text != nil:
		return lossOf(m, lora.Adapter{}, nil)
	}
	logits := tenon.Concat(lm.Seq,
		must(m.Language.Logits(t.Context(), ids[:40])).Slice(lm.Seq, 29, 39),
		must(m.Language.Logits(t.Context(), ids[40:57])).Slice(lm.Seq, 0, 16))
	labels := tenon.Wrap(slices.Concat(ids[30:40], ids[41:57])).Named(lm.Seq)
	return nn.CrossEntropy(logits, labels, lm.Vocab, nn.CrossEntropyOptions{})
}

func near(t *testing.T, what string, got tenon.Tensor, want, limit float64) {
	t.Helper()
	if value := must(tenon.Data[float32](got))[0]; !(math.Abs(float64(value)-want) <= limit*max(1, math.Abs(want))) {
		t.Errorf("%s is %v, want %v", what, value, want)
	}
}

func (c adapterCase) checkGradient(t *testing.T, m *models.Model, a lora.Adapter, ids []int32, limit float64) {
	loss, grads := tenon.Grad(func(a lora.Adapter) tenon.Tensor { return lossOf(m, a, ids) }, a)
	_, norm := optim.ClipNorm(grads, 1)
	check(t, tenon.Eval(t.Context(), loss, norm))
	near(t, "the loss", loss, c.Loss, limit)
	near(t, "the gradient's norm", norm, c.Gradient, limit)
}

func TestAdaptersMatchPEFT(t *testing.T) {
	const limit = 5e-5
	for key, c := range adapterCases(t) {
		if c.Gradient == 0 {
			continue
		}
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			name, ids := c.base(t)
			adapter := must(c.load(t, "{}"))
			m := must(models.Load(t.Context(), name, models.Options{Adapter: adapter}))
			near(t, "the loaded model's loss", inferredLoss(t, m, ids), c.Loss, limit)
			if m.Seq2Seq == nil && key != "new-head" && key != "answers" { // whose checkpoint has no such head
				m = must(models.Load(t.Context(), name, models.Options{}))
				c.checkGradient(t, m, adapter, ids, limit)
				c.checkNewAdapter(t, m, adapter)
			}
		})
	}
}

// checkNewAdapter requires PEFT's names and sizes, of those that are for parts that Tenon runs.
func (c adapterCase) checkNewAdapter(t *testing.T, m *models.Model, like lora.Adapter) {
	config, rng := like.Config, tenon.NewRNG(1)
	if c.AllLinear {
		config.Targets = lora.Modules{}
	}
	var made lora.Adapter
	if m.Language != nil {
		made = must(m.Language.NewAdapter(&rng, config))
	} else {
		made = must(m.Text.NewAdapter(&rng, config))
	}
	got, want := map[string][]int{}, maps.Clone(c.Adapter.Tensors)
	for name, w := range made.Weights {
		got[name] = w.Shape().Sizes()
	}
	maps.DeleteFunc(want, func(name string, _ []int) bool {
		return strings.Contains(name, "vision_tower") || m.Tasks[0] == "embed" && strings.HasPrefix(name, "pooler")
	})
	if !maps.EqualFunc(got, want, slices.Equal) {
		t.Errorf("a new adapter has\n%v, want\n%v", got, want)
	}
	if made.Config.Task != like.Config.Task || made.Config.FanInFanOut != like.Config.FanInFanOut {
		t.Errorf("a new adapter has the config %+v, want %+v", made.Config, like.Config)
	}
}

func TestAdaptersOverQuantizedWeights(t *testing.T) {
	cases := adapterCases(t)
	for _, key := range []string{"embeddings", "smollm2.gguf", "gpt2"} {
		name, ids := cases[key].base(t)
		m := must(models.Load(t.Context(), name, models.Options{Quantize: tenon.Q8_0}))
		cases[key].checkGradient(t, m, must(cases[key].load(t, "{}")), ids, 0.02)
	}
}

func TestMergedModelsMatchPEFT(t *testing.T) {
	cases := adapterCases(t)
	for _, key := range []string{
		"patterns", "embeddings", "saved", "gemma3-images", "gpt2", "gpt2-saved", "new-head", "embedder", "bart",
	} {
		name, ids := cases[key].base(t)
		folder, adapter := filepath.Join(t.TempDir(), "merged"), must(cases[key].load(t, "{}"))
		check(t, models.Merge(t.Context(), name, adapter, folder, models.MergeOptions{}))
		near(t, key, inferredLoss(t, must(models.Load(t.Context(), folder, models.Options{})), ids), cases[key].Loss, 5e-5)
		if err := models.Merge(t.Context(), name, adapter, folder, models.MergeOptions{}); !errors.Is(err, os.ErrExist) {
			t.Errorf("merging into the same folder again: %v", err)
		}
	}
}

// Merging follows PEFT, as the last test shows, and shares no arithmetic with the layers.
func TestImageAdaptersMatchMerging(t *testing.T) {
	cases, images := adapterCases(t), vision.Files("vision/testdata/1.png")
	for _, key := range []string{"vit", "dinov2", "clip", "siglip"} {
		name, _ := cases[key].base(t)
		folder, adapter := filepath.Join(t.TempDir(), "merged"), must(cases[key].load(t, "{}"))
		check(t, models.Merge(t.Context(), name, adapter, folder, models.MergeOptions{}))
		embed := func(name string, a lora.Adapter) tenon.Tensor {
			m := must(models.Load(t.Context(), name, models.Options{Adapter: a}))
			return tenon.Wrap(must(m.Vision.Embed(t.Context(), images))[0])
		}
		adapted := embed(name, adapter)
		tenontest.Within(t, adapted, embed(folder, lora.Adapter{}), tenontest.Tolerance{Abs: 1e-4})
		if change := must(tenon.Data[float32](adapted.Sub(embed(name, lora.Adapter{})).Abs().Max()))[0]; change < 0.01 {
			t.Errorf("%s: the adapter changes the result by only %v", key, change)
		}
	}
}

func TestAdaptersAreRefusedByName(t *testing.T) {
	c := adapterCases(t)["layers"]
	name, _ := c.base(t)
	for changes, want := range map[string]string{
		`{"use_dora":true}`:                  "use_dora",
		`{"lora_bias":true}`:                 "lora_bias",
		`{"peft_type":"IA3"}`:                "peft_type",
		`{"init_lora_weights":"pissa"}`:      "init_lora_weights",
		`{"target_parameters":["experts"]}`:  "target_parameters",
		`{"trainable_token_indices":[1]}`:    "trainable_token_indices",
		`{"of_a_later_version":3}`:           "of_a_later_version",
		`{"r":4}`:                            "gives it rank 4",
		`{"r":"4"}`:                          "r",
		`{"lora_dropout":2}`:                 "dropout",
		`{"layers_to_transform":[0]}`:        "not among its targets",
		`{"rank_pattern":{"(":1}}`:           "parsing",
		`{"target_modules":["q_proj", "x"]}`: "v_proj",
	} {
		adapter, err := c.load(t, changes)
		if err == nil {
			_, err = models.Load(t.Context(), name, models.Options{Adapter: adapter})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", changes, err, want)
		}
	}
	for other, want := range map[string]string{"gpt2": "c_attn", "gemma2": "another model"} {
		_, err := models.Load(t.Context(), name, models.Options{Adapter: must(adapterCases(t)[other].load(t, "{}"))})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the adapter of %s: got %v, want %q", other, err, want)
		}
	}
}

func TestTrainingServesManyLengths(t *testing.T) {
	type input struct {
		Adapter lora.Adapter
		Batch   lm.Batch
	}
	cases := adapterCases(t)
	for _, key := range []string{"patterns", "phi3-long", "lfm2-biases", "qwen3.5", "mixtral"} {
		name, ids := cases[key].base(t)
		m, adapter := must(models.Load(t.Context(), name, models.Options{})).Language, must(cases[key].load(t, "{}"))
		traces := 0
		gradient := func(in input) map[string]tenon.Tensor {
			_, grads := tenon.Grad(func(a lora.Adapter) tenon.Tensor { return m.Loss(a, in.Batch, nil) }, in.Adapter)
			return grads.Weights
		}
		step := tenon.Compile(func(in input) map[string]tenon.Tensor {
			traces++
			return gradient(in)
		})
		var in input
		var got map[string]tenon.Tensor
		for length := 20; length < 26; length++ {
			in = input{adapter, must(m.NewBatch(lm.Example{IDs: ids[:length]}, lm.Example{IDs: ids[50 : 30+length+2]}))}
			got = must(step.Call(t.Context(), in))
		}
		if traces > 2 {
			t.Errorf("%s: %d traces", key, traces)
		}
		want := gradient(in)
		check(t, tenon.Eval(t.Context(), want))
		for name := range want {
			tenontest.Within(t, got[name], want[name], tenontest.Tolerance{Abs: 1e-5})
		}
	}
}

func TestNewAdapterSavesAndDropsOut(t *testing.T) {
	c := adapterCases(t)["patterns"]
	name, ids := c.base(t)
	m, rng := must(models.Load(t.Context(), name, models.Options{})).Language, tenon.NewRNG(1)
	batch, stored := must(m.NewBatch(examplesOf(ids)...)), must(c.load(t, "{}"))
	fresh := must(m.NewAdapter(&rng, lora.Config{Targets: lora.Modules{Names: []string{"q_proj", "embed_tokens"}}}))
	tenontest.Within(t, m.Loss(fresh, batch, nil), m.Loss(lora.Adapter{}, batch, nil), tenontest.Tolerance{Abs: 1e-6})
	if _, err := m.NewAdapter(&rng, lora.Config{Targets: lora.Modules{Names: []string{"q_proj", "query"}}}); err == nil {
		t.Error("a target that the model lacks was taken")
	}

	folder := filepath.Join(t.TempDir(), "new")
	check(t, stored.Save(t.Context(), folder))
	saved := must(lora.Load(t.Context(), folder, lora.Options{}))
	near(t, "the loss after saving", m.Loss(saved, batch, nil), c.Loss, 5e-5)
	if dropped := must(tenon.Data[float32](m.Loss(stored, batch, &rng)))[0]; math.Abs(float64(dropped)-c.Loss) < 1e-3 {
		t.Errorf("dropout leaves the loss at %v", dropped)
	}
}
