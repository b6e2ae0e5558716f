// Package interrupt lets a context end the wait for work that takes none.
package interrupt

import "context"

// Call returns what work returns, or the error of ctx as soon as that ends.
// Work that has begun then runs to its end unobserved, so it must be finite and change nothing of the caller's.
// If it panics, so does Call, where the caller can recover.
func Call[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	if ctx.Done() == nil {
		return work()
	}
	type result struct {
		value    T
		err      error
		panicked any
	}
	done := make(chan result, 1)
	go func() {
		var r result
		defer func() {
			r.panicked = recover()
			done <- r
		}()
		r.value, r.err = work()
	}()
	select {
	case r := <-done:
		if r.panicked != nil {
			panic(r.panicked)
		}
		return r.value, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
