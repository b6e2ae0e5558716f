package tenon

import (
	"cmp"
	"context"
	"sync"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/engine"
)

// Stream evaluates tensors in the background, in the order in which it is given them. It is safe
// from many goroutines, and needs no closing: an idle one holds no goroutine. The zero Stream
// has no options.
type Stream struct {
	options engine.Options
	invalid error // an option's

	mu     sync.Mutex
	last   chan struct{} // closed once all the work so far has ended
	failed error         // the first since Wait last returned one
}

// NewStream returns a stream whose every evaluation keeps to opts, such as [Threads].
func NewStream(opts ...Option) *Stream {
	s := &Stream{}
	for _, option := range opts {
		if option.apply != nil && s.invalid == nil {
			s.invalid = publicError("NewStream", option.apply(&s.options))
		}
	}
	return s
}

// Eval returns at once, and does what [Eval] does after the stream's earlier work, unless ctx ends
// first. A failure does not stop later work; [Stream.Wait] reports it. Reading one of the
// tensors before then is safe, but may compute it a second time.
func (s *Stream) Eval(ctx context.Context, trees ...any) {
	source := here("Eval")
	nodes, err := nodesIn("Eval", trees)
	if ctx == nil {
		err = newError("Eval", errNilContext)
	}
	s.enqueue(func() error {
		if err := cmp.Or(s.invalid, err); err != nil {
			return err
		}
		if err := evalChecked(ctx, s.options, nodes...); err != nil {
			return publicError("Eval", fault.Blame(err, source))
		}
		return publicError("Eval", fault.Blame(engine.Eval(ctx, nodes, s.options), source))
	})
}

func (s *Stream) enqueue(work func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier, done := s.last, make(chan struct{})
	s.last = done
	go func() {
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		err := work()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.failed = cmp.Or(s.failed, err)
	}()
}

// Wait blocks until the work given so far has ended, and returns the first failure since it last
// returned one. If ctx ends first it returns ctx's error, and the work goes on.
func (s *Stream) Wait(ctx context.Context) error {
	if ctx == nil {
		return newError("Wait", errNilContext)
	}
	s.mu.Lock()
	last := s.last
	s.mu.Unlock()
	if last != nil {
		select {
		case <-last:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err := cmp.Or(s.invalid, s.failed)
	s.failed = nil
	return err
}
