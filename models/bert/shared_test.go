package bert

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
)

func TestCallsThatWaitTogetherShareABatch(t *testing.T) {
	var want struct {
		Texts   []string
		Vectors map[string][][]float32
	}
	model, err := Load(t.Context(), "testdata/base", Options{})
	if err := errors.Join(err, textfile.ReadJSON("testdata/cases.json", &want)); err != nil {
		t.Fatal(err)
	}
	model = model.WithSharedBatches()
	model.shared.working = true // so that nothing runs until all the calls wait
	const cancelled = 1
	tooLong := len(want.Texts) - 1
	vectors, errs := make([][][]float32, len(want.Texts)), make([]error, len(want.Texts))
	var calls sync.WaitGroup
	for i := range want.Texts {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		calls.Go(func() { vectors[i], errs[i] = model.Embed(ctx, want.Texts[i:i+1]) })
		for queued := i == tooLong; !queued; runtime.Gosched() {
			model.shared.mu.Lock()
			queued = len(model.shared.waiting) > i
			model.shared.mu.Unlock()
		}
		if i == cancelled {
			cancel()
		}
	}
	before := tenon.ReadStats().Calls
	model.shared.work()
	calls.Wait()
	if runs := tenon.ReadStats().Calls - before; runs >= int64(tooLong) {
		t.Errorf("%d texts took %d runs", tooLong, runs)
	}
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) < 5e-5 }
	for i, err := range errs {
		_, long := errors.AsType[*TooLongError](err)
		if long != (i == tooLong) || errors.Is(err, context.Canceled) != (i == cancelled) ||
			i != tooLong && i != cancelled && !slices.EqualFunc(slices.Concat(vectors[i]...), want.Vectors["base"][i], near) {
			t.Errorf("text %d gave %v and %v", i, vectors[i], err)
		}
	}
}
