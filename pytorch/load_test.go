package pytorch

import (
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/safetensors"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestLoadFillsLayersByTheirOwnNames(t *testing.T) {
	file := must(Open("testdata/layers.bin"))
	defer file.Close()
	rng, d := new(tenon.NewRNG(1)), tenon.Name("d")
	model := struct {
		Memory    nn.StackedLSTM `safetensors:"memory"`
		Attention nn.Attention   `safetensors:"attention"`
	}{nn.NewStackedLSTM(rng, d.Of(3), d.Of(2), nn.StackOptions{Layers: 2, Bidirectional: true}), nn.NewAttention(rng, d.Of(4), 2)}
	if err := file.Load(&model, safetensors.LoadOptions{Prefix: "state_dict"}); err != nil {
		t.Fatal(err)
	}
	seq := tenon.Name("seq")
	h, _ := model.Memory.Apply(must(file.Tensor("input")).Named(seq, d), seq, nil, nn.RecurrentOptions{})
	tenontest.Close(t, model.Attention.Apply(h, h, seq, seq, tenon.AttentionOptions{}), must(file.Tensor("output")).Named(seq, d))

	if err := file.Load(&model, safetensors.LoadOptions{}); err == nil || !strings.Contains(err.Error(), `missing "memory.weight_ih_l0"`) {
		t.Errorf("without the prefix: %v", err)
	}
}
