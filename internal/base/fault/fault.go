// Package fault holds the kinds of failure that every layer reports, and the
// place in the caller's code that a failure belongs to.
package fault

import (
	"errors"
	"fmt"
)

// The kinds of failure. Package tenon documents and exports them.
var (
	ErrShape   = errors.New("wrong shape or axis")
	ErrDType   = errors.New("wrong element type")
	ErrIndex   = errors.New("index out of range")
	ErrValue   = errors.New("invalid value")
	ErrMemory  = errors.New("out of memory")
	ErrDonated = errors.New("tensor was released or donated")
	ErrTraced  = errors.New("traced tensor has no values")
	ErrTree    = errors.New("invalid tree")
	ErrBackend = errors.New("back end failed")
)

// Fault is a failure of one kind. Source is nil when no single operation is to blame.
type Fault struct {
	Kind    error
	Message string
	Source  *Source
	Final   bool // it is the verdict of the user's own code, which another run would only repeat
}

// New returns a fault with a formatted message.
//
//go:noinline
func New(kind error, format string, args ...any) *Fault {
	return &Fault{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Raise panics with a new fault. The public API recovers it and returns it as an error.
//
//go:noinline
func Raise(kind error, format string, args ...any) {
	panic(New(kind, format, args...))
}

func (f *Fault) Error() string { return f.Message }
func (f *Fault) Unwrap() error { return f.Kind }

// Blame returns err with its source set, if it is a fault that has none.
func Blame(err error, source *Source) error {
	if f, ok := errors.AsType[*Fault](err); ok && f.Source == nil {
		return &Fault{Kind: f.Kind, Message: f.Message, Source: source, Final: f.Final}
	}
	return err
}
