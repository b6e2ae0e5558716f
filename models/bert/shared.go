package bert

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tenon-ml/tenon"
)

// WithSharedBatches returns the same model, except that calls from several goroutines run in the same batches, which
// is quicker for many small calls. No call waits for a batch to fill, and one with many texts takes turns with the
// others. A call's error or cancellation is its own.
func (m *Model) WithSharedBatches() *Model {
	other := *m
	other.shared = new(batchQueue)
	return &other
}

// A batchQueue has a goroutine only while something waits in it.
type batchQueue struct {
	mu      sync.Mutex
	waiting []*share
	working bool
}

// A share is one call's part of a batch.
type share struct {
	ctx       context.Context
	model     *Model
	task      string
	sequences []sequence

	done    chan struct{} // closed once these two are set
	results [][]float32
	err     error
}

// runShared is [Model.runBatch], together with what other calls have queued.
func (m *Model) runShared(ctx context.Context, task string, batch []sequence, results [][]float32) error {
	s, q := &share{ctx: ctx, model: m, task: task, sequences: batch, done: make(chan struct{})}, m.shared
	q.mu.Lock()
	q.waiting = append(q.waiting, s)
	if !q.working {
		q.working = true
		go q.work()
	}
	q.mu.Unlock()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s.done:
	}
	for i, result := range s.results {
		results[batch[i].index] = result
	}
	return s.err
}

func (q *batchQueue) work() {
	for shares := q.next(); len(shares) > 0; shares = q.next() {
		if len(shares) > 1 && runTogether(context.WithoutCancel(shares[0].ctx), shares) == nil {
			continue
		}
		// Alone, so that one call's failure is not the others'.
		for i, s := range shares {
			if err := runTogether(s.ctx, shares[i:i+1]); err != nil {
				s.err = err
				close(s.done)
			}
		}
	}
}

// next takes the oldest share, and those that fit in a batch with it. If there is none, the goroutine must end.
func (q *batchQueue) next() (shares []*share) {
	q.mu.Lock()
	defer q.mu.Unlock()
	tokens := 0
	q.waiting = slices.DeleteFunc(q.waiting, func(s *share) bool {
		if s.ctx.Err() != nil {
			return true
		}
		more := tokens + countTokens(s.sequences)
		if len(shares) > 0 && !s.joins(shares[0], more) {
			return false
		}
		shares, tokens = append(shares, s), more
		return true
	})
	q.working = len(shares) > 0
	return shares
}

// joins reports whether s can run with first, in a batch of so many tokens. Pooling may depend on the prompt.
func (s *share) joins(first *share, tokens int) bool {
	limit := batchTokens
	if !s.model.onCPU {
		limit = deviceTokens
	}
	return tokens <= limit && s.task == first.task && s.model.text.prompt == first.model.text.prompt
}

// runTogether finishes every share, or none.
func runTogether(ctx context.Context, shares []*share) (err error) {
	defer func() {
		if value := recover(); value != nil { // no caller could, on this goroutine
			err = fmt.Errorf("a batch panicked: %v: %w", value, tenon.ErrBackend)
		}
	}()
	var all []sequence
	for _, s := range shares {
		all = append(all, s.sequences...)
	}
	alone := *shares[0].model
	alone.shared, alone.progress = nil, nil
	results, err := alone.run(ctx, shares[0].task, all)
	if err != nil {
		return err
	}
	for _, s := range shares {
		s.results, results = results[:len(s.sequences)], results[len(s.sequences):]
		close(s.done)
	}
	return nil
}
