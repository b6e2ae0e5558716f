package bert

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestBatchesAreBoundedAndFull(t *testing.T) {
	t.Run("padded", func(t *testing.T) { checkBatches(t, false) })
	t.Run("packed", func(t *testing.T) { checkBatches(t, true) })
}

func checkBatches(t *testing.T, packed bool) {
	mostPadding := batchTokens
	if !packed {
		mostPadding = mostPaddingInRows
	}
	rng := rand.New(rand.NewPCG(1, 1))
	waiting := []sequence{{ids: make([]int32, 2*batchTokens)}}
	for range 2000 {
		waiting = append(waiting, sequence{ids: make([]int32, 2+rng.IntN(100))})
	}
	slices.SortFunc(waiting, func(a, b sequence) int { return len(b.ids) - len(a.ids) })
	var batches, tokens, computed int
	for ; len(waiting) > 0; batches++ {
		batch := nextBatch(waiting, batchTokens, mostPadding)
		size := len(batch) * len(batch[0].ids)
		if packed {
			size = pack(batch, false, false).IDs.Size(Seq)
		}
		if countTokens(batch) > batchTokens && len(batch) > 1 {
			t.Errorf("a batch of %d texts has %d tokens", len(batch), size)
		}
		for _, s := range batch {
			tokens += len(s.ids)
		}
		computed, waiting = computed+size, waiting[len(batch):]
	}
	if computed > tokens*11/10 || batches > 2*tokens/batchTokens {
		t.Errorf("%d tokens were padded to %d, in %d batches", tokens, computed, batches)
	}
}
