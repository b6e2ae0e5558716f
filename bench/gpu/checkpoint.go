package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/safetensors"
)

// A transformer is the sizes of a model. Only a decoder has groups, of heads that share their keys.
type transformer struct{ layers, width, heads, groups, wide, words, positions int }

func (t transformer) String() string { return fmt.Sprintf("depth %d, width %d", t.layers, t.width) }

// A checkpoint describes a model's folder, in the format of transformers.
type checkpoint struct {
	config  map[string]any
	weights map[string][]int // the sizes of each
}

func (t transformer) checkpoint(settings map[string]any) checkpoint {
	config := map[string]any{
		"num_hidden_layers": t.layers, "hidden_size": t.width, "num_attention_heads": t.heads,
		"intermediate_size": t.wide, "vocab_size": t.words, "max_position_embeddings": t.positions,
	}
	maps.Copy(config, settings)
	return checkpoint{config, map[string][]int{}}
}

func (t transformer) bert() checkpoint {
	const segments = 2
	c := t.checkpoint(map[string]any{
		"model_type": "bert", "architectures": []string{"BertModel"},
		"hidden_act": "gelu", "layer_norm_eps": 1e-12, "type_vocab_size": segments,
	})
	biased := func(name string, sizes ...int) {
		c.weights[name+".weight"], c.weights[name+".bias"] = sizes, sizes[:1]
	}
	for table, rows := range map[string]int{"word": t.words, "position": t.positions, "token_type": segments} {
		c.weights["embeddings."+table+"_embeddings.weight"] = []int{rows, t.width}
	}
	biased("embeddings.LayerNorm", t.width)
	for i := range t.layers {
		at := fmt.Sprintf("encoder.layer.%d.", i)
		for _, name := range []string{"self.query", "self.key", "self.value", "output.dense"} {
			biased(at+"attention."+name, t.width, t.width)
		}
		biased(at+"attention.output.LayerNorm", t.width)
		biased(at+"intermediate.dense", t.wide, t.width)
		biased(at+"output.dense", t.width, t.wide)
		biased(at+"output.LayerNorm", t.width)
	}
	return c
}

func (t transformer) llama() checkpoint {
	headWidth := t.width / t.heads
	c := t.checkpoint(map[string]any{
		"model_type": "llama", "architectures": []string{"LlamaForCausalLM"},
		"num_key_value_heads": t.groups, "head_dim": headWidth, "tie_word_embeddings": false,
		"hidden_act": "silu", "rms_norm_eps": 1e-5, "rope_theta": 10000,
	})
	add := func(name string, sizes ...int) { c.weights[name+".weight"] = sizes }
	add("model.embed_tokens", t.words, t.width)
	add("model.norm", t.width)
	add("lm_head", t.words, t.width)
	for i := range t.layers {
		at := fmt.Sprintf("model.layers.%d.", i)
		add(at+"input_layernorm", t.width)
		add(at+"self_attn.q_proj", t.width, t.width)
		add(at+"self_attn.k_proj", t.groups*headWidth, t.width)
		add(at+"self_attn.v_proj", t.groups*headWidth, t.width)
		add(at+"self_attn.o_proj", t.width, t.width)
		add(at+"post_attention_layernorm", t.width)
		add(at+"mlp.gate_proj", t.wide, t.width)
		add(at+"mlp.up_proj", t.wide, t.width)
		add(at+"mlp.down_proj", t.width, t.wide)
	}
	return c
}

func (c checkpoint) names() []string { return slices.Sorted(maps.Keys(c.weights)) }

// These are the deviations of the random weights. A matrix's is divided by the root of its width, which gives
// transformers' 0.02 at the width of BERT.
const (
	matrixDeviation = 0.55
	vectorDeviation = 0.02
)

// write fills a folder, with the same weights each time.
func (c checkpoint) write(ctx context.Context, folder string) error {
	rng, weights := tenon.NewRNG(1), map[string]tenon.Tensor{}
	for _, name := range c.names() {
		sizes := c.weights[name]
		mean, deviation := 0.0, vectorDeviation
		if len(sizes) == 2 {
			deviation = matrixDeviation / math.Sqrt(float64(sizes[1]))
		} else if strings.HasSuffix(name, ".weight") {
			mean = 1 // it scales a norm
		}
		weights[name], rng = rng.Normal(tenon.NewShape(tenon.F32, sizes...), mean, deviation)
	}
	defer tenon.Release(weights)
	config, err := json.Marshal(c.config)
	if err != nil {
		return err
	}
	// Package bert requires a tokenizer, though the workloads give it ids.
	files := map[string]string{"config.json": string(config), "vocab.txt": "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n"}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return safetensors.Save(ctx, filepath.Join(folder, "model.safetensors"), weights, safetensors.SaveOptions{})
}
