package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"
)

// An object is one of JSON's, in an answer.
type object = map[string]any

const (
	plainText = "text/plain; charset=utf-8"

	// writeBytes is how much of an answer a client must take within each [Options.TransferTimeout].
	writeBytes = 1 << 20
)

// An exchange is a request and its answer. It keeps a slow client from holding the server.
//
// A ResponseWriter from another handler may lack deadlines, and then its own server's apply.
type exchange struct {
	ctx     context.Context
	w       http.ResponseWriter
	r       *http.Request
	control *http.ResponseController
	opts    *Options
	began   time.Time

	status    int // 0 until the answer begins
	streaming bool
}

func newExchange(ctx context.Context, w http.ResponseWriter, r *http.Request, opts *Options) *exchange {
	x := &exchange{ctx: ctx, w: w, r: r, control: http.NewResponseController(w), opts: opts, began: time.Now()}
	// Set now, since net/http also reads the body of a request that is refused.
	_ = x.control.SetReadDeadline(x.began.Add(opts.TransferTimeout))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	return x
}

func (x *exchange) readBody(defaultLimit int64) ([]byte, error) {
	limit := cmp.Or(x.opts.MaxBody, defaultLimit)
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "body_too_large", "a body may have at most %d bytes", limit)
	if x.r.ContentLength > limit {
		return nil, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(x.w, x.r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, refuse(http.StatusRequestTimeout, "timeout", "the body took over %v", x.opts.TransferTimeout)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the body: %w", err)
	}
	_ = x.control.SetReadDeadline(time.Time{})
	return body, nil
}

func (x *exchange) allowWrite() {
	_ = x.control.SetWriteDeadline(time.Now().Add(x.opts.TransferTimeout))
}

func (x *exchange) begin(status int, contentType string) {
	x.status = status
	x.w.Header().Set("Content-Type", contentType)
	x.allowWrite()
	x.w.WriteHeader(status)
}

func (x *exchange) write(data []byte) error {
	for part := range slices.Chunk(data, writeBytes) {
		x.allowWrite()
		if _, err := x.w.Write(part); err != nil {
			return context.Canceled // the client has gone, or is too slow
		}
	}
	return nil
}

func (x *exchange) send(status int, contentType string, body []byte) error {
	x.begin(status, contentType)
	return x.write(body)
}

func encode(value any) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil { // a damaged model can give NaN
		return nil, refuse(http.StatusInternalServerError, "internal_error", "%v", err)
	}
	return data, nil
}

func (x *exchange) sendJSON(value any) error {
	data, err := encode(value)
	if err != nil {
		return err
	}
	return x.send(http.StatusOK, "application/json", append(data, '\n'))
}

// sendEvent streams a value as a server-sent event. JSON has no line breaks, so no text can end the event.
func (x *exchange) sendEvent(value any) error {
	data, err := encode(value)
	if err != nil {
		return err
	}
	return x.sendEventData(data)
}

func (x *exchange) sendEventData(data []byte) error {
	if !x.streaming {
		x.streaming = true
		x.w.Header().Set("Cache-Control", "no-cache")
		x.w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the events back
		x.begin(http.StatusOK, "text/event-stream")
	}
	if err := x.write(fmt.Appendf(nil, "data: %s\n\n", data)); err != nil {
		return err
	}
	if err := x.control.Flush(); err != nil && !errors.Is(err, http.ErrNotSupported) {
		return context.Canceled
	}
	// HTTP/2 would end the stream at the deadline, even while it waits for the model.
	_ = x.control.SetWriteDeadline(time.Time{})
	return nil
}

// fail tells the client, if it is still there.
func (x *exchange) fail(err error) {
	e := asAPIError(err)
	switch {
	case x.streaming:
		_ = x.sendEvent(e.body())
		x.allowWrite()
	case x.status == 0:
		if e.status == http.StatusServiceUnavailable {
			x.w.Header().Set("Retry-After", "1")
		}
		data, _ := encode(e.body()) // strings cannot fail
		_ = x.send(e.status, "application/json", append(data, '\n'))
	}
	x.status = e.status
}
