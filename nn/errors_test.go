package nn_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/nn"
)

func first[A, B any](a A, _ B) A { return a }

func TestMistakesAreErrorsAtTheCallersLine(t *testing.T) {
	rng, x := new(tenon.NewRNG(1)), tenon.Zeros(tenon.F32, 2, 3, 4).Named(Batch, Seq, D)
	linear, plain := nn.NewLinear(rng, D.Of(4), Hidden.Of(5)), tenon.ConvOptions{}
	for want, c := range map[string]struct {
		result tenon.Tensor
		kind   error
	}{
		"no axis d in {batch=2,seq=3,hidden=5,f32}": {linear.Apply(linear.Apply(x)), tenon.ErrShape},
		"axis d has size 2":                         {linear.Apply(x.Slice(D, 0, 2)), tenon.ErrShape},
		"must be of a float type":                   {linear.Apply(x.Cast(tenon.I32)), tenon.ErrDType},
		"the RNG is nil":                            {nn.NewLinear(nil, D.Of(1), D.Of(1)).Bias, tenon.ErrValue},
		"the weight {d=1,f32} does not fit":         {nn.NewLayerNorm(D.Of(1)).Apply(x), tenon.ErrShape},
		"into 3 heads":                              {nn.NewAttention(rng, D.Of(4), 3).Query.Weight, tenon.ErrShape},
		"into 2 groups":                             {nn.NewConv(rng, D.Of(3), D.Of(4), []int{1}, tenon.ConvOptions{Groups: 2}).Weight, tenon.ErrShape},
		"one to three positive sizes":               {nn.NewConv(rng, D.Of(3), D.Of(4), nil, plain).Bias, tenon.ErrShape},
		"does not have the channels":                {nn.NewConvTranspose(rng, D.Of(3), D.Of(4), []int{1}, plain).Apply(x), tenon.ErrShape},
		"more than one value":                       {first(nn.NewBatchNorm(sized(3)).Train(tenon.Zeros(tenon.F32, 1, 3))), tenon.ErrShape},
		"both the steps and the features":           {first(nn.NewGRU(rng, D.Of(4), D.Of(4)).Apply(x, D, tenon.Tensor{})), tenon.ErrShape},
		"from 0 to 1, not 2":                        {nn.Dropout{Rate: 2}.Apply(x, nil), tenon.ErrValue},
		"the target is {3,f32}, but must be {3,1":   {nn.MSE(tenon.Zeros(tenon.F32, 3, 1), tenon.Zeros(tenon.F32, 3), nn.Mean), tenon.ErrShape},
		"the target is {batch=2,i64}":               {nn.CrossEntropy(x, tenon.Zeros(tenon.I64, 2).Named(Batch), D, nn.CrossEntropyOptions{}), tenon.ErrShape},
		"4 channels into 3 groups":                  {nn.NewGroupNorm(D.Of(4), 3).Apply(x), tenon.ErrShape},
		"layers, not -1":                            {first(nn.NewStackedGRU(rng, D.Of(4), D.Of(4), nn.StackOptions{Layers: -1}).Apply(x, Seq, nil, nn.RecurrentOptions{})), tenon.ErrValue},
		"needs 2 states":                            {first(nn.NewStackedGRU(rng, D.Of(4), D.Of(4), nn.StackOptions{Layers: 2}).Apply(x, Seq, tensors{x}, nn.RecurrentOptions{})), tenon.ErrValue},
		"7 is no Reduction":                         {nn.L1(x, x, 7), tenon.ErrValue},
	} {
		err := c.result.Err()
		if !errors.Is(err, c.kind) || !strings.HasPrefix(err.Error(), "errors_test.go:") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Every layer meets every odd tensor, as its input and as its weight.
func TestOddTensorsNeverPanic(t *testing.T) {
	odd := tensors{{}, tenon.Zeros(tenon.F32, -2), tenon.Zeros(tenon.F32), tenon.Zeros(tenon.I64, 4), tenon.Zeros(tenon.Bool, 4, 4),
		tenon.Zeros(tenon.F32, 4), tenon.Zeros(tenon.F32, 4, 4), tenon.Zeros(tenon.F64, 0, 4), tenon.Zeros(tenon.F32, 12, 4), tenon.Zeros(tenon.BF16, 4, 0, 4),
		tenon.Zeros(tenon.F32, 4, 4).Named(Seq, D), tenon.Zeros(tenon.F32, 4, 4, 1), tenon.Zeros(tenon.F32, 1, 1, 1, 1, 1, 1, 4, 4)}
	for _, x := range odd {
		for _, w := range odd {
			linear := nn.Linear{Weight: w}
			results := tensors{
				linear.Apply(x), nn.Embedding{Weight: w}.Apply(x), nn.Conv{Weight: w}.Apply(x), nn.ConvTranspose{Weight: w}.Apply(x),
				nn.LayerNorm{Weight: w}.Apply(x), nn.BatchNorm{Weight: w, Mean: w, Variance: w}.Apply(x),
				first(nn.BatchNorm{Weight: w, Mean: w, Variance: w}.Train(x)), nn.Dropout{Rate: 0.5}.Apply(x, &tenon.RNG{State: w}),
				nn.Attention{Query: linear, Key: linear, Value: linear, Out: linear, Heads: 2}.Apply(x, x, 0, 0, tenon.AttentionOptions{}),
				first(nn.GRU{Input: linear, Hidden: linear}.Apply(x, 0, tenon.Tensor{})),
				first(nn.StackedLSTM{Forward: []nn.LSTM{{Input: linear, Hidden: linear, Projection: w}}}.Apply(x, 0, nil, nn.RecurrentOptions{Lengths: w})),
				first(nn.NewStackedGRU(new(tenon.NewRNG(1)), sized(4), sized(1), nn.StackOptions{}).Apply(x, 0, nil, nn.RecurrentOptions{Lengths: w})),
				nn.GroupNorm{Weight: w, Groups: 2}.Apply(x),
				nn.KL(x, w, nn.Sum), nn.CrossEntropy(x, w, -1, nn.CrossEntropyOptions{}), nn.XavierUniform(new(tenon.NewRNG(1)), w.Shape()),
			}
			for i, result := range results {
				if _, ok := errors.AsType[*tenon.Error](result.Err()); result == (tenon.Tensor{}) || !ok && result.Err() != nil {
					t.Errorf("call %d on %v with %v gives %v", i, x.Shape(), w.Shape(), result.Err())
				}
			}
		}
	}
}
