package manual_test

import (
	"context"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/checkpoint"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/optim"
	"github.com/tenon-ml/tenon/tenontest"
)

func train(ctx context.Context, batches func(func(x, labels tenon.Tensor) bool), use func(apply func(tenon.Tensor) tenon.Tensor)) (err error) {
	type Model struct{ Up, Down nn.Linear }

	type State struct {
		Model Model
		Adam  optim.Adam[Model]
	}

	type Input struct {
		State     State
		X, Labels tenon.Tensor // {batch, d} and {batch}
	}

	rng := tenon.NewRNG(1)
	model := Model{nn.NewLinear(&rng, D.Of(784), Hidden.Of(256)), nn.NewLinear(&rng, Hidden.Of(256), Class.Of(10))}
	state := State{model, optim.NewAdamW(model, 0.01)}
	rate := optim.Warmup(100, optim.Cosine(1e-3, 0, 900))

	step := tenon.Compile(func(in Input) State {
		s := in.State
		_, grads := tenon.Grad(func(m Model) tenon.Tensor {
			logits := m.Down.Apply(m.Up.Apply(in.X).Relu())
			return nn.CrossEntropy(logits, in.Labels, Class, nn.CrossEntropyOptions{})
		}, s.Model)
		s.Model, s.Adam = s.Adam.Update(s.Model, grads, rate(s.Adam.Steps))
		return s
	})
	for x, labels := range batches {
		if state, err = step.Call(ctx, Input{tenon.Donate(state), x, labels}); err != nil {
			return err
		}
	}

	err = checkpoint.Save(ctx, "run.safetensors", state)
	check(err)
	err = checkpoint.Load("run.safetensors", &state)
	check(err)

	use(func(x tenon.Tensor) tenon.Tensor { return state.Model.Down.Apply(state.Model.Up.Apply(x).Relu()) })
	return nil
}

func TestTraining(t *testing.T) {
	t.Chdir(t.TempDir())
	labels := tenon.FromSlice([]int64{3, 7}).Named(Batch)
	x := labels.OneHot(-1, D.Of(784), tenon.OneHotOptions{})
	batches := func(yield func(x, labels tenon.Tensor) bool) {
		for i := 0; i < 100 && yield(x, labels); i++ {
		}
	}
	check(train(t.Context(), batches, func(apply func(tenon.Tensor) tenon.Tensor) { tenontest.Equal(t, apply(x).ArgMax(Class), labels) }))
}

func TestFineTuning(t *testing.T) {
	inFolderWith(t, map[string]string{"model": "models/bert/testdata/base"})
	ctx, name := t.Context(), "model"

	options := bert.Options{Labels: []string{"negative", "positive"}}
	model, err := bert.Load(ctx, name, options)
	check(err)
	texts, err := model.Tokenize(ctx, []string{"A great film.", "An awful film."})
	check(err)
	labels := tenon.FromSlice([]int{1, 0}).Named(bert.Batch)

	weights, rng := model.Weights(), tenon.NewRNG(1)
	adam := optim.NewAdamW(weights, 0.01)
	for range 10 {
		_, grads := tenon.Grad(func(w map[string]tenon.Tensor) tenon.Tensor {
			logits := model.Apply(w, texts, &rng).Logits // a nil RNG turns dropout off
			return nn.CrossEntropy(logits, labels, bert.Class, nn.CrossEntropyOptions{})
		}, weights)
		weights, adam = adam.Update(weights, grads, tenon.Scalar[float32](1e-4))
		err = tenon.Eval(ctx, weights, adam, rng)
		check(err)
	}

	options.Weights = weights
	tuned, err := bert.Load(ctx, name, options) // for Classify, at full speed
	check(err)
	err = tuned.Save(ctx, "sentiment") // a folder for bert.Load, tenon classify and transformers
	check(err)
	err = tuned.Export(ctx, "sentiment.onnx")
	check(err)

	loss := func(m *bert.Model) float32 {
		logits := m.Apply(nil, texts, nil).Logits
		return must(tenon.Item[float32](nn.CrossEntropy(logits, labels, bert.Class, nn.CrossEntropyOptions{})))
	}
	if before, after := loss(model), loss(must(bert.Load(ctx, "sentiment", bert.Options{}))); after >= before {
		t.Errorf("the loss went from %v to %v", before, after)
	}
}

func inBatches(ctx context.Context, examples tenon.Tensor, use func(tenon.Tensor)) error {
	batcher := nn.Batcher{Size: 64, Seed: 1}
	for batcher.Epoch < 3 {
		for batch, err := range nn.Batches(ctx, &batcher, examples, Batch) {
			if err != nil {
				return err
			}
			use(batch)
		}
	}
	return nil
}

func TestBatches(t *testing.T) {
	total := tenon.Zeros(tenon.F32)
	check(inBatches(t.Context(), tenon.Ones(tenon.F32, 100).Named(Batch), func(x tenon.Tensor) { total = total.Add(x.Sum()) }))
	tenontest.Equal(t, total, tenon.Scalar[float32](300))
}

var Seq = tenon.Name("seq")

func TestRecurrentLayers(t *testing.T) {
	rng, x := tenon.NewRNG(1), tenon.Ones(tenon.F32, 2, 3, 32).Named(Batch, Seq, D)
	lengths := tenon.FromSlice([]int{3, 2}).Named(Batch)
	lstm := nn.NewStackedLSTM(&rng, D.Of(32), Hidden.Of(64), nn.StackOptions{Layers: 2, Bidirectional: true, Dropout: 0.1})
	y, last := lstm.Apply(x, Seq, nil, nn.RecurrentOptions{Lengths: lengths, RNG: &rng})
	tenontest.Equal(t, y.Index(Seq, 0).Slice(Hidden, 64, 128), last[3].Hidden)
}
