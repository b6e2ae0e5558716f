package lm

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tenon-ml/tenon"
)

// A scheduler makes the requests of many goroutines share steps. It has a goroutine only while there are requests.
type scheduler struct {
	runner *runner // for that goroutine alone

	mu      sync.Mutex
	cache   cache
	holders []*sequence // of any part of the cache
	queue   []*request  // in order of arrival, until they are answered
	batch   []piece
	tickets int
	serving bool
	changed chan struct{}
	timer   *time.Timer

	// Those whom the last step answered are waited for until then.
	expected []*sequence
	deadline time.Time
}

// A sequence is the scheduler's side of a [Sequence].
type sequence struct {
	holding
	ticket   int // an older sequence has a lower one, and may take a younger one's pages
	request  *request
	answered chan struct{}
	reused   int
	planned  int // the length that it will reach, if that is known

	idleSince time.Time
	grace     time.Duration // how soon it must be back after that to be waited for next time
	slow      bool
}

// A request asks for a sequence's tokens to be read.
type request struct {
	*sequence
	ctx       context.Context
	from      int  // how many tokens it had before
	allStates bool // it wants the states of one step's tokens, and not the logits after the last
	suspect   bool // it was in a step that failed
	started   bool
	blocked   bool // for want of room in the cache

	result   tenon.Tensor
	err      error
	panicked any
}

const (
	// A step waits for the callers of the last for this share of its time, which costs less than another step.
	graceShare = 4
	leastGrace = 200 * time.Microsecond
	mostGrace  = 20 * time.Millisecond
)

func newScheduler(r *runner) *scheduler {
	return &scheduler{runner: r, cache: newCache(r.layout), changed: make(chan struct{}, 1)}
}

// read adds ids to a sequence, and returns the logits after them. With allStates it
// adds as many as one step takes, and returns their states, which padding may follow.
func (c *scheduler) read(ctx context.Context, s *sequence, ids []int32, allStates bool) (tenon.Tensor, error) {
	if ctx == nil {
		return tenon.Tensor{}, fmt.Errorf("the context is nil: %w", tenon.ErrValue)
	}
	if err := ctx.Err(); err != nil {
		return tenon.Tensor{}, err
	}
	r := &request{sequence: s, ctx: ctx, from: len(s.ids), allStates: allStates}
	c.submit(r, ids)
	select {
	case <-s.answered:
	case <-ctx.Done():
		c.cancel(r, ctx.Err())
		<-s.answered
	}
	if r.panicked != nil {
		panic(r.panicked) // the network's own, which belongs on its caller's goroutine
	}
	return r.result, r.err
}

func (c *scheduler) submit(r *request, ids []int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := r.sequence
	if s.ticket == 0 {
		c.tickets++
		s.ticket = c.tickets
	}
	s.slow = s.grace > 0 && time.Since(s.idleSince) > s.grace
	s.ids, s.request, s.reused = append(s.ids, ids...), r, 0
	c.matchLength(s)
	c.queue = append(c.queue, r)
	c.stopExpecting(s)
	if !c.serving {
		c.serving = true
		go c.serve()
	}
}

// cancel answers a request at once. A step that has it goes on for the others.
func (c *scheduler) cancel(r *request, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.request != r {
		return
	}
	if c.cache.states != nil && c.inBatch(r.sequence) {
		c.evict(r.sequence) // since the step is overwriting its state
	}
	c.fail(r, err)
	c.stopExpecting(r.sequence)
}

func (c *scheduler) truncate(s *sequence, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n < len(s.ids) {
		s.ticket = 0 // or one that never ends could keep others waiting for ever
		c.cache.discardAfter(&s.holding, n)
	}
	c.shorten(s, n)
}

func (c *scheduler) release(s *sequence) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evict(s)
	s.holding, s.ticket, s.grace, s.reused = holding{}, 0, 0, 0
	c.stopExpecting(s)
}

// The methods from here on need the lock.

