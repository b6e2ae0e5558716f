package lm

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/bucket"
)

// CacheOptions adjust the cache of keys and values that all of a model's sequences share.
type CacheOptions struct {
	// Tokens bounds the tokens that the cache holds. Past it requests wait, and it bounds [Model.ContextLength] too.
	// The default is the model's context length or 32,768, whichever is more.
	Tokens int

	// DType is F32, F16, BF16 or F8E4M3FN. The default is F16, or F32 if the weights or the [tenon.Precision] are.
	DType tenon.DType

	// NoReuse reads every prompt in full, even if the cache has seen its beginning.
	NoReuse bool
}

const (
	pageTokens    = 32
	defaultTokens = 32768
	mostTokens    = 1 << 24
)

func pagesFor(tokens int) int { return (tokens + pageTokens - 1) / pageTokens }

// largestCached has the types of a cache, each with the magnitude past which it would overflow, if that is near.
var largestCached = map[tenon.DType]float64{tenon.F32: 0, tenon.BF16: 0, tenon.F16: 65504, tenon.F8E4M3FN: 448}

// A layout says where each layer's keys and values lie.
type layout struct {
	longAfter int // as in [Spec]

	CacheOptions
	layers        []LayerCache
	contextLength int
	boundPages    int

	windows []int // the layers with one window share their page numbers. 0 is for those that see everything
	stacks  []stack
	places  []place // by layer
}

// A stack is the layers whose caches are alike. They share two tensors, so a step has few arguments.
type stack struct {
	LayerCache
	pool, layers int
}

type place struct{ stack, layer int }

func newLayout(layers []LayerCache, contextLength int, o CacheOptions) (*layout, error) {
	if _, ok := largestCached[o.DType]; !ok {
		return nil, fmt.Errorf("the cache must be f32, f16, bf16 or f8e4m3fn, not %v: %w", o.DType, tenon.ErrDType)
	}
	if o.Tokens < 0 || o.Tokens > mostTokens {
		return nil, fmt.Errorf("the cache holds from 1 to %d tokens, not %d: %w", mostTokens, o.Tokens, tenon.ErrValue)
	}
	bound := cmp.Or(o.Tokens, min(max(contextLength, defaultTokens), mostTokens))
	l := &layout{
		CacheOptions: o, layers: layers, contextLength: min(contextLength, bound), boundPages: pagesFor(bound),
		places: make([]place, len(layers)),
	}
	for i, c := range layers {
		if !c.attends() {
			continue
		}
		kind := LayerCache{Groups: c.Groups, HeadWidth: c.HeadWidth}
		if c.Window < l.contextLength {
			kind.Window = c.Window
		}
		if !slices.Contains(l.windows, kind.Window) {
			l.windows = append(l.windows, kind.Window)
		}
		at := slices.IndexFunc(l.stacks, func(s stack) bool { return s.LayerCache == kind })
		if at < 0 {
			at = len(l.stacks)
			l.stacks = append(l.stacks, stack{LayerCache: kind, pool: slices.Index(l.windows, kind.Window)})
		}
		l.places[i] = place{at, l.stacks[at].layers}
		l.stacks[at].layers++
	}
	return l, nil
}

// mostPages returns how many pages of one sequence a step can touch.
func (l *layout) mostPages(window int) int {
	if window == 0 {
		return pagesFor(l.contextLength)
	}
	return min(pagesFor(window+longestStep)+1, pagesFor(l.contextLength))
}

// A storage has the numbers in a cache.
type storage struct {
	Keys, Values        []tenon.Tensor // by stack, as {layer, page, group, key, chan}
	Histories, Matrices []tenon.Tensor // by layer, with a first axis of slots
}

func newStorage(l *layout) storage {
	room := func(count int) []tenon.Tensor { return make([]tenon.Tensor, count) }
	s := storage{Keys: room(len(l.stacks)), Values: room(len(l.stacks))}
	if slices.ContainsFunc(l.layers, LayerCache.recurrent) {
		s.Histories, s.Matrices = room(len(l.layers)), room(len(l.layers))
	}
	return s
}

// sizes are those of a cache's pools.
type sizes struct {
	pages []int
	slots int
}

// grow gives the storage room for pools of these sizes.
func (s *storage) grow(ctx context.Context, l *layout, to sizes, device tenon.Device) (err error) {
	grow := func(t *tenon.Tensor, dt tenon.DType, axes ...tenon.Dim) {
		if err == nil {
			err = growTensor(ctx, t, tenon.NewShape(dt).Insert(0, axes...), device)
		}
	}
	for i, k := range l.stacks {
		for _, t := range []*tenon.Tensor{&s.Keys[i], &s.Values[i]} {
			grow(t, l.DType, stacked.Of(k.layers), page.Of(to.pages[k.pool]), Group.Of(k.Groups),
				key.Of(pageTokens), Chan.Of(k.HeadWidth))
		}
	}
	for i, c := range l.layers {
		if c.ConvTaps > 0 {
			grow(&s.Histories[i], tenon.F32, slot.Of(to.slots), Tap.Of(c.ConvTaps-1), Chan.Of(c.ConvChannels))
		}
		if c.DeltaHeads > 0 {
			grow(&s.Matrices[i], tenon.F32, slot.Of(to.slots), Group.Of(c.DeltaHeads),
				Chan.Of(c.DeltaKeyWidth), valueChan.Of(c.DeltaValueWidth))
		}
	}
	return err
}

// growTensor evaluates its result alone, since equal tensors that are evaluated together could share their memory.
func growTensor(ctx context.Context, t *tenon.Tensor, to tenon.Shape, device tenon.Device) error {
	old, grown := *t, bucket.Zeros(to, device)
	if old != (tenon.Tensor{}) {
		if old.Shape().Count() == to.Count() {
			return nil
		}
		grown = bucket.Zeros(to, old.Device()).DynamicUpdate(old)
	}
	if err := tenon.Eval(ctx, grown); err != nil {
		return err
	}
	tenon.Release(old)
	*t = grown
	return nil
}

// ended reports whether a step had begun to overwrite the storage when it failed.
func (s *storage) ended() bool {
	all := slices.Concat(s.Keys, s.Values, s.Histories, s.Matrices)
	return slices.ContainsFunc(all, func(t tenon.Tensor) bool { return t != (tenon.Tensor{}) && t.Err() != nil })
}
