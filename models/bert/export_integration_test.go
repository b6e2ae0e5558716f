//go:build integration

package bert_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/onnxtest"
	"github.com/tenon-ml/tenon/models/bert"
)

func TestONNXRuntimeAgreesWithAFineTunedModel(t *testing.T) {
	ctx, c := t.Context(), readTasks("testdata")
	folder := c.Models["bert"].withHead(t, "ForSequenceClassification")
	base := load(t, folder)
	in, tuned := must(base.Tokenize(ctx, c.Texts)), base.Weights()
	loss := func(w weights) tenon.Tensor {
		return base.Apply(w, in, nil).Logits.LogSoftmax(bert.Class).Index(bert.Class, 0).Mean().Neg()
	}
	for range 3 {
		_, grads := tenon.Grad(loss, tuned)
		for name, grad := range grads {
			tuned[name] = tuned[name].Sub(grad.MulScalar(0.01))
		}
		check(tenon.Eval(ctx, tuned))
	}
	if before, after := must(tenon.Item[float32](loss(nil))), must(tenon.Item[float32](loss(tuned))); after >= before {
		t.Fatalf("the loss went from %v to %v", before, after)
	}
	model := must(bert.Load(ctx, folder, bert.Options{Weights: tuned, LongTexts: bert.Truncate}))
	checkExport(t, onnxtest.ONNXRuntime(t), model, c.Texts, []string{"a"})
}

func TestSlowONNXRuntimeAgreesWithEveryArchitecture(t *testing.T) {
	heads := []string{"Model", "ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering"}
	checkEveryExport(t, onnxtest.ONNXRuntime(t), heads...)
}
