package tokenizer

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// EncodeBatch is [Tokenizer.Encode] for each text, in parallel. It stops between texts once ctx is done.
func (t *Tokenizer) EncodeBatch(ctx context.Context, texts []string, opts EncodeOptions) ([]Encoding, error) {
	return encodeEach(ctx, len(texts), func(i int) (Encoding, error) { return t.Encode(texts[i], opts) })
}

// EncodePairBatch is [Tokenizer.EncodePair] for each pair, in parallel. It stops between pairs once ctx is done.
func (t *Tokenizer) EncodePairBatch(ctx context.Context, pairs [][2]string, opts EncodeOptions) ([]Encoding, error) {
	return encodeEach(ctx, len(pairs), func(i int) (Encoding, error) {
		return t.EncodePair(pairs[i][0], pairs[i][1], opts)
	})
}

func encodeEach(ctx context.Context, count int, encode func(int) (Encoding, error)) ([]Encoding, error) {
	encodings := make([]Encoding, count)
	errs := make([]error, min(count, runtime.GOMAXPROCS(0)))
	var taken atomic.Int64
	var group sync.WaitGroup
	for worker := range errs {
		group.Go(func() {
			for errs[worker] == nil && ctx.Err() == nil {
				i := int(taken.Add(1)) - 1
				if i >= count {
					return
				}
				encodings[i], errs[worker] = encode(i)
			}
		})
	}
	group.Wait()
	if err := cmp.Or(ctx.Err(), cmp.Or(errs...)); err != nil {
		return nil, err
	}
	return encodings, nil
}
