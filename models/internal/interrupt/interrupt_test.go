package interrupt

import (
	"context"
	"errors"
	"io"
	"testing"
)

func TestCallReturnsTheResultOrEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if got, err := Call(ctx, func() (int, error) { return 7, io.EOF }); got != 7 || !errors.Is(err, io.EOF) {
		t.Errorf("got %d, %v", got, err)
	}
	_, err := Call(ctx, func() (int, error) {
		cancel()
		<-t.Context().Done() // which is only after the test
		return 0, nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
