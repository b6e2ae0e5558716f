package tenon

import (
	"errors"

	"github.com/tenon-ml/tenon/internal/base/fault"
)

// The kinds of [Error], for use with errors.Is.
var (
	// ErrShape is a wrong axis, size or rank.
	ErrShape = fault.ErrShape
	// ErrDType is a wrong element type, or a number that the type cannot hold.
	ErrDType = fault.ErrDType
	// ErrIndex is an index or an offset out of range.
	ErrIndex = fault.ErrIndex
	// ErrValue is any other bad argument, such as a zero Tensor or an integer divisor of 0.
	ErrValue = fault.ErrValue
	// ErrMemory is work that needs more memory than the limit.
	ErrMemory = fault.ErrMemory
	// ErrDonated is a use of a tensor whose memory was given back.
	ErrDonated = fault.ErrDonated
	// ErrTraced is an attempt to read a tensor that stands for a compiled function's input.
	ErrTraced = fault.ErrTraced
	// ErrTree is a tree that cannot be walked or compared.
	ErrTree = fault.ErrTree
	// ErrBackend is a back end that cannot run here, or that failed.
	ErrBackend = fault.ErrBackend
)

// Error says which operation failed, on which shapes, at which line of the caller's code.
type Error struct {
	kind    error
	message string
	source  fault.Source
}

// Error gives "model.go:12: Dot: " and the cause.
func (e *Error) Error() string {
	text := e.source.Op + ": " + e.message
	if e.source.Line != 0 {
		text = e.source.Line.String() + ": " + text
	}
	return text
}

// Unwrap returns the kind of failure: [ErrShape], [ErrDType] and so on.
func (e *Error) Unwrap() error { return e.kind }

func here(op string) *fault.Source { return &fault.Source{Op: op, Line: fault.Caller()} }

// newError blames the caller of op for a fault that has no source of its own.
func newError(op string, f *fault.Fault) *Error {
	source, message := f.Source, f.Message
	if source == nil {
		source = here(op)
	}
	if source.Detail != nil && errors.Is(f, ErrIndex) {
		message += " for " + source.Detail.String()
	}
	return &Error{kind: f.Kind, message: message, source: *source}
}

// publicError turns a fault into an *Error, and leaves nil and the context's errors alone.
func publicError(op string, err error) error {
	if f, ok := errors.AsType[*fault.Fault](err); ok {
		err = newError(op, f)
	}
	// A trace of the library's own code has no lines, so that each caller can get its own.
	if e, ok := errors.AsType[*Error](err); ok && e.source.Line == 0 {
		located := *e
		located.source.Line = fault.Caller()
		if located.source.Line != 0 {
			return &located
		}
	}
	return err
}

var (
	errNilContext  = fault.New(ErrValue, "the context is nil")
	errNilFunction = fault.New(ErrValue, "the function is nil")
)

// attempt runs f. Inside this package a failure is a panic with a *fault.Fault,
// or with the *Error of an earlier operation; attempt is where it stops.
func attempt(op string, f func()) (err *Error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *Error:
			err = r
		case *fault.Fault:
			err = newError(op, r)
		default:
			panic(r)
		}
	}()
	f()
	return nil
}

// orNil keeps a nil *Error from becoming an error that is not nil.
func (e *Error) orNil() error {
	if e == nil {
		return nil
	}
	return e
}
