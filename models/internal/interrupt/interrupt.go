// Package interrupt lets a context end the wait for work that takes none.
package interrupt

import "context"

// Call returns what work returns, or the error of ctx as soon as that ends.
// Work that has begun then runs to its end unobserved, so it must be finite and change nothing of the caller's.
func Call[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	if ctx.Done() == nil {
		return work()
	}
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := work()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
