package main

import (
	"context"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// A group ends when it is full, or when the input pauses.
const (
	groupLines = 1024
	groupBytes = 4 << 20
	groupPause = 10 * time.Millisecond
	groupWait  = 200 * time.Millisecond // for input that trickles without a pause
)

// lineGroups yields the lines of r in groups: large ones from a file, and from
// a slow pipe whatever has come. The lines before an error are yielded first.
func lineGroups(ctx context.Context, r io.Reader) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		reading, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		lines := make(chan string)
		go func() { stop(sendLines(reading, r, lines)) }()
		for reading.Err() == nil {
			if group := nextGroup(reading, lines); len(group) > 0 && !yield(group, nil) {
				return
			}
		}
		if err := context.Cause(reading); err != io.EOF { //nolint:errorlint // sendLines returns it bare
			yield(nil, err)
		}
	}
}

// sendLines returns io.EOF at the end of r.
func sendLines(ctx context.Context, r io.Reader, lines chan<- string) error {
	for line, err := range textfile.Lines(r) {
		if err != nil {
			return fmt.Errorf("standard input: %w", err)
		}
		select {
		case lines <- line:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return io.EOF
}

func nextGroup(ctx context.Context, lines <-chan string) (group []string) {
	var paused, overdue <-chan time.Time
	for size := 0; len(group) < groupLines && size < groupBytes; {
		select {
		case line := <-lines:
			if overdue == nil {
				overdue = time.After(groupWait)
			}
			group, size, paused = append(group, line), size+len(line), time.After(groupPause)
		case <-paused:
			return group
		case <-overdue:
			return group
		case <-ctx.Done():
			return group
		}
	}
	return group
}
