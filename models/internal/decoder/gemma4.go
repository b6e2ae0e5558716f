package decoder

import (
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/nn"
)

var depth = tenon.Name("depth")

type gemma4Block struct {
	gemmaBlock
	Mixture *gemmaMixture // beside the MLP; may be nil
	Input   *layerInput   // may be nil
	Scale   tenon.Tensor  `safetensors:"layer_scalar" gguf:"layer_output_scale.weight"` // may be absent
}

func (c *gemma4Config) newBlock(i int) block {
	width := d.Of(c.Width)
	b := &gemma4Block{gemmaBlock: c.newGemmaBlock(i)}
	b.Attention.normsValues = true
	b.Scale = layer.WeightIf(!c.gguf || c.stores(i, "layer_output_scale.weight"), tenon.Unnamed.Of(1))
	if c.HasExperts {
		b.Mixture = &gemmaMixture{
			Router:      layer.Linear(width, expert.Of(c.Experts), false),
			RouterScale: layer.Weight(width), ExpertScales: layer.Weight(expert.Of(c.Experts)),
			Experts:   c.newExperts(i, c.expertFields),
			DenseNorm: c.norm(width), InputNorm: c.norm(width), SparseNorm: c.norm(width), chosen: c.Chosen,
		}
	}
	if c.InputWidth.value > 0 {
		input := wide.Of(c.InputWidth.value)
		b.Input = &layerInput{layer.Linear(width, input, false), layer.Linear(input, width, false), c.norm(width), i}
	}
	return b
}

func (b *gemma4Block) apply(p Pass, x tenon.Tensor) tenon.Tensor {
	x = b.attend(p, x)
	y := b.MLP.apply(b.MLPNorm.apply(x))
	if b.Mixture != nil {
		y = b.Mixture.DenseNorm.apply(y).Add(b.Mixture.apply(x))
	}
	x = x.Add(b.ResultNorm.apply(y))
	if in := b.Input; in != nil {
		gate := b.MLP.activate(in.Gate.Apply(x))
		x = x.Add(in.Norm.apply(in.Up.Apply(gate.Mul(p.perLayer.Index(depth, in.index)))))
	}
	if b.Scale == absent {
		return x
	}
	return x.Mul(b.Scale.Cast(tenon.F32).Index(0, 0))
}

type gemmaMixture struct {
	Router       layer.Dense  `safetensors:"router.proj" gguf:"ffn_gate_inp"`
	RouterScale  tenon.Tensor `safetensors:"router.scale" gguf:"ffn_gate_inp.scale"`
	ExpertScales tenon.Tensor `safetensors:"router.per_expert_scale" gguf:"ffn_down_exps.scale"`
	Experts      experts      `safetensors:"mlp.experts" gguf:"."`
	DenseNorm    norm         `safetensors:"post_feedforward_layernorm_1" gguf:"post_ffw_norm_1"`
	InputNorm    norm         `safetensors:"pre_feedforward_layernorm_2" gguf:"pre_ffw_norm_2"`
	SparseNorm   norm         `safetensors:"post_feedforward_layernorm_2" gguf:"post_ffw_norm_2"`

	chosen int
}

func (m *gemmaMixture) apply(x tenon.Tensor) tenon.Tensor {
	normal := nn.RMSNorm{Weight: m.RouterScale, Eps: m.InputNorm.Eps}.Apply(x)
	scores := m.Router.Apply(normal.DivScalar(math.Sqrt(float64(m.RouterScale.Size(d)))))
	chosen, weights := route(scores, m.chosen, true)
	weights = weights.Mul(m.ExpertScales.Cast(tenon.F32).Take(expert, chosen))
	return m.SparseNorm.apply(m.Experts.apply(m.InputNorm.apply(x), chosen, weights))
}

// layerInputs gives each token a small vector for each layer, from a table and from its embedding.
type layerInputs struct {
	Words   layer.Table `safetensors:"embed_tokens_per_layer" gguf:"per_layer_token_embd"`
	Project layer.Dense `safetensors:"per_layer_model_projection" gguf:"per_layer_model_proj"`
	Norm    norm        `safetensors:"per_layer_projection_norm" gguf:"per_layer_proj_norm"`
}

// layerInput is how a layer takes in its vector.
type layerInput struct {
	Gate layer.Dense `safetensors:"per_layer_input_gate" gguf:"inp_gate"`
	Up   layer.Dense `safetensors:"per_layer_projection" gguf:"proj"`
	Norm norm        `safetensors:"post_per_layer_input_norm" gguf:"post_norm"`

	index int
}

func (c *gemma4Config) newLayerInputs() *layerInputs {
	if c.InputWidth.value == 0 {
		return nil
	}
	all := wide.Of(c.Layers * c.InputWidth.value)
	return &layerInputs{
		layer.Embedding(lm.Vocab.Of(c.InputVocab), all), layer.Linear(d.Of(c.Width), all, false),
		c.norm(wide.Of(c.InputWidth.value)),
	}
}

// apply returns {seq, depth, wide}.
func (l *layerInputs) apply(ids, x tenon.Tensor) tenon.Tensor {
	size := l.Norm.Weight.Size(wide)
	byLayer := func(x tenon.Tensor) tenon.Tensor { return x.SplitAxis(wide, depth.Of(tenon.Auto), wide.Of(size)) }
	projected := l.Project.Apply(x).DivScalar(math.Sqrt(float64(l.Project.Weight.Size(d))))
	looked := layer.Lookup(l.Words, ids).MulScalar(math.Sqrt(float64(size)))
	return l.Norm.apply(byLayer(projected)).Add(byLayer(looked)).DivScalar(math.Sqrt2)
}
