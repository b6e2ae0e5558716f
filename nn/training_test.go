package nn_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/optim"
	"github.com/tenon-ml/tenon/tenontest"
)

type block struct {
	Attention nn.Attention `safetensors:"self_attn"`
	Up        nn.Linear    `safetensors:"linear1"`
	Down      nn.Linear    `safetensors:"linear2"`
	First     nn.LayerNorm `safetensors:"norm1"`
	Second    nn.LayerNorm `safetensors:"norm2"`
}

type transformer struct {
	Tokens, Places nn.Embedding
	Blocks         [2]block
	Norm           nn.LayerNorm
	Head           nn.Linear
	Compute        tenon.DType
}

func newTransformer(compute tenon.DType) transformer {
	rng, d, hidden := new(tenon.NewRNG(1)), D.Of(16), Hidden.Of(32)
	b := block{nn.NewAttention(rng, d, 2), nn.NewLinear(rng, d, hidden), nn.NewLinear(rng, hidden, d), nn.NewLayerNorm(d), nn.NewLayerNorm(d)}
	return transformer{
		nn.NewEmbedding(rng, Class.Of(19), d), nn.NewEmbedding(rng, Seq.Of(12), d),
		[2]block{b, b}, nn.NewLayerNorm(d), nn.NewLinear(rng, d, Class.Of(19)), compute,
	}
}

func (m transformer) logits(tokens tenon.Tensor) (tenon.Tensor, transformer) {
	x := m.Tokens.Apply(tokens.Named(Batch, Seq)).Add(m.Places.Weight).Cast(m.Compute)
	for _, b := range m.Blocks {
		h := b.First.Apply(x)
		x = x.Add(b.Attention.Apply(h, h, Seq, Seq, tenon.AttentionOptions{Causal: true}))
		x = x.Add(b.Down.Apply(b.Up.Apply(b.Second.Apply(x)).Gelu()))
	}
	return m.Head.Apply(m.Norm.Apply(x)), m
}

type cnn struct {
	First, Second nn.Conv
	Norm          nn.BatchNorm
	Head          nn.Linear
	Compute       tenon.DType
}

func newCNN(compute tenon.DType) cnn {
	rng, window, same := new(tenon.NewRNG(1)), []int{3, 3}, tenon.ConvOptions{Same: true}
	m := cnn{
		nn.NewConv(rng, sized(1), sized(8), window, same), nn.NewConv(rng, sized(8), sized(12), window, same),
		nn.NewBatchNorm(sized(8)), nn.NewLinear(rng, sized(48), sized(4)), compute,
	}
	m.First.Bias = tenon.Tensor{}
	return m
}

func (m cnn) logits(pixels tenon.Tensor) (x tenon.Tensor, _ cnn) {
	halved := func(x tenon.Tensor) tenon.Tensor { return x.Relu().MaxPool([]int{2, 2}, tenon.PoolOptions{}) }
	x, m.Norm = m.Norm.Train(m.First.Apply(pixels.Cast(m.Compute).DivScalar(255)))
	return m.Head.Apply(halved(m.Second.Apply(halved(x))).Reshape(tenon.Auto, 48)), m
}

type classifier[M any] interface {
	logits(tenon.Tensor) (tenon.Tensor, M)
}

func followsPyTorch[M classifier[M]](t *testing.T, name string, model M, tolerance float64) {
	run := struct {
		Model                  M
		Inputs, Labels, Losses tenon.Tensor
	}{Model: model}
	load(t, "training", name, &run)
	type state struct {
		Model M
		Adam  optim.Adam[M]
		Loss  tenon.Tensor
	}
	step := tenon.Compile(func(s state) state {
		inputs, labels := run.Inputs.Take(0, s.Adam.Steps), run.Labels.Take(0, s.Adam.Steps)
		loss, model, grads := tenon.GradAux(func(m M) (tenon.Tensor, M) {
			logits, m := m.logits(inputs)
			return nn.CrossEntropy(logits, labels, -1, nn.CrossEntropyOptions{}), m
		}, s.Model)
		grads, _ = optim.ClipNorm(grads, 1)
		model, s.Adam = s.Adam.Update(model, grads, tenon.Scalar(3e-3))
		return state{model, s.Adam, loss}
	})
	s, losses := state{run.Model, optim.NewAdamW(run.Model, 0.1), tenon.Zeros(tenon.F32)}, make([]float32, 50)
	for i := range losses {
		var err error
		s, err = step.Call(t.Context(), s)
		mustSucceed(t, err)
		mustSucceed(t, tenon.DataInto(losses[i:i+1], s.Loss))
	}
	tenontest.Within(t, tenon.Wrap(losses), run.Losses, tenontest.Tolerance{Abs: tolerance})
	leaves, _ := tenon.Leaves(s.Model)
	for _, leaf := range leaves {
		if leaf.Tensor.DType() != tenon.F32 {
			t.Errorf("%s has become %v", leaf.Path, leaf.Tensor.Shape())
		}
	}
}

func TestTransformerFollowsPyTorch(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) { followsPyTorch(t, "transformer", newTransformer(tenon.F32), 1e-3) })
}

func TestCNNFollowsPyTorch(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) { followsPyTorch(t, "cnn", newCNN(tenon.F32), 1e-3) })
}

// Under its own BF16 autocast, PyTorch's CNN strays by 1/32 from its F32 losses.
func TestBF16ComputeStaysNearF32(t *testing.T) {
	followsPyTorch(t, "transformer", newTransformer(tenon.BF16), 1.0/32)
	followsPyTorch(t, "cnn", newCNN(tenon.BF16), 1.0/16)
}
