package decoding

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/bucket"
)

// A Run decodes one input. It is for one goroutine, and is of no more use after an error.
type Run struct {
	decoder *Decoder
	memory  Memory

	cache          []KeysValues
	used, capacity int

	beams  []beam
	states tenon.Tensor // of the beams' newest tokens

	// Scratch memory, kept from step to step.
	spare          []beam
	ids, distances []int32
	scores         []float32
}

// A beam is a sequence, with the place of each of its tokens in the cache.
type beam struct {
	ids, places []int32
	score       float32
}

// An extension is a beam with one more token.
type extension struct {
	parent int
	id     int32
	score  float32
}

// Start begins with no tokens.
func (d *Decoder) Start() *Run { return &Run{decoder: d} }

// Reset forgets the tokens, and takes over the memory of a new input.
func (r *Run) Reset(memory Memory) {
	tenon.Release(r.memory, r.states)
	r.memory, r.states, r.used = memory, tenon.Tensor{}, 0
	r.beams = append(r.beams[:0], beam{})
}

// Release gives the run's memory back now rather than at a later collection.
func (r *Run) Release() { tenon.Release(r.memory, r.states, r.cache) }

// Append reads the tokens of a prompt.
func (r *Run) Append(ctx context.Context, ids ...int32) error {
	for _, id := range ids {
		if err := r.advance(ctx, []extension{{id: id}}); err != nil {
			return err
		}
	}
	return nil
}

// Logits returns those of the next token. They are valid until the next call.
func (r *Run) Logits(ctx context.Context) ([]float32, error) { return r.score(ctx, r.decoder.logits) }

// score returns a row for each beam.
func (r *Run) score(ctx context.Context, head *tenon.Func[tenon.Tensor, tenon.Tensor]) ([]float32, error) {
	scores, err := head.Call(ctx, r.states)
	if err != nil {
		return nil, err
	}
	defer tenon.Release(scores)
	r.scores = resized(r.scores, len(r.beams)*r.decoder.spec.VocabSize)
	return r.scores, tenon.DataInto(r.scores, scores)
}

func resized[T any](s []T, size int) []T { return slices.Grow(s[:0], size)[:size] }

// advance replaces the beams by some of their extensions, and reads the new tokens.
func (r *Run) advance(ctx context.Context, next []extension) error {
	if err := r.reserve(ctx, r.used+len(next)); err != nil {
		return err
	}
	position := len(r.beams[0].ids)
	r.spare, r.ids = resized(r.spare, len(next)), resized(r.ids, len(next))
	r.distances = resized(r.distances, len(next)*r.capacity)
	for i := range r.distances {
		r.distances[i] = -1
	}
	for i, e := range next {
		b, parent := &r.spare[i], r.beams[e.parent]
		b.ids = append(append(b.ids[:0], parent.ids...), e.id)
		b.places = append(append(b.places[:0], parent.places...), int32(r.used+i))
		b.score, r.ids[i] = e.score, e.id
		for at, place := range b.places {
			r.distances[i*r.capacity+int(place)] = int32(position - at)
		}
	}
	r.beams, r.spare = r.spare, r.beams
	step := Step{
		IDs:       tenon.FromSlice(r.ids),
		Position:  tenon.Scalar(int32(position)),
		Distances: tenon.FromSlice(r.distances, len(next), r.capacity),
		Used:      tenon.Scalar(int32(r.used)),
		Cache:     tenon.Donate(r.cache),
		Memory:    r.memory,
	}
	out, err := r.decoder.step.Call(ctx, step)
	tenon.Release(step.Distances, r.states)
	if err != nil {
		return err
	}
	r.cache, r.states = out.Cache, out.States
	r.used += len(next)
	return nil
}

// firstCapacity holds the usual text. Each capacity is compiled for, so they double.
const firstCapacity = 512

// reserve makes room in the cache for so many tokens.
func (r *Run) reserve(ctx context.Context, tokens int) error {
	if tokens <= r.capacity {
		return nil
	}
	spec, device := r.decoder.spec, r.decoder.step.Device()
	capacity := bucket.Size(tokens, firstCapacity, 2)
	shape := tenon.NewShape(tenon.F32, spec.Heads, capacity, spec.HeadWidth).Named(Head, Key, Chan)
	cache := make([]KeysValues, spec.Layers)
	for i := range cache {
		c := KeysValues{bucket.Zeros(shape, device), bucket.Zeros(shape, device)}
		if r.used > 0 {
			c = KeysValues{c.Keys.DynamicUpdate(r.cache[i].Keys), c.Values.DynamicUpdate(r.cache[i].Values)}
		}
		// Evaluated together, equal tensors could share their memory.
		if err := cmp.Or(tenon.Eval(ctx, c.Keys), tenon.Eval(ctx, c.Values)); err != nil {
			return err
		}
		cache[i] = c
	}
	tenon.Release(r.cache)
	r.cache, r.capacity = cache, capacity
	return nil
}
