package nn_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/checkpoint"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/tenontest"
)

type examples struct{ X, Labels tenon.Tensor }

func numberedExamples(count int) examples {
	labels := tenon.Arange(tenon.I64, 0, float64(count), 1).Named(Batch)
	return examples{tenon.Stack(0, labels, labels.Neg()).Named(D, Batch), labels}
}

// nextLabels returns the labels of the next batches, through as many epochs as that takes.
func nextLabels(t *testing.T, b *nn.Batcher, count int) (all [][]int) {
	t.Helper()
	for len(all) < count {
		for batch, err := range nn.Batches(t.Context(), b, numberedExamples(10), Batch) {
			mustSucceed(t, err)
			tenontest.Equal(t, batch.X.Index(D, 1), batch.Labels.Neg())
			labels, _ := tenon.Data[int](batch.Labels)
			if all = append(all, labels); len(all) == count {
				break
			}
		}
	}
	return all
}

func TestEachEpochHasEveryExampleInANewOrder(t *testing.T) {
	b := nn.Batcher{Size: 4, Seed: 1}
	batches := nextLabels(t, &b, 6)
	one, two := slices.Concat(batches[:3]...), slices.Concat(batches[3:]...)
	for _, epoch := range [][]int{one, two} {
		if fmt.Sprint(slices.Sorted(slices.Values(epoch))) != "[0 1 2 3 4 5 6 7 8 9]" || slices.IsSorted(epoch) {
			t.Errorf("an epoch is %v", epoch)
		}
	}
	other := slices.Concat(nextLabels(t, &nn.Batcher{Size: 4, Seed: 2}, 3)...)
	if slices.Equal(one, two) || slices.Equal(other, one) || slices.Equal(other, two) || b.Epoch != 2 {
		t.Errorf("got %v and %v, then %+v; another seed gives %v", one, two, b, other)
	}
	if got := fmt.Sprint(nextLabels(t, &nn.Batcher{Size: 4, InOrder: true, DropLast: true}, 3)); got != "[[0 1 2 3] [4 5 6 7] [0 1 2 3]]" {
		t.Errorf("got %v", got)
	}
}

func TestBatchesResumeFromACheckpoint(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.safetensors")
	for _, start := range []nn.Batcher{{Size: 4, Seed: 3}, {Size: 3, DropLast: true}} {
		want := nextLabels(t, new(start), 5)
		for stop := range 5 {
			var resumed nn.Batcher
			stopped := start
			got := nextLabels(t, &stopped, stop)
			mustSucceed(t, checkpoint.Save(t.Context(), path, stopped))
			mustSucceed(t, checkpoint.Load(path, &resumed))
			if got = append(got, nextLabels(t, &resumed, 5-stop)...); !slices.EqualFunc(got, want, slices.Equal) {
				t.Errorf("after stopping at %d: got %v, want %v", stop, got, want)
			}
		}
	}
}

func TestBatchesRefuse(t *testing.T) {
	ten := numberedExamples(10)
	for want, c := range map[string]struct {
		b    *nn.Batcher
		data examples
		kind error
	}{
		"is nil":                      {nil, ten, tenon.ErrValue},
		"a batch of 0":                {&nn.Batcher{}, ten, tenon.ErrValue},
		"a batch of 11":               {&nn.Batcher{Size: 11, DropLast: true}, ten, tenon.ErrValue},
		"of 0 examples":               {&nn.Batcher{Size: 1}, numberedExamples(0), tenon.ErrValue},
		"began with 9":                {&nn.Batcher{Size: 1, Position: 1, Examples: 9}, ten, tenon.ErrValue},
		"X has 10 examples, but Labe": {&nn.Batcher{Size: 1}, examples{ten.X, numberedExamples(3).Labels}, tenon.ErrShape},
		"no axis batch in X":          {&nn.Batcher{Size: 1}, examples{X: ten.X.Sum(Batch)}, tenon.ErrShape},
		"holds no tensors":            {&nn.Batcher{Size: 1}, examples{}, tenon.ErrTree},
	} {
		var errs []error
		for _, err := range nn.Batches(t.Context(), c.b, c.data, Batch) {
			errs = append(errs, err)
		}
		if len(errs) != 1 || !errors.Is(errs[0], c.kind) || !strings.Contains(errs[0].Error(), want) {
			t.Errorf("got %v, want %q", errs, want)
		}
	}
}
