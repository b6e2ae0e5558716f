package nn_test

import (
	"errors"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/tenontest"
)

func stackedStates(states []nn.LSTMState) (hidden, cell tenon.Tensor) {
	var hiddens, cells tensors
	for _, s := range states {
		hiddens, cells = append(hiddens, s.Hidden), append(cells, s.Cell)
	}
	return tenon.Stack(0, hiddens...), tenon.Stack(0, cells...)
}

func TestStackedLSTM(t *testing.T) {
	rng := new(tenon.NewRNG(1))
	for _, deep := range []nn.StackedLSTM{nn.NewStackedLSTM(rng, sized(3), sized(4), nn.StackOptions{Layers: 3, Dropout: 0.5}), {}} {
		load(t, "variants", "deep_lstm.at.Layer", &deep) // an empty one takes its form from the file
		matchesPyTorch(t, "variants", "deep_lstm", deep, func(l nn.StackedLSTM, in tensors) tensors {
			y, last := l.Apply(in[0], 0, nil, nn.RecurrentOptions{})
			hidden, cell := stackedStates(last)
			return tensors{y, hidden, cell}
		})
	}
	projected := nn.NewStackedLSTM(rng, D.Of(3), Hidden.Of(4), nn.StackOptions{Layers: 2, Bidirectional: true, Projection: 2})
	matchesPyTorch(t, "variants", "projected_lstm", projected, func(l nn.StackedLSTM, in tensors) tensors {
		states := make([]nn.LSTMState, 4)
		for i := range states {
			states[i] = nn.LSTMState{Hidden: in[2].Index(0, i).Named(Batch, Hidden), Cell: in[3].Index(0, i).Named(Batch, Hidden)}
		}
		y, last := l.Apply(in[0].Named(Batch, Seq, D).Permute(), Seq, states, nn.RecurrentOptions{Lengths: in[1].Named(Batch)})
		hidden, cell := stackedStates(last)
		return tensors{y.Permute(Batch, Seq, Hidden), hidden.MoveLast(Hidden), cell.MoveLast(Hidden)}
	})
}

func TestStackedGRUNeverReadsPadding(t *testing.T) {
	layer := nn.NewStackedGRU(new(tenon.NewRNG(1)), sized(3), sized(2), nn.StackOptions{Layers: 2, Bidirectional: true})
	matchesPyTorch(t, "variants", "padded_gru", layer, func(l nn.StackedGRU, in tensors) tensors {
		isReal := tenon.Iota(in[0].Shape().WithDType(tenon.I64), 1).Less(in[1].Reshape(3, 1, 1))
		x := tenon.Where(isReal, in[0], in[0].Const(math.NaN()))
		states := tensors{in[2].Index(0, 0), in[2].Index(0, 1), in[2].Index(0, 2), in[2].Index(0, 3)}
		y, last := l.Apply(x, 1, states, nn.RecurrentOptions{Lengths: in[1]})
		return tensors{y, tenon.Stack(0, last...)}
	})
	for _, length := range []int{-1, 6} {
		y, _ := layer.Apply(tenon.Ones(tenon.F32, 1, 5, 3), 1, nil, nn.RecurrentOptions{Lengths: tenon.FromSlice([]int{length})})
		if err := tenon.Eval(t.Context(), y); !errors.Is(err, tenon.ErrIndex) {
			t.Errorf("a length of %d gives %v", length, err)
		}
	}
}

func TestDropoutComesBetweenLayers(t *testing.T) {
	layer := nn.NewStackedGRU(new(tenon.NewRNG(1)), sized(3), sized(4), nn.StackOptions{Layers: 2, Dropout: 0.5})
	x, used, expected := tenon.Ones(tenon.F32, 5, 2, 3), tenon.NewRNG(2), tenon.NewRNG(2)
	got, _ := layer.Apply(x, 0, nil, nn.RecurrentOptions{RNG: &used})
	between := nn.Dropout{Rate: 0.5}.Apply(first(layer.Forward[0].Apply(x, 0, tenon.Tensor{})), &expected)
	tenontest.Close(t, got, first(layer.Forward[1].Apply(between, 0, tenon.Tensor{})))
	tenontest.Equal(t, used.State, expected.State)
}

func TestGroupNorm(t *testing.T) {
	matchesPyTorch(t, "variants", "groupnorm", nn.NewGroupNorm(sized(6), 2), func(l nn.GroupNorm, in tensors) tensors {
		return tensors{l.Apply(in[0])}
	})
	x := tenon.Arange(tenon.F32, 0, 12, 1).Sin().Reshape(2, 6)
	tenontest.Close(t, nn.GroupNorm{Groups: 1, Eps: 0.1}.Apply(x), x.LayerNorm(1, 0.1))

	named := nn.NewGroupNorm(D.Of(6), 2)
	named.Batch = Batch
	matchesPyTorch(t, "variants", "groupnorm", named, func(l nn.GroupNorm, in tensors) tensors {
		return tensors{l.Apply(in[0].Named(Batch, D, Row, Column).Permute()).Permute(Batch, D, Row, Column)}
	})
}

func TestAConvWithAnOutputLayout(t *testing.T) {
	o := tenon.ConvOptions{Padding: []int{3}, Dilation: []int{2}, Output: axes(-1, 0)}
	matchesPyTorch(t, "layers", "conv1", nn.NewConv(new(tenon.NewRNG(1)), sized(3), sized(4), []int{4}, o), func(l nn.Conv, in tensors) tensors {
		return tensors{l.Apply(in[0]).Permute(1, 2, 0)}
	})
}

func TestAttentionDropsWeightsOnlyWithAnRNG(t *testing.T) {
	rng := tenon.NewRNG(1)
	layer, x := nn.NewAttention(&rng, D.Of(4), 2), nn.Normal(&rng, tenon.NewShape(tenon.F32, 3, 4).Named(Seq, D), 1)
	plain := layer.Apply(x, x, Seq, Seq, tenon.AttentionOptions{})
	layer.Dropout = 1
	tenontest.Equal(t, layer.Apply(x, x, Seq, Seq, tenon.AttentionOptions{}), plain)
	tenontest.Equal(t, layer.Apply(x, x, Seq, Seq, tenon.AttentionOptions{RNG: &rng}), layer.Out.Bias.BroadcastTo(x.Shape()))
}
