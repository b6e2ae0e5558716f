package lm

import (
	"context"
	"runtime"

	"github.com/tenon-ml/tenon"
)

// A Sequence is the tokens that a model has read so far, as their keys and values. It is for one goroutine at
// a time. Sequences that are appended to at once share the model's steps, and those that begin alike share memory.
type Sequence struct {
	model    *Model
	sequence *sequence
}

// NewSequence returns a sequence of no tokens.
func (m *Model) NewSequence() *Sequence {
	s := &Sequence{m, &sequence{answered: make(chan struct{}, 1)}}
	runtime.AddCleanup(s, m.scheduler.release, s.sequence)
	return s
}

// Len returns the number of tokens read.
func (s *Sequence) Len() int {
	defer runtime.KeepAlive(s)
	return len(s.sequence.ids)
}

// reused returns how many of the tokens given to the last Append were found in the cache, and so not computed.
func (s *Sequence) reused() int {
	defer runtime.KeepAlive(s)
	return s.sequence.reused
}

// Truncate forgets all but the first n tokens. A model with windows or recurrent
// layers may have to read some of those again.
func (s *Sequence) Truncate(n int) {
	defer runtime.KeepAlive(s)
	s.model.scheduler.truncate(s.sequence, max(0, min(n, s.Len())))
}

// Release empties the sequence, and gives its part of the cache back now rather than at a later collection.
func (s *Sequence) Release() {
	defer runtime.KeepAlive(s)
	s.model.scheduler.release(s.sequence)
}

// Append reads more tokens, and returns the logits {vocab} for the one after them. It waits while the cache is full.
// If it fails, the sequence keeps the tokens that it had, though the next call may have to read them again.
func (s *Sequence) Append(ctx context.Context, ids ...int32) (logits tenon.Tensor, err error) {
	defer runtime.KeepAlive(s)
	if err := s.model.checkTokens(s.Len(), ids); err != nil {
		return logits, err
	}
	return s.model.scheduler.read(ctx, s.sequence, ids, false)
}
