package decoder

import (
	"cmp"
	"fmt"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

var expert, choice = tenon.Name("expert"), tenon.Name("choice")

// expertFields are the settings of a mixture of experts.
type expertFields struct {
	Experts      int `json:"num_experts"`
	LocalExperts int `json:"num_local_experts"` // another name for it
	Chosen       int `json:"num_experts_per_tok"`
	ExpertWide   int `json:"moe_intermediate_size"`
}

func (f *expertFields) readExperts(m *Metadata) {
	f.Experts, f.Chosen = m.whole("expert_count", 0), m.whole("expert_used_count", 0)
	f.ExpertWide = m.whole("expert_feed_forward_length", 0)
}

func (f *expertFields) completeExperts() error {
	f.Experts = cmp.Or(f.LocalExperts, f.Experts)
	return cmp.Or(
		checkSizes(map[string]int{"num_experts": f.Experts, "moe_intermediate_size": f.ExpertWide}),
		pretrained.CheckSizes(f.Experts, map[string]int{"num_experts_per_tok": f.Chosen}))
}

// experts are tables of gated MLPs, each {expert, out, in}. GateUp may stand for Gate and Up.
type experts struct {
	Gate   tenon.Tensor `safetensors:"gate_proj" gguf:"ffn_gate_exps.weight"`
	Up     tenon.Tensor `safetensors:"up_proj" gguf:"ffn_up_exps.weight"`
	GateUp tenon.Tensor `safetensors:"gate_up_proj" gguf:"ffn_gate_up_exps.weight"`
	Down   tenon.Tensor `safetensors:"down_proj" gguf:"ffn_down_exps.weight"`

	activate func(tenon.Tensor) tenon.Tensor
}

func expertsName(i int) string { return fmt.Sprintf("model.layers.%d.mlp.experts.", i) }

func (c *Config) newExperts(i int, f expertFields) experts {
	count, width := expert.Of(f.Experts), d.Of(c.Width)
	fused := c.stores(i, "ffn_gate_up_exps.weight") || c.has(expertsName(i)+"gate_up_proj")
	up := layer.WeightIf(!fused, count, wide.Of(f.ExpertWide), width)
	return experts{
		Gate: up, Up: up, GateUp: layer.WeightIf(fused, count, wide.Of(2*f.ExpertWide), width),
		Down: layer.Weight(count, width, wide.Of(f.ExpertWide)), activate: layer.Activations[c.Activation],
	}
}

// stackExperts makes tables of the experts that a checkpoint keeps one by one.
func stackExperts(w *pretrained.Weights, layers int) error {
	for i := range layers {
		for _, part := range []string{"gate_proj", "up_proj", "down_proj"} {
			name := func(e int) string { return fmt.Sprintf("%s%d.%s.weight", expertsName(i), e, part) }
			if err := w.Stack(expertsName(i)+part, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// apply returns the weighted sum of the chosen experts' results. Chosen and weights are {seq, choice}.
func (e experts) apply(x, chosen, weights tenon.Tensor) tenon.Tensor {
	through := func(x, table tenon.Tensor) tenon.Tensor {
		return x.GroupedMatMul(table.Cast(tenon.F32).SwapAxes(1, 2), chosen)
	}
	var gate, up tenon.Tensor
	if e.GateUp == absent {
		gate, up = through(x, e.Gate), through(x, e.Up)
	} else {
		gate, up = halves(through(x, e.GateUp), wide, e.Down.Size(wide))
	}
	return through(e.activate(gate).Mul(up), e.Down).Mul(weights).Sum(choice)
}

// route picks the likeliest experts for each token. Their weights are normalised over them, or over all experts.
func route(scores tenon.Tensor, count int, overChosen bool) (chosen, weights tenon.Tensor) {
	if !overChosen {
		scores = scores.Softmax(expert)
	}
	weights, chosen = scores.TopK(expert, count, tenon.Descending)
	if overChosen {
		weights = weights.Softmax(expert)
	}
	return chosen.Rename(expert, choice), weights.Rename(expert, choice)
}

// mixture is a feed-forward layer that sends each token to a few experts.
type mixture struct {
	Router  layer.Dense `safetensors:"mlp.gate" gguf:"ffn_gate_inp"`
	Experts experts     `safetensors:"mlp.experts" gguf:"."`

	chosen     int
	overChosen bool
}

func (c *Config) newMixture(i int, f expertFields, overChosen bool) *mixture {
	return &mixture{layer.Linear(d.Of(c.Width), expert.Of(f.Experts), false), c.newExperts(i, f), f.Chosen, overChosen}
}

func (m *mixture) apply(x tenon.Tensor) tenon.Tensor {
	chosen, weights := route(m.Router.Apply(x), m.chosen, m.overChosen)
	return m.Experts.apply(x, chosen, weights)
}
