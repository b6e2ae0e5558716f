// Package server serves models over HTTP in OpenAI's protocol. It is what "tenon serve" runs.
//
//	model, err := models.Load(ctx, name, models.Options{})
//	handler, err := server.New(map[string]*models.Model{name: model}, server.Options{})
//	mux.Handle("/v1/", handler)
//
// By default a [Handler] answers only programs on the same machine: see [Options].
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/tenon-ml/tenon/models"
)

// Options adjust [New]. The zero value is ready to use.
type Options struct {
	// APIKey, if not empty, is the bearer token that every path but /health requires.
	// Without one, a request must come from a loopback address, and name one or localhost as its Host.
	APIKey string
	// Public answers any address and Host without a key. It is for a server that has checks of its own.
	Public bool
	// Hosts, if there are any, are the only names besides the loopback ones that a request may give as its Host.
	Hosts []string
	// Origins are those of the web pages that may call the server, such as "https://app.example.org".
	Origins []string

	// MaxRequests bounds the requests that wait or run. More get status 503. The default is 256.
	MaxRequests int
	// MaxBody bounds the bytes of a body. The default is 4 MiB of JSON, or 25 MiB with a recording.
	MaxBody int64
	// Timeout bounds the time for which a request waits and runs. The default is 10 minutes.
	Timeout time.Duration
	// TransferTimeout is the time that a client has to send its headers, then its body, and then to take
	// each part of the answer. The default is 30 seconds.
	TransferTimeout time.Duration

	// Logger is told of the server's own failures, without any text from a request. The default is [slog.Default].
	Logger *slog.Logger
}

const (
	defaultMaxRequests     = 256
	defaultTimeout         = 10 * time.Minute
	defaultTransferTimeout = 30 * time.Second

	mostHeaderBytes = 64 << 10
	idleTimeout     = 2 * time.Minute // longer than OpenAI's clients keep a connection
)

// Check reports an option that is out of range.
func (o Options) Check() error {
	if o.MaxRequests < 0 || o.MaxBody < 0 || o.Timeout < 0 || o.TransferTimeout < 0 {
		return errors.New("a limit on requests, bytes or time cannot be negative")
	}
	return o.checkGuards()
}

// A Handler answers the paths of OpenAI's API. It runs nothing between requests, and so needs no closing.
type Handler struct {
	opts    Options
	models  map[string]*served
	created int64
	metrics *metrics

	requests, uploads, transcribing, generating slots
}

