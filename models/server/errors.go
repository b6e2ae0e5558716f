package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/lm"
)

// An apiError is what a client is told.
type apiError struct {
	status      int
	message     string
	code, param string // may be empty
}

func (e *apiError) Error() string { return e.message }

const (
	// statusClientGone is nginx's status for a client that left. It shows in the metrics.
	statusClientGone = 499

	tooLongCode = "context_length_exceeded"
)

var errBusy = refuse(http.StatusServiceUnavailable, "server_busy", "too many requests are in progress; try again")

func refuse(status int, code, format string, args ...any) *apiError {
	return &apiError{status: status, code: code, message: fmt.Sprintf(format, args...)}
}

// badField refuses a field of a request. The message starts with its name.
func badField(name, format string, args ...any) *apiError {
	e := refuse(http.StatusBadRequest, "invalid_value", "%s %s", name, fmt.Sprintf(format, args...))
	e.param = name
	return e
}

// unsupported refuses a field that would change the result, and that the server cannot follow.
func unsupported(name string) *apiError {
	e := badField(fmt.Sprintf("%.100s", name), "is not supported")
	e.code = "unsupported_parameter"
	return e
}

// asAPIError says whose fault an error is. Tokenizers, templates, schemas and decoders of audio refuse their input
// with plain errors, so whatever did not come from computing is the request's.
func asAPIError(err error) *apiError {
	if e, ok := errors.AsType[*apiError](err); ok {
		return e
	}
	const tooLong = "text %d has %d tokens, and the model reads at most %d"
	if long, ok := errors.AsType[*bert.TooLongError](err); ok {
		return refuse(http.StatusBadRequest, tooLongCode, tooLong, long.Index, long.Tokens, long.MaxTokens)
	}
	_, computing := errors.AsType[*tenon.Error](err)
	switch {
	case errors.Is(err, lm.ErrContextLength):
		return refuse(http.StatusBadRequest, tooLongCode, "%v", err)
	case errors.Is(err, context.Canceled):
		return refuse(statusClientGone, "cancelled", "the request was cancelled")
	case errors.Is(err, context.DeadlineExceeded):
		return refuse(http.StatusGatewayTimeout, "timeout", "the request passed the server's limit on time")
	case errors.Is(err, tenon.ErrMemory):
		return refuse(http.StatusServiceUnavailable, "out_of_memory", "the server lacks the memory for this request")
	case computing, errors.Is(err, tenon.ErrBackend):
		return refuse(http.StatusInternalServerError, "internal_error", "%v", err)
	}
	return refuse(http.StatusBadRequest, "", "%v", err)
}

// body has OpenAI's form.
func (e *apiError) body() object {
	kind := "invalid_request_error"
	if e.status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return object{"error": object{"message": e.message, "type": kind, "param": orNull(e.param), "code": orNull(e.code)}}
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}
