package lru

import (
	"context"
	"sync"
)

// Locks has a lock for each key, so that callers that miss a cache together fill it
// once. Its zero value is ready for use.
type Locks struct {
	held sync.Map // a key, to a channel that closes on unlocking
}

// Lock waits for key's lock, unless ctx ends first.
func (l *Locks) Lock(ctx context.Context, key string) (unlock func(), err error) {
	own := make(chan struct{})
	for ctx.Err() == nil {
		other, taken := l.held.LoadOrStore(key, own)
		if !taken {
			return func() { l.held.Delete(key); close(own) }, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}
