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
	r := &ggufReader{file: file, settings: maps.Clone(metadata), entries: map[string]gguf.Entry{}}
	for _, entry := range file.Entries() {
		r.entries[entry.Name] = entry
	}
	architecture, _ := metadata["general.architecture"].(string)
	c := r.config(architecture)
	stopTokens := r.stopTokens(c.Vocab)
	if r.err != nil {
		return nil, fmt.Errorf("%s: %w", path, r.err)
	}
	r.sizes = c.sizes()
	r.sizes[pairs] = c.HeadWidth / 2
	divisors, w := r.optional("rope_freqs.weight", pairs), r.weights(c.Layers, architecture)
	if r.err != nil {
		return nil, fmt.Errorf("%s: %w", path, r.err)
	}
	rotation := c.Rope.rotation(c.HeadWidth)
	rotation.Interleaved = architecture == "llama" // whose converter reorders the rows of the queries and keys
	if divisors != absent {
		rotation.Frequencies = rotation.Frequencies.Named(pairs).Div(divisors.Cast(tenon.F32))
	}
	n, err := newNetwork(ctx, c, w, rotation, opts.Quantize)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	spec := c.spec()
	spec.StopTokens = stopTokens
	spec.Tokenizer = func() (*tokenizer.Tokenizer, error) { return tokenizer.FromGGUF(metadata) }
	// Read now, or it would keep the metadata's megabytes of tokens for as long as nobody chats.
	chat, chatErr := tokenizer.ChatTemplateFromGGUF(metadata)
	spec.ChatTemplate = func() (*tokenizer.ChatTemplate, error) { return chat, chatErr }
	if w.Words.DType() == tenon.BF16 {
		opts.Compile = append([]tenon.Option{tenon.Precision(tenon.BF16)}, opts.Compile...) // as llama.cpp does
	}
	return lm.New(n, spec, opts.Compile...)
}

var pairs = tenon.Name("pairs")

// A ggufReader keeps its first error. It removes what it has read, so that the rest can be refused.
type ggufReader struct {
	file     *gguf.File
	settings map[string]any
	entries  map[string]gguf.Entry
	sizes    map[tenon.Axis]int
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
	if r.number("split.count", 1) > 1 {
		r.fail(pretrained.Unsupported("setting", "split.count"))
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

func (r *ggufReader) weights(layers int, architecture string) weights {
	w := weights{
		Words: r.tensor("token_embd.weight", lm.Vocab, d),
		Norm:  r.tensor("output_norm.weight", d),
		Head:  r.optional("output.weight", lm.Vocab, d),
	}
	for i := range layers {
		block := fmt.Sprintf("blk.%d.", i)
		l := layer{
			AttentionNorm: r.tensor(block+"attn_norm.weight", d),
			Query:         r.linear(block+"attn_q", queries, d),
			Key:           r.linear(block+"attn_k", keys, d),
			Value:         r.linear(block+"attn_v", keys, d),
			Mix:           r.linear(block+"attn_output", d, queries),
			MLPNorm:       r.tensor(block+"ffn_norm.weight", d),
			Gate:          r.linear(block+"ffn_gate", wide, d),
			Up:            r.linear(block+"ffn_up", wide, d),
			Down:          r.linear(block+"ffn_down", d, wide),
		}
		if architecture == "qwen3" {
			l.QueryNorm = r.tensor(block+"attn_q_norm.weight", lm.Chan)
			l.KeyNorm = r.tensor(block+"attn_k_norm.weight", lm.Chan)
		}
		w.Layers = append(w.Layers, l)
	}
	if unused := slices.Sorted(maps.Keys(r.entries)); len(unused) > 0 {
		r.fail(pretrained.Unsupported("tensor", unused[0]))
	}
	return w
}

func (r *ggufReader) linear(name string, out, in tenon.Axis) linear {
	return linear{r.tensor(name+".weight", out, in), r.optional(name+".bias", out)}
}

func (r *ggufReader) tensor(name string, axes ...tenon.Axis) tenon.Tensor {
	if _, ok := r.entries[name]; !ok {
		r.fail(fmt.Errorf("missing %q", name))
	}
	return r.optional(name, axes...)
}

func (r *ggufReader) optional(name string, axes ...tenon.Axis) tenon.Tensor {
	entry, ok := r.entries[name]
	if !ok {
		return absent
	}
	delete(r.entries, name)
	var want []int
	for _, axis := range axes {
		want = append(want, r.sizes[axis])
	}
	if !slices.Equal(entry.Sizes, want) {
		r.fail(fmt.Errorf("%q has sizes %v, not %v", name, entry.Sizes, want))
	}
	t, err := r.file.Tensor(name)
	r.fail(err)
	return t.Named(axes...)
}
