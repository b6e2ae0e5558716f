package pjrt_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/safetensors"
)

// A tinyModel is one that a package under models tests against transformers, here with random weights.
type tinyModel struct {
	Config  map[string]any
	Tensors map[string][]int
	Search  json.RawMessage // Whisper's generation_config.json
	Vocab   json.RawMessage // the BART classifier's vocab.json

	class   string            // if not empty, its architecture ends so
	beside  []string          // folders whose other files it needs
	files   map[string]string // and more of them
	options models.Options
}

func readJSON[T any](path string) (value T) {
	must(0, textfile.ReadJSON("../models/"+path, &value))
	return value
}

// alike are the cases whose graphs have nothing that another's lacks. Each program takes XLA a second or more.
var alike = strings.Fields(`
	llama2 smollm2 biases dynamic qwen2 phi3 gemma3-images gemma4-images qwen3-moe-mixed qwen3.5-images lfm2-biases
	yarn-extended dynamic-extended untied scaled camembert xlm-roberta one-label modernbert-biased mt5
	clip-classifier clip-early clip-images dinov2 resnet-v1 siglip-classifier siglip-images vit-bare vit-multi`)

// tinyModels has every architecture, under names such as "llama/qwen3-moe".
var tinyModels = sync.OnceValue(func() map[string]tinyModel {
	type byName = map[string]tinyModel
	type listed struct{ Models byName }
	all := byName{}
	add := func(family string, cases byName, complete func(name string, m *tinyModel)) {
		for name, m := range cases {
			complete(name, &m)
			if m.Config != nil && !slices.Contains(alike, name) { // a GGUF file's case has no config
				all[family+"/"+name] = m
			}
		}
	}
	asItIs := func(string, *tinyModel) {}
	add("llama", readJSON[byName]("llama/testdata/cases.json"), asItIs)
	add("llama", readJSON[byName]("llama/testdata/transformers/cases.json"), asItIs)
	add("gpt2", readJSON[byName]("gpt2/testdata/cases.json"), asItIs)
	add("bert", readJSON[listed]("bert/testdata/tasks.json").Models, func(_ string, m *tinyModel) {
		m.class, m.beside = "Model", []string{"bert/testdata/base"}
	})
	add("bert", readJSON[listed]("bert/testdata/decoders/embedders.json").Models, func(name string, m *tinyModel) {
		m.class, m.beside = "ForCausalLM", []string{"bert/testdata/decoders/" + name, "bert/testdata/base"}
	})
	add("vision", readJSON[byName]("vision/testdata/cases.json"), func(_ string, m *tinyModel) {
		m.beside = []string{"vision/testdata"}
	})
	add("seq2seq", readJSON[byName]("seq2seq/testdata/cases.json"), func(_ string, m *tinyModel) {
		m.files = map[string]string{"generation_config.json": `{"decoder_start_token_id":0,"max_length":6}`}
	})
	add("seq2seq", byName{"classifier": readJSON[tinyModel]("seq2seq/testdata/classifier.json")},
		func(_ string, m *tinyModel) {
			m.files = map[string]string{"vocab.json": string(m.Vocab), "merges.txt": "#version: 0.2\n"}
		})
	add("whisper", readJSON[byName]("whisper/testdata/cases.json"), func(_ string, m *tinyModel) {
		m.files = map[string]string{"generation_config.json": string(m.Search), "tokenizer.json": wordTokenizer(40)}
	})
	for _, class := range []string{"ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering"} {
		m := all["bert/distilbert"]
		m.class = class
		all["bert/"+class] = m
	}
	for name, format := range map[string]tenon.BlockFormat{
		"gpt2/gpt2": tenon.Q4_K, "llama/qwen3-moe": tenon.Q8_0, "whisper/english": tenon.Q4_0,
	} {
		m := all[name]
		m.options.Quantize = format
		all[name+"-"+format.String()] = m
	}
	return all
})

func wordTokenizer(words int) string {
	vocab := map[string]int{}
	for id := range words {
		vocab[fmt.Sprint("w", id)] = id
	}
	return fmt.Sprintf(`{"model":{"type":"BPE","merges":[],"vocab":%s}}`, must(json.Marshal(vocab)))
}

func randomValues(random *rand.Rand, sizes ...int) tenon.Tensor {
	values := make([]float32, tenon.NewShape(tenon.F32, sizes...).Count())
	for i := range values {
		values[i] = (random.Float32() - 0.5) / 2
		if len(sizes) == 1 {
			values[i] += 0.5 // as the weights of norms are, and variances must be
		}
	}
	return tenon.Wrap(values).Reshape(sizes...)
}

// folder writes the model.
func (m tinyModel) folder(t *testing.T) string {
	folder, config, files := t.TempDir(), maps.Clone(m.Config), map[string]string{}
	if m.class != "" {
		config["architectures"] = []string{"Some" + m.class}
	}
	for _, from := range m.beside {
		from = filepath.Join("../models", from)
		for _, path := range slices.Concat(must(filepath.Glob(from+"/*.*")), must(filepath.Glob(from+"/[1-9]_*/*"))) {
			files[strings.TrimPrefix(path, from)[1:]] = string(must(os.ReadFile(path)))
		}
	}
	maps.Copy(files, m.files)
	files["config.json"] = string(must(json.Marshal(config)))
	for name, content := range files {
		must(0, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700))
		must(0, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	random, weights := rand.New(rand.NewPCG(1, 2)), map[string]tenon.Tensor{}
	for _, name := range slices.Sorted(maps.Keys(m.Tensors)) {
		weights[name] = randomValues(random, m.Tensors[name]...)
	}
	must(0, safetensors.Save(t.Context(), filepath.Join(folder, "model.safetensors"), weights, safetensors.SaveOptions{}))
	return folder
}

func (m tinyModel) load(t *testing.T, compile ...tenon.Option) *models.Model {
	t.Helper()
	m.options.Compile, m.options.LongTexts = compile, bert.Truncate
	model, err := models.Load(t.Context(), m.folder(t), m.options)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// someTokens are in every tiny model's vocabulary.
func someTokens(count, seed int) []int32 {
	random, ids := rand.New(rand.NewPCG(uint64(seed), 0)), make([]int32, count)
	for i := range ids {
		ids[i] = 3 + random.Int32N(20)
	}
	return ids
}
