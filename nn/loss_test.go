package nn_test

import (
	"errors"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/tenontest"
)

func lossMatchesPyTorch(t *testing.T, name string, loss func(in tensors, r nn.Reduction) tenon.Tensor) {
	matchesPyTorch(t, "losses", name, struct{}{}, func(_ struct{}, in tensors) tensors {
		return tensors{loss(in, nn.Mean), loss(in, nn.Sum), loss(in, nn.Each)}
	})
}

func TestElementwiseLosses(t *testing.T) {
	for name, loss := range map[string]func(x, y tenon.Tensor, r nn.Reduction) tenon.Tensor{
		"mse": nn.MSE, "l1": nn.L1, "binary": nn.BinaryCrossEntropy, "kl": nn.KL,
		"huber": func(x, y tenon.Tensor, r nn.Reduction) tenon.Tensor { return nn.Huber(x, y, 1.5, r) },
	} {
		lossMatchesPyTorch(t, name, func(in tensors, r nn.Reduction) tenon.Tensor { return loss(in[0], in[1], r) })
	}
	lossMatchesPyTorch(t, "mse", func(in tensors, r nn.Reduction) tenon.Tensor {
		return nn.MSE(in[0].Named(Batch, D), in[1].Named(Batch, D).Permute(), r)
	})
}

func TestCrossEntropy(t *testing.T) {
	lossMatchesPyTorch(t, "labels", func(in tensors, r nn.Reduction) tenon.Tensor {
		return nn.CrossEntropy(in[0], in[1], 1, nn.CrossEntropyOptions{Reduction: r})
	})
	lossMatchesPyTorch(t, "smoothed", func(in tensors, r nn.Reduction) tenon.Tensor {
		o := nn.CrossEntropyOptions{Reduction: r, Smoothing: 0.2, Weights: in[2].Named(Class), Ignore: []int{2}}
		return nn.CrossEntropy(in[0].Named(Batch, Class, Seq), in[1].Named(Batch, Seq).Permute().Cast(tenon.U8), Class, o)
	})
	lossMatchesPyTorch(t, "probabilities", func(in tensors, r nn.Reduction) tenon.Tensor {
		return nn.CrossEntropy(in[0], in[1], -2, nn.CrossEntropyOptions{Reduction: r, Smoothing: 0.1, Weights: in[2]})
	})
}

func TestCrossEntropyAtTheEdges(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		loss := func(labels ...int) tenon.Tensor {
			logits := tenon.FromSlice([]float32{1e4, 1e4, -1e4, 1e4}, 2, 2)
			return nn.CrossEntropy(logits, tenon.FromSlice(labels), -1, nn.CrossEntropyOptions{})
		}
		tenontest.Close(t, loss(0, 1), tenon.Scalar[float32](math.Ln2/2))
		tenontest.Close(t, loss(-1, -100), tenon.Scalar(float32(math.NaN())))
		if err := tenon.Eval(t.Context(), loss(0, 2)); !errors.Is(err, tenon.ErrIndex) {
			t.Errorf("a label past the last class gives %v", err)
		}
	})
}

func TestCrossEntropyStoresNothingBetweenItsKernels(t *testing.T) {
	in := tensors{tenon.Wrap(make([]float32, 64*1000), 64, 1000), tenon.Wrap(make([]int, 64))}
	step := tenon.Compile(func(in tensors) tensors {
		loss, grad := tenon.Grad(func(x tenon.Tensor) tenon.Tensor { return nn.CrossEntropy(x, in[1], -1, nn.CrossEntropyOptions{}) }, in[0])
		return tensors{loss, grad}
	})
	explanation, err := step.Explain(t.Context(), in)
	mustSucceed(t, err)
	if explanation.Backend != "portable" && explanation.ArenaBytes > 4096 {
		t.Errorf("something as large as the logits is stored:\n%v", explanation)
	}
}

func TestCrossEntropyUnderOtherTransforms(t *testing.T) {
	logits, labels := nn.Normal(new(tenon.NewRNG(1)), tenon.NewShape(tenon.F64, 3, 4), 1), tenon.FromSlice([]int{3, -1, 0})
	o := nn.CrossEntropyOptions{Reduction: nn.Sum, Smoothing: 0.1, Weights: tenon.Arange(tenon.F64, 1, 5, 1)}
	gradient := func(in tensors) tenon.Tensor {
		_, g := tenon.Grad(func(x tenon.Tensor) tenon.Tensor { return nn.CrossEntropy(x, in[1], -1, o) }, in[0])
		return g
	}
	tenontest.Gradient(t, func(x tenon.Tensor) tenon.Tensor { return nn.CrossEntropy(x, labels, -1, o) }, logits, tenontest.GradientOptions{})
	tenontest.Gradient(t, gradient, tensors{logits, labels}, tenontest.GradientOptions{})
	tenontest.Close(t, tenon.Vmap(gradient, 0)(tensors{logits, labels}), gradient(tensors{logits, labels}))
}
