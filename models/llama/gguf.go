package llama

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/gguf"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

func loadGGUF(ctx context.Context, path string, opts lm.Options) (*lm.Model, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file, err := gguf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	metadata := file.Metadata()
	r := &ggufReader{settings: maps.Clone(metadata), entries: map[string]gguf.Entry{}}
	for _, entry := range file.Entries() {
		r.entries[entry.Name] = entry
	}
	architecture, _ := metadata["general.architecture"].(string)
	c := r.config(architecture)
	stopTokens := r.stopTokens(c.Vocab)
	if r.err != nil {
		return nil, fmt.Errorf("%s: %w", path, r.err)
	}
	n, err := ggufNetwork(pretrained.GGUFWeights(ctx, file, path), c, architecture)
	if err != nil {
		return nil, err
	}
	if err := pretrained.Quantize(ctx, n, opts.Quantize); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	spec := c.spec()
	spec.StopTokens = stopTokens
	spec.Tokenizer = func() (*tokenizer.Tokenizer, error) { return tokenizer.FromGGUF(metadata) }
	// Read now, or it would keep the metadata's megabytes of tokens for as long as nobody chats.
	chat, chatErr := tokenizer.ChatTemplateFromGGUF(metadata)
	spec.ChatTemplate = func() (*tokenizer.ChatTemplate, error) { return chat, chatErr }
	if n.Words.Weight.DType() == tenon.BF16 {
		opts.Compile = append([]tenon.Option{tenon.Precision(tenon.BF16)}, opts.Compile...) // as llama.cpp does
	}
	return pretrained.NewLanguageModel(n, spec, opts)
}

var architectures = []string{"llama", "qwen2", "qwen3"}

var pairs = tenon.Name("pairs")

// A ggufReader keeps its first error. It removes the settings that it has read, so that the rest can be refused.
type ggufReader struct {
	settings map[string]any
	entries  map[string]gguf.Entry
	err      error
}

func (r *ggufReader) fail(err error) { r.err = cmp.Or(r.err, err) }

func (r *ggufReader) number(key string, otherwise float64) float64 {
	stored, ok := r.settings[key]
	if !ok {
		return otherwise
	}
	delete(r.settings, key)
	value, float := reflect.ValueOf(stored), reflect.TypeFor[float64]()
	if !value.CanConvert(float) {
		r.fail(pretrained.Unsupported(fmt.Sprintf("%T for the setting", stored), key))
		return otherwise
	}
	return value.Convert(float).Float()
}

func (r *ggufReader) config(architecture string) *config {
	if !slices.Contains(architectures, architecture) {
		r.fail(pretrained.Unsupported("architecture", architecture))
	}
	prefix := architecture + "."
	number := func(key string, otherwise float64) float64 { return r.number(prefix+key, otherwise) }
	size := func(key string) int {
		if _, ok := r.settings[prefix+key]; !ok {
			r.fail(fmt.Errorf("the metadata are missing %q", prefix+key))
		}
		return int(number(key, 0))
	}
	c := &config{
		Positions: size("context_length"), Layers: size("block_count"), Heads: size("attention.head_count"),
		Width: size("embedding_length"), Wide: size("feed_forward_length"),
		Groups: int(number("attention.head_count_kv", 0)), HeadWidth: int(number("attention.key_length", 0)),
		Epsilon: number("attention.layer_norm_rms_epsilon", 1e-5), Rope: defaultRope,
	}
	if words := r.entries["token_embd.weight"]; len(words.Sizes) > 0 {
		c.Vocab = words.Sizes[0]
	} else {
		r.fail(fmt.Errorf("missing %q", "token_embd.weight"))
	}
	c.Rope.Base = number("rope.freq_base", c.Rope.Base)
	c.Rope.Factor = cmp.Or(number("rope.scaling.factor", number("rope.scale_linear", 1)), 1)
	c.Rope.Original = number("rope.scaling.original_context_length", 0)
	scaling, _ := r.settings[prefix+"rope.scaling.type"].(string)
	if scaling != "none" {
		c.Rope.Type = cmp.Or(scaling, "linear")
	}
	r.fail(c.complete())

	// Any other setting of the architecture would change the results, unless it has the value here.
	implied := map[string]int{
		"attention.value_length": c.HeadWidth,
		"rope.dimension_count":   c.HeadWidth,
		"expert_count":           0,
		"expert_used_count":      0,
	}
	for _, key := range slices.Sorted(maps.Keys(r.settings)) {
		name, own := strings.CutPrefix(key, prefix)
		if !own || name == "vocab_size" || name == "rope.scaling.type" || name == "rope.scaling.finetuned" {
			continue
		}
		if value, ok := implied[name]; !ok || r.number(key, 0) != float64(value) {
			r.fail(pretrained.Unsupported("setting", key))
		}
	}
	return c
}

// ggufNetwork takes from the tensors what the metadata do not say: which biases there are, and whether a head is.
func ggufNetwork(w *pretrained.Weights, c *config, architecture string) (*network, error) {
	c.Tied = !w.Has("output.weight")
	c.AttentionBias, c.mixBias = w.Has("blk.0.attn_q.bias"), w.Has("blk.0.attn_output.bias")
	c.MLPBias, c.normsHeads = w.Has("blk.0.ffn_up.bias"), architecture == "qwen3"
	all := struct {
		Network  *network
		Divisors tenon.Tensor `gguf:"rope_freqs.weight"`
	}{newNetwork(c), layer.WeightIf(w.Has("rope_freqs.weight"), pairs.Of(c.HeadWidth/2))}
	if err := cmp.Or(w.Fill(&all), w.RefuseUnused()); err != nil {
		return nil, err
	}
	rotation := &all.Network.rotation
	rotation.Interleaved = architecture == "llama" // whose converter reorders the rows of the queries and keys
	if all.Divisors != absent {
		rotation.Frequencies = rotation.Frequencies.Named(pairs).Div(all.Divisors.Cast(tenon.F32))
	}
	return all.Network, nil
}