// New returns a handler for models, by the names that requests give.
// It refuses a model that can neither generate, embed texts, rerank nor transcribe.
func New(named map[string]*models.Model, opts Options) (*Handler, error) {
	if err := opts.Check(); err != nil {
		return nil, err
	}
	if len(named) == 0 {
		return nil, errors.New("a server needs a model")
	}
	opts.Hosts, opts.Origins = slices.Clone(opts.Hosts), slices.Clone(opts.Origins)
	opts.MaxRequests = cmp.Or(opts.MaxRequests, defaultMaxRequests)
	opts.Timeout = cmp.Or(opts.Timeout, defaultTimeout)
	opts.TransferTimeout = cmp.Or(opts.TransferTimeout, defaultTransferTimeout)
	opts.Logger = cmp.Or(opts.Logger, slog.Default())
	h := &Handler{
		opts: opts, models: map[string]*served{}, created: time.Now().Unix(),
		requests: make(slots, opts.MaxRequests), generating: make(slots, opts.MaxRequests),
		uploads: make(slots, mostUploads), transcribing: make(slots, mostTranscribing),
	}
	h.metrics = newMetrics(h.requests)
	for _, name := range slices.Sorted(maps.Keys(named)) {
		model, err := newServed(name, named[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		h.models[name] = model
	}
	return h, nil
}

// Serve answers on a listener until ctx ends, and returns once the requests in progress are answered.
// It closes the listener, and refuses one that is not on loopback as [Options.CheckAddress] does.
func (h *Handler) Serve(ctx context.Context, listener net.Listener) error {
	defer listener.Close()
	if err := h.opts.CheckAddress(listener.Addr()); err != nil {
		return err
	}
	server := &http.Server{
		Handler:           h,
		ReadHeaderTimeout: h.opts.TransferTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    mostHeaderBytes,
		ErrorLog:          slog.NewLogLogger(h.opts.Logger.Handler(), slog.LevelError),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	// Each request is bounded in time, so this is too.
	return server.Shutdown(context.WithoutCancel(ctx))
}

// A route is one path. Those that take POST run a model, and count towards [Options.MaxRequests].
type route struct {
	method string
	answer func(*Handler, *exchange) error
}

const (
	healthPath = "/health"
	modelPath  = "/v1/models/"
)

var routes = map[string]route{
	"/v1/chat/completions":     {http.MethodPost, (*Handler).chat},
	"/v1/completions":          {http.MethodPost, (*Handler).complete},
	"/v1/embeddings":           {http.MethodPost, (*Handler).embed},
	"/v1/rerank":               {http.MethodPost, (*Handler).rerank},
	"/v1/audio/transcriptions": {http.MethodPost, (*Handler).transcribe},
	"/v1/audio/translations":   {http.MethodPost, (*Handler).translate},
	"/v1/models":               {http.MethodGet, (*Handler).listModels},
	modelPath:                  {http.MethodGet, (*Handler).showModel},
	healthPath:                 {http.MethodGet, (*Handler).health},
	"/metrics":                 {http.MethodGet, (*Handler).showMetrics},
}

// routeOf returns the key in routes, or "other". A ServeMux would redirect a model's name that is a path.
func routeOf(path string) string {
	if strings.HasPrefix(path, modelPath) {
		return modelPath
	}
	if _, known := routes[path]; !known {
		return "other"
	}
	return path
}

// ServeHTTP answers one request.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), h.opts.Timeout)
	defer cancel()
	x, path := newExchange(ctx, w, r, &h.opts), routeOf(r.URL.Path)
	if err := h.recovering(func() error { return h.answer(x, path) }); err != nil {
		x.fail(err)
	}
	if x.status == http.StatusInternalServerError {
		h.opts.Logger.Error("a request failed in the server", "path", path)
	}
	h.metrics.answered(path, x.status, time.Since(x.began))
}

func (h *Handler) answer(x *exchange, path string) error {
	if err := h.opts.checkSource(x); err != nil {
		return err
	}
	if x.r.Method == http.MethodOptions {
		return allowPreflight(x)
	}
	if path != healthPath {
		if err := h.opts.checkKey(x); err != nil {
			return err
		}
	}
	route, known := routes[path]
	if !known {
		return refuse(http.StatusNotFound, "unknown_url", "there is no path %.100q", x.r.URL.Path)
	}
	if x.r.Method != route.method && (x.r.Method != http.MethodHead || route.method != http.MethodGet) {
		x.w.Header().Set("Allow", route.method)
		return refuse(http.StatusMethodNotAllowed, "method_not_allowed", "this path takes only %s", route.method)
	}
	if route.method == http.MethodPost {
		if !h.requests.tryTake() {
			return errBusy
		}
		defer h.requests.release()
	}
	return route.answer(h, x)
}

// recovering turns a panic into the error of one request. Every goroutine that a request starts runs under it.
func (h *Handler) recovering(work func() error) (err error) {
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		cause := fmt.Sprintf("%T", value) // the value itself might quote a prompt
		if fault, ok := value.(runtime.Error); ok {
			cause = fault.Error()
		}
		h.opts.Logger.Error("a request panicked", "cause", cause, "stack", string(debug.Stack()))
		err = refuse(http.StatusInternalServerError, "internal_error", "the server failed; its log says where")
	}()
	return work()
}

func (h *Handler) health(x *exchange) error { return x.sendJSON(object{"status": "ok"}) }

// slots bound how many may do something at once.
type slots chan struct{}

func (s slots) tryTake() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s slots) take(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s slots) release() { <-s }
