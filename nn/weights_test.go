package nn_test

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/checkpoint"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/safetensors"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestPyTorchsOtherForms(t *testing.T) {
	rng := new(tenon.NewRNG(1))
	unbiased, unequal := nn.NewAttention(rng, sized(4), 2), nn.Attention{Heads: 2}
	matchesPyTorch(t, "variants", "unbiased", unbiased, func(l nn.Attention, in tensors) tensors {
		return tensors{l.Apply(in[0], in[0], 0, 0, tenon.AttentionOptions{})}
	})
	load(t, "variants", "unequal.at.Layer", &unequal)
	matchesPyTorch(t, "variants", "unequal", unequal, func(l nn.Attention, in tensors) tensors {
		return tensors{l.Attend(in[0], in[1], in[2], 0, 0, tenon.AttentionOptions{})}
	})
	matchesPyTorch(t, "variants", "cell", nn.NewGRU(rng, sized(3), sized(2)), func(l nn.GRU, in tensors) tensors {
		_, last := l.Apply(in[0].Unsqueeze(0), 0, tenon.Tensor{})
		return tensors{last}
	})
}

func TestABiasThatTheFileLacksIsRemoved(t *testing.T) {
	model := struct{ First, Second nn.Conv }{
		nn.NewConv(new(tenon.NewRNG(1)), sized(1), sized(8), []int{3, 3}, tenon.ConvOptions{}), nn.Conv{},
	}
	load(t, "training", "cnn.Model", &model)
	if model.First.Bias != (tenon.Tensor{}) || model.Second.Bias.Err() != nil {
		t.Errorf("the biases are %v and %v", model.First.Bias, model.Second.Bias)
	}
}

func savedAndOpened(t *testing.T, tree any) *safetensors.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved.safetensors")
	mustSucceed(t, safetensors.Save(t.Context(), path, tree, safetensors.SaveOptions{}))
	file, err := safetensors.Open(path)
	mustSucceed(t, err)
	t.Cleanup(file.Close)
	return file
}

func TestLayersAreSavedUnderPyTorchsNames(t *testing.T) {
	for _, c := range []struct {
		file, name string
		layer      any
	}{
		{"layers", "lstm", &nn.LSTM{}}, {"layers", "gru", &nn.GRU{}},
		{"layers", "causal", new(nn.NewAttention(new(tenon.NewRNG(1)), D.Of(8), 2))},
		{"variants", "deep_lstm", &nn.StackedLSTM{}}, {"variants", "projected_lstm", &nn.StackedLSTM{}},
		{"variants", "padded_gru", &nn.StackedGRU{}},
		{"variants", "unbiased", &nn.Attention{}}, {"variants", "unequal", &nn.Attention{}},
	} {
		var got, want map[string]tenon.Tensor
		load(t, c.file, c.name+".at.Layer", &want)
		load(t, c.file, c.name+".at.Layer", c.layer)
		mustSucceed(t, savedAndOpened(t, c.layer).Load(&got, safetensors.LoadOptions{}))
		if len(got) != len(want) {
			t.Errorf("%s: saved %d tensors, want %d", c.name, len(got), len(want))
		}
		for name := range want {
			tenontest.Equal(t, got[name], want[name])
		}
	}
}

func TestWeightsThatALayerCannotHoldAreRefused(t *testing.T) {
	file, err := safetensors.Open("testdata/variants.safetensors")
	mustSucceed(t, err)
	defer file.Close()
	rng := new(tenon.NewRNG(1))
	for want, c := range map[string]struct {
		name  string
		layer any
	}{
		"need a StackedLSTM":                       {"deep_lstm", &nn.LSTM{}},
		`weight_ih_l2" has no place`:               {"deep_lstm", new(nn.NewStackedLSTM(rng, sized(3), sized(4), nn.StackOptions{Layers: 2}))},
		`weight_ih_l0_reverse" has no place`:       {"padded_gru", new(nn.NewStackedGRU(rng, sized(3), sized(2), nn.StackOptions{Layers: 2}))},
		`missing "deep_lstm.at.Layer.weight_ih_l3`: {"deep_lstm", new(nn.NewStackedLSTM(rng, sized(3), sized(4), nn.StackOptions{Layers: 4}))},
		"add_bias_kv":                              {"extra_key", &nn.Attention{}},
		"do not make 3 parts of [6 6]":             {"unbiased", new(nn.NewAttention(rng, sized(6), 2))},
	} {
		before, _ := tenon.Leaves(c.layer)
		err := file.Load(c.layer, safetensors.LoadOptions{Prefix: c.name + ".at.Layer"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		for i, leaf := range leavesOf(t, c.layer) {
			if leaf != before[i] {
				t.Errorf("%s: %s has changed", want, leaf.Path)
			}
		}
	}
}

// released has the layers as the first release defined them.
type released struct {
	LSTM      struct{ Input, Hidden nn.Linear }
	Attention struct {
		Query nn.Linear `safetensors:"q_proj"`
		Key   nn.Linear `safetensors:"k_proj"`
		Value nn.Linear `safetensors:"v_proj"`
		Out   nn.Linear `safetensors:"out_proj"`
		Heads int
	}
	Options struct {
		Input, Kernel                                          []tenon.Axis
		Stride, Padding, PaddingAfter, Dilation, InputDilation []int
		Same                                                   bool
		Reverse                                                []bool
		Groups, BatchGroups                                    int
	}
}

func TestFilesOfEarlierLayersOpenWhole(t *testing.T) {
	type current struct {
		LSTM      nn.LSTM
		Attention nn.Attention
		Options   tenon.ConvOptions
	}
	rng := new(tenon.NewRNG(1))
	want := current{nn.NewLSTM(rng, sized(2), sized(3)), nn.NewAttention(rng, sized(2), 2), tenon.ConvOptions{Groups: 2}}
	var old released
	old.LSTM.Input, old.LSTM.Hidden, old.Options.Groups = want.LSTM.Input, want.LSTM.Hidden, 2
	a := &old.Attention
	a.Query, a.Key, a.Value, a.Out, a.Heads = want.Attention.Query, want.Attention.Key, want.Attention.Value, want.Attention.Out, 2

	path := filepath.Join(t.TempDir(), "old.safetensors")
	mustSucceed(t, checkpoint.Save(t.Context(), path, old))
	got := current{Attention: nn.Attention{Dropout: 0.5}}
	mustSucceed(t, checkpoint.Load(path, &got))
	closeTrees(t, "checkpoint's", got, want)
	if got.Attention.Heads != 2 || got.Attention.Dropout != 0 || !reflect.DeepEqual(got.Options, want.Options) {
		t.Errorf("got %+v", got)
	}
	if err := checkpoint.Load(path, &current{LSTM: nn.LSTM{Projection: tenon.Zeros(tenon.F32, 1, 3)}}); err == nil {
		t.Error("a projection that the file lacks was dropped")
	}

	var weights current
	mustSucceed(t, savedAndOpened(t, old).Load(&weights, safetensors.LoadOptions{}))
	closeTrees(t, "weight", weights, want)

	got.Attention.Dropout = 0.25
	mustSucceed(t, checkpoint.Save(t.Context(), path, got))
	mustSucceed(t, checkpoint.Load(path, &weights))
	if weights.Attention.Dropout != 0.25 {
		t.Errorf("the rate came back as %v", weights.Attention.Dropout)
	}
}
