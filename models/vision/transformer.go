package vision

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/nn"
)

// States are {batch, seq, width}, by position.
const seq tenon.Axis = 1

func sized(size int) tenon.Dim { return tenon.Unnamed.Of(size) }

func linear(in, out int, bias bool) layer.Dense { return layer.Linear(sized(in), sized(out), bias) }

func present(t tenon.Tensor) bool { return t != tenon.Tensor{} }

// learntTokens returns a placeholder for states that every image shares.
func learntTokens(count, width int) tenon.Tensor {
	return layer.Weight(sized(1), sized(count), sized(width))
}

// forEachImage repeats such states for the batch of x.
func forEachImage(states, x tenon.Tensor) tenon.Tensor {
	return states.Cast(tenon.F32).BroadcastTo(x.SymbolicShape().Resize(seq, states.Size(seq)))
}

// A block is a transformer's layer with its norms first. Its tags are CLIP's names.
type block struct {
	AttentionNorm  nn.LayerNorm `safetensors:"layer_norm1"`
	Attention      attention    `safetensors:"self_attn"`
	AttentionScale tenon.Tensor `safetensors:"layer_scale1.lambda1"` // absent but in DINOv2
	MLPNorm        nn.LayerNorm `safetensors:"layer_norm2"`
	MLP            mlp          `safetensors:"mlp"`
	MLPScale       tenon.Tensor `safetensors:"layer_scale2.lambda1"`
}

type attention struct {
	Query layer.Dense `safetensors:"q_proj"`
	Key   layer.Dense `safetensors:"k_proj"`
	Value layer.Dense `safetensors:"v_proj"`
	Out   layer.Dense `safetensors:"out_proj"`

	heads int
}

func (a attention) apply(x, memory tenon.Tensor, o tenon.AttentionOptions) tenon.Tensor {
	project := func(by layer.Dense, x tenon.Tensor) tenon.Tensor {
		return by.Apply(x).SplitAxis(-1, sized(a.heads), sized(by.Weight.Size(0)/a.heads))
	}
	seen := tenon.Attention(project(a.Query, x), project(a.Key, memory), project(a.Value, memory), seq, seq, -1, o)
	return a.Out.Apply(seen.Merge(tenon.Unnamed, -2, -1))
}

type mlp struct {
	Up   layer.Dense `safetensors:"fc1"`
	Down layer.Dense `safetensors:"fc2"`

	activate func(tenon.Tensor) tenon.Tensor
}

func (m mlp) apply(x tenon.Tensor) tenon.Tensor { return m.Down.Apply(m.activate(m.Up.Apply(x))) }

func (c transformerConfig) norm() nn.LayerNorm {
	return layer.LayerNorm(sized(c.Width), c.Epsilon, true)
}

func (c transformerConfig) mlp() mlp {
	return mlp{linear(c.Width, c.Wide, true), linear(c.Wide, c.Width, true), layer.Activations[c.Activation]}
}

func (c transformerConfig) blocks() []block {
	in := linear(c.Width, c.Width, c.Bias)
	mixer := attention{in, in, in, linear(c.Width, c.Width, true), c.Heads}
	return layer.Stack(c.Layers, func(int) block {
		return block{AttentionNorm: c.norm(), Attention: mixer, MLPNorm: c.norm(), MLP: c.mlp()}
	})
}

// apply returns the states of all the tokens, or of only the first.
func (b block) apply(x tenon.Tensor, onlyFirst bool, o tenon.AttentionOptions) tenon.Tensor {
	normed := b.AttentionNorm.Apply(x)
	queries := normed
	if onlyFirst {
		x, queries = x.Slice(seq, 0, 1), normed.Slice(seq, 0, 1)
	}
	x = x.Add(scaled(b.Attention.apply(queries, normed, o), b.AttentionScale))
	return x.Add(scaled(b.MLP.apply(b.MLPNorm.Apply(x)), b.MLPScale))
}

func scaled(x, scale tenon.Tensor) tenon.Tensor {
	if !present(scale) {
		return x
	}
	return x.Mul(scale.Cast(tenon.F32))
}

// transform applies the blocks. If only the class token's state is wanted, the last block works out no other.
func transform(blocks []block, x tenon.Tensor, onlyFirst bool) tenon.Tensor {
	for i, b := range blocks {
		x = b.apply(x, onlyFirst && i == len(blocks)-1, tenon.AttentionOptions{})
	}
	return x
}

func (c imageConfig) patchEmbedding(bias bool) nn.Conv {
	return layer.Conv(sized(c.Channels), sized(c.Width), c.Patch[:], bias, tenon.ConvOptions{Stride: c.Patch[:]})
}

// embedPatches returns a state for each patch, row by row.
func embedPatches(embedding nn.Conv, pixels tenon.Tensor) tenon.Tensor {
	return embedding.Apply(pixels).Permute(0, 2, 3, 1).Merge(tenon.Unnamed, 1, 2)
}