// matchLength has a sequence read again if it has crossed [Spec.LongAfter], either way.
func (c *scheduler) matchLength(s *sequence) {
	var long byte
	if limit := c.cache.longAfter; limit > 0 && max(len(s.ids), s.planned) > limit {
		long = 1
	}
	if long != s.long {
		c.evict(s)
		s.long, s.digests = long, nil
	}
}

func (c *scheduler) stopExpecting(s *sequence) {
	c.expected = without(c.expected, s)
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func without[T comparable](all []T, one T) []T {
	return slices.DeleteFunc(all, func(other T) bool { return other == one })
}

func (c *scheduler) shorten(s *sequence, n int) {
	c.cache.truncate(&s.holding, n)
	if !s.holds {
		c.holders = without(c.holders, s)
	}
}

// evict takes a sequence's part of the cache. Its tokens are read again when it next needs them.
func (c *scheduler) evict(s *sequence) {
	c.cache.detach(&s.holding)
	c.holders = without(c.holders, s)
}

func (c *scheduler) answer(r *request) {
	c.queue = without(c.queue, r)
	r.request, r.idleSince = nil, time.Now()
	r.answered <- struct{}{}
}

func (c *scheduler) fail(r *request, err error) {
	c.shorten(r.sequence, r.from)
	r.err = err
	c.answer(r)
}

// serve takes the lock, and runs steps until there are no requests.
func (c *scheduler) serve() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.queue) > 0 {
		if left := time.Until(c.deadline); left > 0 && len(c.expected) > 0 {
			c.wait(left)
			continue
		}
		c.expected = slices.Delete(c.expected, 0, len(c.expected))
		c.chooseBatch()
		if len(c.batch) == 0 {
			c.wait(patience / 2)
			continue
		}
		c.step()
		c.batch = slices.Delete(c.batch, 0, len(c.batch))
	}
	c.serving = false
}

// wait lets go of the lock until a caller comes or goes, or for so long.
func (c *scheduler) wait(most time.Duration) {
	c.mu.Unlock()
	defer c.mu.Lock()
	if c.timer == nil {
		c.timer = time.NewTimer(most)
	}
	c.timer.Reset(most)
	defer c.timer.Stop()
	select {
	case <-c.changed:
	case <-c.timer.C:
	}
}

// step runs the batch, without the lock. Callers may give up pages meanwhile, but only the next step can take them.
func (c *scheduler) step() {
	c.runner.pack(c.batch, &c.cache)
	// The profiler's labels apply, but no caller can stop a step, since that would lose everyone's cache.
	ctx, began := context.WithoutCancel(c.batch[0].request.ctx), time.Now()
	c.mu.Unlock()
	out := c.runner.run(ctx)
	c.mu.Lock()
	if out.err != nil || out.panicked != nil {
		c.afterFailure(out)
		return
	}
	grace := min(max(time.Since(began)/graceShare, leastGrace), mostGrace)
	c.deadline = time.Now().Add(grace)
	for i, p := range c.batch {
		r := p.request
		if r.request != r {
			continue
		}
		c.cache.advance(&r.holding, p.count, r.cached+p.count == r.snapshotAt())
		r.suspect = false
		if !p.answers {
			continue
		}
		if r.allStates {
			c.shorten(r.sequence, r.cached)
		} else if !r.slow {
			c.expected = append(c.expected, r.sequence)
		}
		r.result, out.results[i], r.grace = out.results[i], tenon.Tensor{}, grace
		c.answer(r)
	}
	for _, unclaimed := range out.results {
		if unclaimed != (tenon.Tensor{}) {
			tenon.Release(unclaimed)
		}
	}
}

// afterFailure tries each request of a batch alone, so that only the one at fault gets the error.
func (c *scheduler) afterFailure(out outcome) {
	if out.lostStorage {
		for len(c.holders) > 0 {
			c.evict(c.holders[0])
		}
		c.cache = newCache(c.cache.layout)
	}
	for _, p := range c.batch {
		r := p.request
		if r.request != r {
			continue
		}
		c.evict(r.sequence)
		r.suspect = true
		if len(c.batch) == 1 {
			r.panicked = out.panicked
			c.fail(r, out.err)
		}
	}
}
