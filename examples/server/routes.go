package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/pprof" //nolint:gosec // its default routes are never served
	"unicode/utf8"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/bert"
)

const (
	largestBody = 1 << 20
	mostTexts   = 256
)

type embedRequest struct {
	Texts []*string `json:"texts"` // pointers, or a null would pass for ""
}

type reply struct {
	Vectors [][]float32 `json:"vectors,omitempty"`
	Error   string      `json:"error,omitempty"`
}

func routes(b *batcher, o options) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /embed", func(w http.ResponseWriter, r *http.Request) {
		texts, err := readTexts(http.MaxBytesReader(w, r.Body, largestBody))
		if err != nil {
			respond(w, statusOf(err, http.StatusBadRequest), reply{Error: err.Error()})
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), o.timeout)
		defer cancel()
		vectors, err := b.submit(ctx, texts)
		if long, ok := errors.AsType[*bert.TooLongError](err); ok {
			problem := fmt.Sprintf("text %d has %d tokens, and the limit is %d",
				long.Index, long.Tokens, long.MaxTokens)
			respond(w, http.StatusRequestEntityTooLarge, reply{Error: problem})
			return
		}
		if err != nil {
			respond(w, statusOf(err, http.StatusInternalServerError), reply{Error: err.Error()})
			return
		}
		respond(w, http.StatusOK, reply{Vectors: vectors})
	})
	mux.HandleFunc("GET /stats", func(w http.ResponseWriter, _ *http.Request) {
		respond(w, http.StatusOK, tenon.ReadStats())
	})
	if o.profile {
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	}
	return mux
}

func readTexts(body io.Reader) ([]string, error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, fmt.Errorf("reading a body of at most %d bytes: %w", largestBody, err)
	}
	if !utf8.Valid(data) { // package json would replace the bytes without a word
		return nil, errors.New("the body is not UTF-8")
	}
	var r embedRequest
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf(`the body is not like {"texts": ["one", "two"]}: %w`, err)
	}
	if len(r.Texts) == 0 || len(r.Texts) > mostTexts {
		return nil, fmt.Errorf(`"texts" must have 1 to %d strings, not %d`, mostTexts, len(r.Texts))
	}
	texts := make([]string, len(r.Texts))
	for i, text := range r.Texts {
		if text == nil {
			return nil, fmt.Errorf("text %d is null", i)
		}
		texts[i] = *text
	}
	return texts, nil
}

func statusOf(err error, otherwise int) int {
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errBusy), errors.Is(err, tenon.ErrMemory):
		return http.StatusServiceUnavailable
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	}
	return otherwise
}

func respond(w http.ResponseWriter, status int, value any) {
	body, err := json.Marshal(value)
	if err != nil { // JSON has no NaN
		respond(w, http.StatusInternalServerError, reply{Error: err.Error()})
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // the client may have gone
}
