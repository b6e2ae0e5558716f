package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	mostFailures = 3 // few, so that a machine with no network soon hears of it
	mostTries    = 8 // with those that the server put off

	// longestWait bounds the tries of one request. It is two of the windows in which the Hub counts requests.
	longestWait = 10 * time.Minute
)

// firstPause is the wait before a second try, unless the server names one. Later ones double.
var firstPause = 400 * time.Millisecond

// transient marks a failure that another try may get past.
type transient struct{ cause error }

func (t transient) Error() string { return t.cause.Error() }
func (t transient) Unwrap() error { return t.cause }

func isTransient(err error) bool {
	_, ok := errors.AsType[transient](err)
	return ok
}

// throttled is the server's request to come back later. The wait is 0 if it did not say when.
type throttled struct {
	cause error
	wait  time.Duration
}

func (t throttled) Error() string { return t.cause.Error() }

func (t throttled) Unwrap() error {
	if t.wait == 0 {
		return nil
	}
	return &backoff.RetryAfterError{Duration: t.wait}
}

func isThrottled(err error) bool {
	_, ok := errors.AsType[throttled](err)
	return ok
}

// retry calls try again after an error that is transient or throttled.
// It tells progress, unless that is nil, of each wait that the server asks for.
func retry[T any](ctx context.Context, progress io.Writer, try func() (T, error)) (T, error) {
	failures := 0
	attempt := func() (T, error) {
		result, err := try()
		if throttle, ok := errors.AsType[throttled](err); ok {
			return result, checkDeadline(ctx, throttle)
		}
		failures++
		if !isTransient(err) || failures == mostFailures {
			err = backoff.Permanent(err)
		}
		return result, err
	}
	announce := func(err error, _ time.Duration) {
		if progress != nil && isThrottled(err) {
			fmt.Fprintf(serialWriter{progress}, "%v; waiting\n", err)
		}
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = firstPause
	pauses.Multiplier = 2
	return backoff.Retry(ctx, attempt, backoff.WithBackOff(pauses), backoff.WithNotify(announce),
		backoff.WithMaxTries(mostTries), backoff.WithMaxElapsedTime(longestWait))
}

// checkDeadline gives up at once on a wait that ctx would not see the end of.
func checkDeadline(ctx context.Context, throttle throttled) error {
	deadline, ok := ctx.Deadline()
	if ok && time.Until(deadline) < throttle.wait {
		return backoff.Permanent(fmt.Errorf("%w: %w", throttle, context.DeadlineExceeded))
	}
	return throttle
}
