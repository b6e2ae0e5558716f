package decoder

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lm"
)

// lfm2Config is LFM2. Most of its layers are a [shortConv].
type lfm2Config struct {
	Config
	OwnEpsilon float64 `json:"norm_eps"`
	OwnTied    *bool   `json:"tie_embedding"`
	OwnWide    int     `json:"block_ff_dim"`
	FullLayers []int   `json:"full_attn_idxs"`
	Taps       int     `json:"conv_L_cache"`
	ConvBias   bool    `json:"conv_bias"`

	AdjustsWide bool              `json:"block_auto_adjust_ff_dim"`
	WideFactor  nullable[float64] `json:"block_ffn_dim_multiplier"`
	WideStep    int               `json:"block_multiple_of"`
}

func lfm2Defaults() architecture {
	c := &lfm2Config{Config: defaults(128000), OwnEpsilon: 1e-5, Taps: 3, AdjustsWide: true, WideStep: 256}
	c.Groups, c.Wide, c.Tied, c.normsHeads, c.rope.Base, c.WideFactor.value = 8, 12288, true, true, 1e6, 1
	c.renames = []string{
		"embedding_norm", "norm", "operator_norm", "input_layernorm", "ffn_norm", "post_attention_layernorm",
		"q_layernorm", "q_norm", "k_layernorm", "k_norm", "self_attn.out_proj", "self_attn.o_proj",
		"feed_forward.w1", "mlp.gate_proj", "feed_forward.w3", "mlp.up_proj", "feed_forward.w2", "mlp.down_proj",
	}
	return c
}

func (c *lfm2Config) readGGUF(m *Metadata) {
	c.renames = []string{"token_embd_norm", "output_norm"}
	c.OwnEpsilon, c.AdjustsWide, c.Taps = c.Epsilon, false, m.size("shortconv.l_cache")
	for _, groups := range m.groups {
		c.LayerTypes = append(c.LayerTypes, fullIf(groups > 0, convolution))
	}
}

func (c *lfm2Config) complete() error {
	c.Epsilon, c.Wide, c.AttentionBias, c.MLPBias = c.OwnEpsilon, cmp.Or(c.OwnWide, c.Wide), false, false
	if c.OwnTied != nil {
		c.Tied = *c.OwnTied
	}
	err := cmp.Or(checkTaps("conv_L_cache", c.Taps), checkSizes(map[string]int{"block_multiple_of": c.WideStep}))
	if err != nil {
		return err
	}
	if c.AdjustsWide {
		c.Wide = 2 * c.Wide / 3
		if factor := c.WideFactor.value; factor != 0 {
			c.Wide = (int(factor*float64(c.Wide)) + c.WideStep - 1) / c.WideStep * c.WideStep
		}
	}
	return c.layOut(convolution, func(i int) string {
		return fullIf(c.FullLayers == nil || slices.Contains(c.FullLayers, i), convolution)
	})
}

func (c *lfm2Config) newBlock(i int) block {
	if c.layers[i].kind == fullAttention {
		return c.Config.newBlock(i)
	}
	width, channels := d.Of(c.Width), wide.Of(c.Width)
	return c.blockOf(&shortConv{
		In: layer.Linear(width, wide.Of(3*c.Width), c.ConvBias), Out: layer.Linear(channels, width, c.ConvBias),
		Kernel: c.newKernel(c.Width, c.Taps), Bias: layer.WeightIf(c.ConvBias, channels), index: i,
	}, c.newMLP(c.Wide))
}

// shortConv is a causal convolution with a gate before it and another after.
type shortConv struct {
	In     layer.Dense  `safetensors:"conv.in_proj" gguf:"shortconv.in_proj"`
	Kernel tenon.Tensor `safetensors:"conv.conv.weight" gguf:"shortconv.conv.weight"`
	Bias   tenon.Tensor `safetensors:"conv.conv.bias"`
	Out    layer.Dense  `safetensors:"conv.out_proj" gguf:"shortconv.out_proj"`

	index int
}

func (s *shortConv) cache() lm.LayerCache {
	return lm.LayerCache{ConvTaps: s.Kernel.Size(lm.Tap), ConvChannels: s.Kernel.Size(lm.Chan)}
}

func (s *shortConv) apply(p Pass, x tenon.Tensor) tenon.Tensor {
	all, width := s.In.Apply(x), s.Kernel.Size(lm.Chan)
	before, after := halves(all, wide, width)
	y := convolve(p, s.index, before.Mul(all.Slice(wide, 2*width, 3*width)), s.Kernel)
	if s.Bias != absent {
		y = y.Add(s.Bias.Cast(tenon.F32))
	}
	return s.Out.Apply(after.Mul(y))
}

func checkTaps(setting string, taps int) error {
	if taps < 2 || taps > pretrained.MostLayers {
		return fmt.Errorf("%s is %d, and must be from 2 to %d", setting, taps, pretrained.MostLayers)
	}
	return nil
}

// newKernel returns the placeholder of a depthwise convolution.
func (c *Config) newKernel(channels, taps int) tenon.Tensor {
	if c.gguf {
		return layer.Weight(lm.Chan.Of(channels), lm.Tap.Of(taps))
	}
	return layer.Weight(lm.Chan.Of(channels), tenon.Unnamed.Of(1), lm.Tap.Of(taps))
}

// convolve is for x {seq, wide}.
func convolve(p Pass, index int, x, kernel tenon.Tensor) tenon.Tensor {
	weights := kernel.Cast(tenon.F32).Reshape(kernel.Size(lm.Chan), kernel.Size(lm.Tap)).Named(lm.Chan, lm.Tap)
	return p.step.Convolve(index, x.Rename(wide, lm.Chan), weights).Rename(lm.Chan, wide)
}
