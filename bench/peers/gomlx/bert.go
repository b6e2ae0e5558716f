package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/safetensors"
)

// bert goes from ids and a mask to the last layer's states. Tenon only reads the weights.
func bert(g graph, mergeQKV bool) values {
	var config struct {
		Layers  int     `json:"num_hidden_layers"`
		Heads   int     `json:"num_attention_heads"`
		Width   int     `json:"hidden_size"`
		Epsilon float64 `json:"layer_norm_eps"`
	}
	check(json.Unmarshal(must(os.ReadFile(filepath.Join(g.model, "config.json"))), &config))
	file := must(safetensors.Open(filepath.Join(g.model, "model.safetensors")))
	defer file.Close()

	stored := func(name string) tenon.Tensor { return must(file.Tensor(name)) }
	constant := func(t tenon.Tensor) compute.Value {
		return must(g.Constant(must(tenon.Data[float32](t)), t.Shape().Sizes()...))
	}
	linear := func(x compute.Value, name string, then compute.ActivationType) compute.Value {
		return g.dense(x, constant(stored(name+".weight").Permute()), constant(stored(name+".bias")), then)
	}
	norm := func(x, residual compute.Value, name string) compute.Value {
		scale, bias := constant(stored(name+".LayerNorm.weight")), constant(stored(name+".LayerNorm.bias"))
		return g.layerNorm(must(g.Add(x, residual)), scale, bias, config.Epsilon)
	}
	project := func(x compute.Value, at string) values {
		if !mergeQKV {
			part := func(name string) compute.Value { return linear(x, at+name, compute.ActivationNone) }
			return values{part("query"), part("key"), part("value")}
		}
		merged := tenon.Concat(0, stored(at+"query.weight"), stored(at+"key.weight"), stored(at+"value.weight"))
		bias := func(name string) compute.Value { return constant(stored(at + name + ".bias")) }
		q, k, v, err := g.FusedAttentionQKVProjection(x, constant(merged.Permute()),
			bias("query"), bias("key"), bias("value"), config.Width, config.Width)
		return values{must(q, err), k, v}
	}

	batch, length := g.sizes(g.x[0])[0], g.sizes(g.x[0])[1]
	table := constant(stored("embeddings.word_embeddings.weight"))
	ids := must(g.Reshape(g.x[0], batch, length, 1))
	words := must(g.Gather(table, ids, 2, []int{2}, []int{0}, []int{0}, []int{1, config.Width}, false))
	places := stored("embeddings.position_embeddings.weight").Slice(0, 0, length).
		Add(stored("embeddings.token_type_embeddings.weight").Index(0, 0))
	x := must(g.Reshape(norm(words, constant(places.Unsqueeze(0)), "embeddings"), batch*length, config.Width))
	lengths := must(g.ConvertDType(must(g.ReduceSum(g.x[1], 1)), dtypes.Int32))
	padding := &compute.ScaledDotProductAttentionConfig{QuerySeqLen: lengths, KeyValueSeqLen: lengths}
	for i := range config.Layers {
		at := fmt.Sprint("encoder.layer.", i)
		inHeads := []int{batch, length, config.Heads, config.Width / config.Heads}
		seen := g.attend(project(x, at+".attention.self."), inHeads, compute.AttentionAxesLayoutBSHD, padding)
		x = norm(linear(seen, at+".attention.output.dense", compute.ActivationNone), x, at+".attention.output")
		wide := linear(x, at+".intermediate.dense", compute.ActivationGelu)
		x = norm(linear(wide, at+".output.dense", compute.ActivationNone), x, at+".output")
	}
	return values{must(g.Reshape(x, batch, length, config.Width))}
}
