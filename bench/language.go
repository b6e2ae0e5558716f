package main

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
	"github.com/tenon-ml/tenon/hub"
	"github.com/tenon-ml/tenon/models/llama"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

const (
	smolLMName = "HuggingFaceTB/SmolLM2-135M-Instruct"
	// smolLMWeights counts those in the layers' matrices, which every token meets.
	smolLMWeights = 30 * 576 * (2*576 + 2*192 + 3*1536)
)

// languageWorkloads run SmolLM2 from GGUF files. Their inputs are a text, which each contender
// tokenizes, and two counts: the tokens that are read beforehand, and those that a call reads.
func languageWorkloads() (all []workload) {
	for _, format := range []string{"bf16", "q8_0", "q4_0"} {
		add := func(name, program string, before, count int64) *workload {
			counts := func(*rand.Rand) wire.Array { return wire.Array{Sizes: []int{2}, Ints: []int64{before, count}} }
			all = append(all, workload{
				name: name + "-" + format, program: program, model: smolLMName, gguf: format,
				inputs: []filler{prose, counts},
			})
			return &all[len(all)-1]
		}
		add("decode", "append", 128, 1)
		add("prompt", "append", 0, 512).flops = 2 * 512 * smolLMWeights
		add("perplexity", "perplexity", 0, 1024).apart = true
	}
	return all
}

// proseText must not change, or the perplexities would.
//
//go:embed prose.txt
var proseText []byte

func prose(*rand.Rand) wire.Array {
	array := wire.Array{Sizes: []int{len(proseText)}, Ints: make([]int64, len(proseText))}
	for i, b := range proseText {
		array.Ints[i] = int64(b)
	}
	return array
}

// loadLanguageModel returns the model, the tokens to read beforehand, and those for a call.
func loadLanguageModel(task wire.Task, inputs []tenon.Tensor) (model *lm.Model, before, ids []int32, err error) {
	text, err := tenon.Data[byte](inputs[0].Cast(tenon.U8))
	if err != nil {
		return nil, nil, nil, err
	}
	counts, err := tenon.Data[int](inputs[1])
	if err != nil {
		return nil, nil, nil, err
	}
	model, err = llama.Load(context.Background(), task.Model, lm.Options{})
	if err != nil {
		return nil, nil, nil, err
	}
	words, err := model.Tokenizer()
	if err != nil {
		return nil, nil, nil, err
	}
	encoding, err := words.Encode(string(text), tokenizer.EncodeOptions{})
	if total := counts[0] + counts[1]; err == nil && len(encoding.IDs) < total {
		err = fmt.Errorf("the text has %d tokens, not %d", len(encoding.IDs), total)
	}
	if err != nil {
		return nil, nil, nil, err
	}
	return model, encoding.IDs[:counts[0]], encoding.IDs[counts[0]:][:counts[1]], nil
}

func loadAppend(task wire.Task, inputs, _ []tenon.Tensor) (wire.Variant, error) {
	model, before, ids, err := loadLanguageModel(task, inputs)
	if err != nil {
		return wire.Variant{}, err
	}
	u, err := newUser(model, before, ids, len(ids))
	return usersVariant(u), err
}

func loadPerplexity(task wire.Task, inputs, _ []tenon.Tensor) (wire.Variant, error) {
	model, _, ids, err := loadLanguageModel(task, inputs)
	return variantOf(func() (tenon.Tensor, error) {
		scores, err := model.LogProbabilities(context.Background(), ids)
		var sum float64
		for _, score := range scores {
			sum += float64(score)
		}
		return tenon.FromSlice([]float32{float32(math.Exp(-sum / float64(len(scores))))}), err
	}), err
}

// ggufFile returns the path of a model in a format, and makes the file the first time.
func ggufFile(ctx context.Context, name, format string) (string, error) {
	cache, err := cacheFolder()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "gguf", "smollm2-"+format+".gguf")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	progress("making %s", path)
	files, err := hub.Open(ctx, name, hub.Options{Progress: os.Stderr})
	var fetched string
	for _, file := range []string{"config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"} {
		if err == nil {
			fetched, err = files.Path(ctx, file)
		}
	}
	if err != nil {
		return "", err
	}
	python, err := findPython(ctx, filepath.Join(cache, "venv"))
	if err != nil {
		return "", err
	}
	script := filepath.Join("peers", "make_gguf.py")
	return path, complete(command(ctx, nil, python, script, filepath.Dir(fetched), filepath.Dir(path), format))
}
