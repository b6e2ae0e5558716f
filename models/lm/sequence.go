package lm

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenon-ml/tenon"
)

// A Sequence is the tokens that a model has read so far, as their keys and values.
// It is for one goroutine at a time.
type Sequence struct {
	model *Model
	ids   []int32

	cache    []layerCache
	cached   int // how many of ids the cache holds: all, unless a failure has lost it
	capacity int
}

// NewSequence returns a sequence of no tokens.
func (m *Model) NewSequence() *Sequence { return &Sequence{model: m} }

// Len returns the number of tokens read.
func (s *Sequence) Len() int { return len(s.ids) }

// Truncate forgets all but the first n tokens, and keeps the memory for others.
func (s *Sequence) Truncate(n int) {
	s.ids = s.ids[:max(0, min(n, len(s.ids)))]
	s.cached = min(s.cached, len(s.ids))
}

// Release empties the sequence, and gives its memory back now rather than at a later collection.
func (s *Sequence) Release() {
	tenon.Release(s.cache)
	*s = Sequence{model: s.model}
}

// Append reads more tokens, and returns the logits {vocab} for the one after them.
// If it fails, the sequence keeps the tokens that it had, though the next call may have to read them again.
func (s *Sequence) Append(ctx context.Context, ids ...int32) (logits tenon.Tensor, err error) {
	err = s.read(ctx, ids, func(states tenon.Tensor, from, to int) (err error) {
		if to == len(ids) {
			logits, err = s.model.logits.Call(ctx, logitsInput{states, tenon.Scalar(int32(to - from - 1))})
		}
		return err
	})
	return logits, err
}

// read gives use the states of each chunk ids[from:to], which padding may follow.
func (s *Sequence) read(ctx context.Context, ids []int32, use func(states tenon.Tensor, from, to int) error) error {
	if err := s.model.checkTokens(s.Len(), ids); err != nil {
		return err
	}
	if err := s.reserve(ctx, s.Len()+len(ids)); err != nil {
		return err
	}
	if err := s.feed(ctx, s.ids[s.cached:], func(tenon.Tensor, int, int) error { return nil }); err != nil {
		return err
	}
	if err := s.feed(ctx, ids, use); err != nil {
		return err
	}
	s.ids = append(s.ids, ids...)
	return nil
}

// feed adds ids to the cache, which has room for them.
func (s *Sequence) feed(ctx context.Context, ids []int32, use func(states tenon.Tensor, from, to int) error) error {
	for from := 0; from < len(ids); {
		start := s.cached + from
		chunk := make([]int32, s.model.chunkSize(len(ids)-from, s.capacity-start))
		to := from + copy(chunk, ids[from:])
		in := stepInput{tenon.Wrap(chunk), tenon.Scalar(int32(start)), tenon.Donate(s.cache)}
		out, err := s.model.step.Call(ctx, in)
		if err != nil {
			s.dropEndedCache()
			return err
		}
		s.cache = out.Cache
		if out.States.Device() != tenon.DefaultDevice() {
			s.model.offCPU.Store(true)
		}
		err = use(out.States, from, to)
		tenon.Release(out.States)
		if err != nil {
			return err
		}
		from = to
	}
	s.cached += len(ids)
	return nil
}

// dropEndedCache lets go of a cache that a step had begun to overwrite when it failed or was cancelled.
func (s *Sequence) dropEndedCache() {
	if slices.ContainsFunc(s.cache, func(c layerCache) bool { return c.Keys.Err() != nil || c.Values.Err() != nil }) {
		tenon.Release(s.cache)
		s.cache, s.cached, s.capacity = nil, 0, 0
	}
}

// longestChunk bounds the memory that a step takes.
const longestChunk = 256

// chunkSize returns how many tokens the next step reads, with any padding.
func (m *Model) chunkSize(left, room int) int {
	if m.offCPU.Load() || m.step.Device() != tenon.DefaultDevice() {
		return paddedSize(left, room)
	}
	return min(left, longestChunk)
}

// paddedSizes are the only numbers of tokens in a step on a device that compiles for each.
var paddedSizes = []int{1, 16, 64, longestChunk}

// paddedSize returns the largest size that the tokens left fill by more than half and that fits in room.
// A few tokens are padded further, since reading the weights then takes most of the time.
func paddedSize(left, room int) int {
	for i, size := range slices.Backward(paddedSizes) {
		if size <= room && (2*left > size || i == 1 && left > 2) {
			return size
		}
	}
	return 1
}

// firstCapacity keeps a model with a very long context from claiming more than the machine has.
const firstCapacity = 8192

// reserve makes room in the cache for so many tokens.
func (s *Sequence) reserve(ctx context.Context, tokens int) error {
	if tokens <= s.capacity {
		return nil
	}
	spec, capacity := &s.model.spec, firstCapacity
	for capacity < tokens {
		capacity *= 2
	}
	capacity = min(capacity, spec.ContextLength)
	cache := make([]layerCache, len(spec.Caches))
	for i, l := range spec.Caches {
		zeros := func(sizes ...int) tenon.Tensor { return tenon.Full(tenon.NewShape(tenon.F32, sizes...), 0) }
		c := layerCache{
			zeros(l.Groups, capacity, l.HeadWidth).Named(Group, key, Chan),
			zeros(l.Groups, capacity, l.HeadWidth).Named(Group, key, Chan),
			zeros(1, max(l.ConvTaps-1, 0), l.ConvChannels).Named(slot, Tap, Chan),
			zeros(1, l.DeltaHeads, l.DeltaKeyWidth, l.DeltaValueWidth).Named(slot, Group, Chan, valueChan),
		}
		if s.cached > 0 {
			old := s.cache[i]
			c = layerCache{
				c.Keys.DynamicUpdate(old.Keys), c.Values.DynamicUpdate(old.Values),
				c.History.DynamicUpdate(old.History), c.Matrices.DynamicUpdate(old.Matrices),
			}
		}
		if err := cmp.Or(tenon.Eval(ctx, c.History), tenon.Eval(ctx, c.Matrices)); err != nil {
			return err
		}
		// Evaluated together, equal tensors could share their memory.
		if err := cmp.Or(tenon.Eval(ctx, c.Keys), tenon.Eval(ctx, c.Values)); err != nil {
			return err
		}
		cache[i] = c
	}
	tenon.Release(s.cache)
	s.cache, s.capacity = cache, capacity
	return nil
}
